"""A corpus as a command measures it, and the files that hold the measures."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from configs.errors import InputError
from evaluation.reliability import reliability_table
from features.cache import FeatureCache
from features.names import Names
from features.pretrained.hub import WHISPER
from features.problems import Problems
from features.speech import caveats
from features.speech.added import AddedTable
from features.speech.choosing import DEFAULT, choose_sources, spelt, uses_audio
from features.speech.corpora.corpus import Corpus
from features.speech.corpora.finding import find_recordings
from features.speech.corpora.labels import TARGET, usual_name
from features.speech.corpora.table import corpus_table, with_other_columns
from features.speech.extraction import Extraction, model_name, new_reading
from features.speech.fitting import SourceTables
from features.speech.marks import ALL
from features.speech.measuring import Measurer, Values
from features.speech.quality import quality_row
from features.speech.recording import Recording
from features.speech.source import SpeechSource, TaskSource
from features.speech.tasks import MEASURED, by_participant, one_a_row, with_measurements
from features.speech.transcript_folder import file_stem
from features.speech.transcripts.segmentation import rttm_text
from features.speech.transcripts.turns import Turn
from pipeline._run import Run
from pipeline._speech.arguments import MeasuringOptions


class MeasuredCorpus:
    """Each step is taken once, when it is first asked for.

    Attributes:
        table: A row for each recording, with its files and facts.
        rows: What is estimated: each recording or, with a `task` column, each participant.
        tables, readable: Once `write` has been called, the flat sources by id; and which of them
            a clinician can read.
    """

    def __init__(
        self,
        corpus: Corpus,
        table: pd.DataFrame,
        extraction: Extraction,
        task: str | None = None,
        visit: str | None = None,
    ) -> None:
        self.corpus, self.table, self.extraction = corpus, table, extraction
        self.problems = extraction.problems
        self.task = task and column_name(table, task, "--task")
        self.visit = visit and column_name(table, visit, "--visit")
        self.rows = self.by_row(table.assign(**{MEASURED: range(len(table))}))
        positions = one_a_row(self.rows)[MEASURED].fillna(-1).to_numpy(int)
        self.positions = positions.reshape(-1, len(self.rows))
        """(tasks, rows): where each row's recordings are in `table`; -1 where it lacks one."""
        self.values: list[Values] = [{} for _ in range(len(table))]
        self.tables: dict[str, pd.DataFrame] = {}
        self.readable: list[str] = []
        self.reliability = pd.DataFrame()
        self.from_cache, self._is_heard, self._measured = 0, False, set[str]()

    def by_row(self, table: pd.DataFrame, agreeing: Sequence[str] = ()) -> pd.DataFrame:
        return by_participant(table, self.task, agreeing, self.visit) if self.task else table

    @cached_property
    def recordings(self) -> list[Recording]:
        return self.extraction.read(self.table)

    def of_rows(self, rows: np.ndarray) -> list[Recording]:
        return [self.recordings[at] for at in self.positions[:, rows].ravel() if at >= 0]

    def listen(self, sources: Sequence[SpeechSource], given: Sequence[Any] = ()) -> None:
        """`sources` are those that are known before the participants are."""
        if not self._is_heard:
            self.extraction.prepare(self.recordings, sources)
            self.recordings = self.extraction.listen(self.recordings, uses_audio(given, sources))
            self._is_heard = True

    def choose(
        self, arguments: MeasuringOptions, rows: np.ndarray, taken: Collection[str] = ()
    ) -> list[SpeechSource]:
        """The sources that the options ask for, with the default ones that suit these rows."""
        tables = added_tables(arguments.add).items()
        given: list[Any] = spelt(arguments.sources or [DEFAULT])
        given += [AddedTable(name, path, arguments.missing, taken) for name, path in tables]
        models = model_name(arguments.text_model), model_name(arguments.audio_model)
        self.listen(choose_sources(given, [], arguments.preset, *models), given)
        return choose_sources(given, self.of_rows(rows), arguments.preset, *models)

    def measure(
        self, sources: Sequence[SpeechSource], baselines: Sequence[SpeechSource] = ()
    ) -> pd.DataFrame:
        """The rows with their measurements, as `SourceTables` takes them."""
        if new := [each for each in (*sources, *baselines) if each.name not in self._measured]:
            found = self.extraction.measure(self.recordings, new)
            self.values = [old | more for old, more in zip(self.values, found, strict=True)]
            if not self._measured:
                self.from_cache = self.extraction.measurer.from_cache
                caveats.note_absent_files(self.recordings, sources, self.problems)
            self._measured |= {source.name for source in new}
        for source in new:
            for name in source.left_out if isinstance(source, AddedTable) else ():
                remark = f"This column of {source.name!r} is no measure, so it was left out."
                self.problems.note(name, remark)
        cells: list[Values] = [self.values[at] if at >= 0 else {} for at in self.positions.ravel()]
        return with_measurements(self.rows, cells)

    @property
    def turns(self) -> dict[str, tuple[Turn, ...]]:
        """By id, who speaks when: the voices as we label them, or else the marks."""
        return {each.id: each.voices or each.segments for each in self.recordings}

    @property
    def quality(self) -> pd.DataFrame:
        remarks: dict[str, list[str]] = {each.id: [] for each in self.recordings}
        for remark, subjects in self.problems.notes.items():
            for name in remarks.keys() & subjects:
                remarks[name].append(remark)
        return pd.DataFrame(
            quality_row(
                each.id,
                seconds=each.seconds,
                turns=each.segments if each.voice == "participant" else (),
                speaker=each.speaker if each.voice == "participant" else ALL,
                chosen_by=each.chosen_by if each.voice == "participant" else ALL,
                snr_db=each.checks.get("snr_db", np.nan),
                clipped=each.checks.get("clipped_share", np.nan),
                language=each.language if each.has("words") else "",
                problem=" ".join(remarks[each.id]),
            )
            for each in self.recordings
        )

    def write(
        self, run: Run, fitted: Mapping[str, TaskSource], X: Mapping[str, Any], ids: np.ndarray
    ) -> None:
        """quality.csv, speakers/, reliability.csv, and features/ of the rows with these `ids`."""
        run.write_csv("quality.csv", self.quality)
        taken: set[str] = set()
        for row, each in enumerate(self.recordings, 1):
            if each.voices:
                stem = file_stem(each.id)
                stem = f"{stem}.{row}" if stem.casefold() in taken else stem
                taken.add(stem.casefold())
                (run.folder / "speakers").mkdir(exist_ok=True)
                text = rttm_text(each.id, each.voices)
                (run.folder / "speakers" / f"{stem}.rttm").write_text(text, encoding="utf-8")
        index = pd.Index(ids, name="id")
        flat = [name for name in fitted if isinstance(X.get(name), pd.DataFrame)]
        self.tables = {name: X[name].set_axis(index) for name in flat}
        self.readable = [name for name in flat if fitted[name].source.is_readable]
        (run.folder / "features").mkdir()
        for name, table in self.tables.items():
            run.write_csv(f"features/{name}.csv", table.reset_index(allow_duplicates=True))
        measures = [name for name in self.readable if not fitted[name].source.is_per_person]
        rows = self.rows.loc[index]
        tasks = rows["task"].to_numpy(object) if "task" in rows and not self.task else None
        people = rows["participant"].to_numpy(object)
        self.reliability = reliability_table({n: self.tables[n] for n in measures}, people, tasks)
        if len(self.reliability):
            run.write_csv("reliability.csv", self.reliability)


def measure_folder(run: Run, arguments: MeasuringOptions) -> MeasuredCorpus:
    """Measures a corpus that needs no labels, and writes its files."""
    assert arguments.data is not None
    extraction = replace(new_extraction(run, arguments), is_survey=True)
    with run.stage("read"):
        corpus = find_recordings(
            arguments.data, extraction.problems, arguments.corpus, arguments.labels
        )
        corpus = replace(corpus, missing=arguments.missing)
        table = read_table_of(corpus, extraction.problems, arguments.labels, [arguments.task])
        measured = MeasuredCorpus(corpus, table, extraction, arguments.task)
    with run.stage("features"):
        sources = measured.choose(arguments, np.ones(len(measured.rows), bool))
        rows = measured.measure(sources)
        caveats.warn_of_mixed_audio(measured.recordings, sources)
        fitter = SourceTables(sources)
        tables = fitter.fit_transform(rows)
    measured.write(run, fitter.sources_, tables, rows.index.to_numpy())
    return measured


def new_extraction(run: Run, arguments: MeasuringOptions) -> Extraction:
    """config.yaml records what the preset chose, so that a later default cannot change it."""
    asr_model = (arguments.asr_model or WHISPER) if arguments.transcribe else None
    reading = new_reading(
        arguments.preset,
        arguments.voice,
        arguments.sample_rate,
        arguments.language,
        arguments.speaker,
        asr_model,
    )
    added = [f"{name}={path.absolute()}" for name, path in added_tables(arguments.add).items()]
    run.record(voice=reading.voice, add=added)
    transcripts = run.beside(arguments.transcripts, "transcripts") if asr_model else None
    problems = Problems(skip_bad=arguments.skip_bad)
    return Extraction(reading, measurer_of(run, arguments.cache), problems, None, transcripts)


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
