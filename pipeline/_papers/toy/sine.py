"""Table 3 of the divergent ensembles paper: 10 sin(x), with more noise on the left."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from configs.plot_style import ACCENT, ALERT, INK, MUTED, canvas
from evaluation.dataset import Split
from evaluation.experiment import Trial
from evaluation.latency import describe_timing, measure_latency
from evaluation.metrics import mae, nll, r2, rmse
from features.benchmarks.toys import SINE_RANGE, sine_mean, sine_noise, sine_toy
from models.divergent.cost import multiply_adds, parameters
from models.export import LiteModel, convert
from models.forecast.numbers import Forecast
from models.registry import find_methods
from pipeline._papers.mnist.results import METHODS
from pipeline._report import Report, number
from pipeline._run import Run

_PUBLISHED = {  # MSE, MAE, R², seconds of inference
    "den": (5.3483, 1.6703, 0.9059, 0.065887),
    "deep_ensemble": (5.1846, 1.6353, 0.9088, 0.298662),
    "mc_dropout": (5.4889, 1.7045, 0.9034, 0.159630),
    "bootstrap": (5.2421, 1.6383, 0.9078, 0.308347),
}
_AXIS = np.linspace(-2 * SINE_RANGE, 2 * SINE_RANGE, 241)
_SHOWN_EVERY = 15  # training rows for each dot


@dataclass(frozen=True)
class _Fit:
    on_axis: Forecast
    scores: dict[str, Any]
    exported: bytes


def study(run: Run, report: Report, options: dict[str, Any]) -> str:
    # The settings of --config are the deep split ensemble's.
    options = {name: value for name, value in options.items() if name != "settings"}
    rng = np.random.default_rng(options["random_state"])
    (x, y), (_, y_test) = sine_toy(rng), sine_toy(rng)
    split, methods = Split.whole(x[:, None], y), find_methods("trunk")
    trials = [
        Trial(method.estimator()(**options), split, partial(_measure, y_test))
        for method in methods.values()
    ]
    measured = run.fit(trials, "Fitting the sine")
    fits = {name: found.value for name, found in zip(methods, measured, strict=True)}
    latencies = measure_latency({n: LiteModel(fit.exported).caller() for n, fit in fits.items()})
    scores = pd.DataFrame(
        {"method": name, **fit.scores, "latency_us": latencies[name].median_us}
        for name, fit in fits.items()
    )
    floor = rmse(y_test, sine_mean(x)) ** 2
    run.write_csv("results.csv", scores)
    run.metrics["sine"] = {"true_function_mse": floor, "methods": scores.to_dict("records")}

    section = report.section(
        "10 sin(x)",
        f"{len(x):,} training rows from −3 to 3. The noise has a standard deviation of 3 left of "
        "zero, and 1 from there on. The test rows are the same points with fresh noise.",
    )
    section.table(
        _beside_the_paper(scores),
        "Scores (Table 3)",
        f"The true function itself has an MSE of {floor:.3f} on these rows, which no method can "
        "expect to beat. The paper's rows were another draw.",
        formats={
            name + tail: ".3f" for name in ("MSE", "MAE", "R²") for tail in ("", ", published")
        },
    )
    section.table(
        _costs(scores),
        "Cost (Table 3)",
        f"Latency is that of the exported TFLite file. {describe_timing(latencies)} The paper's "
        "seconds time Keras's predict, whose own overhead outweighs networks this small.",
    )
    section.figure(
        _plot_bands(fits, x[::_SHOWN_EVERY], y[::_SHOWN_EVERY]),
        "Bands inside and outside the training range",
        "Each band is two standard deviations either way. Shaded ground was never trained on.",
    )
    section.figure(
        _plot_spreads(fits),
        "Noise and disagreement, apart",
        "Noise should follow the dotted truth. Disagreement should be near zero where there "
        "were training rows, and rise beyond them.",
    )
    den = fits["den"].scores
    return (
        f"On the sine, DEN's MSE is {den['mse'] / floor:.1%} of the true function's. It puts the "
        f"noise at {number(den['noise_left'])} on the left (truth: 3) and "
        f"{number(den['noise_right'])} on the right (truth: 1). Its disagreement is "
        f"{number(den['disagreement_inside'])} inside the training range and "
        f"{number(den['disagreement_outside'])} outside."
    )


def _measure(y_test: np.ndarray, model: Any, split: Split) -> _Fit:
    x = split.train.X[:, 0]
    forecast, on_axis = model.predict_dist(x[:, None]), model.predict_dist(_AXIS[:, None])
    scores = {
        "mse": rmse(y_test, forecast.mean) ** 2,
        "mae": mae(y_test, forecast.mean),
        "r2": r2(y_test, forecast.mean),
        "nll": nll(y_test, forecast),
        "noise_left": forecast.noise[x < 0].mean(),
        "noise_right": forecast.noise[x >= 0].mean(),
        "disagreement_inside": forecast.disagreement.mean(),
        "disagreement_outside": on_axis.disagreement[np.abs(_AXIS) > SINE_RANGE].mean(),
        "parameters": parameters(model.network_),
        "multiply_adds": multiply_adds(model.network_),
    }
    return _Fit(on_axis, scores, convert(model))


def _beside_the_paper(scores: pd.DataFrame) -> pd.DataFrame:
    printed = np.array([_PUBLISHED.get(method, [np.nan] * 4) for method in scores["method"]])
    table = {"Method": scores["method"].map(METHODS)}
    for position, (key, title) in enumerate({"mse": "MSE", "mae": "MAE", "r2": "R²"}.items()):
        table |= {title: scores[key], f"{title}, published": printed[:, position]}
    return pd.DataFrame(table | {"NLL": scores["nll"]})


def _costs(scores: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Method": scores["method"].map(METHODS),
            "Parameters": scores["parameters"],
            "Multiply-adds": scores["multiply_adds"],
            "Latency (µs)": scores["latency_us"],
            "Seconds, published": [
                _PUBLISHED.get(method, [np.nan] * 4)[3] for method in scores["method"]
            ],
        }
    )


def _plot_bands(fits: dict[str, _Fit], x: np.ndarray, y: np.ndarray) -> Figure:
    with canvas(len(fits), 2, sharex=True, sharey=True) as (figure, axes):
        for ax, (method, fit) in zip(axes, fits.items(), strict=True):
            mean = fit.on_axis.mean
            for name, spread, colour in _spreads(fit.on_axis):
                low, high = mean - 2 * spread, mean + 2 * spread
                ax.fill_between(_AXIS, low, high, color=colour, alpha=0.3, lw=0, label=name)
            ax.scatter(x, y, 3, color=INK, alpha=0.4, linewidths=0)
            ax.plot(_AXIS, mean, color=ACCENT, label="Mean")
            ax.plot(_AXIS, sine_mean(_AXIS), ":", color=INK, label="Truth")
            _frame(ax, method, "y", (-25, 25))
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


def _plot_spreads(fits: dict[str, _Fit]) -> Figure:
    with canvas(len(fits), 2, height=2.3, sharex=True, sharey=True) as (figure, axes):
        for ax, (method, fit) in zip(axes, fits.items(), strict=True):
            for name, spread, colour in _spreads(fit.on_axis):
                ax.plot(_AXIS, spread, color=colour, label=name)
            ax.plot(_AXIS, sine_noise(_AXIS), ":", color=INK, label="True noise")
            _frame(ax, method, "Standard deviation", (0, 6))
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def _spreads(forecast: Forecast) -> list[tuple[str, np.ndarray, str]]:
    return [("Noise", forecast.noise, ACCENT), ("Disagreement", forecast.disagreement, ALERT)]


def _frame(ax: Any, method: str, ylabel: str, ylim: tuple[float, float]) -> None:
    for side in (-1, 1):
        ax.axvspan(side * SINE_RANGE, side * _AXIS[-1], color=MUTED, alpha=0.12, linewidth=0)
    ax.set(title=METHODS[method], xlabel="x", ylabel=ylabel, xlim=_AXIS[[0, -1]], ylim=ylim)
    ax.label_outer()
