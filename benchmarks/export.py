"""Are the exported files exact and fast? Runs them without TensorFlow, and times them against XLA.

The speech model is fitted to the stand-in corpus, briefly: its weights do not affect its speed.
"""

import os
import subprocess
import sys
import tempfile
import timeit
import venv
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from _standin import Verdicts, parser_for, write_standin

from deepsplit import DeepSplitRegressor, DivergentClassifier, SeparateEnsembleClassifier, load
from evaluation.latency import describe_timing, measure_latency
from features.benchmarks.images.digits import Digits, read_digits
from features.benchmarks.uci import load_uci
from models.export import LiteModel, convert
from pipeline._check_rows import read_check_rows
from pipeline._cli import main as run_command

Raw = Mapping[str, np.ndarray]

ON_THE_DEVICE = """
import importlib.util, sys
import numpy as np
from ai_edge_litert.interpreter import Interpreter

assert importlib.util.find_spec("tensorflow") is None
run, inputs = Interpreter("model.tflite").get_signature_runner(), dict(np.load("inputs.npz"))
rows = [run(**{k: v[None] for k, v in zip(inputs, row)}) for row in zip(*inputs.values())]
np.savez("outputs.npz", **{k: np.concatenate([row[k] for row in rows]) for k in rows[0]})
"""


class Device:
    """A Python that has only NumPy and LiteRT."""

    def __init__(self, folder: Path, python: Path | None) -> None:
        self.folder, self.python = folder, python or folder / "venv" / "bin" / "python"
        if python is None:
            venv.create(folder / "venv", with_pip=True)
            install = ["-m", "pip", "install", "--quiet", "numpy", "ai-edge-litert"]
            subprocess.run([self.python, *install], check=True)

    def run(self, model: Any, inputs: Raw) -> Raw:
        model.export(self.folder / "model.tflite")
        np.savez(self.folder / "inputs.npz", **inputs)
        subprocess.run([self.python, "-I", "-c", ON_THE_DEVICE], cwd=self.folder, check=True)
        return dict(np.load(self.folder / "outputs.npz"))


def check_forecasts(name: str, model: Any, X: Any, device: Device, verdicts: Verdicts) -> None:
    """On whole rows, then without each source, then 1,000 s.d. out."""
    raw = model.schema_.encode(X)
    forecasts = [model.predict_dist(X, without=gone) for gone in [(), *raw]]
    inputs = {}
    for source, values in raw.items():
        copies = [values * (np.nan if source == gone else 1) for gone in [None, *raw]]
        far = np.nanmean(values, axis=0) + 1000 * np.nanstd(values, axis=0)
        inputs[source] = np.concatenate([*copies, far[None]])
    found = device.run(model, inputs)
    wanted = np.hstack([[f.mean, f.sigma, *f.interval(0.9)] for f in forecasts])
    theirs = np.array([found[key][:-1] for key in ("mean", "sigma", "lower", "upper")])
    gaps = np.where(np.isnan(wanted) & np.isnan(theirs), 0, np.abs(theirs - wanted))
    error = gaps.max() / model.target_scale_
    verdicts.judge(f"{name}: without TensorFlow, within {error:.0e} s.d. of predict", error <= 1e-4)
    sigma, novelty = found["sigma"][-1], found["novelty"][-1].min()
    verdicts.judge(
        f"{name}: 1,000 s.d. out, sigma is {sigma:.3g} and novelty at least {novelty:.5f}",
        all(np.isfinite(v[-1]).all() for v in found.values()) and sigma > 0 and novelty > 0.99,
    )


def race(files: Mapping[str, LiteModel], raw: Raw, xla_of: Any = None) -> dict[str, float]:
    """Median microseconds by name. XLA is tried with a fixed and with an open batch size."""
    calls: dict[str, Callable[[], Any]] = {name: lite.caller(raw) for name, lite in files.items()}
    if xla_of is not None:
        serving, row = xla_of.serving_, {name: tf.constant(v[:1]) for name, v in raw.items()}
        for batch in (1, None):
            specs = {name: tf.TensorSpec((batch, *v.shape[1:])) for name, v in row.items()}
            compiled = tf.function(lambda x: serving(x), input_signature=[specs], jit_compile=True)
            calls[f"XLA, batch {batch}"] = lambda compiled=compiled: compiled(row)
    times = measure_latency(calls, seconds=3)
    for name, time in times.items():
        lite = files.get(name)
        cost = f"{lite.size / 1000:8,.0f} kB {lite.multiply_adds:12,} multiply-adds" if lite else ""
        print(f"     {name:20} {time.median_us:7.1f} µs, p99 {time.p99_us:7.1f} µs {cost}")
    print(f"     {describe_timing(times)}")
    medians = {name: time.median_us for name, time in times.items()}
    if xla_of is not None:
        # XLA hands each call to another thread, which a busy machine keeps waiting. So it is
        # credited with its very best call, against the files' medians.
        rivals = [call for name, call in calls.items() if name not in files]
        medians["XLA"] = 1e6 * min(
            min(timeit.repeat(call, number=1, repeat=500)) for call in rivals
        )
        print(f"     {'XLA at its best':20} {medians['XLA']:7.1f} µs")
    return medians


def check_table(data: Path, device: Device, verdicts: Verdicts) -> None:
    boston = load_uci("boston", data)
    train, test = boston.splits(1)[0]
    X = boston.X.mask(np.random.default_rng(0).random(boston.X.shape) < 0.05)
    X = X.assign(RAD=pd.Categorical(X["RAD"].map("zone {:.0f}".format, na_action="ignore")))
    columns = list(X)
    sources = {"west": columns[:4], "middle": columns[4:8], "east": columns[8:12]}  # equal widths
    model = DeepSplitRegressor(sources, random_state=0)
    model.fit(X.iloc[train, :12], boston.y[train])
    check_forecasts("table", model, X.iloc[test], device, verdicts)
    files = {"table": LiteModel(convert(model)), "table, int8": LiteModel(convert(model, "int8"))}
    times = race(files, model.schema_.encode(X), model)
    ratio = times["XLA"] / times["table"]
    verdicts.judge(f"table: {ratio:.1f}x faster than its tf.function", ratio >= 10)


def check_speech(corpus: Path, cache: Path, device: Device, verdicts: Verdicts) -> None:
    models = {}
    for members in (1, 5):
        run = device.folder / f"speech{members}"
        flags = {"data": corpus, "cache": cache, "out": run, "members": members, "epochs": 20}
        if run_command(
            ["adress", "--quiet", "--no-latency", *(f"--{k}={v}" for k, v in flags.items())]
        ):
            sys.exit("The speech run failed.")
        models[members] = load(run)
    raw = read_check_rows(run / "model").inputs
    X = {s.name: raw[s.name] + [c.origin for c in s.columns] for s in models[5].schema_.sources}
    check_forecasts("speech", models[5], X, device, verdicts)
    files = {f"{members} member(s)": LiteModel(convert(model)) for members, model in models.items()}
    times = race(files | {"5, int8": LiteModel(convert(models[5], "int8"))}, raw, models[5])
    five, size = times["5 member(s)"], files["5 member(s)"].size
    faster, slower = times["XLA"] / five, five / times["1 member(s)"]
    verdicts.judge(f"speech: {faster:.1f}x faster than its tf.function", faster >= 5)
    verdicts.judge(f"speech: five members take {slower:.2f}x the time of one", slower <= 2)
    verdicts.judge(f"speech: {size / 1e6:.2f} MB", size < 1.5e6)


def check_den(digits: Digits, saved: Path | None, device: Device, verdicts: Verdicts) -> None:
    train, test = digits.train, digits.test
    den = (
        load(saved)
        if saved
        else DivergentClassifier(random_state=0).fit(train.images, train.labels)
    )
    separate = SeparateEnsembleClassifier(trunk=den.trunk, preset=den.preset, epochs=1)
    separate.fit(train.images[:200], train.labels[:200])  # only timed
    raw, exact = {"inputs": test.images}, den.predict_proba(test.images)
    error = np.abs(device.run(den, raw)["probabilities"] - exact).max()
    verdicts.judge(f"DEN: without TensorFlow, within {error:.0e} of predict_proba", error <= 1e-5)

    files = {
        f"{name}, {quantize or 'float32'}": LiteModel(convert(model, quantize))
        for name, model in (("DEN", den), ("separate", separate))
        for quantize in (None, "int8")
    }
    times = race(files, raw)
    for precision in ("float32", "int8"):
        ratio = times[f"separate, {precision}"] / times[f"DEN, {precision}"]
        verdicts.judge(f"DEN: {ratio:.1f}x faster than separate in {precision} (aim 6)", ratio >= 2)
    ratio = times["DEN, float32"] / times["DEN, int8"]
    verdicts.judge(f"DEN: int8 is {ratio:.1f}x faster", ratio >= 3)
    rounded = files["DEN, int8"].predict(raw)["probabilities"]
    before, after = (100 * np.mean(p.argmax(axis=1) == test.labels) for p in (exact, rounded))
    verdicts.judge(f"DEN: accuracy {before:.2f}%, in int8 {after:.2f}%", before - after <= 0.2)


def main() -> int:
    kinds, parser = ("table", "speech", "den"), parser_for(__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DEEPSPLIT_DATA"))
    parser.add_argument("--models", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--den", type=Path, help="a run of mnist, to spare training a DEN")
    parser.add_argument("--cache", type=Path, help="of speech features, to keep between runs")
    parser.add_argument("--python", type=Path, help="one with only numpy and ai-edge-litert")
    arguments, verdicts = parser.parse_args(), Verdicts()
    if arguments.data is None:
        parser.error("give --data, the folder that holds uci/ and mnist/")
    # XLA gets one thread, as LiteRT does.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        device = Device(folder, arguments.python)
        if "table" in arguments.models:
            check_table(arguments.data, device, verdicts)
        if "speech" in arguments.models:
            corpus = write_standin(arguments.standin, folder / "corpus")
            check_speech(corpus, arguments.cache or folder / "cache", device, verdicts)
        if "den" in arguments.models:
            check_den(read_digits(arguments.data), arguments.den, device, verdicts)
    return int(verdicts.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
