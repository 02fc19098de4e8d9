"""What a run shows on stderr: its progress and warnings, and nothing from the libraries."""

import faulthandler
import logging
import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr

from rich import progress
from rich.console import Console

from configs.errors import InputWarning
from pipeline._report import printable

_LOG_EVERY_SECONDS = 20
_LEADING_COUNT = re.compile(r"^[\d,]+ (?=(training|calibration) rows)")  # differs from fold to fold


class Terminal:
    """Progress and warnings. `quiet` hides progress only."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._console = Console(
            file=sys.stderr, markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        self.warnings: list[str] = []

    def status(self, text: str) -> None:
        if not self._quiet:
            self._console.print(printable(text))

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[..., None]]:
        """Yields a function to call after each step, or with a part of one. A log gets lines."""
        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=self._console,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=self._quiet or not self._console.is_terminal,
        )
        task = bar.add_task(printable(label), total=total)
        logged = time.monotonic()

        def advance(steps: float = 1) -> None:
            nonlocal logged
            bar.update(task, completed=(done := round(bar.tasks[0].completed + steps, 6)))
            if bar.disable and (done == total or time.monotonic() > logged + _LOG_EVERY_SECONDS):
                logged = time.monotonic()
                self.status(f"{label}: {round(done, 1):.10g}/{total}")

        with bar:
            yield advance

    @contextmanager
    def collecting_warnings(self) -> Iterator[None]:
        """Shows each `InputWarning` once and keeps it. Python's -W option shows the others too."""
        show_others, said = warnings.showwarning, set[str]()

        def show(message: Warning | str, category: type[Warning], *place: object) -> None:
            if not issubclass(category, InputWarning):
                if sys.warnoptions:
                    show_others(message, category, *place)  # type: ignore[arg-type]
            elif (gist := _LEADING_COUNT.sub("", text := printable(str(message)))) not in said:
                said.add(gist)
                self.warnings.append(text)
                self._console.print(f"warning: {text}", style="yellow")

        with warnings.catch_warnings():
            warnings.simplefilter("always", InputWarning)
            warnings.showwarning = show  # type: ignore[assignment]
            yield


@contextmanager
def without_chatter() -> Iterator[None]:
    """Silences the libraries' logs, unless TF_CPP_MIN_LOG_LEVEL=0 asks for them.

    TensorFlow's C++ start-up lines obey no setting, so file descriptor 2 itself is pointed at
    nothing, while Python's `sys.stderr` goes on to the real one.
    """
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0":
        yield
        return
    with ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        sys.stderr.flush()
        real = stack.enter_context(
            os.fdopen(os.dup(2), "w", 1, encoding=sys.stderr.encoding, errors="backslashreplace")
        )
        if sys.stderr is sys.__stderr__:
            stack.enter_context(redirect_stderr(real))
            faulthandler.enable(real, all_threads=False)  # or a crash in C++ would say nothing
            stack.callback(faulthandler.disable)
        stack.callback(os.dup2, real.fileno(), 2)
        nothing = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nothing, 2)
        os.close(nothing)
        yield
