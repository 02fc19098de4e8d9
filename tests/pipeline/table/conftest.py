import json
from types import SimpleNamespace

import pandas as pd
import pytest

from pipeline._cli import main
from pipeline._report import Section
from pipeline._run import Run
from pipeline._study.measure import measure
from pipeline._study.roles import find_roles
from pipeline._study.split import plan_study
from pipeline._table.reader import TableReader
from pipeline.tabular import Arguments

QUICK = ("--epochs", 40, "--members", 2, "--jobs", 1, "--no-latency")


@pytest.fixture
def ready(tmp_path):
    """The flow's stages up to the fit, on a frame whose target is `yield`."""

    def ready(frame, *, test=None, sources=None, **flags):
        frame.to_csv(tmp_path / "plant.csv", index=False)
        if test is not None:
            flags["test"] = tmp_path / "later.csv"
            test.to_csv(flags["test"], index=False)
        if sources in ("auto", "each"):
            flags["sources"] = sources
        elif sources:
            (tmp_path / "sources.yaml").write_text(sources)
            flags["sources"] = str(tmp_path / "sources.yaml")
        arguments = Arguments(
            data=tmp_path / "plant.csv", quiet=True, **{"target": "yield"} | flags
        )
        run = Run("tabular", arguments, {}, tmp_path / "run", tmp_path / "run")
        reader = TableReader(run, arguments)
        roles, taken = find_roles(arguments, reader)
        targets = [reader.target(name, arguments.classes or None) for name in arguments.target]
        plan = plan_study(arguments, reader, roles, taken, targets[0])
        task, train, test = measure(run, reader, plan, taken)
        return SimpleNamespace(reader=reader, roles=roles, task=task, train=train, test=test)

    return ready


@pytest.fixture(scope="session")
def command():
    """Runs a command into `out`, with small networks and no figures, and reads what it wrote."""

    def command(name, out, *flags, status=0):
        flags += QUICK if name == "tabular" else ()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Section, "figure", lambda section, *_, **__: section)
            assert main([name, "--quiet", "--out", *map(str, (out, *flags))]) == status
        return None if status else read_run(out)

    command.read = read_run
    return command


def read_run(folder):
    run = SimpleNamespace(folder=folder, metrics=json.loads((folder / "metrics.json").read_text()))
    if (path := folder / "predictions.csv").exists():
        run.rows = pd.read_csv(path, dtype={"id": str}, keep_default_na=False, na_values=[""])
        run.test, run.train = (
            run.rows[run.rows["split"] == side].set_index("id") for side in ("test", "train")
        )
    if (path := folder / "report.html").exists():
        run.page = path.read_text()
    return run
