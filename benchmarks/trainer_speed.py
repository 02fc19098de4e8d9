"""The compiled trainer against plain Keras `fit`, one member at a time, in CPU seconds.

`speech`: five members of the speech network on random data of the ADReSS shape, against five real
`fit` calls. `boston`: the paper preset's 20 splits of five members, against a sample of the loop.
Both sides have the same epochs, batch and share of held-out rows. Ours is a whole estimator's fit,
given with and without its one compilation; the targets apply to the figure with it.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow_probability  # noqa: F401  (so that neither side is timed importing it)

from configs.settings import Settings, load_settings
from configs.uci import paper_settings
from deepsplit import DeepSplitRegressor, SplitNLL, build_deep_split
from features.benchmarks.uci import load_uci

MEMBERS = 5
SPEECH_ROWS = 108
SPEECH_SHAPES = {"interventions": (32, 3), "disfluency": (11,), "acoustic": (21,)}
SAMPLED_EPOCHS = 100
TARGETS = {"speech": 10, "boston": 300}


def seconds(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def plain_fit(
    inputs: dict[str, np.ndarray], y: np.ndarray, settings: Settings, epochs: int
) -> np.ndarray:
    """Fits one member, and returns the seconds of each epoch. The first includes setting up."""
    clock = [time.process_time()]
    shapes = {name: values.shape[1:] for name, values in inputs.items()}
    network = build_deep_split(shapes, 1, settings=settings.model_dump())
    network.compile(keras.optimizers.Adam(settings.training.learning_rate), SplitNLL())
    tick = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: clock.append(time.process_time()))
    network.fit(
        inputs,
        (y - y.mean()) / y.std(),
        batch_size=settings.training.batch_size,
        epochs=epochs,
        validation_split=settings.training.holdout,
        callbacks=[tick],
        verbose=0,
    )
    return np.diff(clock)


def speech(arguments: argparse.Namespace) -> tuple[float, float, float]:
    rng = np.random.default_rng(0)
    X = {name: rng.normal(size=(SPEECH_ROWS, *shape)) for name, shape in SPEECH_SHAPES.items()}
    y = X["disfluency"][:, 0] + rng.normal(size=SPEECH_ROWS)
    model = DeepSplitRegressor(
        n_members=MEMBERS,
        settings=load_settings(arguments.preset, "few_rows"),
        epochs=arguments.epochs,
        trust=False,
        random_state=0,
    )
    cold, warm = (seconds(partial(model.fit, X, y)) for _ in range(2))
    used = model.settings_.training
    print(f"speech: {arguments.preset} preset, {used.epochs} epochs, batch {used.batch_size}")
    inputs = model.source_features(X)
    plain = sum(plain_fit(inputs, y, model.settings_, used.epochs).sum() for _ in range(MEMBERS))
    return plain, cold, warm


def boston(arguments: argparse.Namespace) -> tuple[float, float, float]:
    data = load_uci("boston", arguments.data)
    splits = data.splits()
    model = DeepSplitRegressor(
        sources=data.sources(),
        n_members=MEMBERS,
        settings=load_settings("paper", "usual", paper_settings("boston")),
        epochs=arguments.epochs,
        trust=False,
        random_state=0,
    )

    def score(train: np.ndarray, test: np.ndarray) -> None:
        model.fit(data.X.iloc[train], data.y[train]).predict_dist(data.X.iloc[test])

    times = [seconds(partial(score, *split)) for split in [*splits, splits[0]]]
    epochs, train = model.settings_.training.epochs, splits[0][0]
    inputs = model.source_features(data.X.iloc[train])
    first, *rest = plain_fit(inputs, data.y[train], model.settings_, SAMPLED_EPOCHS + 1)
    fits = len(splits) * MEMBERS
    print(
        f"boston: the plain loop is extrapolated to {fits} fits of {epochs} epochs from one fit's "
        f"set-up ({first:.1f} s) and {SAMPLED_EPOCHS} epochs ({1000 * np.mean(rest):.0f} ms each)"
    )
    return fits * (first + np.mean(rest) * (epochs - 1)), sum(times[:-1]), sum(times[1:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the folder of UCI sets; downloaded if left out")
    parser.add_argument("--only", choices=list(TARGETS))
    parser.add_argument("--preset", default="default", help="of the speech network")
    parser.add_argument("--epochs", type=int, help="fewer than the presets', for a quick look")
    arguments = parser.parse_args()
    missed = False
    for name, measure in {"speech": speech, "boston": boston}.items():
        if arguments.only in (None, name):
            plain, cold, warm = measure(arguments)
            met = plain / cold >= TARGETS[name]
            missed |= not met
            print(
                f"{name}: plain Keras {plain:.1f} s; ours {cold:.1f} s with compilation "
                f"({plain / cold:.1f}x) and {warm:.1f} s without ({plain / warm:.1f}x). "
                f"Target {TARGETS[name]}x: {'met' if met else 'MISSED'}"
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
