"""The tasks of a study. Each may run in a thread or on another machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from evaluation.baselines import covariate_features, flat_features, mean_forecast, ridge_forecast
from evaluation.worth import ablate
from models.folds import sample_rows
from models.forecast import Forecast
from pipeline._run.parallel import report_progress
from pipeline._study.data import Rows

_MOST_ABLATED = 4000  # rows in each split
_MOST_ABLATED_CELLS = 100_000  # rows x sources
_MOST_RIDGE_ROWS = 200_000  # a linear model has long since settled


@dataclass(frozen=True)
class Recipe:
    """How every model of a study is fitted and asked."""

    method: str
    options: Mapping[str, Any]
    """An estimator's keyword arguments."""
    without: tuple[str, ...]
    set_aside: bool
    ordered: bool


@dataclass(frozen=True)
class Split:
    """Fit on some rows of `pool` (None: all), and forecast `new`, whose targets are withheld."""

    pool: Rows
    fit: np.ndarray | None
    new: Rows

    @classmethod
    def of(cls, pool: Rows, fit: np.ndarray | None, new: Rows) -> "Split":
        return cls(pool.anonymous(), fit, replace(new.anonymous(), y=None))

    @property
    def train(self) -> Rows:
        return self.pool if self.fit is None else self.pool[self.fit]


@dataclass
class Fitted:
    model: Any
    forecast: Forecast | None = None
    baselines: dict[str, Forecast] = field(default_factory=dict)
    ablated: pd.DataFrame = field(default_factory=pd.DataFrame)


def fit_ours(recipe: Recipe, split: Split) -> Fitted:
    """The study's own model, and the simple baselines on the features that it saw."""
    train, new = split.train, split.new
    model = fit_network(recipe.method, recipe, train, set_aside=recipe.set_aside)
    if not len(new):
        return Fitted(model)
    return Fitted(
        model=model if split.fit is None else None,  # a fold's model is not needed again
        forecast=model.predict_dist(new.X, without=recipe.without),
        baselines=_simple_baselines(recipe, model, train, new),
        ablated=ablate_some(model, new, recipe.without),
    )


def forecast_with(method: str, recipe: Recipe, split: Split) -> Forecast:
    """A forecast for comparison only, so without novelty and conflict."""
    model = fit_network(method, recipe, split.train, trust=False)
    return model.predict_dist(split.new.X, without=recipe.without)


def fit_network(method: str, recipe: Recipe, train: Rows, **options: Any) -> Any:
    from models.regressors import REGRESSORS

    model = REGRESSORS[method](**recipe.options, **options, verbose=report_progress)
    return model.fit(train.X, train.y, groups=train.groups).set_params(verbose=False)


def ablate_some(model: Any, rows: Rows, without: tuple[str, ...]) -> pd.DataFrame:
    """`ablate` on a sample of the rows, indexed by their positions."""
    most = min(_MOST_ABLATED, _MOST_ABLATED_CELLS // len(model.sources_))
    sample = sample_rows(len(rows), most)
    ablated = ablate(model, rows[sample].X, without)
    return ablated.set_axis(sample) if len(ablated) else ablated


def _simple_baselines(recipe: Recipe, model: Any, train: Rows, test: Rows) -> dict[str, Forecast]:
    bounds = recipe.options["bounds"]
    baselines = {"mean": mean_forecast(train.y, len(test), bounds)}
    train = train[sample_rows(len(train), _MOST_RIDGE_ROWS)]

    def features(rows: Rows) -> np.ndarray:
        sources = model.source_features(rows.X)
        return flat_features(
            {name: sources[name] for name in sources if name not in recipe.without}
        )

    def ridge(seen: np.ndarray, new: np.ndarray) -> Forecast:
        return ridge_forecast(
            seen,
            train.y,
            new,
            groups=train.groups,
            ordered=recipe.ordered,
            bounds=bounds,
            seed=recipe.options["random_state"],
        )

    baselines["ridge"] = ridge(features(train), features(test))
    if train.covariates is not None and train.covariates.size:
        new = pd.DataFrame(index=test.ids) if test.covariates is None else test.covariates
        baselines["covariates"] = ridge(*covariate_features(train.covariates, new))
    return baselines
