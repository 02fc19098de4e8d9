"""A corpus as a command's options ask for it to be read."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from features.cache import FeatureCache
from features.names import Names
from features.pretrained.hub import WHISPER
from features.problems import Problems
from features.speech.added import AddedTable
from features.speech.caveats import note_omissions
from features.speech.choosing import DEFAULT, spelt
from features.speech.corpora.corpus import Corpus
from features.speech.corpora.labels import TARGET, usual_name
from features.speech.corpora.table import corpus_table, with_other_columns
from features.speech.extraction import Extraction, new_reading
from features.speech.measuring import Measurer, Values
from features.speech.source import SpeechSource
from features.speech.tasks import MEASURED, by_participant, one_a_row, with_measurements
from pipeline._run import Run
from pipeline._speech.arguments import MeasuringOptions


class CorpusRows:
    """The rows that are estimated: each recording or, with a `task` column, each participant."""

    def __init__(
        self, corpus: Corpus, extraction: Extraction, task: str | None, visit: str | None = None
    ) -> None:
        self.corpus, self.extraction, self.table = corpus, extraction, extraction.table
        self.task = task and column_name(self.table, task, "--task")
        self.visit = visit and column_name(self.table, visit, "--visit")
        self.rows = self.by_row(self.table.assign(**{MEASURED: range(len(self.table))}))
        positions = one_a_row(self.rows)[MEASURED].fillna(-1).to_numpy(int)
        self.positions = positions.reshape(-1, len(self.rows))
        """(tasks, rows): where each row's recordings are in `table`; -1 where it lacks one."""

    def by_row(self, table: pd.DataFrame, agreeing: Sequence[str] = ()) -> pd.DataFrame:
        return by_participant(table, self.task, agreeing, self.visit) if self.task else table

    def recordings_of(self, rows: np.ndarray) -> list[int]:
        return [at for at in self.positions[:, rows].ravel() if at >= 0]

    def measure(
        self, sources: Sequence[SpeechSource], baselines: Sequence[SpeechSource] = ()
    ) -> pd.DataFrame:
        """The rows with their measurements, as `SourceTables` takes them."""
        values = self.extraction.measure([*sources, *baselines])
        note_omissions(self.extraction.recordings, sources, self.extraction.problems)
        cells: list[Values] = [values[at] if at >= 0 else {} for at in self.positions.ravel()]
        return with_measurements(self.rows, cells)


def open_corpus(
    run: Run, arguments: MeasuringOptions, path: Path, find: Callable[..., Corpus]
) -> CorpusRows:
    """config.yaml records what the preset chose, so that a later default cannot change it."""
    asr_model = (arguments.asr_model or WHISPER) if arguments.transcribe else None
    heard = arguments.model_dump(include={"preset", "voice", "sample_rate", "language", "speaker"})
    reading, problems = new_reading(asr_model, **heard), Problems(skip_bad=arguments.skip_bad)
    added = [f"{name}={file.absolute()}" for name, file in added_tables(arguments.add).items()]
    run.record(voice=reading.voice, add=added)
    roles = arguments.model_dump(include={"audit", "task", "group", "visit", "leave_out"})
    with run.stage("read"):
        corpus = find(path, problems, arguments.corpus, arguments.labels)
        corpus = replace(corpus, missing=arguments.missing)
        table = read_table_of(corpus, problems, arguments.labels, [*roles.values()])
    transcripts = run.beside(arguments.transcripts, "transcripts") if asr_model else None
    extraction = Extraction(
        table, reading, measurer_of(run, arguments.cache), problems, transcripts
    )
    return CorpusRows(corpus, extraction, arguments.task, roles.get("visit"))


def sources_asked(arguments: MeasuringOptions, taken: Collection[str] = ()) -> dict[str, Any]:
    """The options as `Extraction.choose` takes them. No added table gives a `taken` column."""
    tables = added_tables(arguments.add).items()
    given: list[Any] = spelt(arguments.sources or [DEFAULT])
    given += [AddedTable(name, path, arguments.missing, taken) for name, path in tables]
    return {"given": given} | arguments.model_dump(include={"preset", "text_model", "audio_model"})


def measurer_of(run: Run, cache: Path | None) -> Measurer:
    return Measurer(FeatureCache(run.beside(cache, "feature-cache")), run.workers)


def read_table_of(
    corpus: Corpus, problems: Problems, labels: Path | None, columns: Sequence[str | None] = ()
) -> pd.DataFrame:
    """The corpus's files and facts, with these `columns` if any of its tables has them."""
    extra = [usual_name(name) for name in columns if name]
    table = corpus_table(corpus, problems, None, extra, labels).drop(columns=TARGET)
    return with_other_columns(table, corpus, labels)


def column_name(table: pd.DataFrame, name: str, flag: str) -> str:
    """As the corpus spells it."""
    names = table.columns[table.notna().any()]
    complaint = f"{flag} {name}: no table of the corpus has that column."
    spelling = name if name in names else usual_name(name)
    return str(names[Names(names).require(spelling, complaint)])


def added_tables(given: Sequence[str]) -> dict[str, Path]:
    """From --add."""
    tables: dict[str, Path] = {}
    for entry in given:
        name, _, file = entry.partition("=")
        if not (name and file) or name in tables:
            raise InputError(
                f"--add {entry}: give each table its own name, as in --add mri=mri.csv."
            )
        tables[name] = Path(file).expanduser()
    return tables
