"""Does the monitor keep up with a year of real gas sensors, and find a plant's faults?

Air quality is trained before September 2004 and scored after, on rows that have readings and a
label. The plant's model is trained on `train`, and its alarms are set on `normal`.
"""

import argparse
import copy
import json
import os
import pickle
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from _standin import Verdicts

from deepsplit import DeepSplitRegressor
from features.tables.reader import read_table
from features.tables.times import read_times
from models.export import LiteModel
from models.streams.export import run_exported

LIMITS = {"NO2(GT)": {1: (16, 52), 24: (24, 90)}, "CO(GT)": {1: (0.37, None), 24: (0.57, None)}}
PLANT = {
    "feed": ([1, 2, 3, 4], [1, 2, 3, 4]),
    "reactor": ([6, 7, 8, 9, 21], [10]),
    "separator": ([11, 12, 13, 14, 22], [7, 11]),
    "compressor": ([5, 10, 20], [5, 6]),
    "stripper": ([15, 16, 17, 18, 19], [8, 9]),
}
FAULT_ROW = 160


def rmse(found: np.ndarray, y: Any) -> float:
    return float(np.sqrt(np.mean((found - np.asarray(y)) ** 2)))


def air_rows(data: Path, target: str) -> tuple[pd.DataFrame, pd.Series]:
    table = read_table(data / "air-quality" / "AirQualityUCI.csv", missing=["-200"])
    inputs = [name for name in table.names[2:] if "(GT)" not in name]
    frame = pd.DataFrame({name: table[name].numbers() for name in [*inputs, target]})
    frame = frame.set_index(read_times(table, ["Date", "Time"])).dropna()
    return frame[inputs], frame[target]


def air_quality(data: Path, seed: int, verdicts: Verdicts) -> None:
    for target, limits in LIMITS.items():
        X, y = air_rows(data, target)
        early = X.index < "2004-09-01"
        model = DeepSplitRegressor(random_state=seed).fit(X[early], y[early])
        later, truth = X[~early], y[~early]
        never = rmse(model.predict(later), truth)
        print(f"{target}: {len(truth):,} rows, RMSE {never:.3f} if never updated")
        for delay, (most, widest) in limits.items():
            forecast = model.monitor().replay(later, truth, delay)
            lower, upper = forecast.interval()
            held = (lower <= truth) & (truth <= upper)
            worst = held[:"2005-03"].groupby(lambda time: time.month).mean().min()
            name, error = f"{target}, labels {delay} late", rmse(forecast.mean, truth)
            verdicts.judge(f"{name}: RMSE {error:.3f}", error <= most)
            verdicts.judge(f"{name}: coverage {held.mean():.1%}", 0.88 <= held.mean() <= 0.92)
            verdicts.judge(f"{name}: worst month {worst:.1%}", worst >= 0.85)
            width = np.mean(upper - lower)
            verdicts.judge(f"{name}: width {width:.2f}", width <= (widest or np.inf))
        for name, labels, delay in (
            ("a week late", truth, 168),
            ("for one row in fifty", truth.where(np.arange(len(truth)) % 50 == 0), 1),
        ):
            error = rmse(model.monitor().replay(later, labels, delay).mean, truth)
            verdicts.judge(f"{target}, labels {name}: RMSE {error:.3f}", error <= 1.03 * never)
        shuffled(X, y, int(early.sum()), seed, verdicts)
        if target == "NO2(GT)":
            frozen(model, X[early], later, verdicts)
            ramping(model, X[early], later, truth, verdicts)
            exported(model, X, y, verdicts)


def shuffled(X: pd.DataFrame, y: pd.Series, training: int, seed: int, verdicts: Verdicts) -> None:
    order = np.random.default_rng(seed).permutation(len(y))
    X, y = X.iloc[order].reset_index(drop=True), y.iloc[order]
    model = DeepSplitRegressor(random_state=seed).fit(X[:training], y[:training])
    later, truth = X[training:], y[training:]
    cost = rmse(model.monitor().replay(later, truth).mean, truth) / rmse(
        model.predict(later), truth
    )
    verdicts.judge(f"{y.name}, shuffled: {cost:.4f} times the model's own RMSE", cost <= 1.03)


def frozen(model: Any, train: pd.DataFrame, later: pd.DataFrame, verdicts: Verdicts) -> None:
    delays, clean = [], model.monitor().predict(later)
    for column in later:
        for start in range(100, len(later) - 100, 1000):
            rows = later[start - 100 : start + 100].copy()
            rows.iloc[100:, rows.columns.get_loc(column)] = train[column].median()
            found = model.monitor().predict(rows)[100:]
            named = (found.alarm == column) & (found.alarm_kind == "frozen")
            delays.append(named.argmax() + 1 if named.any() else np.inf)
    verdicts.judge(f"A frozen sensor is named after {max(delays)} rows at most", max(delays) <= 24)
    print("Alarms on the untouched rows:", pd.Series(clean.alarm_kind).value_counts().to_dict())


def ramping(
    model: Any, train: pd.DataFrame, later: pd.DataFrame, y: pd.Series, verdicts: Verdicts
) -> None:
    """Each sensor in turn climbs by 10 s.d. over September, and no label comes."""
    later, y, found = later[:"2004-09"], y[:"2004-09"], []
    wary = copy.copy(model).set_params(set_aside="all")
    for source, columns in model.sources_.items():
        for column in columns:
            ramp = np.linspace(0, 10 * train[column].std(), len(later))
            rows = later.assign(**{column: later[column] + ramp})
            forecasts = (
                model.predict_dist(rows),
                wary.monitor().predict(rows),
                model.predict_dist(rows, without=source),
            )
            found.append([rmse(forecast.mean, y) for forecast in forecasts])
    kept, aside, dropped = np.mean(found, axis=0)
    verdicts.judge(
        f"A ramping sensor: RMSE {kept:.1f}; {aside:.1f} with set_aside='all'; {dropped:.1f} "
        "without its source",
        aside <= 1.1 * dropped,
    )
    clean = [rmse(each.monitor().predict(later).mean, y) for each in (model, wary)]
    print("With no ramp: RMSE {:.1f}; {:.1f} with set_aside='all'".format(*clean))


def exported(model: Any, X: pd.DataFrame, y: pd.Series, verdicts: Verdicts) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = model.monitor().export(Path(folder, "monitor.tflite"))
        lite, described = LiteModel(path), json.loads(path.with_suffix(".json").read_text())
    state, raw = np.array(described["initial_state"], "float32"), model.raw_inputs(X)
    for delay in (1, 24):
        started = time.process_time()
        found = run_exported(lite, state, raw, y.to_numpy() - model.target_origin_, delay)[1]
        each = (time.process_time() - started) / len(y)
        wanted = model.monitor().replay(X.reset_index(drop=True), y, delay)  # a device has no times
        ends = np.array([found[name] for name in ("mean", "lower", "upper")]) + model.target_origin_
        error = np.abs(ends - [wanted.mean, *wanted.interval()]).max() / model.target_scale_
        agree = np.mean(
            np.array([*described["alarm_columns"], ""])[found["alarm"].astype(int)] == wanted.alarm
        )
        verdicts.judge(
            f"Export, labels {delay} late: within {error:.1e} s.d. over {len(y):,} rows, the same "
            f"alarm in {agree:.2%}; {lite.size:,} bytes, a state of {len(state):,} floats, "
            f"{each * 1e6:.0f} µs a row",
            error <= 1e-3,
        )


def plant_faults(data: Path, seed: int, verdicts: Verdicts) -> None:
    stored = np.load(data / "plant-faults" / "runs.npz")
    sources = {
        name: [f"XMEAS{n}" for n in measured] + [f"XMV{n}" for n in set_points]
        for name, (measured, set_points) in PLANT.items()
    }
    runs = {n: pd.DataFrame(stored[n], columns=stored["columns"]) for n in stored if n != "columns"}
    train, normal = runs.pop("train"), runs.pop("normal")
    model = DeepSplitRegressor(sources, random_state=seed).fit(train, train["XMEAS35"])
    found = {name: model.monitor(normal=normal).predict(run) for name, run in runs.items()}
    alarmed = pd.DataFrame({name: forecast.alarm != "" for name, forecast in found.items()})
    print(alarmed[FAULT_ROW:].mean().round(3).to_dict())
    after, before = (
        np.mean(part.to_numpy()) for part in (alarmed[FAULT_ROW:], alarmed[:FAULT_ROW])
    )
    verdicts.judge(f"Plant: {after:.1%} of faulty rows alarmed", after >= 0.89)
    verdicts.judge(f"Plant: {before:.1%} of the rows before them", before <= 0.02)
    for name, rows, culprits in (("fault4", 800, ["XMV10"]), ("fault6", 10, ["XMEAS1", "XMV3"])):
        named = pd.Series(found[name].alarm[FAULT_ROW:][:rows])
        share = named[named != ""].isin(culprits).mean()
        verdicts.judge(
            f"{name}: {share:.1%} of its first {rows} rows' alarms name {culprits}", share > 0.9
        )


def constant_cost(data: Path, seed: int, verdicts: Verdicts) -> None:
    """Times the same thousand rows, in turn, on a young monitor and on one a million rows old."""
    X, y = air_rows(data, "NO2(GT)")
    X = X.reset_index(drop=True)
    model = DeepSplitRegressor(n_members=1, epochs=5, random_state=seed).fit(X, y)
    young, old = model.monitor(), model.monitor()
    young.replay(X[:1000], y[:1000], 24)
    while old.rows < 1_000_000:
        old.replay(X, y, 24)
    sizes = [len(pickle.dumps(monitor)) for monitor in (young, old)]
    seconds = np.zeros((5, 2))
    for repeat, which in np.ndindex(seconds.shape):
        started = time.process_time()
        forecast = (young, old)[which].replay(X[:1000], y[:1000], 24)
        seconds[repeat, which] = time.process_time() - started
    first, last = np.median(seconds, axis=0)
    verdicts.judge(
        f"A row costs {first:.2f} ms at first, {last:.2f} after a million", last < 1.15 * first
    )
    verdicts.judge(
        f"Its memory is {sizes[1] / sizes[0]:.3f} of what it was", sizes[1] < 1.01 * sizes[0]
    )
    verdicts.judge("Its forecasts are still finite", bool(np.isfinite(forecast.interval()).all()))


def main() -> int:
    parts = {"air": air_quality, "plant": plant_faults, "cost": constant_cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DEEPSPLIT_DATA"))
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seed", type=int, default=0)
    arguments, verdicts = parser.parse_args(), Verdicts()
    if arguments.data is None:
        parser.error("Give --data the folder that holds air-quality/ and plant-faults/.")
    warnings.simplefilter("ignore")
    for name in arguments.only:
        parts[name](arguments.data, arguments.seed, verdicts)
    return int(verdicts.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
