"""ELAN's annotation files, with one or more tiers for each speaker."""

from pathlib import Path
from typing import Any

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import transcript_of
from features.speech.transcripts.tiers import Tier, in_order, speech_tiers
from features.speech.transcripts.transcript import Passage, Transcript

SUFFIXES = (".eaf",)
RANK = 2


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    from pympi import Eaf

    try:
        document = Eaf(path, suppress_version_warning=True)
        tiers = [_tier(document, name) for name in document.get_tier_names()]
    except Exception as error:  # pympi raises the bare class
        raise InputError(
            f"{path} cannot be read as an ELAN file. Save it again from ELAN."
        ) from error
    spoken = speech_tiers(tiers)
    # A translation's tier has a language too, so only those of speech are asked.
    names = {tier.name for tier in spoken}.intersection(document.tiers)
    stated = max(
        (document.get_parameters_for_tier(n).get("LANG_REF") or "" for n in names), default=""
    )
    passages, aliases = in_order(spoken)
    return transcript_of(passages, language.given(stated), aliases=aliases)


def _tier(document: Any, name: str) -> Tier:
    line = [document.get_parameters_for_tier(name)]
    while (parent := line[-1].get("PARENT_REF")) and len(line) <= len(document.tiers):
        line.append(document.get_parameters_for_tier(parent))
    return Tier(
        name,
        [
            Passage("", _span(document, name, key), annotation[place] or "")
            for place, annotations in zip((2, 1), document.tiers[name][:2], strict=True)
            for key, annotation in annotations.items()
        ],
        next(filter(None, (about.get("PARTICIPANT") for about in line)), ""),
        line[0].get("LINGUISTIC_TYPE_REF") or "",
        tuple(about["TIER_ID"] for about in line[1:]),
    )


def _span(document: Any, tier: str, key: str) -> tuple[int, int] | None:
    """An annotation has its own times, or else those of the one that it refers to."""
    for _ in document.tiers:
        aligned, referring, *_ = document.tiers[tier]
        if key in aligned:
            start, end = (document.timeslots[slot] for slot in aligned[key][:2])
            return None if None in (start, end) else (start, end)
        key = referring[key][0]
        tier = document.annotations[key]
    return None
