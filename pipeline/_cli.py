"""The `deepsplit` command.

A command is a module of `pipeline` that holds two things: `Arguments`, built on the groups in
`_options`, and `execute(arguments, run)`, which does the work and writes into `run`.
"""

import argparse
import atexit
import gc
import inspect
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

from configs.errors import InputError, suggestion
from features.files import explain
from pipeline._options import Options, Parallel, Training
from pipeline._report import printable
from pipeline._run import open_run
from pipeline._run.config import resolve
from pipeline._run.terminal import without_chatter
from pipeline._run.versions import installed_version

COMMANDS = {
    "adress": "Estimate MMSE, another score or a diagnosis from a corpus of speech.",
    "tabular": "Forecast a number or a class from any table.",
    "predict": "Apply an earlier run's model to new rows or recordings.",
    "calibrate": "Adapt an earlier run's model to a new site, from its labelled rows.",
    "transcribe": "Write a CHAT transcript of each recording, with Whisper.",
    "features": "Measure recordings, check their quality, and show who spoke when.",
    "monitor": "Follow a log with an earlier run's model: corrections and alarms.",
    "export": "Write an earlier run's model as one TFLite file.",
    "uci": "Score the methods on the nine UCI regression benchmarks.",
    "mnist": "Compare divergent ensembles with their baselines on digits.",
    "toy": "Draw both papers' toy problems.",
}
_HINTS = {"Path": "PATH", "float": "X", "int": "N"}
_BAD_INPUT = 2
_INTERRUPTED = 130
_SHARED = Options.model_fields | Training.model_fields | Parallel.model_fields


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    os.environ["KERAS_BACKEND"] = "tensorflow"  # whatever the user has set for other work
    if argv is None:
        # The process is ours. Searching the libraries' objects for cycles took a fifth of a start.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        _dispatch(list(sys.argv[1:] if argv is None else argv))
    except InputError as error:
        return _refuse(str(error))
    except BrokenPipeError:
        pass  # whoever was reading the summary has stopped; the run is already in place
    except OSError as error:
        return _refuse(f"{error.filename or 'The system refused'}: {explain(error)}")
    except MemoryError:
        return _refuse("Out of memory. Try fewer --jobs or --members, or less data.")
    except KeyboardInterrupt:
        print("Interrupted. Any earlier run is as it was.", file=sys.stderr, flush=True)
        if argv is None:
            os._exit(_INTERRUPTED)  # a normal exit would wait for fits still running in threads
        return _INTERRUPTED
    return 0


def launch(command: str) -> NoReturn:
    """What `python -m pipeline.NAME` calls."""
    # Were it imported again, pydantic would not find the help under its fields.
    sys.modules[f"pipeline.{command}"] = sys.modules["__main__"]
    sys.argv.insert(1, command)
    sys.exit(main())


def _refuse(message: str) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return _BAD_INPUT


def _dispatch(tokens: list[str]) -> None:
    if not tokens or tokens[0] in ("-h", "--help"):
        print(_overview())
        return
    command, *rest = tokens
    if command == "--version":
        print(installed_version("deepsplit"))
        return
    if command not in COMMANDS:
        raise InputError(f"{command!r} is not a command. {suggestion(command, COMMANDS)}")
    if command != "mnist":  # layers this small lose by being shared among threads; folds gain
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    module = import_module(f"pipeline.{command}")
    parser = _parser(command, module.Arguments)
    if {"-h", "--help"} & set(rest):
        parser.print_help()
        return
    arguments, overrides = resolve(command, module.Arguments, _flags(parser, rest))
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with without_chatter(), open_run(command, arguments, overrides) as run:
            module.execute(arguments, run)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _overview() -> str:
    lines = [f"  {command:<12}{summary}" for command, summary in COMMANDS.items()]
    heading = "Predictions with an uncertainty for each source of input."
    ending = "`deepsplit COMMAND --help` lists a command's options."
    return "\n".join(["usage: deepsplit COMMAND [OPTIONS]", "", heading, "", *lines, "", ending])


class _Once(argparse.Action):
    """argparse would keep the last of a repeated flag in silence."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if self.dest in namespace:
            raise argparse.ArgumentError(self, "give it only once")
        setattr(namespace, self.dest, value)


def _parser(command: str, declared: type[Options]) -> argparse.ArgumentParser:
    """It leaves every value as text, for the checks that those of a --config file get too."""
    parser = argparse.ArgumentParser(
        f"deepsplit {command}",
        "%(prog)s [OPTIONS]",
        inspect.cleandoc(declared.__doc__ or COMMANDS[command]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        add_help=False,
        allow_abbrev=False,
        exit_on_error=False,
    )
    parser._negative_number_matcher = re.compile("-[^-]")  # -inf and -1e9 are values too
    own, shared = parser.add_argument_group("options"), parser.add_argument_group("shared options")
    own_first = [name for kind in declared.__mro__ for name in inspect.get_annotations(kind)]
    for name in sorted(declared.model_fields, key=["model", "data", "target", *own_first].index):
        _add_flag(shared if name in _SHARED else own, name, declared.model_fields[name])
    return parser


def _add_flag(group: Any, name: str, field: FieldInfo) -> None:
    flag, kinds = name.replace("_", "-"), (field.annotation, *get_args(field.annotation))
    text = " ".join((field.description or "").replace("%", "%%").split())
    if field.is_required():
        text += " Required."
    elif field.default and field.default is not True:
        shown = " ".join(field.default) if isinstance(field.default, tuple) else field.default
        text += f" Default: {shown}."
    if field.annotation is bool:
        action = argparse.BooleanOptionalAction if field.default else "store_true"
        group.add_argument(f"--{flag}", action=action, help=text)
    elif bool in kinds:
        group.add_argument(
            f"--{flag}", action=_Once, nargs="?", const=True, metavar=_hint(field), help=text
        )
        group.add_argument(f"--no-{flag}", action="store_false", dest=name, help="Never do so.")
    elif tuple in map(get_origin, kinds):
        group.add_argument(f"--{flag}", action="extend", nargs="+", metavar=_hint(field), help=text)
    else:
        group.add_argument(f"--{flag}", action=_Once, metavar=_hint(field), help=text)


def _hint(field: FieldInfo) -> str:
    kind = str(field.annotation)
    if "Literal" in kind:
        return "|".join(re.findall("'(.*?)'", kind))
    return next((hint for word, hint in _HINTS.items() if word in kind), "NAME")


def _flags(parser: argparse.ArgumentParser, tokens: list[str]) -> dict[str, Any]:
    """Only those that were given, since --config may supply any of the rest."""
    see = f"See `{parser.prog} --help`."
    try:
        flags, unknown = parser.parse_known_args(tokens)
    except argparse.ArgumentError as error:
        raise InputError(f"{error.argument_name}: {error.message}. {see}") from error
    if unknown:
        nearest = suggestion(unknown[0], re.findall(r"--[a-z-]+", parser.format_help()))
        raise InputError(f"{unknown[0]!r} is not an option. {nearest if '?' in nearest else see}")
    return vars(flags)
