"""The CPU time to read and measure 600 texts of 500 words, against 60."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import wordfreq
from _standin import Verdicts

from deepsplit import SpeechFeatures


def seconds(folder: Path, count: int) -> float:
    frequencies = pd.Series(wordfreq.get_frequency_dict("en", "small"))
    rng, paths = np.random.default_rng(count), [folder / f"{n}.txt" for n in range(count)]
    for path in paths:
        words = rng.choice(frequencies.index, (50, 10), p=frequencies / frequencies.sum())
        path.write_text(". ".join(map(" ".join, words)), encoding="utf-8")
    started = time.process_time()
    SpeechFeatures().fit_transform(pd.DataFrame({"transcript": paths}))
    return time.process_time() - started


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        _, few, many = (seconds(Path(folder), count) for count in (5, 60, 600))  # 5 warms it up
    verdicts = Verdicts()
    verdicts.judge(
        f"{many:.1f} s against {few:.2f} s: {many / few:.1f}x (at most 12x)", many <= 12 * few
    )
    return verdicts.misses


if __name__ == "__main__":
    sys.exit(main())
