"""`adress` on the real corpora: narratives, held vowels and read speech. Name the checks to run.

Every run of a `cinderella` check is one more look at sixty people: docs/results.md counts them.
"""

import argparse
import io
import os
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from _standin import Verdicts, read_metrics
from sklearn.metrics import roc_auc_score

from deepsplit import read_corpus
from pipeline._cli import main as deepsplit

WHISPER = "openai/whisper-tiny"
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CINDERELLA, PT = "narratives/cinderella", ("--language", "pt")
VOWELS = ("--target", "diagnosis", "--positive", "ALS", "--task", "task")
QUICK = ("--no-latency", "--no-explain")
NUMBERS = ["rmse", "nll", "coverage90", "width90"]
MOST_OVER_BEST = 1.04
CLASSES = ["accuracy", "auroc", "log_loss", "coverage90", "set_size"]


@dataclass
class Bench(Verdicts):
    data: Path = Path()
    folder: Path = Path()
    repeats: int = 5
    ratios: dict[str, pd.Series] = field(default_factory=dict)  # by study: ours over each baseline

    def run(self, name: str, data: Path, *flags: object, repeats: int = 0) -> dict:
        out, repeats = self.folder / name, repeats or self.repeats
        options = ("--data", data, "--out", out, "--repeats", repeats, *QUICK, *flags)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as complaints:
            status = deepsplit(["adress", *map(str, options)])
        if status:
            sys.exit(complaints.getvalue())
        metrics = read_metrics(out)
        table = pd.DataFrame({"model": metrics["test"], **metrics["baselines"]}).T
        print(name, list(metrics["sources"]))
        print(table[NUMBERS if "rmse" in table else CLASSES].astype(float).round(3), flush=True)
        return metrics

    def manifest(self, corpus: str) -> Path:
        return self.data / corpus / "manifest.csv"

    def relabelled(self, corpus: str, column: str, labels: object) -> Path:
        path = self.folder / f"{Path(corpus).name}-{column}.csv"
        table = read_corpus(self.manifest(corpus)).drop(columns="split")
        table.assign(**{column: labels}).to_csv(path)
        return path

    def shuffled(self, corpus: str, column: str) -> Path:
        """Each participant gets another's label."""

        def labels(table: pd.DataFrame) -> pd.Series:
            own = table.groupby("participant")[column].first()
            return table["participant"].map(own.sample(frac=1, random_state=0).set_axis(own.index))

        return self.relabelled(corpus, column, labels)

    def at_most(self, what: str, value: float, limit: float) -> None:
        self.judge(f"{what} is {value:.3f} (at most {limit:.3f})", value <= limit)

    def at_least(self, what: str, value: float, limit: float) -> None:
        self.judge(f"{what} is {value:.3f} (at least {limit:.3f})", value >= limit)

    def against_baselines(self, name: str, data: Path, *flags: object) -> dict:
        """A run that is to come close to its best baseline, with honest intervals or sets."""
        metrics = self.run(name, data, *flags)
        ours, score = metrics["test"], "rmse" if "rmse" in metrics["test"] else "log_loss"
        theirs = pd.DataFrame(metrics["baselines"]).loc[score].astype(float)
        self.ratios[name] = ours[score] / theirs.drop("deep_ensemble", errors="ignore")
        self.at_most(f"{score} over the best baseline's", self.ratios[name].max(), MOST_OVER_BEST)
        self.judge("coverage lies within 85 to 96%", 0.85 <= ours["coverage90"] <= 0.96)
        return metrics


def cinderella(bench: Bench) -> None:
    metrics = bench.against_baselines("cinderella", bench.manifest(CINDERELLA), *PT)
    bench.at_most("RMSE", metrics["test"]["rmse"], 2.65)
    screen = metrics["screening"]["score"]
    bench.at_least("sensitivity for an MMSE below 24", screen["sensitivity"], 0.6)
    bench.at_least("specificity", screen["specificity"], 0.7)


def cinderella_seeds(bench: Bench) -> None:
    """Each baseline's verdict under five seeds: 1 where the model beats it, -1 where it loses."""
    signs = {}
    for seed in range(5):
        flags = (*PT, "--seed", seed)
        found = bench.run(f"seed{seed}", bench.manifest(CINDERELLA), *flags, repeats=1)
        signs[seed] = {n: (c["low"] > 0) - (c["high"] < 0) for n, c in found["comparisons"].items()}
    print(table := pd.DataFrame(signs))
    bench.judge("no verdict flips", not (np.ptp(table.to_numpy(), axis=1) > 1).any())


def cinderella_embedded(bench: Bench) -> None:
    plain = bench.run("cinderella", bench.manifest(CINDERELLA), *PT)["test"]["rmse"]
    metrics = bench.run("embedded", bench.manifest(CINDERELLA), *PT, "--text-model", ENCODER)
    bench.at_most("RMSE", metrics["test"]["rmse"], min(2.75, plain + 0.1))


def cinderella_diagnosis(bench: Bench) -> None:
    bench.against_baselines("diagnosis", bench.manifest(CINDERELLA), *PT, "--target", "diagnosis")
    repeats = pd.read_csv(bench.folder / "diagnosis" / "predictions.csv").groupby("repeat")
    aurocs = [roc_auc_score(rows["target"] == "AD", rows["p_AD"]) for _, rows in repeats]
    bench.at_least("AUROC for AD against the rest", float(np.mean(aurocs)), 0.92)


def shuffled_scores(bench: Bench) -> None:
    metrics = bench.run("shuffled", bench.shuffled(CINDERELLA, "mmse"), *PT)
    bench.at_least("RMSE", metrics["test"]["rmse"], metrics["baselines"]["mean"]["rmse"] - 0.1)


def shuffled_classes(bench: Bench) -> None:
    for corpus, flags in ((CINDERELLA, (*PT, "--target", "diagnosis")), ("vowels", VOWELS)):
        name = f"shuffled-{Path(corpus).name}"
        auroc = bench.run(name, bench.shuffled(corpus, "diagnosis"), *flags)["intervals"]["auroc"]
        low, high = auroc["model"]["low"], auroc["model"]["high"]
        bench.judge(f"the AUROC's interval, {low:.2f} to {high:.2f}, holds 0.5", low <= 0.5 <= high)


def dog(bench: Bench) -> None:
    bench.against_baselines("dog", bench.manifest("narratives/dog"), *PT, "--target", "diagnosis")


def vowels(bench: Bench) -> None:
    metrics = bench.against_baselines("vowels", bench.manifest("vowels"), *VOWELS)
    bench.at_least("AUROC by participant", metrics["test"]["auroc"], 0.73)


def vowels_embedded(bench: Bench) -> None:
    flags = (*VOWELS, "--audio-model", WHISPER)
    metrics = bench.against_baselines("vowels-embedded", bench.manifest("vowels"), *flags)
    bench.at_least("AUROC by participant", metrics["test"]["auroc"], 0.77)


def fluency(bench: Bench) -> None:
    labels = ("--labels", bench.data / "speech" / "speakers.csv", "--target", "fluency")
    flags = (*labels, "--audio-model", WHISPER)
    metrics = bench.against_baselines("fluency", bench.data / "speech", *flags)
    bench.at_most("RMSE", metrics["test"]["rmse"], 0.62)


def main() -> int:
    narratives = (cinderella, cinderella_seeds, cinderella_embedded, cinderella_diagnosis, dog)
    others = (shuffled_scores, shuffled_classes, vowels, vowels_embedded, fluency)
    checks = {check.__name__: check for check in (*narratives, *others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", choices=checks, nargs="+")
    data = os.environ.get("DEEPSPLIT_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data)
    parser.add_argument("--keep", type=Path, help="a folder to keep the runs and the features in")
    parser.add_argument("--repeats", type=int, default=5, help="of five folds")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        bench = Bench(data=arguments.data.resolve(), folder=folder, repeats=arguments.repeats)
        bench.folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.checks:
            checks[name](bench)
    if len(bench.ratios) > 1:
        for baseline, ratio in pd.DataFrame(bench.ratios).mean(axis=1).items():
            bench.at_most(f"our score over that of {baseline}, on average,", ratio, 1)
    return int(bench.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
