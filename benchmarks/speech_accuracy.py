"""`adress` on the stand-in corpus: real speech, invented transcripts, and no dementia.

`seeds`: error and coverage on five draws that chose no setting. `layouts`: the same in the other
layouts. `demo`: five draws of the synthetic corpus. `robustness`: the audit, lost transcripts, and
changes that must move no prediction.
"""

import io
import re
import shutil
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from _standin import Verdicts, parser_for, read_metrics, write_standin
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pipeline._cli import main as deepsplit

SEEDS = range(100, 105)
METHODS = ("ridge", "deep_ensemble", "covariates", "mean")


@dataclass
class Bench(Verdicts):
    script: Path = Path()
    folder: Path = Path()
    cache: Path = Path()
    preset: str = "default"

    def corpus(self, name: str, *flags: object) -> Path:
        return write_standin(self.script, self.folder / name, *flags)

    def run(self, corpus: Path | None, *flags: str) -> tuple[dict, pd.DataFrame]:
        """The metrics and the test predictions. The corpus (None: the demo's) is deleted."""
        out = self.folder / "run"
        data = ("--data", corpus) if corpus else ("--demo",)
        options = (*data, "--out", out, "--cache", self.cache, "--preset", self.preset)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as complaints:
            status = deepsplit(
                ["adress", "--no-latency", "--no-explain", "--unified", *map(str, options), *flags]
            )
        if status:
            sys.exit(complaints.getvalue())
        if corpus:
            shutil.rmtree(corpus)
        return read_metrics(out), pd.read_csv(out / "predictions.csv").query("split == 'test'")


def scores(metrics: dict) -> dict[str, float]:
    ours = {name: metrics["test"][name] for name in ("n", "rmse", "nll", "coverage90", "width90")}
    return ours | {f"rmse_{name}": metrics["baselines"][name]["rmse"] for name in METHODS}


def ridge_on_disfluency(features: Path, truth: Path) -> float:
    """The RMSE of scikit-learn's ridge on the strongest source, as a check on the run's ridge."""
    measured = pd.read_csv(features, index_col="id")
    rates = measured.filter(like="count_").div(measured["seconds"], axis="index")
    known = pd.read_csv(truth, index_col="id").loc[rates.index]
    y, test = known["mmse"], known["split"] == "test"
    model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 4, 25)))
    model.fit(rates[~test], y[~test])
    return root_mean_squared_error(y[test], model.predict(rates[test]).clip(0, 30))


def judge_against_ridge(bench: Bench, name: str, rows: dict[int, dict[str, float]]) -> pd.Series:
    table = pd.DataFrame(rows).T
    mean = table.mean()
    print(name, pd.concat([table, mean.to_frame("mean").T]).round(3).to_string(), sep="\n")
    ratio = mean["rmse"] / mean.filter(like="ridge").min()
    bench.judge(f"{name}: RMSE is {ratio:.3f} of ridge's (at most 1.03)", ratio <= 1.03)
    return mean


def seeds(bench: Bench) -> None:
    rows = {}
    for seed in SEEDS:
        corpus = bench.corpus(f"seed{seed}", "--seed", seed)
        rows[seed] = scores(bench.run(corpus)[0])
        rows[seed]["rmse_disfluency_ridge"] = ridge_on_disfluency(
            bench.folder / "run" / "features.csv", corpus.with_suffix(".truth.csv")
        )
    held = judge_against_ridge(bench, "adress", rows)["coverage90"]
    bench.judge(f"90% intervals hold {held:.1%} (85 to 96%)", 0.85 <= held <= 0.96)


def layouts(bench: Bench) -> None:
    for layout in ("taukadial", "adresso", "pitt"):
        corpora = (bench.corpus(f"{layout}{s}", "--layout", layout, "--seed", s) for s in SEEDS)
        rows = {seed: scores(bench.run(c)[0]) for seed, c in zip(SEEDS, corpora, strict=True)}
        mean = judge_against_ridge(bench, layout, rows)
        gain = 1 - mean["rmse"] / mean["rmse_mean"]
        bench.judge(f"{layout}: {gain:.0%} below the training mean (at least 30%)", gain >= 0.3)


def demo(bench: Bench) -> None:
    rows = {seed: scores(bench.run(None, "--seed", str(seed))[0]) for seed in range(5)}
    judge_against_ridge(bench, "demo", rows)


def robustness(bench: Bench) -> None:
    metrics, plain = bench.run(bench.corpus("plain", "--seed", SEEDS[0]), "--audit", "sex")
    for source, differs in (("acoustic", True), ("disfluency", False)):
        auroc, p = (metrics["audit"][source][name] for name in ("shift_auroc", "p_value"))
        met = auroc >= 0.8 and p < 0.01 if differs else p >= 0.01
        bench.judge(f"audit by sex, {source}: AUROC {auroc:.2f}, p = {p:.3f}", met)

    corpus = bench.corpus("gaps", "--seed", SEEDS[0])
    for path in sorted(corpus.rglob("*.cha"), key=lambda path: path.name)[::4]:
        path.unlink()
    metrics, table = bench.run(corpus)
    bench.judge(
        f"a quarter of the transcripts deleted: {table['mean'].count()} of {len(plain)} estimated, "
        f"RMSE {metrics['test']['rmse']:.2f}, coverage {metrics['test']['coverage90']:.0%}",
        table["mean"].count() == len(plain),
    )

    _, table = bench.run(disguise(bench.corpus("à deux", "--seed", SEEDS[0], "--coding", "old")))
    columns = ["id", "mean", "sigma", "lower", "upper"]
    bench.judge(
        "the disguised corpus gives the same predictions", table[columns].equals(plain[columns])
    )


def disguise(corpus: Path) -> Path:
    """Two zips, other case, litter, commas, CRLF and BOM, other headers and other test labels."""
    root = corpus / "ADReSS-IS2020-data"
    labels = pd.read_csv(root / "meta_data_test.txt", sep=";")
    labels[" mmse"] = 30 - labels[" mmse"]
    labels.to_csv(corpus / "ADReSS 2020 test result.csv", index=False)
    (root / "meta_data_test.txt").unlink()
    for path in [*root.rglob("*.txt"), *root.rglob("*.cha")]:
        text = path.read_text(encoding="utf-8")
        text = text.replace(";", ",") if path.suffix == ".txt" else text
        text = re.sub(r"\w+\|\|Participant\|\w+", "Control||Participant|7", text)
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    for part in ("train", "test"):
        (root / part / "transcription").rename(root / part / "Transcription")
        shutil.move(root / part, corpus / f"ADReSS-IS2020-{part}" / root.name / part.upper())
    litter = corpus / "__MACOSX" / "train" / "transcription" / "cc" / "S001.cha"
    litter.parent.mkdir(parents=True)
    litter.write_bytes(b"\0\5\26\7")
    return corpus


def main() -> int:
    checks = {check.__name__: check for check in (seeds, demo, layouts, robustness)}
    parser = parser_for(__doc__)
    parser.add_argument("--only", choices=checks, nargs="+", default=list(checks))
    parser.add_argument("--preset", default="default")
    parser.add_argument(
        "--cache", type=Path, help="a folder for features, to keep them between calls"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cache = arguments.cache or Path(folder, "cache")
        bench = Bench(
            script=arguments.standin, folder=Path(folder), cache=cache, preset=arguments.preset
        )
        for name in arguments.only:
            checks[name](bench)
    return int(bench.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
