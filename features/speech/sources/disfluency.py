"""The deep split paper's eleven rates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.transcripts.authors import Rules, authors_counts
from features.speech.transcripts.disfluency import COUNTS, participant_counts, rates
from features.speech.transcripts.turns import dialogue

_BY_THE_WORD = 0.1  # seconds a word, which turns "per ten seconds" into "per hundred words"


class Disfluency(SpeechSource):
    """Counts per ten seconds. With `by_word`, a text with no times is counted by the word.

    If most training recordings are timed, such a text is taken to go at their usual pace, which
    puts it on their scale. Otherwise every text is counted per hundred words. With `own_time`,
    the seconds for which someone else speaks do not count.
    """

    name = "disfluency"
    description = "Rates of fillers, repeats, pauses, prompts, words and the like."
    needs = ("turns",)
    rank, is_readable = 1, True
    options = ("rules", "by_word", "own_time")

    is_timed_ = True
    seconds_per_word_: float | None = None

    def __init__(
        self, rules: Rules = "participant", by_word: bool = True, own_time: bool = True
    ) -> None:
        self.rules, self.by_word, self.own_time = rules, by_word, own_time

    def measure(self, recording: Recording) -> dict[str, float] | None:
        counts: Sequence[float]
        if recording.transcript and recording.transcript.utterances:
            count = authors_counts if self.rules == "authors" else participant_counts
            counts = count(recording.transcript)
        elif recording.voices:  # where the sound was cut into turns says nothing of prompts
            return None
        else:  # a segmentation gives the first count alone
            counts = [dialogue(recording.turns).count(False), *[np.nan] * (len(COUNTS) - 1)]
        seconds = recording.own_seconds if self.own_time else recording.seconds
        return dict(zip(COUNTS, counts, strict=True)) | {"seconds": seconds}

    def fit(self, measured: Sequence[Any], y: np.ndarray | None, groups: np.ndarray) -> None:
        if self.by_word:
            counts = counts_table(measured).query("words > 0")
            self.is_timed_ = 2 * int(counts["seconds"].count()) >= len(counts)
            pace = (counts["seconds"] / counts["words"]).dropna()
            is_paced = self.is_timed_ and len(pace)
            self.seconds_per_word_ = float(pace.median()) if is_paced else _BY_THE_WORD
        self.columns_ = list(self._rates(measured).dropna(axis="columns", how="all").columns)

    def transform(self, measured: Sequence[Any]) -> pd.DataFrame:
        return self._rates(measured)[self.columns_ or list(COUNTS)]

    def suits(self, recordings: Sequence[Recording]) -> bool:
        return any(each.transcript for each in recordings)

    def _rates(self, measured: Sequence[Any]) -> pd.DataFrame:
        counts = counts_table(measured)
        seconds = counts.pop("seconds").to_numpy()
        if self.seconds_per_word_:
            is_untimed = np.isnan(seconds) | (not self.is_timed_)
            words = counts["words"].where(counts["words"] > 0).to_numpy()
            seconds = np.where(is_untimed, self.seconds_per_word_ * words, seconds)
            counts.loc[is_untimed, "words"] = np.nan
        return pd.DataFrame(rates(counts.to_numpy(), seconds), columns=COUNTS)


def counts_table(measured: Sequence[Any]) -> pd.DataFrame:
    missing = np.full(len(COUNTS) + 1, np.nan)
    rows = [missing if each is None else each.to_numpy() for each in measured]
    return pd.DataFrame(rows, columns=[*COUNTS, "seconds"], dtype=float)
