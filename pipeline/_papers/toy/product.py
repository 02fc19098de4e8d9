"""Figure 1 of the deep split paper: one sigma for both inputs, or one for each."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from configs.plot_style import ACCENT, INK, MUTED, canvas
from evaluation.dataset import Dataset, Split
from evaluation.experiment import Trial
from evaluation.metrics import nll, rmse
from features.benchmarks.toys import PRODUCT_RANGE, product_noise, product_toy
from models.forecast.numbers import Forecast
from models.registry import find_methods
from pipeline._report import Report
from pipeline._run import Run

_POWERS = {3: "³", 4: "⁴"}
_KINDS = {"deep_ensemble": ("Unified", MUTED), "deep_split": ("Split", ACCENT)}
_INPUTS = {"x1": "x₁", "x2": "x₂"}
_TRAINING_ROWS, _TEST_ROWS = 40, 2000
_AXIS = np.linspace(-PRODUCT_RANGE, PRODUCT_RANGE, 41)
_GRID = pd.MultiIndex.from_product([_AXIS, _AXIS], names=list(_INPUTS)).to_frame(index=False)


@dataclass(frozen=True)
class _Fit:
    power: int
    method: str
    train: Dataset
    on_grid: Forecast
    scores: dict[str, float]


def study(run: Run, report: Report, options: dict[str, Any]) -> str:
    trials = [_trial(power, method, options) for power in _POWERS for method in _KINDS]
    fits = [measured.value for measured in run.fit(trials, "Fitting the products")]
    scores = pd.DataFrame({"power": fit.power, "method": fit.method} | fit.scores for fit in fits)
    run.metrics["product"] = scores.to_dict("records")

    section = report.section(
        "Products of powers",
        f"y = (x₁ᵖ + ε₁)(x₂ᵖ + ε₂) for p = 3 and 4, with ε from N(0, 3²) and {_TRAINING_ROWS} "
        "training rows. A deep ensemble gives one sigma, and a deep split ensemble one per input.",
    )
    for power, sign in _POWERS.items():
        section.figure(
            _plot_bands([fit for fit in fits if fit.power == power]),
            f"x{sign}: unified beside split (Figure 1)",
            "The band is the mean ± 3 sigma, seen along one input: it spans all values of the "
            "other. The dots are the training rows, seen the same way.",
        )
    section.figure(
        _plot_sigmas(fits),
        "Sigma along each input",
        "The root mean square over the other input. Sigma also covers the error of a mean learnt "
        "from so few rows, so it should lie above the true noise.",
    )
    titles = {"power": "Power", "method": "Sigma", "rmse": "RMSE", "nll": "NLL"}
    shares = {f"within_3_sigma_{name}": f"Within 3σ, by {sign}" for name, sign in _INPUTS.items()}
    section.table(
        scores.assign(method=[_KINDS[fit.method][0] for fit in fits]).rename(
            columns=titles | shares
        ),
        f"Scores on {_TEST_ROWS:,} fresh rows",
        "A right Gaussian would hold 99.7% within 3 sigma. The paper gives no scores here.",
        formats=dict.fromkeys(shares.values(), ".1%"),
    )
    held = scores.groupby("method")[list(shares)].mean().mean(axis=1)
    return (
        f"On the products, 3 sigma holds {held['deep_split']:.1%} of fresh rows when split by "
        f"input, and {held['deep_ensemble']:.1%} when unified."
    )


def _trial(power: int, method: str, options: dict[str, Any]) -> Trial:
    rng = np.random.default_rng([options["random_state"], power])
    split = Split.whole(*product_toy(power, _TRAINING_ROWS, rng))
    estimator = find_methods()[method].estimator()(sources="each", trust=False, **options)
    return Trial(
        estimator, split, partial(_measure, power, method, product_toy(power, _TEST_ROWS, rng))
    )


def _measure(power: int, method: str, test: Any, model: Any, split: Split) -> _Fit:
    X_test, y_test = test
    forecast = model.predict_dist(X_test)
    scores = {"rmse": rmse(y_test, forecast.mean), "nll": nll(y_test, forecast)}
    for name, sigma in forecast.source_sigma.items():
        scores[f"within_3_sigma_{name}"] = np.mean(np.abs(y_test - forecast.mean) <= 3 * sigma)
    return _Fit(power, method, split.train, model.predict_dist(_GRID), scores)


def _along(name: str, values: Any) -> np.ndarray:
    """Values on the grid as (this input, the other input)."""
    square = np.reshape(np.asarray(values), (len(_AXIS), len(_AXIS)))
    return square if name == "x1" else square.T


def _plot_bands(fits: list[_Fit]) -> Figure:
    panels = [(fit, name) for fit in fits for name in _INPUTS]
    with canvas(len(panels), 4, height=2.8, sharey=True) as (figure, axes):
        for ax, (fit, name) in zip(axes, panels, strict=True):
            kind, colour = _KINDS[fit.method]
            mean, sigma = (
                _along(name, fit.on_grid.mean),
                _along(name, fit.on_grid.source_sigma[name]),
            )
            low, high = (mean - 3 * sigma).min(axis=1), (mean + 3 * sigma).max(axis=1)
            ax.fill_between(_AXIS, low, high, color=colour, alpha=0.3, linewidth=0)
            ax.scatter(fit.train.X[name], fit.train.y, 10, color=INK)
            ax.set(title=f"{kind}, {_INPUTS[name]}", xlabel=_INPUTS[name])
        axes[0].set_ylabel("y")
    return figure


def _plot_sigmas(fits: list[_Fit]) -> Figure:
    panels = [(power, name) for power in _POWERS for name in _INPUTS]
    with canvas(len(panels), 4, height=2.8) as (figure, axes):
        for ax, (power, name) in zip(axes, panels, strict=True):
            lines = [
                (*_KINDS[fit.method], "-", fit.on_grid.source_sigma[name])
                for fit in fits
                if fit.power == power
            ]
            lines.append(("True noise", INK, ":", product_noise(power, _GRID)))
            for kind, colour, style, sigma in lines:
                pooled = np.sqrt(np.mean(_along(name, sigma) ** 2, axis=1))
                ax.plot(_AXIS, pooled, style, color=colour, label=kind)
            ax.set(title=f"x{_POWERS[power]}", xlabel=_INPUTS[name], ylim=(0, None))
        axes[0].set_ylabel("Sigma")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure
