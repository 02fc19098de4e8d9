"""What a command writes into while it works."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from configs.errors import InputError
from features.files import atomic_folder, writing, written_by_us
from features.workers import Item, Result, Workers, cores, in_threads, report_progress
from pipeline._options import Options, Parallel, Training
from pipeline._report import Report, printable
from pipeline._run import cluster, config
from pipeline._run.terminal import Terminal
from pipeline._run.versions import installed_version

if TYPE_CHECKING:
    import pandas as pd

    from configs.settings import Regime, Settings
    from evaluation.experiment import Measured, Trial

_KIND = "run"


class Run:
    """A run in the making. Files go in `folder`, a draft that becomes `out` once all is well."""

    def __init__(
        self, command: str, arguments: Options, overrides: dict[str, Any], out: Path, folder: Path
    ) -> None:
        self.command = command
        self.out = self._whole = out
        self.folder = folder
        self.overrides = overrides
        """The `settings` of the --config file."""
        self.metrics: dict[str, Any] = {}
        """Becomes metrics.json, with the time of each stage added."""
        self.terminal = Terminal(arguments.quiet)
        self.afterwards = ExitStack()
        """What is entered here exits once the run is in place, or has failed."""
        self._arguments = arguments
        self._seconds: dict[str, float] = {}
        self._recorded: dict[str, Any] = {}
        self._summary: list[str] = []
        self._client: Any = None
        self._started = time.perf_counter()

    def settings(self, regime: Regime) -> Settings:
        """The preset's settings under those of --config, as config.yaml will record them."""
        from configs.settings import load_settings

        assert isinstance(self._arguments, Training)
        try:
            settings = load_settings(self._arguments.preset, regime, self.overrides)
        except InputError as error:
            raise InputError(f"{self._arguments.config}: {error}") from error
        self.record(settings=settings.model_dump(mode="json"))
        return settings

    def estimator_options(self, regime: Regime) -> dict[str, Any]:
        """The shared options, as an estimator's keyword arguments."""
        assert isinstance(self._arguments, Training)
        return {
            "preset": self._arguments.preset,
            "settings": self.settings(regime),
            "n_members": self._arguments.members,
            "epochs": self._arguments.epochs,
            "random_state": self._arguments.seed,
        }

    def record(self, **values: Any) -> None:
        """Puts `settings`, or the resolved form of an argument, in config.yaml."""
        self._recorded |= values

    @contextmanager
    def stage(self, name: str, status: str = "") -> Iterator[None]:
        """Times a stage for metrics.json, and announces it if it has a `status`.

        Meanwhile BLAS has one thread. On matrices this small more of them only spin, and the
        cores are better spent on --jobs.
        """
        if status:
            self.terminal.status(status)
        started = time.perf_counter()
        with threadpool_limits(1, "blas"):
            yield
        self._seconds[name] = self._seconds.get(name, 0.0) + time.perf_counter() - started

    @contextmanager
    def within(self, name: str) -> Iterator[Run]:
        """A run of its own, in this subfolder."""
        part = copy(self)
        part.out, part.folder, part.metrics = self.out / name, self.folder / name, {}
        part._seconds, part._started = {}, time.perf_counter()
        part.folder.mkdir(parents=True)
        yield part
        part._finish()

    def beside(self, given: Path | None, name: str) -> Path:
        """A folder that outlives the run: the one `given`, or else `name` beside --out."""
        out = Path(os.path.realpath(self._whole))
        folder = given or out.parent / name
        if Path(os.path.realpath(folder)).is_relative_to(out) and not self._arguments.in_place:
            raise InputError(f"{folder} is in the run's folder. Give the {name} one beside it.")
        return folder

    @property
    def workers(self) -> Workers:
        """For measuring files, under --jobs or on the --cluster."""
        return Workers(self.map, remote=self._client is not None)

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        label: str,
        *,
        at_once: int | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """Yields (position, result) as tasks finish, under --jobs or on the --cluster.

        Here they run in threads: fits and openSMILE release the GIL, and fits share a compilation.
        A task may also run on another machine, and more than once, so it should write no file.
        `at_once` spares memory: it caps the tasks on this machine, unless --jobs is given.
        """
        jobs = self._arguments.jobs if isinstance(self._arguments, Parallel) else 1
        if jobs is None and at_once:
            jobs = min(at_once, cores())
        shares, lock = [0.0] * len(items), threading.Lock()
        with self.terminal.progress(label, len(items)) as advance:

            def reached(position: int, share: float) -> None:
                with lock:
                    advance(share - shares[position])
                    shares[position] = share

            for position, result in (
                cluster.map_remotely(self._client, function, items)
                if self._client
                else in_threads(function, items, jobs, reached)
            ):
                reached(position, 1.0)
                yield position, result

    def fit(
        self, trials: Sequence[Trial], label: str, at_once: int | None = None
    ) -> list[Measured]:
        """Runs the trials through `map`, showing how far each fit has come."""
        from evaluation.experiment import run_trials

        if self._client is None:
            self.terminal.status("Loading TensorFlow")
            import_module("models.trainer.loop")  # threads that do so at once find it half made
        for trial in trials:
            trial.estimator.set_params(verbose=report_progress)
        return run_trials(trials, partial(self.map, label=label, at_once=at_once))

    def say(self, line: str) -> None:
        """Adds to the summary, which goes to stdout once the run is in place."""
        if line:
            self._summary.append(printable(line))

    def write_csv(self, name: str, frame: pd.DataFrame) -> None:
        from pipeline._run.formats import write_csv

        write_csv(self.folder / name, frame)

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        from pipeline._run.formats import write_json

        write_json(self.folder / name, content)

    def write_table(self, name: str, frame: pd.DataFrame) -> None:
        """Writes a table of text under tables/, as CSV and as LaTeX."""
        from pipeline._run.formats import write_latex

        (self.folder / "tables").mkdir(exist_ok=True)
        self.write_csv(f"tables/{name}.csv", frame.replace("−", "-", regex=True))
        write_latex(self.folder / "tables" / f"{name}.tex", frame)

    def write_report(self, report: Report) -> None:
        """Writes report.html, with the warnings raised so far, and each of its figures."""
        with self.stage("report", "Writing the report"):
            for name, svg in report.figures().items():
                (self.folder / "figures").mkdir(exist_ok=True)
                (self.folder / "figures" / name).write_bytes(svg)
            version = installed_version("deepsplit")
            page = report.render(self.command, self.terminal.warnings, version)
            (self.folder / "report.html").write_text(page, encoding="utf-8", errors="replace")

    def _finish(self) -> None:
        seconds = self._seconds | {"total": time.perf_counter() - self._started}
        rounded = {name: round(value, 3) for name, value in seconds.items()}
        self.write_json(
            "metrics.json",
            {"format_version": config.FORMAT_VERSION, **self.metrics, "seconds": rounded},
        )
        description = config.describe(self.command, self._arguments, self._recorded)
        (self.folder / "config.yaml").write_text(description, encoding="utf-8")
        has_report = (self.folder / "report.html").exists()
        self.say(f"Report: {self.out / 'report.html'}" if has_report else f"Written to {self.out}")


@contextmanager
def open_run(
    command: str, arguments: Options, overrides: dict[str, Any] | None = None
) -> Iterator[Run]:
    """Checks --out and --cluster, yields the run, and puts it in place if the block succeeds."""
    out = arguments.out or Path("runs", command)
    _refuse_to_replace_inputs(arguments, out)
    with ExitStack() as afterwards, ExitStack() as stack:
        if arguments.in_place:
            with writing(out):
                out.mkdir(parents=True, exist_ok=True)
        folder = out if arguments.in_place else stack.enter_context(atomic_folder(out, _KIND))
        run = Run(command, arguments, overrides or {}, out, folder)
        run.afterwards = afterwards
        stack.enter_context(run.terminal.collecting_warnings())
        if isinstance(arguments, Parallel) and arguments.cluster:
            run._client = stack.enter_context(cluster.connect(arguments.cluster))
        yield run
        if not arguments.in_place:
            run._finish()
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(run._summary).encode(encoding, "replace").decode(encoding), flush=True)


def _refuse_to_replace_inputs(arguments: Options, out: Path) -> None:
    folder = Path(os.path.realpath(out))
    if ours := written_by_us(folder, _KIND):
        doomed = {folder, *(folder / name for name in ours)}
        for name, value in arguments:
            is_input = isinstance(value, Path) and name not in ("out", "config")
            if is_input and Path(os.path.realpath(value)) in doomed:
                raise InputError(
                    f"Writing to {out} would replace {value}, which is this run's --{name}. "
                    "Choose another --out."
                )
