"""All that differs between scoring numbers and scoring classes, so that no caller asks which."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.linear_model import LogisticRegression, Ridge

from evaluation import classification, metrics
from evaluation.bootstrap import Estimate, bootstrap_auroc
from evaluation.calibration import Calibration, entropy, linear_calibration, logistic_calibration
from models import formulas
from models.folds import sample_rows
from models.forecast.classes import ClassForecast
from models.forecast.conformal import LEVEL
from models.forecast.numbers import Forecast

_MOST_RANKED = 20_000  # rows whose AUROC is bootstrapped
_LEAST_PROBABILITY = 1e-6


class NumberScoring:
    compared = ("rmse", "nll")
    """The scores that methods are tested on. The first decides."""
    negligible = 0.0
    """A difference in that score that is no difference, however near both are to perfect."""
    transfer_methods: tuple[str, ...] = ("deep_ensemble", "deep_split")
    """Those that the audit trains on one group, to see whether their sigmas notice another."""
    has_sigma = True

    @staticmethod
    def answers(forecast: Any) -> pd.DataFrame:
        lower, upper = forecast.interval()
        return pd.DataFrame({"estimate": forecast.mean, "lower": lower, "upper": upper})

    @staticmethod
    def row_scores(y: np.ndarray, answered: pd.DataFrame) -> pd.DataFrame:
        estimate, lower, upper = answered[["estimate", "lower", "upper"]].to_numpy(float).T
        errors, inside = estimate - y, (lower <= y) & (y <= upper)
        scores = {"rmse": errors**2, "signed_error": errors, "coverage90": inside}
        return pd.DataFrame(scores | {"width90": upper - lower}, dtype=float)

    @staticmethod
    def losses(y: np.ndarray, forecast: Any) -> dict[str, np.ndarray]:
        """Those of `compared` that `row_scores` lacks, row by row."""
        return {"nll": -forecast.logpdf(y)}

    @staticmethod
    def scores(y: np.ndarray, forecast: Any) -> dict[str, Any]:
        return metrics.score(y, forecast)

    @staticmethod
    def rank_estimates(y: np.ndarray, forecast: Any, units: np.ndarray) -> dict[str, Estimate]:
        """Scores that are no mean over rows, with their intervals."""
        return {}

    @staticmethod
    def missed(y: np.ndarray, scores: pd.DataFrame) -> pd.Series:
        """The share of each class that was taken for another, from the rows' scores."""
        return pd.Series(dtype=float)

    @staticmethod
    def calibration(y: np.ndarray, forecast: Any, units: np.ndarray, positive: Any) -> Calibration:
        return linear_calibration(forecast.mean, y, units)

    @staticmethod
    def doubt(forecast: Any) -> np.ndarray:
        """What `defer` goes by."""
        lower, upper = forecast.interval()
        return upper - lower

    @staticmethod
    def entropies(forecast: Any) -> tuple[np.ndarray, dict[Any, np.ndarray]]:
        """Of the whole forecast, and of each source's."""
        each = {name: entropy(sigma) for name, sigma in forecast.source_sigma.items()}
        return entropy(forecast.sigma), each

    @classmethod
    def average(cls, forecast: Any, codes: np.ndarray) -> Any:
        """One forecast for each code. One person's rows err together, so the width is kept."""
        rows = cls.answers(forecast)
        means = rows.groupby(codes).mean()
        sigma = (means["upper"] - means["lower"]) / (2 * ndtri(0.5 + LEVEL / 2))
        reach = rows["lower"].min(), rows["upper"].max()  # so that no bound is crossed
        return Forecast.from_members(means["estimate"], np.maximum(sigma, 1e-30), reach)

    @staticmethod
    def describe(forecast: Any, positive: Any) -> dict[str, Any]:
        """What metrics.json says of the target."""
        return {}

    @staticmethod
    def explained(forecast: Any, positive: Any) -> np.ndarray | None:
        """The class whose probability each row's contributions add up to."""
        return None

    @staticmethod
    def as_predictors(forecast: Any) -> pd.DataFrame:
        """The forecast as columns for a further linear model."""
        return pd.DataFrame({"mean": forecast.mean})

    @staticmethod
    def linear_losses(
        seen: np.ndarray, y: np.ndarray, new: np.ndarray, truth: np.ndarray
    ) -> np.ndarray:
        """A lightly penalised linear model's loss on each `new` row, by the first of `compared`."""
        return (Ridge().fit(seen, y).predict(new) - truth) ** 2


class ClassScoring:
    """The same methods, for classes."""

    compared = ("log_loss", "accuracy")
    negligible = 0.005
    transfer_methods: tuple[str, ...] = ()
    has_sigma = False

    @staticmethod
    def answers(forecast: Any) -> pd.DataFrame:
        classes = forecast.classes
        sets = [frozenset(classes[row]) for row in forecast.prediction_set().to_numpy()]
        return pd.DataFrame({"estimate": forecast.predicted, "set": sets}, dtype=object)

    @staticmethod
    def row_scores(y: np.ndarray, answered: pd.DataFrame) -> pd.DataFrame:
        estimate = answered["estimate"].to_numpy()
        sets = np.where(pd.notna(estimate), answered["set"], np.array(frozenset()))
        inside = [label in labels for label, labels in zip(y, sets, strict=True)]
        sizes = [len(labels) or np.nan for labels in sets]
        scores = {"error_rate": estimate != y, "coverage90": inside, "set_size": sizes}
        return pd.DataFrame(scores, dtype=float)

    @staticmethod
    def losses(y: np.ndarray, forecast: Any) -> dict[str, np.ndarray]:
        return {"accuracy": 1.0 * (forecast.predicted == y), "log_loss": -forecast.log_proba_of(y)}

    @classmethod
    def scores(cls, y: np.ndarray, forecast: Any) -> dict[str, Any]:
        arrays, rows = as_arrays(y, forecast), cls.row_scores(y, cls.answers(forecast))
        return {
            "n": len(y),
            "accuracy": classification.accuracy(*arrays),
            "balanced_accuracy": classification.balanced_accuracy(*arrays),
            "auroc": classification.class_auroc(*arrays),
            "log_loss": -forecast.log_proba_of(y).mean(),
            "ece": classification.expected_calibration_error(*arrays),
            "coverage90": rows["coverage90"].mean(),
            "set_size": rows["set_size"].mean(),
        }

    @staticmethod
    def rank_estimates(y: np.ndarray, forecast: Any, units: np.ndarray) -> dict[str, Estimate]:
        some = sample_rows(len(y), _MOST_RANKED)
        labels, proba = as_arrays(y[some], forecast[some])
        present = np.unique(labels)
        return {
            "auroc": bootstrap_auroc(proba[:, present], labels[:, None] == present, units[some])
        }

    @staticmethod
    def missed(y: np.ndarray, scores: pd.DataFrame) -> pd.Series:
        return scores["error_rate"].groupby(y).mean()

    @staticmethod
    def calibration(y: np.ndarray, forecast: Any, units: np.ndarray, positive: Any) -> Calibration:
        """Of the `positive` class; without one, of every class against the rest, pooled."""
        classes = [name for name in forecast.classes if positive in (None, str(name))]
        happened = y[:, None] == np.array(classes, object)
        chances = forecast.proba[classes].to_numpy(float)
        return logistic_calibration(chances.ravel(), happened.ravel(), units.repeat(len(classes)))

    @staticmethod
    def doubt(forecast: Any) -> np.ndarray:
        return 1 - forecast.proba.to_numpy().max(axis=1)

    @staticmethod
    def entropies(forecast: Any) -> tuple[np.ndarray, dict[Any, np.ndarray]]:
        each = {name: formulas.entropy(p.to_numpy()) for name, p in forecast.source_proba.items()}
        return formulas.entropy(forecast.proba.to_numpy()), each

    @classmethod
    def average(cls, forecast: Any, codes: np.ndarray) -> Any:
        proba = forecast.proba.groupby(codes).mean().to_numpy()
        return ClassForecast.from_proba(proba, forecast.classes)

    @staticmethod
    def describe(forecast: Any, positive: Any) -> dict[str, Any]:
        return {"classes": forecast.classes, "positive": positive}

    @staticmethod
    def explained(forecast: Any, positive: Any) -> np.ndarray:
        if positive is None and len(forecast.classes) > 2:
            return forecast.predicted
        return np.full(len(forecast), positive or forecast.classes[1], object)

    @staticmethod
    def as_predictors(forecast: Any) -> pd.DataFrame:
        logs = forecast.proba.clip(_LEAST_PROBABILITY).apply(np.log)
        return logs.sub(logs.mean(axis="columns"), axis="index")

    @staticmethod
    def linear_losses(
        seen: np.ndarray, y: np.ndarray, new: np.ndarray, truth: np.ndarray
    ) -> np.ndarray:
        classes, codes = np.unique(y, return_inverse=True)
        proba = np.ones((len(new), 1))
        if len(classes) > 1:
            proba = LogisticRegression(max_iter=500).fit(seen, codes).predict_proba(new)
        return -np.log((proba * (truth[:, None] == classes)).sum(axis=1).clip(_LEAST_PROBABILITY))


Scoring = type[NumberScoring] | type[ClassScoring]
SCORINGS: dict[str, Scoring] = {"numbers": NumberScoring, "classes": ClassScoring}


def scoring_of(forecast: Any) -> Scoring:
    """For a forecast, or for its `answers`."""
    has_classes = isinstance(forecast, ClassForecast) or "set" in getattr(forecast, "columns", ())
    return ClassScoring if has_classes else NumberScoring


def as_arrays(y: np.ndarray, forecast: ClassForecast) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class as a position, and the probabilities: what `classification` takes."""
    return pd.Index(forecast.classes).get_indexer(y), forecast.proba.to_numpy(float)
