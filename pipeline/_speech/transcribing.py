"""`transcribe`: a CHAT file for each recording, and a manifest of them."""

import os
from pathlib import Path

import pandas as pd

from configs.errors import InputError
from features.files import atomic_file
from features.problems import Problems
from features.speech.corpora.table import read_corpus
from features.speech.transformer import SpeechFeatures
from pipeline._report import counted
from pipeline._run import Run
from pipeline._speech.arguments import TranscribeOptions
from pipeline._speech.data import beside_run, workers_of

_MANIFEST = "manifest.csv"
_PATHS = ("audio", "transcript", "segmentation")


def transcribe_corpus(run: Run, arguments: TranscribeOptions) -> None:
    problems = Problems(skip_bad=arguments.skip_bad)
    corpus = read_corpus(arguments.data)
    if "audio" not in corpus:
        raise InputError(f"{arguments.data} has no audio, so there is nothing to transcribe.")
    # Texts that an earlier call left beside the audio are checked like any others of ours.
    if "transcript" in corpus:
        is_ours = corpus["transcript"].map(lambda path: _is_in(path, run.folder))
        corpus["transcript"] = corpus["transcript"].mask(is_ours & corpus["audio"].notna())
    features = SpeechFeatures(
        [],
        language=arguments.language,
        transcribe=run.folder,
        asr_model=arguments.asr_model,
        cache=beside_run(run, arguments.cache, "feature-cache"),
    )
    recordings = features._read(corpus, problems, workers_of(run, arguments))
    had = int(corpus["transcript"].count()) if "transcript" in corpus else 0
    corpus["transcript"] = [each.facts.get("transcript") for each in recordings]
    problems.stop_on_faults()
    problems.warn()
    run.say(f"{counted(corpus['transcript'].count() - had, 'transcript')} in {run.out}.")
    if had:
        run.say(f"{counted(had, 'recording')} had one already, which was left as it is.")
    run.say("They hold what the participants said. Correct them there as you see fit.")
    _write_manifest(run, corpus.dropna(subset="transcript"))


def _write_manifest(run: Run, corpus: pd.DataFrame) -> None:
    """One that is there may have been given labels since, so it is never replaced."""
    for column in corpus.columns.intersection(_PATHS):
        corpus[column] = corpus[column].map(lambda p: _from(run.folder, p), na_action="ignore")
    if corpus["split"].nunique() == 1:
        corpus = corpus.drop(columns="split")
    if (corpus["participant"] == corpus.index).all():
        corpus = corpus.drop(columns="participant")
    text, path = corpus.to_csv(lineterminator="\n"), run.folder / _MANIFEST
    if path.exists() and path.read_bytes() != text.encode():
        path = path.with_stem("transcribed")
        run.say(f"{_MANIFEST} was there already and differs, so the new list is {path.name}.")
    with atomic_file(path) as draft:
        draft.write_bytes(text.encode())


def _is_in(path: object, folder: Path) -> bool:
    return isinstance(path, Path) and path.resolve().parent == folder.resolve()


def _from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(path.resolve())
