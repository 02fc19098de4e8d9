"""What is known of each recording besides its speech. Only `covariates` measures it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from features.names import fold, label
from features.problems import Problems
from features.speech.corpora.corpus import Corpus, id_key
from features.speech.corpora.labels import TARGET, Claim, table_claims, usual_name, workbook_claims
from features.speech.corpora.releases import RELEASES
from features.speech.corpora.tree import squash
from features.speech.transcripts.transcript import Person

MMSE_RANGE = (0, 30)
CONTROL, DEMENTIA = "control", "dementia"

_SEXES = {
    **dict.fromkeys(("f", "female", "w", "woman"), "female"),
    **dict.fromkeys(("m", "male", "man"), "male"),
}
_DIAGNOSES = {
    **dict.fromkeys(
        ("0", "control", "cc", "cn", "nc", "hc", "healthy", "normal", "nonad"), CONTROL
    ),
    **dict.fromkeys(
        ("1", "impaired", "dementia", "cd", "ad", "probablead", "possiblead"), DEMENTIA
    ),
    **dict.fromkeys(("vascular", "alzheimers"), DEMENTIA),
    "mci": "MCI",
}
_HEADER_AGE = re.compile(r"(\d{1,3})(?:;.*)?")
_HEADER_SCORE = re.compile(r"-?\d{1,9}(?:\.\d+)?")


def is_mmse(target: str) -> bool:
    return usual_name(target) == "mmse"


def gather_facts(
    corpus: Corpus,
    people: Mapping[str, Person],
    problems: Problems,
    target: str = "mmse",
    extra: Collection[str] = (),
    labels: Path | None = None,
) -> pd.DataFrame:
    """A row for each recording: `target`, age, sex, education, diagnosis and any `extra` columns.

    `people` holds the transcripts' `@ID` headers by recording. `labels` outranks every other table.
    """

    def claims(paths: Iterable[Path | None], trusted: bool) -> list[Claim]:
        given = [path for path in paths if path]
        return list(table_claims(corpus, given, target, extra, problems, trusted=trusted))

    is_release = corpus.layout in (*RELEASES, "synthetic")
    if is_release and usual_name(target) == "diagnosis":
        # A release spells one diagnosis in several ways, and may give it only by a folder's name.
        facts = gather_facts(corpus, people, problems, "mmse", extra, labels)
        return facts.assign(**{TARGET: facts["diagnosis"]})
    ranks = [claims([labels], trusted=True)]
    if corpus.layout == "pitt":
        ranks.append([claim for claim in _implied(corpus, people) if claim.fact == "age"])
        ranks.append(list(_header_scores(corpus, people, problems)) if is_mmse(target) else [])
        for path in corpus.own_tables:
            with problems.collecting():
                ranks.append(list(workbook_claims(corpus, path, target)))
    else:
        ranks.append(claims(corpus.own_tables, trusted=True))
    ranks += [claims(corpus.other_tables, trusted=False), list(_implied(corpus, people))]

    settled: dict[str, dict[str, Claim]] = {
        fact: {} for fact in (TARGET, "age", "sex", "education", "diagnosis")
    }
    for rank in ranks:
        _settle(settled, rank, problems)
    if is_mmse(target):
        _check_range(settled[TARGET].values(), problems)
    keys = [id_key(recording.id) for recording in corpus.recordings]
    facts = pd.DataFrame(
        {
            fact: [known[key].value if key in known else np.nan for key in keys]
            for fact, known in settled.items()
        },
        index=[recording.id for recording in corpus.recordings],
    )
    facts["sex"] = _sexes(facts["sex"], people)
    if is_release:
        facts["diagnosis"] = _usual_diagnoses(facts["diagnosis"]).fillna(facts["diagnosis"])
    return facts


def _settle(settled: dict[str, dict[str, Claim]], rank: list[Claim], problems: Problems) -> None:
    """An earlier rank wins, even with a score of NA. Within one, scores must agree."""
    closed = set(settled[TARGET])
    for claim in rank:
        if claim.fact == TARGET and claim.key in closed:
            continue
        known = settled.setdefault(claim.fact, {})
        earlier = known.setdefault(claim.key, claim)
        if pd.isna(earlier.value):
            known[claim.key] = claim
        elif claim.fact == TARGET and pd.notna(claim.value) and claim.value != earlier.value:
            problems.faults.append(
                f"{claim.place} gives the score {label(claim.value)}, but {earlier.place} gives "
                f"the same recording {label(earlier.value)}. Correct or remove one."
            )


def _check_range(scores: Iterable[Claim], problems: Problems) -> None:
    low, high = MMSE_RANGE
    problems.faults += [
        f"{claim.place}: an MMSE lies from {low} to {high}, but this is {claim.value:g}. "
        "Correct it, or write NA."
        for claim in scores
        if claim.value < low or claim.value > high
    ]


def _header_scores(
    corpus: Corpus, people: Mapping[str, Person], problems: Problems
) -> Iterator[Claim]:
    """Only Pitt has its labels in the transcripts."""
    for recording in corpus.recordings:
        written = people.get(recording.id, Person()).education
        place = f"{recording.transcript}, @ID of PAR"
        if _HEADER_SCORE.fullmatch(written):
            yield Claim(id_key(recording.id), TARGET, float(written), place)
        elif any(map(str.isdigit, written)):
            problems.faults.append(f"{place}: the MMSE is not a number. Correct it or remove it.")


def _implied(corpus: Corpus, people: Mapping[str, Person]) -> Iterator[Claim]:
    for recording in corpus.recordings:
        key, person = id_key(recording.id), people.get(recording.id, Person())
        if age := _HEADER_AGE.fullmatch(person.age):
            yield Claim(key, "age", float(age[1]), "")
        for fact, value in recording.implied.items():
            if value != "":
                yield Claim(key, fact, value, "")


def _sexes(listed: pd.Series, people: Mapping[str, Person]) -> pd.Series:
    """Tables may code sex as 0 and 1. A code means what the transcripts agree that it means."""
    stated = {name: _SEXES.get(fold(person.sex)) for name, person in people.items()}
    in_header = pd.Series(stated, dtype=object).reindex(listed.index)
    listed = listed.astype(object).map(lambda sex: _SEXES.get(fold(sex), sex), na_action="ignore")
    is_code = listed.map(lambda sex: label(sex).isdecimal()).astype(bool)
    known = listed.mask(is_code).astype(object).fillna(in_header)
    if known.isna().all():
        return listed
    for code in listed[is_code].unique():
        if len(meanings := known[listed == code].dropna().unique()) == 1:
            known[listed == code] = meanings[0]
    return known


def _usual_diagnoses(listed: pd.Series) -> pd.Series:
    return listed.astype(object).map(lambda dx: _DIAGNOSES.get(squash(dx)), na_action="ignore")


def cases(diagnoses: pd.Series) -> pd.Series:
    """0 for a control, and 1 for any other diagnosis. All NaN if no control is recognised."""
    is_control = _usual_diagnoses(diagnoses) == CONTROL
    is_known = diagnoses.notna() if is_control.any() else _usual_diagnoses(diagnoses).notna()
    return (1.0 - is_control).where(is_known)
