"""Text, photos and windows on real data, against the same runs without them.

reviews, houses and activities run `deepsplit tabular` with no flags but the target, the id and the
split. noise adds a useless source of each kind to each of them. scale grows the rows tenfold.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import KFold

import deepsplit
from configs.errors import InputWarning
from deepsplit import DeepSplitClassifier, DeepSplitRegressor, ImageSource, TextSource, WindowSource
from features.measuring import measure_table
from features.schema import Schema
from features.sources import find_kinds

TEXTS, SENSORS = ["Title", "Review Text"], ["accelerometer", "gyroscope"]
PHOTOS = ["frontal", "kitchen", "bathroom", "bedroom"]
RNG = np.random.default_rng(0)


def tabular(out: Path, *flags: Any) -> tuple[pd.DataFrame, float]:
    """The scored rows of a run, and its CPU seconds."""
    before = sum(os.times()[2:4])
    command = [sys.executable, "-m", "pipeline.tabular", "--quiet", "--out", out, *flags]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    rows = pd.read_csv(out / "predictions.csv")
    return rows[rows["split"] != "train"], sum(os.times()[2:4]) - before


def reviews(data: Path, out: Path) -> None:
    train, test = (data / "reviews" / name for name in ("train.csv", "test.csv"))
    flags = ["--data", train, "--test", test, "--target", "Recommended"]
    new = pd.read_csv(test)
    for name, more in {"without": ["--ignore", *TEXTS], "with": []}.items():
        seconds = tabular(out / f"reviews-{name}", *flags, *more)[1]
        model = deepsplit.load(out / f"reviews-{name}")
        yes, truth = model.predict_proba(new)[:, 1], new["Recommended"]
        print(
            f"{name} text: AUROC {roc_auc_score(truth, yes):.3f}, "
            f"log loss {log_loss(truth, yes):.3f}, {seconds:.0f} CPU s"
        )
    sets = model.predict_dist(new.assign(**dict.fromkeys(TEXTS, ""))).prediction_set(0.9)
    held = sets.to_numpy()[np.arange(len(new)), sets.columns.get_indexer(truth)].mean()
    print(f"text emptied: the 90% sets hold {held:.1%}")


def houses(data: Path, out: Path) -> None:
    table = data / "houses" / "houses.csv"
    flags = ["--data", table, "--target", "price", "--id", "id", "--folds", 5]
    for name, more in {"without": ["--ignore", *PHOTOS], "with": []}.items():
        rows = tabular(out / f"houses-{name}", *flags, *more)[0]
        print(f"{name} photos: RMSE of the log {log_rmse(rows['target'], rows['mean']):.3f}")
        thirds = pd.qcut(rows["mean"], 3, ["cheapest", "middle", "dearest"])
        held = rows["target"].between(rows["lower"], rows["upper"]).groupby(thirds).mean()
        print(f"lowest bound {rows['lower'].min():,.0f}; intervals hold {held.round(3).to_dict()}")
    model, rows = deepsplit.load(out / "houses-with"), pd.read_csv(table)[:40]
    for kind in ("noise", "page"):
        odd = rows.assign(**{name: pictures(out, kind, len(rows), name) for name in PHOTOS})
        caught = np.isin(model.predict_dist(odd).suspect, PHOTOS).mean()
        print(f"{kind}: a photo is the suspect in {caught:.0%}")


def activities(data: Path, out: Path) -> None:
    windows = dict(np.load(data / "activities" / "windows.npz"))
    X, y, test = {name: windows[name] for name in SENSORS}, windows["activity"], windows["test"]
    start = time.process_time()
    model = DeepSplitClassifier(random_state=0)
    model.fit(take(X, ~test), y[~test], groups=windows["person"][~test])
    accuracy = model.score(take(X, test), y[test])
    print(f"arrays: accuracy {accuracy:.1%}, {time.process_time() - start:.0f} CPU s")
    print(f"arrays, no gyroscope: {model.score({SENSORS[0]: X[SENSORS[0]][test]}, y[test]):.1%}")

    (out / "signals").mkdir(exist_ok=True)
    table = pd.DataFrame({"activity": y, "person": windows["person"]})
    for name in SENSORS:
        table[name] = [f"signals/{name}{row}.csv" for row in table.index]
        for path, window in zip(table[name], X[name], strict=True):
            np.savetxt(out / path, window, "%.5g", ",", header="x,y,z", comments="")
    table[~test].to_csv(out / "train.csv", index=False)
    table[test].to_csv(out / "test.csv", index=False)
    flags = ["--data", out / "train.csv", "--test", out / "test.csv", "--target", "activity"]
    rows, seconds = tabular(out / "activities", *flags)
    accuracy = accuracy_score(rows["target"], rows["predicted"])
    print(f"files: accuracy {accuracy:.1%}, {seconds:.0f} CPU s")
    with chdir(out):
        accuracy = deepsplit.load("activities").score(table[test].assign(gyroscope=None), y[test])
    print(f"files, no gyroscope: {accuracy:.1%}")


def noise(data: Path, out: Path) -> None:
    for name, X, y, groups, splits in problems(data, out):
        errors = {}
        for kind, cells in {"none": None, **useless(out, len(y))}.items():
            more = X if cells is None else X | {"useless": cells}
            sources = {"useless": NOISE_KINDS[kind]()} if cells is not None else {}
            sources |= {n: ImageSource() for n in PHOTOS if n in X}
            errors[kind] = error_of(more, y, groups, splits, sources or "auto")
        base = errors.pop("none")
        changes = ", ".join(f"{kind} {error / base - 1:+.1%}" for kind, error in errors.items())
        print(f"{name}: {base:.4f}; with noise as {changes}", flush=True)


def scale(data: Path, out: Path) -> None:
    """The sources' own work: measuring, and the out-of-fold estimate."""
    table = pd.read_csv(data / "reviews" / "train.csv").dropna(subset="Review Text")
    windows = dict(np.load(data / "activities" / "windows.npz"))

    def texts(rows: int) -> tuple[Any, Any]:  # halves of two reviews, so that no text repeats
        y = table["Recommended"].sample(rows, replace=True, random_state=0).sort_values()
        halves = [
            pd.concat(
                table["Review Text"][table["Recommended"] == label].sample(
                    count, replace=True, random_state=seed
                )
                for label, count in y.value_counts().sort_index().items()
            )
            for seed in (1, 2)
        ]
        made = [a[: len(a) // 2] + b[len(b) // 2 :] for a, b in zip(*halves, strict=True)]
        return pd.DataFrame({"text": made}), y.to_numpy()

    def signals(rows: int) -> tuple[Any, Any]:
        some = RNG.integers(len(windows["test"]), size=rows)
        X = windows[SENSORS[0]][some] + RNG.normal(0, 0.01, (rows, 128, 3)).astype("f4")
        return {"signal": X}, windows["activity"][some]

    for make, rows in ((texts, 10_000), (signals, 3_000)):
        seconds = []
        for X, y in (make(rows), make(10 * rows)):
            start = time.process_time()
            Schema.learn(X, y=pd.Series(y, dtype="category"))
            seconds.append(time.process_time() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{10 * rows:,} {make.__name__}: {seconds[1]:.0f} CPU s, {seconds[1] / seconds[0]:.1f} "
            f"times {rows:,}; peak {peak:.1f} GB"
        )


NOISE_KINDS = {"text": TextSource, "image": ImageSource, "window": WindowSource}


def problems(data: Path, out: Path) -> Iterator[tuple[str, dict[str, Any], Any, Any, list]]:
    """Each data set as a dict of sources, with its target, its groups and its splits."""
    parts = [pd.read_csv(data / "reviews" / name) for name in ("train.csv", "test.csv")]
    table, first = pd.concat(parts, ignore_index=True), len(parts[0])
    y = table.pop("Recommended").to_numpy()
    X = {"shopper": table.drop(columns=TEXTS)} | {name: table[name] for name in TEXTS}
    yield "reviews, log loss", X, y, None, [np.split(np.arange(len(y)), [first])]

    table = pd.read_csv(data / "houses" / "houses.csv").drop(columns="id")
    y, where = table.pop("price").to_numpy(float), {"folder": data / "houses"}
    table = measure_table(table, find_kinds(table, **where), cache=out / "feature-cache", **where)
    X = {"house": table.drop(columns=PHOTOS)} | {name: table[name] for name in PHOTOS}
    yield (
        "houses, RMSE of the log",
        X,
        y,
        None,
        list(KFold(5, shuffle=True, random_state=0).split(y)),
    )

    windows = dict(np.load(data / "activities" / "windows.npz"))
    split = [np.flatnonzero(windows["test"] == side) for side in (False, True)]
    X = {name: windows[name] for name in SENSORS}
    yield "activities, accuracy", X, windows["activity"], windows["person"], [split]


def useless(out: Path, rows: int) -> dict[str, Any]:
    words = ["".join(RNG.choice(list("etaoinshrdlu"), 5)) for _ in range(2_000)]
    photos = pd.DataFrame({"photo": RNG.choice(pictures(out, "noise", 200, "any"), rows)})
    photos = measure_table(photos, {"photo": ImageSource("photo")}, cache=out / "feature-cache")
    return {
        "text": pd.Series([" ".join(row) for row in RNG.choice(words, (rows, 30))]),
        "image": photos["photo"],
        "window": RNG.normal(size=(rows, 64, 3)),
    }


def error_of(X: dict[str, Any], y: Any, groups: Any, splits: list, sources: Any) -> float:
    is_number, scores = y.dtype.kind == "f", []
    for train, test in splits:
        model = (DeepSplitRegressor if is_number else DeepSplitClassifier)(sources, random_state=0)
        model.fit(take(X, train), y[train], groups=None if groups is None else groups[train])
        if is_number:
            scores.append(log_rmse(y[test], model.predict(take(X, test))))
        elif len(model.classes_) == 2:
            scores.append(log_loss(y[test], model.predict_proba(take(X, test))))
        else:
            scores.append(model.score(take(X, test), y[test]))
    return float(np.mean(scores))


def pictures(out: Path, kind: str, count: int, name: str) -> list[str]:
    """Paths to pictures of plain noise, or of pages of made-up words."""
    (folder := out.absolute() / "pictures").mkdir(exist_ok=True)
    rng, paths = np.random.default_rng(list(name.encode())), []
    for number in range(count):
        picture = Image.fromarray(rng.integers(0, 256, (144, 192, 3), dtype="uint8"))
        if kind == "page":
            picture = Image.new("RGB", (rng.integers(250, 500), 400), "white")
            lines = ("".join(rng.choice(list("etaoin shrdlu "), 90)) for _ in range(26))
            ImageDraw.Draw(picture).text((10, 10), "\n".join(lines), fill="black")
        picture.save(path := folder / f"{kind}-{name}-{number}.jpg")
        paths.append(str(path))
    return paths


def take(X: dict[str, Any], rows: np.ndarray) -> dict[str, Any]:
    return {name: getattr(part, "iloc", part)[rows] for name, part in X.items()}


def log_rmse(truth: Any, estimates: Any) -> float:
    return float(np.sqrt(np.mean(np.square(np.log(np.maximum(estimates, 1) / truth)))))


def main() -> None:
    parts = {part.__name__: part for part in (reviews, houses, activities, noise, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="Holds reviews/, houses/ ...")
    parser.add_argument("--out", type=Path, default=Path("runs/kinds"))
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        print(name, flush=True)
        parts[name](arguments.data, arguments.out)


if __name__ == "__main__":
    main()
