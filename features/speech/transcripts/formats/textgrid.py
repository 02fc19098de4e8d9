"""Praat's TextGrid, long or short, with an interval tier for each speaker."""

from pathlib import Path

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import Passage, milliseconds, transcript_of
from features.speech.transcripts.tiers import speech_tiers
from features.speech.transcripts.transcript import Transcript

SUFFIXES = (".textgrid",)
RANK = 1

_SILENCES = {"sil", "sp", "spn", "silent", "silence"}  # as aligners label them


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    try:
        tiers = {
            tier["name"]: [
                Passage("", milliseconds(float(start), float(end)), label)
                for start, end, label in tier["entries"]
                if label.strip() not in _SILENCES
            ]
            for tier in parseTextgridStr(text)["tiers"]
            if tier["class"] == "IntervalTier"
        }
    except (PraatioException, ValueError, LookupError, AttributeError, OverflowError) as error:
        raise InputError(
            f"{path} cannot be read as a TextGrid. Save it again from Praat, as a text file."
        ) from error
    return transcript_of(speech_tiers(tiers), language.given())
