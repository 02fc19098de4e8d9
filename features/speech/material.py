"""The quick first pass over a corpus: every transcript, and the header of every audio file."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from features.problems import Problems
from features.speech.audio.reading import read_kind
from features.speech.language import NAMES, LanguageChoice, likeliest_language, looks_like
from features.speech.recording import Recording
from features.speech.source import SpeechSource
from features.speech.transcripts.reading import of_participant, parse_transcript
from features.speech.transcripts.segmentation import read_segmentation
from features.workers import content_digest

_ENOUGH_TO_TELL = 500  # words


def read_material(
    corpus: pd.DataFrame, language: LanguageChoice, speaker: str | None, problems: Problems
) -> list[Recording]:
    """A recording for each row. A file that is absent or bad leaves it without that part."""
    recordings = []
    for name, row in zip(corpus.index, corpus.to_dict("records"), strict=True):
        facts = {column: value for column, value in row.items() if pd.isna(value) is not True}
        recording = Recording(str(name), str(facts.get("participant", name)), facts)
        _read_talk(recording, language, facts.get("speaker", speaker), problems)
        if path := _file(facts, "audio"):
            with problems.collecting(recording.id, path):
                recording.kind, recording.digest = read_kind(path), content_digest(path)
                recording.audio = path
        recordings.append(recording)
    return recordings


def read_transcript(
    recording: Recording, path: Path, language: LanguageChoice, speaker: Any, problems: Problems
) -> None:
    with problems.collecting(recording.id, path):
        transcript, encoding = parse_transcript(path, language_of(recording, language))
        recording.transcript = of_participant(transcript, path, speaker and str(speaker))
        recording.digest = recording.digest or content_digest(path)
        if not encoding.startswith("utf"):
            problems.note(recording.id, "The transcript is not UTF-8, and was read as Latin-1.")
        if not transcript.utterances:
            problems.note(recording.id, "No speech was heard, so the transcript is empty.")


def language_of(recording: Recording, language: LanguageChoice) -> LanguageChoice:
    """A corpus's `language` column counts as a header would, for files that have none."""
    return LanguageChoice(language.named, language.given(str(recording.facts.get("language", ""))))


def _read_talk(
    recording: Recording, language: LanguageChoice, speaker: Any, problems: Problems
) -> None:
    if path := _file(recording.facts, "transcript"):
        read_transcript(recording, path, language, speaker, problems)
    elif path := _file(recording.facts, "segmentation"):
        with problems.collecting(recording.id, path):
            turns = read_segmentation(path, speaker and str(speaker))
            if any(turn.by_participant for turn in turns):
                recording.segments = turns
            else:  # as in some of ADReSSo's own files
                problems.note(recording.id, "The segmentation has no PAR row, and was not used.")


def _file(facts: Mapping[str, Any], column: str) -> Path | None:
    return Path(facts[column]) if facts.get(column) else None


def audio_kinds(recordings: Sequence[Recording]) -> Counter[str]:
    """How many recordings there are of each format and rate."""
    return Counter(f"{each.kind[0]} at {each.kind[1]} Hz" for each in recordings if each.kind)


def note_absent_files(
    recordings: Sequence[Recording], sources: Sequence[SpeechSource], problems: Problems
) -> None:
    needs, names = {need for s in sources for need in s.needs}, {s.name for s in sources}
    for each in recordings:
        if needs & {"turns", "words"} and not {"transcript", "segmentation"} & each.facts.keys():
            problems.note(each.id, "There is no transcript or segmentation.")
        if "audio" in needs and "audio" not in each.facts:
            problems.note(each.id, "There is no audio.")
        if "disfluency" in names and each.transcript and not each.audio and each.seconds > 0:
            remark = "With no audio, disfluency rates take their length from the last time mark."
            problems.note(each.id, remark)


def note_strange_words(recordings: Sequence[Recording], problems: Problems) -> None:
    """Word frequencies and fillers of the wrong language would give nonsense in silence."""
    strange = defaultdict(list)
    worded = [each for each in recordings if each.has("words")]
    for language in dict.fromkeys(each.language for each in worded):
        alike = [each for each in worded if each.language == language]
        pooled = [word for each in alike for word in each.words[:_ENOUGH_TO_TELL]]
        is_plausible = looks_like(pooled, language)  # each text may be too short to judge
        for recording in alike:
            if language not in NAMES:
                remark = f"There are no word frequencies for {language!r}, so they were left out."
                problems.note(recording.id, remark)
            elif not (is_plausible and looks_like(recording.words, language)):
                strange[language].append(recording)
    for language, found in strange.items():
        better = likeliest_language([w for each in found for w in each.words][:_ENOUGH_TO_TELL])
        hint = (
            f"; they look like {NAMES[better]} ({better})" if better not in (None, language) else ""
        )
        for recording in found:
            remark = f"The words do not look like {NAMES[language]}{hint}. Check --language."
            problems.note(recording.id, remark)


def note_mixed_transcribers(
    recordings: Sequence[Recording], problems: Problems, trained_on: Sequence[str] = ()
) -> None:
    """`trained_on` is the `transcribers` of a model's training recordings."""
    if len({*trained_on, *transcribers(recordings)}) > 1:
        by_machine = [r for r in recordings if r.transcript and r.transcript.recogniser]
        for recording in by_machine or [each for each in recordings if each.transcript]:
            problems.note(
                recording.id,
                "People's transcripts are mixed with a machine's, here or in training. The two "
                "keep different hesitations, so check that this does not go with the target.",
            )


def transcribers(recordings: Sequence[Recording]) -> list[str]:
    written = (each.transcript for each in recordings if each.transcript)
    return sorted({"machine" if transcript.recogniser else "person" for transcript in written})
