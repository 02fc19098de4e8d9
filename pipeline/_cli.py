"""The `deepsplit` command.

A command is a module of `pipeline` that holds two things: `Arguments`, built on the groups in
`_options`, and `execute(arguments, run)`, which does the work and writes into `run`.
"""

import atexit
import gc
import inspect
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any, NoReturn

from cyclopts import App, CycloptsError, Group, Parameter

from configs.errors import InputError, suggestion
from features.files import explain
from pipeline._options import WORDS, Options, Parallel, Training
from pipeline._report import printable
from pipeline._run import open_run
from pipeline._run.config import installed_version, resolve
from pipeline._run.terminal import without_chatter

COMMANDS = {
    "adress": "Estimate MMSE, another score or a diagnosis from a corpus of speech.",
    "tabular": "Forecast a number or a class from any table.",
    "predict": "Apply an earlier run's model to new rows or recordings.",
    "transcribe": "Write a CHAT transcript of each recording, with Whisper.",
    "monitor": "Follow a log with an earlier run's model: corrections and alarms.",
    "export": "Write an earlier run's model as one TFLite file.",
    "uci": "Score the methods on the nine UCI regression benchmarks.",
    "mnist": "Compare divergent ensembles with their baselines on digits.",
    "toy": "Draw both papers' toy problems.",
}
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
    sys.argv.insert(1, command)
    sys.exit(main())


def _refuse(message: str) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return _BAD_INPUT


def _dispatch(tokens: list[str]) -> None:
    if not tokens or tokens[0] in ("-h", "--help"):
        _overview().help_print([])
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
        parser.help_print([])
        return
    try:
        _, flags, _ = parser.parse_args(rest, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        problem = " ".join(str(error).split())
        raise InputError(f"{problem} See `deepsplit {command} --help`.") from error
    arguments, overrides = resolve(command, module.Arguments, dict(flags.arguments))
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with without_chatter(), open_run(command, arguments, overrides) as run:
            module.execute(arguments, run)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _overview() -> App:
    app = App(name="deepsplit", help="Predictions with an uncertainty for each source of input.")
    for position, (command, summary) in enumerate(COMMANDS.items()):
        app.command(App(name=command, help=summary, sort_key=position))
    return app


def _parser(command: str, declared: type[Options]) -> App:
    """A parser that returns only the flags given, since --config may supply any of the rest."""
    own, shared = Group("Options", sort_key=0), Group("Shared options", sort_key=1)
    parameters = []
    for name in sorted(declared.model_fields, key=lambda name: name in ("out", "config", "quiet")):
        field = declared.model_fields[name]
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        flag = Parameter(
            help=(field.description or "") + (" (required)" if field.is_required() else ""),
            group=shared if name in _SHARED else own,
            negative=None if default is True else (),
            show_default=default is not False and default not in (None, (), [], ""),
        )
        refinements = [item for item in field.metadata if isinstance(item, Parameter)]
        kind: Any = field.annotation
        if any(item is WORDS for item in refinements):
            kind, default = list[str], None
        annotation = Annotated[(kind | None, flag, *refinements)]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
            )
        )

    def accept(**flags: Any) -> None: ...

    accept.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    accept.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return App(
        name=command,
        usage=f"Usage: deepsplit {command} [OPTIONS]",
        help=inspect.cleandoc(declared.__doc__ or COMMANDS[command]),
        help_format="plaintext",
        help_flags=(),
        version_flags=(),
        default_command=accept,
    )
