"""Telling which rows belong together: by a column's name, or because they are copies."""

import re

import numpy as np
import pandas as pd

_ID_WORDS = "id|idx|index|key|no|nr|nbr|num|number|code|uuid|identifier|#"
_PEOPLE = re.compile(
    "subject|subj|participant|patient|person|individual|speaker|respondent|volunteer|"
    "interviewee|donor|user|customer|client|student|pupil|employee|athlete|player|infant|animal|"
    "mouse|rat|paciente?|paziente|patienten|participante|proband|teilnehmer|sujeto|sujet"
)
_FILES = re.compile(f"(study|case|record|chart|file)({_ID_WORDS})")
_WHOLE_NAMES = re.compile("(full)?name|email(address)?")
_PARTS_OF_NAMES = re.compile("(first|given|middle|last|family|sur|fore|nick)name|initials")
_MACHINES = re.compile("machine|engine|unit")
_BATCHES = re.compile("batch|lot|run|plate|line|plant|farm|field|lab|device|sensor|fold")
_PEOPLES_IDS = re.compile("(p|pt|pat|r|s|sub|u|usubj|e)id|(pt|pat|nhs)(no|nr|number)|mrn")
_PLACES_AND_KINDS = re.compile(
    "(site|cent(er|re)|hospital|clinic|ward|region|district|area|zone|zip(code)?|post(al)?(code)?|"
    "country|county|state|city|town|location|station|store|shop|branch|department|school|"
    "category|class|type|kind|group|band|range|bracket|arm|condition|treatment|product|item|brand|model|"
    "visit|session|wave|task|trial|day|week|month|season|year)$"
)
_COVARIATES = {
    "age": re.compile(
        "(patient|subject|participant|baseline|entry)?(age|idade|edad|alter)"
        "(y|yrs|(in)?years|baseline|bl|at[a-z]+)?|dob|birth(date|year)|(date|year)ofbirth"
    ),
    "sex": re.compile("sex|sexo|gender|(is)?(fe)?male"),
    "education": re.compile("(years|yrs)?(of)?(educ?|education|schooling)(years|yrs|level)?"),
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|#")
_ROW_NAMES = re.compile("row(names?|num(ber)?)?")
_SERIALS = re.compile("record|case|sample|specimen|obs|observation|serial")

_FEWEST_NUMBERED, _FEWEST_NAMED = 3, 8
_WORDS_OF_A_NAME, _MOST_READ = 2.5, 1000
_CHANCE_OF_A_TWIN, _BEYOND_CHANCE = 0.05, 3
_MOST_COPIES, _LARGEST_SHARE_OF_COPIES = 10, 0.02


def names_a_person(name: str) -> bool:
    """Such as subject#, patient_id, PatientName or Speaker; but not patient_age."""
    words = _words(name)
    whole = "".join(words)
    stem = words[-2] if words[2:] and words[-1] == "id" else whole  # as in study_subject_id
    stem = re.sub(f"^id|({_ID_WORDS}|name)$", "", stem)
    return bool(_PEOPLE.fullmatch(stem) or _PEOPLES_IDS.fullmatch(whole))


def names_a_unit(name: str) -> bool:
    """Such as ID, Name, Study No, machine or cow_id; but not site_id."""
    words = _words(name)
    is_id = "id" in words[:1] + words[-1:] and not names_a_place_or_kind(name)
    is_named = _WHOLE_NAMES.fullmatch("".join(words)) or _FILES.fullmatch("".join(words))
    return is_id or bool(is_named or _MACHINES.fullmatch(_stem(name)))


def names_a_place_or_kind(name: str) -> bool:
    """Such as site_id, postcode or product: what repeats, and is an ordinary input."""
    return bool(_PLACES_AND_KINDS.search(_stem(name)))


def names_a_thing(name: str) -> bool:
    """Such as site, batch or machine: what may group rows, but is nobody."""
    is_made = _MACHINES.fullmatch(_stem(name)) or _BATCHES.fullmatch(_stem(name))
    return names_a_place_or_kind(name) or bool(is_made)


def is_personal(name: str) -> bool:
    """Such as patient_id or Surname: what a model that is to be shared must not learn."""
    whole = "".join(_words(name))
    is_name = _WHOLE_NAMES.fullmatch(whole) or _PARTS_OF_NAMES.fullmatch(whole)
    return names_a_person(name) or bool(is_name)


def are_names(values: pd.Series) -> bool:
    """Whether a column that is called like one of names holds them, and no measure or prose."""
    names, title = pd.Series(values.dropna().unique(), dtype=object).astype(str), str(values.name)
    if 2 * names.str.fullmatch(r"-?\d*\.\d*[1-9]\d*").sum() > values.count():
        return False  # a measure, such as SID
    words = names[:_MOST_READ].str.split().explode().dropna()
    is_wordy = len(words) > _WORDS_OF_A_NAME * len(names[:_MOST_READ])
    if is_wordy and "name" not in _words(title) and words.str.islower().mean() > 0.5:
        return False  # an email, or its subject
    # With only a few values it holds a kind: a patient who is in or out, or a colour_id.
    is_vague = names_a_unit(title) and not (names_a_person(title) or names_a_thing(title))
    is_numbered = names.str.contains(r"\d").all() and not (is_vague and _stem(title))
    return len(names) >= (_FEWEST_NUMBERED if is_numbered else _FEWEST_NAMED)


def people_in(table: object) -> np.ndarray | None:
    """A number for each row's person, if a DataFrame has a column that names repeated ones."""
    for name, column in table.items() if isinstance(table, pd.DataFrame) else ():
        if names_a_person(str(name)) and are_names(column) and not column.dropna().is_unique:
            codes = pd.factorize(column)[0]
            return np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    return None


def is_id_name(name: str) -> bool:
    """Whether a column of this name, whose values never repeat, would only name the rows."""
    words = _words(name) or [""]
    is_id = words[0] == "id" or re.fullmatch("id|idx|index|key|no|nr|uuid", words[-1])
    return bool(is_id or name == "#" or _ROW_NAMES.fullmatch("".join(words)))


def is_serial_name(name: str) -> bool:
    """Such as Sample or Record No, whose whole numbers are no measure if they never repeat."""
    return bool(_SERIALS.fullmatch(_stem(name)))


def covariate_of(name: str) -> str | None:
    """Which of age, sex and education a column of this name holds, if any."""
    whole = "".join(_words(name))
    return next((kind for kind, names in _COVARIATES.items() if names.fullmatch(whole)), None)


def find_copies(table: pd.DataFrame) -> np.ndarray:
    """A number for each row, which it shares with its copies.

    In a table of a few coarse columns, different people have equal rows. So rows count as copies
    only if their values are too rare for that, and they are not a common state, such as "off".
    """
    codes = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    if len(first) == len(table):
        return codes
    twins = _expected_twins(table.iloc[first])
    most = max(_MOST_COPIES, _LARGEST_SHARE_OF_COPIES * len(table))
    is_rare = (twins < _CHANCE_OF_A_TWIN) & (counts <= most)
    if np.sum(is_rare & (counts > 1)) <= _BEYOND_CHANCE * twins[is_rare].sum():
        return np.arange(len(table))
    return pd.factorize(np.where(is_rare[codes], codes, -1 - np.arange(len(table))))[0]


def _expected_twins(rows: pd.DataFrame) -> np.ndarray:
    """For each of these distinct rows, how many others would equal it by chance."""
    columns = [pd.factorize(column)[0] + 1 for _, column in rows.items()]
    # Empty cells, which come together, show nothing.
    shares = [np.where(codes, np.bincount(codes)[codes] / len(rows), 1) for codes in columns]
    # Columns often follow each other, so count too the rows that differ in the finest one alone.
    finest = int(np.argmax([codes.max() for codes in columns]))
    columns[finest] = np.zeros(len(rows), int)
    rest = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), False))[
        0
    ]
    neighbours = np.bincount(rest)[rest] - 1
    return np.maximum(len(rows) * np.prod(shares, axis=0), neighbours * shares[finest])


def _stem(name: str) -> str:
    return re.sub(f"({_ID_WORDS}|name)$", "", "".join(_words(name)))


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]
