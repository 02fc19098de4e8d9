"""The commands: one thin module each, run as `deepsplit NAME` or `python -m pipeline.NAME`."""

import sys
from pathlib import Path

from _deepsplit_guard import check_not_shadowed

__all__: list[str] = []

try:
    check_not_shadowed()
except ImportError as error:
    if not sys.argv or Path(sys.argv[0]).stem not in ("-m", "deepsplit"):
        raise
    print(f"error: {error}", file=sys.stderr)  # started as a command, so no traceback
    sys.exit(2)
