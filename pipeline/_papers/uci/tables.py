"""The paper's tables, with this run's figures beside the published ones."""

import math
from collections.abc import Sequence

import pandas as pd

from configs.uci import Published, published, record
from evaluation.uci_results import Average, Result

_QUOTED = {
    "vi": "VI",
    "pbp": "PBP",
    "mc_dropout": "MC dropout",
    "dvi": "Deterministic VI",
    "si": "Subspace inference",
    "rio": "RIO",
    "deep_ensemble": "Deep ensemble",
    "anchored": "Anchored",
    "deep_split": "Deep split",
}


def plus_minus(average: Average) -> str:
    """Three decimals, and more for a figure as small as naval's RMSE."""
    decimals = 5 if abs(average.value) < 0.01 else 3
    value = f"{average.value:.{decimals}f}"
    return value if math.isnan(average.error) else f"{value} ± {average.error:.{decimals}f}"


def scores(results: Sequence[Result], rule: str) -> pd.DataFrame:
    """Tables 1 and 12."""
    rows = []
    for result in results:
        printed, by_source = _printed(result, rule), plus_minus(result.average("source_nll"))
        rows.append(
            _heading(results, result)
            | {
                "Splits": len(result.splits),
                "RMSE": plus_minus(result.rmse),
                "RMSE, published": printed.rmse,
                "NLL": plus_minus(result.average("nll")),
                "NLL, mean over clusters": by_source
                if result.experiment.has_source_sigmas
                else None,
                "NLL, published": printed.nll,
                "90% coverage": f"{result.average('covered').value:.1%}",
            }
        )
    return pd.DataFrame(rows)


def records(results: Sequence[Result]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Set": result.name,
            "RMSE": plus_minus(result.rmse),
            "Record RMSE": f"{record(result.name)['rmse']:.2f}",
            "NLL": plus_minus(result.average("nll")),
            "Record NLL": f"{record(result.name)['nll']:.2f}",
        }
        for result in results
    )


def cluster_scores(results: Sequence[Result], rule: str) -> pd.DataFrame:
    """Tables 2, 3, 13 and 14."""
    rows = []
    for result in results:
        printed = _printed(result, rule).clusters
        for position, (source, nll) in enumerate(result.nll_by_source.items()):
            rows.append(
                _heading(results, result)
                | {
                    "Cluster": source,
                    "NLL": plus_minus(nll),
                    "NLL, published": printed[position] if printed else None,
                }
            )
    return pd.DataFrame(rows)


def quoted(results: Sequence[Result], metric: str) -> pd.DataFrame:
    """Table 10 for "rmse", and Table 11 for "nll"."""
    rows = [
        {"Set": result.name}
        | {title: getattr(published(result.name, key), metric) for key, title in _QUOTED.items()}
        for result in results
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def clusters(results: Sequence[Result]) -> pd.DataFrame:
    """Tables 5 and 6."""
    return pd.DataFrame(
        {"Set": result.name, "Cluster": source, "Columns": ", ".join(columns)}
        for result in results
        for source, columns in result.experiment.sources.items()
    )


def sizes(results: Sequence[Result]) -> pd.DataFrame:
    """Table 7."""
    return pd.DataFrame(
        {
            "Set": result.name,
            "Dataset": len(result.experiment.data.y),
            "Columns": result.experiment.data.X.shape[1],
            "Target": result.experiment.data.entry.target,
            "Test rows in a split": len(result.splits[0]["id"]),
            "Splits run": f"{len(result.splits)} of {result.experiment.data.entry.splits}",
        }
        for result in results
    )


def schedules(results: Sequence[Result]) -> pd.DataFrame:
    """Table 8, as this run applied it."""
    rows = []
    for result in results:
        experiment = result.experiment
        is_anchored = experiment.method in ("anchored", "aepc")
        used = experiment.settings.anchored if is_anchored else experiment.settings.training
        rows.append(
            _heading(results, result)
            | {
                "Learning rate": f"{used.learning_rate:g}",
                "Epochs": experiment.epochs or used.epochs,
                "Batch": used.batch_size,
            }
        )
    return pd.DataFrame(rows)


def _printed(result: Result, rule: str) -> Published:
    return published(result.name, result.experiment.method, result.experiment.members, rule)


def _heading(results: Sequence[Result], result: Result) -> dict[str, object]:
    """The set, and whatever else tells this row from the others."""
    heading: dict[str, object] = {"Set": result.name}
    if len({other.experiment.method for other in results}) > 1:
        heading["Method"] = result.experiment.title
    if len({other.experiment.members for other in results}) > 1:
        heading["Members"] = result.experiment.members
    return heading
