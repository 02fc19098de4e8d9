"""The quick first pass over a corpus: every text, and the header of every audio file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from configs.errors import InputError
from features.problems import Problems
from features.speech.audio.reading import read_kind
from features.speech.language import (
    FEWEST_TO_JUDGE,
    NAMES,
    UNKNOWN,
    LanguageChoice,
    evident_language,
    is_unknown_to,
)
from features.speech.recording import Recording
from features.speech.stored import Reading
from features.speech.transcript_folder import stamp_of
from features.speech.transcripts.reading import read_transcript
from features.workers import content_digest

_ENOUGH_TO_TELL = 500  # words


def read_recordings(corpus: pd.DataFrame, reading: Reading, problems: Problems) -> list[Recording]:
    """A recording for each row, with its transcript's own speakers.

    A file that is absent or bad leaves it without that part.
    """
    recordings = []
    for name, row in zip(corpus.index, corpus.to_dict("records"), strict=True):
        facts = {column: value for column, value in row.items() if pd.isna(value) is not True}
        each = Recording(str(name), str(facts.get("participant", name)), facts)
        rate = reading.sample_rate or each.rate
        each = replace(each, rate=rate, voice=reading.voice, decoder=reading.decoder)
        if path := each.file("audio"):
            with problems.collecting(each.id, path):
                each = replace(each, audio=path, kind=read_kind(path), digest=content_digest(path))
        recordings.append(with_transcript(each, language_of(each, reading), problems))
    return recordings


def with_transcript(each: Recording, language: LanguageChoice, problems: Problems) -> Recording:
    if not (path := each.file("transcript")):
        return each
    with problems.collecting(each.id, path):
        transcript, stamp = read_transcript(path, language), stamp_of(path)
        if each.audio and stamp and stamp.is_of_other_audio(each):
            raise InputError(
                f"{path} was made from other audio than the recording beside it. Remove it or, if "
                "the audio was only converted, delete its line 'Made from'."
            )
        if not transcript.utterances and transcript.recogniser:
            problems.note(each.id, "No speech was heard, so the transcript is empty.")
        each = replace(each, transcript=transcript, digest=each.digest or content_digest(path))
    return each


def language_of(recording: Recording, reading: Reading) -> LanguageChoice:
    """The corpus's `language` column, else --language. Either outranks what a file says."""
    listed = LanguageChoice(usual="").given(str(recording.facts.get("language", "")))
    return LanguageChoice(listed or reading.language, *reading.languages[:1])


def in_their_languages(
    recordings: Sequence[Recording], reading: Reading, problems: Problems
) -> list[Recording]:
    """Reads again each transcript whose words are plainly not in the language that was assumed.

    One text may be too short to tell, so those that were read alike are judged together first.
    """
    settled, alike = list(recordings), defaultdict(list)
    for row, each in enumerate(recordings):
        if each.transcript and (words := [w for u in each.transcript.utterances for w in u.words]):
            is_named = bool(language_of(each, reading).named)
            alike[each.transcript.language, is_named].append((row, words[:_ENOUGH_TO_TELL]))
    for (assumed, is_named), texts in alike.items():
        pooled = [word for _, words in texts for word in words]
        pooled = pooled[:: 1 + len(pooled) // (10 * _ENOUGH_TO_TELL)]
        usual = evident_language(pooled, assumed)
        for row, words in texts:
            each, found = recordings[row], evident_language(words, usual)
            if is_unknown_to(pooled if len(words) < FEWEST_TO_JUDGE else words, found):
                found = UNKNOWN
            if is_named and found not in (assumed, UNKNOWN):
                problems.bad_file(each.id, _misnamed(each, assumed, found), each.file("transcript"))
                settled[row] = replace(each, transcript=None)
            elif found != assumed:
                settled[row] = with_transcript(each, LanguageChoice(found), problems)
    return settled


def _misnamed(recording: Recording, named: str, found: str) -> str:
    return (
        f"{recording.file('transcript')} reads as {NAMES[found]}, but its language is given as "
        f"{NAMES[named]}. Give --language {found}, or correct the manifest's `language` column."
    )


def at_commonest_rate(recordings: Sequence[Recording]) -> list[Recording]:
    rates = Counter(each.kind[1] for each in recordings if each.kind).most_common(1)
    return [replace(each, rate=rates[0][0]) if rates else each for each in recordings]
