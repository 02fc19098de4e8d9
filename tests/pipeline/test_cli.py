import errno
import json
import os
import re
import signal
import subprocess
import sys
import warnings
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from threadpoolctl import threadpool_info, threadpool_limits

from configs.errors import InputWarning
from pipeline import _cli
from pipeline._options import Parallel, Training

ROOT = Path(_cli.__file__).parents[1]


class Arguments(Training, Parallel):
    """A command that stands in for the real ones."""

    data: Path
    """The table to read."""
    target: str = "y"
    """The column to forecast."""
    ignore: tuple[str, ...] = ()
    """A column to leave out."""


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Makes `toy` call `command.work(run)`, and keeps the arguments that it was given."""
    fake = SimpleNamespace(Arguments=Arguments, work=lambda run: None, seen=None)

    def execute(arguments, run):
        fake.seen, fake.overrides = arguments, run.overrides
        fake.work(run)

    fake.execute = execute
    monkeypatch.setitem(sys.modules, "pipeline.toy", fake)
    monkeypatch.chdir(tmp_path)
    return fake


def toy(*tokens):
    return _cli.main(["toy", *tokens])


def python(*tokens, cwd):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(
        [sys.executable, *tokens], cwd=cwd, env=environment, capture_output=True, text=True
    )


def test_help_lists_own_and_shared_options(command, capsys):
    assert toy("--help") == 0
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("--data", "The table to read.", "--seed", "--cluster"))
    assert _cli.main([]) == 0
    assert "adress" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        (["tabluar"], "Did you mean 'tabular'"),
        (["toy"], "--data is required"),
        (["toy", "--data", "a", "--member", "3"], "--members"),
        (["toy", "--data", "a", "--members", "0"], "--members: Input should be greater than 0"),
        (["toy", "--data", "a", "--epochs", "many"], "many"),
        (["toy", "--data", "a", "--data", "b"], "--data: give it only once"),
        (["toy", "--data"], "--data: expected one argument"),
        (["toy", "--data", "a", "--seed", "-1"], "--seed"),
        (["toy", "--data", "a", "--preset", "best"], "paper"),
        (["toy", "--config", "absent.yaml"], "Cannot read absent.yaml"),
        (["toy", "--data", "a", "--out", "."], "current folder"),
    ],
)
def test_bad_arguments_get_one_line_and_no_work(command, capsys, tokens, message):
    assert _cli.main(tokens) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert command.seen is None


def test_config_repeats_a_run_and_flags_win(command):
    command.work = lambda run: run.record(settings={"depth": 2})
    assert toy("--data", "a.csv", "--target", "no", "--ignore", "007", "--seed", "7") == 0
    first = command.seen
    stored = yaml.safe_load(Path("runs/toy/config.yaml").read_text())
    assert (stored["format_version"], stored["seed"]) == (3, 7)
    assert stored["versions"]["numpy"][0].isdigit()
    assert toy("--config", "runs/toy/config.yaml", "--out", "b", "--members", "2") == 0
    changed = {"data", "out", "config", "members"}
    assert command.seen.model_dump(exclude=changed) == first.model_dump(exclude=changed)
    assert (command.seen.data, command.seen.members) == (Path("a.csv").absolute(), 2)
    assert command.overrides == {"depth": 2}
    assert toy("--config", "runs/toy", "--preset", "paper") == 0
    assert command.overrides == {}


def test_a_value_may_begin_with_a_minus(command):
    assert toy("--data=a", "--ignore", "-inf", "-1e9", "--ignore", "b") == 0
    assert command.seen.ignore == ("-inf", "-1e9", "b")


def test_blas_has_one_thread_in_a_stage_and_the_callers_afterwards(command):
    import numpy  # noqa: F401

    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def work(run):
        with run.stage("fit"):
            assert threads() == {1}

    command.work = work
    with threadpool_limits(2, "blas"):
        assert toy("--data", "a") == 0
        assert threads() == {2}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_hand_written_config_keeps_names_as_typed(command, encoding):
    Path("c.yaml").write_text("data: é.csv\r\ntarget: no\r\nignore: 007\r\nepochs: 3", encoding)
    assert toy("--config", "c.yaml") == 0
    seen = command.seen
    assert (seen.data.name, seen.target, seen.ignore, seen.epochs) == ("é.csv", "no", ("007",), 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("member: 3", "Did you mean 'members'"),
        ("members: few", "c.yaml, members"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is given twice"),
        ("seed: [1", "c.yaml, line 1"),
        ("- seed", "name: value"),
        ("settings: 3", "name: value"),
        ("format_version: 4", "Upgrade"),
        ("command: uci", "deepsplit uci"),
        ("cluster: tcp://127.0.0.1:1", "only as a flag"),
    ],
)
def test_a_bad_config_is_named(command, capsys, text, message):
    Path("c.yaml").write_text(text)
    assert toy("--data", "a", "--config", "c.yaml") == 2
    assert message in capsys.readouterr().err


def test_streams_carry_progress_warnings_and_summary_but_no_chatter(command, capfd):
    def work(run):
        with run.stage("fit", "Fitting"):
            os.write(2, b"I0000 cuda_executor.cc:1309] no GPU\n")
            for _ in range(2):
                warnings.warn("Column [red]x\x1b[2J is constant.", InputWarning, stacklevel=1)
        run.metrics["test"] = {"rmse": float("nan")}
        run.say("All done.")

    command.work = work
    warning = "warning: Column [red]x?[2J is constant.\n"
    assert toy("--data", "a") == 0
    assert capfd.readouterr() == ("All done.\nWritten to runs/toy\n", "Fitting\n" + warning)
    assert toy("--data", "a", "--quiet") == 0
    assert capfd.readouterr().err == warning
    metrics = json.loads(Path("runs/toy/metrics.json").read_text())
    assert metrics["test"] == {"rmse": None}
    assert list(metrics["seconds"]) == ["fit", "total"]


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("mishap", "status", "message"),
    [
        (full_disk, 2, "Cannot write runs/toy: No space left"),
        (lambda: signal.raise_signal(signal.SIGINT), 130, "Interrupted"),
        (lambda: signal.raise_signal(signal.SIGTERM), 130, "Interrupted"),
    ],
)
def test_a_mishap_leaves_the_earlier_run(command, capsys, mishap, status, message):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    assert toy("--data", "a") == 0
    before = {path: path.read_bytes() for path in Path("runs/toy").iterdir()}
    command.work = lambda run: [run.write_json("half.json", {}), mishap()]
    assert toy("--data", "a", "--seed", "1") == status
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path("runs").glob("*/*")} == before


def test_a_run_never_replaces_its_own_input(command, capsys):
    assert toy("--data", "a") == 0
    assert toy("--data", "runs/toy") == 2
    assert "this run's --data" in capsys.readouterr().err


@pytest.mark.parametrize("name", _cli.COMMANDS)
def test_the_reference_lists_every_option(name):
    """In the command's own section, in one that it links to, or among those of every command."""
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    parts = (part.partition("\n") for part in re.split(r"\n###? ", page))
    sections = {title.lower().replace(" ", "-"): text for title, _, text in parts}
    shown = {name, "for-every-command", "for-sharing-out-work"}
    shown |= {"for-training"} if f"`{name}`" in sections["for-training"] else set()
    for _ in range(2):
        shown |= {link for title in shown for link in re.findall(r"\(#(.+?)\)", sections[title])}
    text = "".join(sections[title] for title in shown)
    for option in import_module(f"pipeline.{name}").Arguments.model_fields:
        assert re.search(rf"`--(no-)?{option.replace('_', '-')}[ `]", text), option


@pytest.mark.slow
def test_help_loads_no_heavy_library(tmp_path):
    script = (
        "import sys; from pipeline._cli import COMMANDS, main\n"
        "for command in COMMANDS: assert main([command, '--help']) == 0\n"
        "heavy = {'tensorflow', 'keras', 'pandas', 'sklearn', 'librosa', 'matplotlib'}\n"
        "sys.exit(' '.join(heavy & set(sys.modules)) or 0)"
    )
    result = python("-c", script, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.slow
def test_a_command_run_as_a_module_has_its_whole_help(tmp_path):
    assert "new site's rows" in python("-m", "pipeline.calibrate", "-h", cwd=tmp_path).stdout


@pytest.mark.slow
def test_a_users_own_module_is_named_or_ignored(tmp_path):
    (tmp_path / "models.py").write_text("raise SystemExit('mine ran')")
    clash = f"{tmp_path / 'models.py'} shadows deepsplit's package 'models'"
    as_module = python("-m", "pipeline.toy", "--help", cwd=tmp_path)
    assert as_module.returncode == 2
    assert clash in as_module.stderr
    assert "Traceback" not in as_module.stderr
    assert clash in python("-c", "import deepsplit", cwd=tmp_path).stderr
    script = tmp_path / "bin" / "deepsplit"  # as pip writes it
    script.parent.mkdir()
    script.write_text("import sys; from pipeline._cli import main; sys.exit(main())")
    assert python(script, "--help", cwd=tmp_path).returncode == 0
