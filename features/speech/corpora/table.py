"""A corpus as one DataFrame: a row for each recording, with its files and its facts."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import pandas as pd

from configs.errors import InputError
from features.names import Names
from features.problems import Problems
from features.speech.corpora.corpus import Corpus, id_key
from features.speech.corpora.facts import gather_facts
from features.speech.corpora.finding import find_recordings
from features.speech.corpora.labels import TARGET, id_column, typed_or_text, usual_name
from features.speech.language import LanguageChoice
from features.speech.tasks import by_participant
from features.speech.transcripts.reading import participant_of, read_transcript
from features.speech.transcripts.transcript import Person
from features.tables.reader import read_table

_FILES = ("audio", "transcript", "segmentation")
_ALWAYS_READ = ("speaker", "language", "visit", "date")
_PathLike = str | os.PathLike[str]


def read_corpus(
    data: _PathLike,
    *,
    labels: _PathLike | None = None,
    corpus: str | None = None,
    task: str | None = None,
) -> pd.DataFrame:
    """Any corpus that `deepsplit adress` or `predict` reads, as a DataFrame by id.

    It has the paths `audio`, `transcript` and `segmentation`, `participant`, `split`, and all that
    the corpus's tables say, such as `mmse`. It holds no words. Pass it to `SpeechFeatures`.

    Args:
        data: A DementiaBank release, a manifest, a folder of recordings, or one recording.
        labels: A table of ids and scores that is not under `data`, or that outranks those there.
        corpus: Which of several under `data`, such as "pitt".
        task: This column names each recording's task. There is then a row for each participant,
            with columns such as `audio@picture`, and each task gives sources of its own.
    """
    problems, path = Problems(), Path(data).expanduser()
    given = None if labels is None else Path(labels).expanduser()
    found = find_recordings(path, problems, corpus, given)
    table = corpus_table(found, problems, labels=given).rename(columns={TARGET: "mmse"})
    problems.stop_on_faults()
    table = with_other_columns(table, found, given)
    problems.warn()
    table = table.dropna(axis="columns", how="all")
    if task is None:
        return table
    column = table.columns[
        Names(table.columns).require(task, f"The corpus has no column {task!r}.")
    ]
    return by_participant(table, column, table.columns.intersection(["mmse", "diagnosis"]))


def corpus_table(
    corpus: Corpus,
    problems: Problems,
    target: str | None = "mmse",
    extra: Collection[str] = (),
    labels: Path | None = None,
) -> pd.DataFrame:
    """The files, `TARGET`, the usual facts, and those `extra` columns that some table has.

    With no `target`, no score is read.
    """
    if not corpus.recordings:
        problems.stop_on_faults()
    files = pd.DataFrame(
        {
            name: pd.array([getattr(each, name) for each in corpus.recordings], object)
            for name in (*_FILES, "participant", "split")
        },
        pd.Index([each.id for each in corpus.recordings], name="id"),
    )
    facts = gather_facts(
        corpus, _people(corpus), problems, target or "", {*extra, *_ALWAYS_READ}, labels
    )
    return files.join(facts[[name for name in sorted(facts) if name not in files]])


def with_other_columns(table: pd.DataFrame, corpus: Corpus, labels: Path | None) -> pd.DataFrame:
    """With every further column of the user's own tables. A release's are not searched."""
    is_own = corpus.layout in ("manifest", "files")
    for path in filter(None, [labels, *(corpus.own_tables + corpus.other_tables) * is_own]):
        table = table.join(_other_columns(path, table, corpus.missing))
    return table


def _people(corpus: Corpus) -> dict[str, Person]:
    """CHAT's `@ID` headers. A bad transcript is reported when its words are read."""
    people = {}
    for each in corpus.recordings:
        if each.transcript and each.transcript.suffix.lower() == ".cha":
            with suppress(InputError, KeyError):
                transcript = read_transcript(each.transcript, LanguageChoice())
                people[each.id] = transcript.people[participant_of(transcript, each.transcript)]
    return people


def _other_columns(path: Path, corpus: pd.DataFrame, missing: Collection[str]) -> pd.DataFrame:
    keys = {id_key(name): name for name in corpus.index}
    with suppress(InputError):  # a table that mattered has been reported
        table = read_table(path, missing=missing)
        if (ids := id_column(table, set(keys))) is not None:
            known = Names(corpus.columns)
            names = [n for n in table.names if n != ids.name and known.find(usual_name(n)) is None]
            columns = pd.DataFrame({name: typed_or_text(table[name]) for name in names}, ids.index)
            columns.index = ids.map(id_key).map(keys)
            return columns[columns.index.notna() & ~columns.index.duplicated()]
    return pd.DataFrame()
