"""Trains the methods, measures them, and fills the run folder."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from configs.den import DenSettings
from evaluation.dataset import Split
from evaluation.digits import Scores, ood_images, score, under_rotation
from evaluation.experiment import Trial, keep_model
from evaluation.latency import describe_timing, measure_latency
from features.benchmarks.images.digits import Digits, ImageSet
from models.registry import find_methods
from pipeline._check_rows import save_check_rows
from pipeline._papers.mnist.arguments import Arguments
from pipeline._papers.mnist.report import describe, summary
from pipeline._papers.mnist.results import DigitResults
from pipeline._run import Run

_BRANCH_COUNTS = (1, 2, 5, 10, 20)
_NARROWING = 0.6
_TIMING_SECONDS = 0.25  # for each file


def compare(run: Run, arguments: Arguments, digits: Digits, settings: DenSettings) -> None:
    options: dict[str, Any] = {
        "n_members": arguments.members,
        "trunk": arguments.trunk,
        "preset": arguments.preset,
        "epochs": arguments.epochs,
        "settings": settings,
        "random_state": arguments.seed,
    }
    known = find_methods("trunk", "classes")
    methods = list(known) if arguments.method == "all" else [arguments.method]
    models = {name: known[name].estimator("classes")(**options) for name in methods}
    variants = _variants(known["den"].estimator("classes")(**options)) if arguments.scaling else {}
    # The usual divergent ensemble stands in several places, and is trained once.
    distinct = {_identity(model): model for model in [*models.values(), *variants.values()]}
    keys = {method: _identity(model) for method, model in models.items()}
    with run.stage("fit"):
        split = Split.whole(digits.train.images, digits.train.labels)
        trials = [Trial(model, split, keep_model) for model in distinct.values()]
        done = dict(zip(distinct, run.fit(trials, "Training"), strict=True))
    fitted = {key: measured.value for key, measured in done.items()}

    others = ood_images(digits, arguments.seed)
    with run.stage("score", "Scoring"):
        scores = {key: score(model, digits, others) for key, model in fitted.items()}
        rotation = under_rotation({method: fitted[key] for method, key in keys.items()}, digits)
    rows = {key: scores[key].row | {"fit_seconds": done[key].seconds} for key in distinct}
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
    _write(run, DigitResults(digits, others, main, results, by_method, rotation, scaling, timing))


def _write(run: Run, found: DigitResults) -> None:
    digits, model, main = found.digits, found.model, next(iter(found.scores.values()))
    run.write_csv("results.csv", found.table)
    run.write_csv("uncertainty.csv", found.uncertainty)
    run.write_csv("rotation.csv", found.rotation)
    if len(found.scaling):
        run.write_csv("scaling.csv", found.scaling)
    run.write_csv("predictions.csv", _predictions(model, main, digits.test))
    model.save(run.folder / "model")
    save_check_rows(run.folder, model, digits.test.images, digits.test.labels)
    rows = found.table.set_index("method").to_dict("index")
    first, *baselines = rows
    run.metrics |= {
        "data": digits.name,
        "method": first,
        "test": {"n": len(digits.test.labels), **rows[first]},
        "baselines": {name: rows[name] for name in baselines},
    }
    for line in summary(found):
        run.say(line)
    run.write_report(describe(found))


def _predictions(model: Any, scores: Scores, test: ImageSet) -> pd.DataFrame:
    prediction = scores.predictions["test"]
    return pd.DataFrame(
        {
            "id": np.arange(len(test.labels)),
            "split": "test",
            "target": test.labels,
            "prediction": prediction.labels,
            "confidence": prediction.calibrated.max(axis=1),
            "ood_score": prediction.ood_score,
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

    calls: dict[Any, Callable[[], object]] = {}
    for key, model in models.items():
        for quantize in (None, "int8") if key in in_int8 else (None,):
            lite, suffix = LiteModel(convert(model, quantize)), "_int8" if quantize else ""
            calls[key, suffix] = lite.caller({"inputs": digits.test.images[:1]})
            rows[key][f"bytes{suffix}"] = lite.size
            if quantize:
                found = lite.predict({"inputs": digits.test.images})["probabilities"]
                named = model.classes_[found.argmax(axis=1)]
                rows[key]["accuracy_int8"] = float(np.mean(named == digits.test.labels))
    timed: dict[Any, Any] = measure_latency(calls, _TIMING_SECONDS * len(calls))
    for (key, suffix), latency in timed.items():
        rows[key][f"latency{suffix}_us"] = latency.median_us
        rows[key][f"latency{suffix}_p99_us"] = latency.p99_us
    return describe_timing(timed)
