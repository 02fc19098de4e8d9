"""The language of recordings that have no transcript, decided for the corpus as a whole.

The recogniser takes halting or accented speech for a foreign tongue, so no one guess is trusted.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.speech.measuring import Measurer
from features.speech.pretrained.recogniser import recogniser, whisper_checkpoint
from features.speech.pretrained.windows import RATE
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.transcripts.turns import PARTICIPANT

_SURE, _RULED_OUT = 0.9, 0.001  # a recording's probabilities of a language
_RIVAL = 0.1  # a language's mean probability, as a share of the likeliest one's
_MOST_RIVALS, _MOST_TRIED, _SECONDS_TRIED = 3, 4, 20

Fit = Callable[[Sequence[int], str], float]
"""How well the recordings at these positions are transcribed in a language."""


class _Probabilities(SpeechSource):
    """Each language's, from the start of the participant's speech."""

    name = "language"
    needs = ("audio",)
    version = 1

    def __init__(self, model: str) -> None:
        self.model = model

    def measure(self, recording: Recording) -> dict[str, float] | None:
        samples = replace(recording, rate=RATE).samples
        return recogniser(self.model).language_chances(samples) or None

    def made_with(self) -> dict[str, str]:
        return {"recogniser": whisper_checkpoint(self.model).label}


class _Confidence(_Probabilities):
    """The recogniser's, when it writes that start down in one language."""

    options = ("language",)

    def __init__(self, model: str, language: str) -> None:
        self.model, self.language = model, language

    def measure(self, recording: Recording) -> dict[str, float] | None:
        samples = replace(recording, rate=RATE).samples[: _SECONDS_TRIED * RATE]
        heard = recogniser(self.model).transcribe(samples, (), self.language)
        return heard[PARTICIPANT].confidence or None


def spoken_languages(
    recordings: Sequence[Recording],
    choices: Sequence[str],
    written: Sequence[str],
    model: str,
    measurer: Measurer,
) -> list[str | None]:
    """One of the `choices` for each. `written` has the languages of the corpus's transcripts."""

    def measured(source: SpeechSource, rows: Sequence[int]) -> dict[int, pd.Series]:
        asked = [recordings[row] for row in rows]
        return {
            rows[at]: values[source.name]
            for at, values in measurer.in_audio(asked, [source], "Finding the language")
            if not isinstance(values, InputError) and values[source.name] is not None
        }

    def fit(rows: Sequence[int], language: str) -> float:
        found = measured(_Confidence(model, language), rows).values()
        return float(np.mean([each["log_probability_mean"] for each in found] or [-np.inf]))

    found = measured(_Probabilities(model), range(len(recordings)))
    probabilities = {row: found[row][list(choices)] for row in sorted(found)}
    usual, own = corpus_language(probabilities, [c for c in written if c in choices], fit)
    return [own.get(row, usual) for row in range(len(recordings))]


def corpus_language(
    probabilities: Mapping[int, pd.Series], written: Sequence[str], fit: Fit
) -> tuple[str | None, dict[int, str]]:
    """The language of the corpus, and that of each recording which is clearly in another.

    Where languages come close, the one in which a few recordings are transcribed best is taken.
    """
    if not probabilities:
        return max(written, key=written.count, default=None), {}
    table = pd.DataFrame(probabilities).T
    stated = pd.get_dummies(pd.Categorical(written, table.columns), dtype=float)
    evidence = pd.DataFrame(np.vstack([table, stated]), columns=table.columns)
    means = np.exp(np.log(evidence.clip(_RULED_OUT)).mean()).nlargest(_MOST_RIVALS)
    rivals = list(means.index[means > _RIVAL * means.max()])
    doubtful = list(table.index[(table[rivals] > _RULED_OUT).all(axis="columns")][:_MOST_TRIED])
    usual = rivals[0]
    if len(rivals) > 1 and doubtful and not written:
        usual = max(rivals, key=lambda language: fit(doubtful, language))
    differs = (table.max(axis="columns") > _SURE) & (table[usual] < _RULED_OUT)
    return usual, table[differs].idxmax(axis="columns").to_dict()
