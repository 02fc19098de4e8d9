"""Telling which rows belong together: by a column's name, or because they are copies."""

import re

import numpy as np
import pandas as pd

_PEOPLE = re.compile(
    "subject|subj|sub|participant|patient|pat|pt|person|individual|speaker|respondent|volunteer|"
    "interviewee|donor|user|customer|client|student|employee|athlete|player|infant|animal|mouse|"
    "rat|paciente?|patienten|participante|proband|teilnehmer|sujeto|sujet"
)
_UNITS = re.compile("machine|engine|unit")
_PEOPLES_IDS = re.compile("pid|ptid|rid|sid|uid|mrn|usubjid|eid|nhs")
_PLACES_AND_KINDS = re.compile(
    "(site|cent(er|re)|hospital|clinic|ward|region|district|area|zone|zip(code)?|post(al)?(code)?|"
    "country|county|state|city|town|location|station|store|shop|branch|department|school|"
    "category|class|type|kind|group|arm|condition|treatment|product|item|brand|model|"
    "visit|session|wave|task|trial|day|week|month|season|year)$"
)
_ID_WORDS = "id|idx|index|key|no|nr|num|number|code|uuid|identifier|#"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|#")
_ROW_NAMES = re.compile("row(names?|num(ber)?)?")

_CHANCE_OF_A_TWIN = 0.05
_MOST_COPIES, _LARGEST_SHARE_OF_COPIES = 10, 0.02


def names_a_person(name: str) -> bool:
    """Such as subject#, patient_id, PatientName or Speaker; but not patient_age."""
    words = _words(name)
    stem = re.sub(f"^id|({_ID_WORDS}|name)$", "", "".join(words))
    has_id = stem != "".join(words)
    return bool(
        _PEOPLE.fullmatch(stem)
        or _PEOPLES_IDS.fullmatch("".join(words))
        or _PEOPLES_IDS.fullmatch(stem)
        or (has_id and len(words) > 2 and words[-1] == "id" and _PEOPLE.fullmatch(words[-2]))
    )


def names_a_unit(name: str) -> bool:
    """Such as ID, machine or cow_id; but not site_id, which names a place."""
    words = _words(name)
    stem = re.sub(f"({_ID_WORDS})$", "", "".join(words))
    is_id = "id" in words[:1] + words[-1:]
    return bool(
        _UNITS.fullmatch(stem) or (is_id and not _PLACES_AND_KINDS.search(stem.removeprefix("id")))
    )


def is_id_name(name: str) -> bool:
    """Whether a column of this name, whose values never repeat, would only name the rows."""
    words = _words(name) or [""]
    is_id = words[0] == "id" or re.fullmatch("id|idx|index|key|no|nr|uuid", words[-1])
    return bool(is_id or name == "#" or _ROW_NAMES.fullmatch("".join(words))) or names_a_person(
        name
    )


def find_copies(table: pd.DataFrame) -> np.ndarray:
    """A number for each row, which it shares with its copies.

    In a table of a few coarse columns, different people have equal rows. So rows count as copies
    only if their values are too rare for that, and they are not a common state, such as "off".
    """
    codes = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    if len(first) == len(table):
        return codes
    twins = np.full(len(first), float(len(first)))  # expected, were the columns independent
    for _, column in table.iloc[first].items():
        values = pd.factorize(column, use_na_sentinel=False)[0]
        twins *= np.bincount(values)[values] / len(first)
    most = max(_MOST_COPIES, _LARGEST_SHARE_OF_COPIES * len(table))
    is_copy = ((twins < _CHANCE_OF_A_TWIN) & (counts <= most))[codes]
    return pd.factorize(np.where(is_copy, codes, -1 - np.arange(len(table))))[0]


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]
