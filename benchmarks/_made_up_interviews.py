"""Made-up interviews: read sentences of two speakers in data/speech, put in turn.

Nobody in them is a patient, and nobody answers anybody. They only tell whose voice is measured.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

RATE = 16_000
_GAP = np.zeros(round(0.3 * RATE), np.float32)  # as between a speaker's own sentences


def read_speakers(speech: Path) -> pd.DataFrame:
    return pd.read_csv(speech / "speakers.csv", dtype={"id": str}).set_index("id")


def sentences(speech: Path, speaker: str) -> list[np.ndarray]:
    samples, _ = soundfile.read(speech / f"{speaker}.flac", dtype="float32")
    times = pd.read_csv(speech / "utterances.csv", dtype={"speaker": str}).query(
        "speaker == @speaker"
    )
    return [
        samples[a * RATE // 1000 : b * RATE // 1000]
        for a, b in times[["start_ms", "end_ms"]].values
    ]


def interview(
    answers: Sequence[np.ndarray],
    questions: Sequence[np.ndarray],
    ratio: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The sound, and for each sample whether it is the participant's.

    The interviewer talks about `ratio` times as long as the participant, in a new order each time.
    """
    order, asked = rng.permutation(len(questions)), []
    while not asked or sum(map(len, asked)) < ratio * sum(map(len, answers)):
        asked.append(questions[order[len(asked) % len(order)]])
    gain, parts = 10 ** rng.uniform(-0.3, 0), []
    for answer, turn in zip(
        answers, np.array_split(np.arange(len(asked)), len(answers)), strict=True
    ):
        parts += [(np.r_[gain * asked[n], _GAP], False) for n in turn]
        parts += [(np.r_[answer, _GAP], True)]
    return np.concatenate([x for x, _ in parts]), np.concatenate(
        [np.full(len(x), own) for x, own in parts]
    )


def write_interviews(
    speech: Path, folder: Path, count: int, seed: int
) -> tuple[pd.DataFrame, dict]:
    """Writes interviews/ and labels.csv. Returns the labels, and by id whose each 10 ms is.

    The three interviewers say more than the participant in a third of the interviews.
    """
    rng, speakers = np.random.default_rng(seed), read_speakers(speech)
    hosts = rng.choice(speakers.index[speakers["n_utterances"] >= 4], 3, replace=False)
    labels = speakers.drop(hosts).sample(count, random_state=seed)[["fluency"]]
    labels["interviewer"] = hosts[np.arange(count) % 3]
    labels["diagnosis"] = np.where(labels["interviewer"] == hosts[0], "case", "control")
    (folder / "interviews").mkdir(parents=True)
    whose = {}
    for number, (name, host) in enumerate(labels["interviewer"].items()):
        ratio = 1.5 if number // 3 % 3 == 0 else 0.4
        sound, own = interview(sentences(speech, name), sentences(speech, host), ratio, rng)
        soundfile.write(folder / "interviews" / f"{name}.wav", sound, RATE)
        whose[name] = own[:: RATE // 100]
    labels[["fluency", "diagnosis"]].to_csv(folder / "labels.csv")
    return labels, whose
