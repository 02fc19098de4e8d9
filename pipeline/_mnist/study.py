"""Trains the methods, measures them, and fills the run folder."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from configs.den import DenSettings
from evaluation.latency import describe_timing, measure_latency
from features.images.digits import Digits, ImageSet
from models.den.classifiers import DEN_CLASSIFIERS
from pipeline._check_rows import save_check_rows
from pipeline._mnist.findings import Findings
from pipeline._mnist.report import describe, summary
from pipeline._mnist.scoring import Scores, score, strangers, under_rotation
from pipeline._run import Run

if TYPE_CHECKING:
    from pipeline.mnist import Arguments

_BRANCH_COUNTS = (1, 2, 5, 10, 20)
_NARROWING = 0.6
_TIMING_SECONDS = 0.25  # for each file


@dataclass(frozen=True)
class _Fit:
    """A task: it can be sent to another machine."""

    train: ImageSet

    def __call__(self, model: Any) -> tuple[Any, float]:
        started = time.perf_counter()
        return model.fit(self.train.images, self.train.labels), time.perf_counter() - started


def compare(run: Run, arguments: Arguments, digits: Digits, settings: DenSettings) -> None:
    options: dict[str, Any] = {
        "n_members": arguments.members,
        "trunk": arguments.trunk,
        "preset": arguments.preset,
        "epochs": arguments.epochs,
        "settings": settings,
        "random_state": arguments.seed,
    }
    methods = list(DEN_CLASSIFIERS) if arguments.method == "all" else [arguments.method]
    models = {name: kind(**options) for name, kind in DEN_CLASSIFIERS.items() if name in methods}
    variants = _variants(DEN_CLASSIFIERS["den"](**options)) if arguments.scaling else {}
    # The usual divergent ensemble stands in several places, and is trained once.
    distinct = {_identity(model): model for model in [*models.values(), *variants.values()]}
    keys = {method: _identity(model) for method, model in models.items()}
    with run.stage("fit"):
        done = run.gather(_Fit(digits.train), list(distinct.values()), "Training")
    fitted = {key: model for key, (model, _) in zip(distinct, done, strict=True)}

    others = strangers(digits, arguments.seed)
    with run.stage("score", "Scoring"):
        scores = {key: score(model, digits, others) for key, model in fitted.items()}
        rotation = under_rotation({method: fitted[key] for method, key in keys.items()}, digits)
    rows = {
        key: scores[key].row | {"fit_seconds": seconds}
        for key, (_, seconds) in zip(distinct, done, strict=True)
    }
    timing = ""
    if arguments.latency:
        with run.stage("latency", "Converting to TFLite and timing"):
            timing = _add_latency(rows, fitted, set(keys.values()), digits)

    results = pd.DataFrame([{"method": method, **rows[key]} for method, key in keys.items()])
    scaling = pd.DataFrame(
        [
            {"varying": varying, **_shape_of(model), **rows[_identity(model)]}
            for (varying, _), model in variants.items()
        ]
    )
    by_method = {method: scores[key] for method, key in keys.items()}
    main = fitted[keys[methods[0]]]
    _write(run, Findings(digits, others, main, results, by_method, rotation, scaling, timing))


def _write(run: Run, findings: Findings) -> None:
    digits, model, main = findings.digits, findings.model, next(iter(findings.scores.values()))
    run.write_csv("results.csv", findings.results)
    run.write_csv("uncertainty.csv", findings.uncertainty)
    run.write_csv("rotation.csv", findings.rotation)
    if len(findings.scaling):
        run.write_csv("scaling.csv", findings.scaling)
    run.write_csv("predictions.csv", _predictions(model, main, digits.test))
    model.save(run.folder / "model")
    save_check_rows(run.folder, model, digits.test.images, digits.test.labels)
    rows = findings.results.set_index("method").to_dict("index")
    first, *baselines = rows
    run.metrics |= {
        "data": digits.name,
        "method": first,
        "test": {"n": len(digits.test.labels), **rows[first]},
        "baselines": {name: rows[name] for name in baselines},
    }
    for line in summary(findings):
        run.say(line)
    run.write_report(describe(findings))


def _predictions(model: Any, scores: Scores, test: ImageSet) -> pd.DataFrame:
    opinion = scores.opinions["test"]
    return pd.DataFrame(
        {
            "id": np.arange(len(test.labels)),
            "split": "test",
            "target": test.labels,
            "prediction": model.classes_[opinion.calibrated.argmax(axis=1)],
            "confidence": opinion.calibrated.max(axis=1),
            "ood_score": opinion.ood_score,
        }
    )


def _variants(usual: Any) -> dict[tuple[str, int], Any]:
    """The scaling study's models, by what is varied and its value."""
    settings: DenSettings = usual.settings
    network = settings.network

    def reshaped(trunk: tuple[int, ...], branch: tuple[int, ...]) -> Any:
        changed = network.model_copy(update={"trunk_units": trunk, "branch_units": branch})
        return clone(usual).set_params(settings=settings.model_copy(update={"network": changed}))

    units = network.trunk_units + network.branch_units
    variants = {("branches", n): clone(usual).set_params(n_members=n) for n in _BRANCH_COUNTS}
    for depth in range(0 if network.filters else 1, len(units) + 1):
        variants["trunk_depth", depth] = reshaped(units[:depth], units[depth:])
    narrow = tuple(max(1, round(_NARROWING * width)) for width in network.trunk_units)
    return variants | {("trunk_width", 0): reshaped(narrow, network.branch_units)}


def _identity(model: Any) -> tuple[str, int, str]:
    return type(model).__name__, model.n_members, model.settings.model_dump_json()


def _shape_of(model: Any) -> dict[str, Any]:
    network = model.settings.network
    trunk = [*(f"conv {filters}" for filters in network.filters), *map(str, network.trunk_units)]
    return {
        "branches": model.n_members,
        "trunk_depth": len(trunk),
        "trunk": ", ".join(trunk),
        "branch": ", ".join([*map(str, network.branch_units), "head"]),
    }


def _add_latency(
    rows: dict[Any, dict[str, float]], models: dict[Any, Any], in_int8: set[Any], digits: Digits
) -> str:
    """Adds each converted file's times to its row, and says how they were taken."""
    from models.export import LiteModel, convert

    calls: dict[str, Callable[[], object]] = {}
    places = {}
    for key, model in models.items():
        for quantize in (None, "int8") if key in in_int8 else (None,):
            lite, suffix = LiteModel(convert(model, quantize)), "_int8" if quantize else ""
            name = str(len(calls))
            calls[name], places[name] = (
                lite.caller({"inputs": digits.test.images[:1]}),
                (key, suffix),
            )
            rows[key][f"bytes{suffix}"] = lite.size
            if quantize:
                found = lite.predict({"inputs": digits.test.images})["probabilities"]
                named = model.classes_[found.argmax(axis=1)]
                rows[key]["accuracy_int8"] = float(np.mean(named == digits.test.labels))
    timed = measure_latency(calls, _TIMING_SECONDS * len(calls))
    for name, (key, suffix) in places.items():
        rows[key][f"latency{suffix}_us"] = timed[name].median_us
        rows[key][f"latency{suffix}_p99_us"] = timed[name].p99_us
    return describe_timing(timed)
