"""`transcribe`: a CHAT file for each recording, and a manifest of them."""

import os
from itertools import chain, count
from pathlib import Path

import pandas as pd

from configs.errors import InputError
from features.cache import process_folder
from features.files import atomic_file
from features.names import fold
from features.pretrained.hub import WHISPER
from features.problems import Problems
from features.speech.corpora.corpus import id_key
from features.speech.corpora.finding import find_files
from features.speech.corpora.table import corpus_table, read_corpus
from features.speech.extraction import Extraction, new_reading
from features.speech.speakers.voices import ALL, LABELS
from features.speech.transcript_folder import stamp_of
from pipeline._report import counted
from pipeline._run import Run
from pipeline._run.formats import write_csv
from pipeline._speech.arguments import TranscribeOptions
from pipeline._speech.corpus import measurer_of

_MANIFEST = "manifest.csv"
_PATHS = ("audio", "transcript", "segmentation")


def transcribe_corpus(run: Run, arguments: TranscribeOptions) -> None:
    problems, corpus = Problems(skip_bad=arguments.skip_bad), read_corpus(arguments.data)
    if arguments.data.resolve() == run.folder.resolve():
        corpus = _with_new_files(corpus, arguments.data)
    if "audio" not in corpus:
        raise InputError(f"{arguments.data} has no audio, so there is nothing to transcribe.")
    # A text of ours that nobody has corrected is written again if the settings have changed.
    listed = corpus.get("transcript", pd.Series(None, corpus.index, object))
    corpus["transcript"] = listed.map(
        lambda p: None if _is_draft(p, run) else p, na_action="ignore"
    )
    reading = new_reading(arguments.asr_model or WHISPER, arguments.language, arguments.speaker)
    extraction = Extraction(
        corpus, reading, measurer_of(run, arguments.cache), problems, run.folder
    )
    extraction.listen()
    problems.stop_on_faults()
    problems.warn()
    is_new = corpus["transcript"].isna()
    had = int((~is_new).sum())
    corpus["transcript"] = [each.file("transcript") for each in extraction.recordings]
    # The new texts say who is who, where "second" might now mean someone else.
    named = corpus.get("speaker", pd.Series(None, corpus.index, object))
    named = named.fillna(ALL) if fold(arguments.speaker) == ALL else named
    corpus["speaker"] = named.mask(is_new & named.map(fold).isin({*LABELS} - {ALL}))
    run.say(f"{counted(corpus['transcript'].count() - had, 'transcript')} in {run.out}.")
    if had:
        run.say(f"{counted(had, 'recording')} had one already, which was left as it is.")
    run.say("They hold what the participants said. Correct them there as you see fit.")
    _write_manifest(run, corpus.dropna(subset="transcript"))


def _is_draft(path: Path, run: Run) -> bool:
    stamp = path.parent.resolve() == run.folder.resolve() and path.is_file() and stamp_of(path)
    return bool(stamp and not stamp.is_corrected)


def _with_new_files(corpus: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """The manifest of an earlier call lacks the recordings and segmentations made since."""
    files = corpus_table(find_files(folder, problems := Problems()), problems, None)
    marks = files["segmentation"].reindex(corpus.index)
    corpus = corpus.assign(segmentation=corpus.get("segmentation", marks).fillna(marks))
    listed = {path.resolve() for path in corpus.get("audio", pd.Series()).dropna()}
    new = files[files["audio"].map(lambda path: bool(path) and path.resolve() not in listed)]
    new = new[~new.index.map(id_key).isin(corpus.index.map(id_key))]
    if not len(new):
        return corpus
    new = new[[*_PATHS, "participant"]].dropna(axis="columns", how="all")
    return pd.concat([corpus, new.assign(split=corpus["split"].mode()[0])])


def _write_manifest(run: Run, corpus: pd.DataFrame) -> None:
    """A list that is there may have been given labels since, so none of its lines is ever lost."""
    for column in corpus.columns.intersection(_PATHS):
        corpus[column] = corpus[column].map(lambda p: _from(run.folder, p), na_action="ignore")
    corpus = corpus.dropna(axis="columns", how="all") if len(corpus) else corpus
    if corpus["split"].nunique() == 1:
        corpus = corpus.drop(columns="split")
    if (corpus["participant"] == corpus.index).all():
        corpus = corpus.drop(columns="participant")
    write_csv(draft := process_folder() / _MANIFEST, corpus.reset_index())
    content = draft.read_bytes()
    names = chain([_MANIFEST, "transcribed.csv"], (f"transcribed-{n}.csv" for n in count(2)))
    path = next(
        path
        for path in (run.folder / name for name in names)
        if not path.exists() or {*path.read_bytes().splitlines()} <= {*content.splitlines()}
    )
    if path.name != _MANIFEST:
        run.say(f"{_MANIFEST} was there already and differs, so the new list is {path.name}.")
    with atomic_file(path) as written:
        written.write_bytes(content)


def _from(folder: Path, path: Path) -> str:
    try:
        relative = Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(path.resolve())
    is_plain = relative[0].isalnum() or relative[0] == "."  # a spreadsheet takes "=2" for a formula
    return relative if is_plain else f"./{relative}"
