"""Says so when a user's own `models.py`, `features/` or the like hides a package of ours.

It stands outside those packages because any of them may be the hidden one.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("pipeline", "evaluation", "models", "features", "configs")


def _location(name: str) -> str | None:
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None)
    spec = find_spec(name)
    return spec.origin if spec else None


def check_not_shadowed() -> None:
    home = Path(__file__).resolve().parent
    clashes = [
        f"{found} shadows deepsplit's package '{name}'"
        for name in _PACKAGES
        if (found := _location(name)) and Path(found).resolve().parent != home / name
    ]
    if clashes:
        raise ImportError(
            f"{'; '.join(clashes)}. Rename yours, work from another folder, or use the "
            "`deepsplit` command, which ignores the current folder."
        )
