"""ELAN's annotation files, with a time-aligned tier for each speaker."""

from pathlib import Path

from configs.errors import InputError
from features.speech.language import LanguageChoice
from features.speech.transcripts.coding import Passage, transcript_of
from features.speech.transcripts.tiers import speech_tiers
from features.speech.transcripts.transcript import Transcript

SUFFIXES = (".eaf",)
RANK = 2


def parse(path: Path, text: str, language: LanguageChoice) -> Transcript:
    from pympi import Eaf

    tiers, aliases, stated = {}, {}, ""
    try:
        document = Eaf(path, suppress_version_warning=True)
        for name in document.get_tier_names():
            about = document.get_parameters_for_tier(name)
            if about.get("PARENT_REF"):
                continue
            # Fieldworkers number the utterances on a "ref" tier, and write them on its first child.
            children = document.get_child_tiers_for(name) if name.lower().startswith("ref") else []
            tiers[name] = [
                Passage("", None if None in (start, end) else (start, end), said or "")
                for start, end, said, *_ in document.get_annotation_data_for_tier(
                    [*children, name][0]
                )
            ]
            aliases[name.upper()] = (about.get("PARTICIPANT") or name,)
            stated = stated or about.get("LANG_REF") or ""
    except Exception as error:  # pympi raises the bare class
        raise InputError(
            f"{path} cannot be read as an ELAN file. Save it again from ELAN."
        ) from error
    return transcript_of(speech_tiers(tiers), language.given(stated), aliases=aliases)
