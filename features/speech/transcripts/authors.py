"""The counting rules behind the deep split paper's Table 4, for the `paper` preset.

They search the raw text of the whole file, so the interviewer and the dependent tiers are
counted too. So were the headers, which hold the MMSE and the diagnosis. Here every file gets
the same blank headers instead: they add what real ones add, and can leak nothing.
"""

import re
from typing import Literal

from features.speech.transcripts.transcript import Transcript

Rules = Literal["participant", "authors"]

_BLANK_HEADERS = (
    "@Begin",
    "@Languages:\tany",
    "@Participants:\tPAR Participant, INV Investigator",
    "@ID:\t|PAR|",
    "@ID:\t|INV|",
)
_DROPPED = re.compile(r"\*INV:|\*PAR:|(?<!\d)\d++_\d++|\x15")
_TIDIED = re.compile(r" [.?!]|'s| (?=\])|(?:(?<=\[\+)|(?<=\[\*)|(?<=\[:)) ")
_ERROR_CODE = re.compile(r"\[\*[a-z]:[a-z][-|a-z]*+\]")
_NOT_WORDS = re.compile(r"\[\+(?:exc|gram|es)\]|&=*+[a-z]++|[^a-z0-9\s_]")
_PATTERNS = (  # in the order of `COUNTS`, from fillers to lengthened
    r"&[a-z]",
    r"<[a-z_\s]++>",
    r"\[/++\]",
    r"\(\.++\)",
    r"\+\.",
    r"hm",
    r"\[:[a-z_\s]++\]",
    r"\([a-z]++\)",
    r"(?<![a-z])[a-z]++:[a-z]++",
)


def authors_dialogue(transcript: Transcript) -> list[bool]:
    """A step for each line that holds INV or PAR, up to but without the last PAR."""
    steps = [
        code == "PAR"
        for line in (*_BLANK_HEADERS, *transcript.body)
        for code in ("INV", "PAR")
        if code in line
    ]
    return steps[steps.index(True) : len(steps) - 1 - steps[::-1].index(True)]


def authors_counts(transcript: Transcript) -> list[int]:
    # Lines are run together with nothing between them.
    text = "".join((*_BLANK_HEADERS, *transcript.body, "@End")).replace("\t", " ")
    text = _ERROR_CODE.sub("", _TIDIED.sub("", _DROPPED.sub("", text)).lower())
    return [
        authors_dialogue(transcript).count(False),
        *(len(re.findall(pattern, text)) for pattern in _PATTERNS),
        len(_NOT_WORDS.sub("", text).replace("_", " ").split()),
    ]
