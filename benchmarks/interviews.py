"""The main job from end to end, on made-up interviews, against the participants' own recordings.

The interviews put read sentences of data/speech in turn. They say nothing about dementia.
"""

import argparse
import io
import os
import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from _made_up_interviews import write_interviews
from _standin import Verdicts, read_metrics

from features.speech.transcripts.segmentation import read_segmentation
from pipeline._cli import main as deepsplit


def study(folder: Path, data: str, target: str) -> Path:
    out = folder / "runs" / f"{data}-{target}"
    options = ["--data", folder / data, "--labels", folder / "labels.csv", "--target", target]
    with redirect_stdout(io.StringIO()):
        if deepsplit(["adress", *map(str, options), "--out", str(out), "--quiet"]):
            sys.exit(1)
    return out


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype={"id": str}).set_index("id")


def is_right(run: Path, name: str, speaker: str, whose: np.ndarray) -> bool:
    """Whether four fifths of the chosen voice is the participant's."""
    path = run / "speakers" / f"{name}.rttm"
    turns = read_segmentation(path, speaker) if path.exists() else ()
    own = [whose[t.span[0] // 10 : t.span[1] // 10] for t in turns if t.by_participant]
    return bool(own) and np.concatenate(own).mean() > 0.8


def compare(speech: Path, folder: Path, count: int, seed: int) -> int:
    labels, whose = write_interviews(speech, folder, count, seed)
    (folder / "own").mkdir()
    for name in labels.index:
        shutil.copy(speech / f"{name}.flac", folder / "own")
    runs = [study(folder, data, "fluency") for data in ("interviews", "own")]
    verdicts = Verdicts()

    quality = read(runs[0] / "quality.csv")
    right = np.mean([is_right(runs[0], n, s, whose[n]) for n, s in quality["speaker"].items()])
    print("Chosen by:", quality["chosen_by"].value_counts().to_dict())
    verdicts.judge(f"The right voice in {right:.1%} of {count} (at least 95%)", right >= 0.95)

    heard, own = (read(run / "features" / "voice_quality.csv")["pitch_median_hz"] for run in runs)
    close = ((heard / own - 1).abs() <= 0.05).mean()
    verdicts.judge(
        f"Median pitch within 5% of their own in {close:.1%} (at least 90%)", close >= 0.9
    )

    errors = [read_metrics(run)["test"]["rmse"] for run in runs]
    verdicts.judge(
        f"Fluency's RMSE is {errors[0]:.3f}, and {errors[1]:.3f} on their own (within 15%)",
        errors[0] <= 1.15 * errors[1],
    )
    auroc = read_metrics(study(folder, "interviews", "diagnosis"))["test"]["auroc"]
    verdicts.judge(f"The AUROC for who interviewed them is {auroc:.2f} (under 0.65)", auroc < 0.65)
    return verdicts.misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DEEPSPLIT_DATA"))
    parser.add_argument("--count", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder for the interviews and the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        return compare(arguments.data / "speech", folder, arguments.count, arguments.seed)


if __name__ == "__main__":
    sys.exit(main())
