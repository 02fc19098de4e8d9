"""What a corpus's owner should hear about it, and what has changed since a model was trained."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from configs.errors import InputWarning, listing
from features.problems import Problems
from features.source import library_versions
from features.speech.added import AddedTable
from features.speech.language import NAMES
from features.speech.pretrained.recogniser import whisper_checkpoint
from features.speech.recording import Recording
from features.speech.source import AUDIO_LIBRARIES, SpeechSource
from features.speech.stored import Reading


def audio_kinds(recordings: Sequence[Recording]) -> Counter[str]:
    """How many recordings there are of each format and rate."""
    return Counter(f"{each.kind[0]} at {each.kind[1]} Hz" for each in recordings if each.kind)


def transcribers(recordings: Sequence[Recording]) -> list[str]:
    written = (each.transcript for each in recordings if each.transcript)
    return sorted({"machine" if transcript.recogniser else "person" for transcript in written})


def made_with(sources: Sequence[SpeechSource], recogniser: str | None) -> dict[str, str]:
    """The name and version of all that makes these features."""
    hears = any("audio" in source.needs for source in sources)
    makers = library_versions(*AUDIO_LIBRARIES) if hears else {}
    if recogniser:
        makers["recogniser"] = whisper_checkpoint(recogniser).label
    return makers | {name: v for source in sources for name, v in source.made_with().items()}


def note_omissions(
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
    for source in sources:
        for name in source.left_out if isinstance(source, AddedTable) else ():
            problems.note(name, f"This column of {source.name!r} is no measure, and was left out.")


def note_words(
    recordings: Sequence[Recording], trained_on: Sequence[str], problems: Problems
) -> None:
    """`trained_on` is the `transcribers` of a model's training recordings."""
    for each in recordings:
        if each.has("words") and each.language not in NAMES:
            problems.note(
                each.id,
                "Its words are in a language that has no word frequencies here, so the measures of "
                "frequency were left out.",
            )
    if len({*trained_on, *transcribers(recordings)}) > 1:
        by_machine = [r for r in recordings if r.transcript and r.transcript.recogniser]
        for recording in by_machine or [each for each in recordings if each.transcript]:
            problems.note(
                recording.id,
                "People's transcripts are mixed with a machine's, here or in training. The two "
                "keep different hesitations, so check that this does not go with the target.",
            )


def warn_of_mixed_audio(recordings: Sequence[Recording], sources: Sequence[SpeechSource]) -> None:
    kinds = audio_kinds(recordings)
    if len(kinds) > 1 and any("audio" in source.needs for source in sources):
        warnings.warn(
            f"The audio is mixed: {', '.join(f'{count} {kind}' for kind, count in kinds.items())}. "
            f"All is resampled to {recordings[0].rate} Hz, but format and bandwidth still move "
            "acoustic features, so check that they do not go with the score.",
            InputWarning,
            stacklevel=2,
        )


def in_trained_languages(
    recordings: Sequence[Recording], languages: Sequence[str], problems: Problems
) -> list[Recording]:
    """Refuses a transcript in another language, to which a model's words do not carry over."""
    usable = list(recordings)
    for row, each in enumerate(recordings):
        if languages and each.has("words") and each.language not in languages:
            then = " and ".join(NAMES.get(code, code) for code in languages)
            problems.bad_file(
                each.id,
                f"{each.file('transcript')} is in {NAMES.get(each.language, 'another language')}, "
                f"but the model knows only the words of {then}. Train one on that language.",
                each.file("transcript"),
            )
            usable[row] = replace(each, transcript=None)
    return usable


def warn_of_changes(
    then: Reading, sources: Sequence[SpeechSource], recordings: Sequence[Recording]
) -> None:
    """Whatever would move the features though the speech were the same."""
    changes = [
        f"The features were made with {name} {then.made_with[name]} in training, and with "
        f"{version} now. That alone can move them: use that version, or train again."
        for name, version in made_with(sources, then.asr_model).items()
        if then.made_with.get(name, version) != version
    ]
    names = {source.name for source in sources}
    if "acoustic" in names and (new := audio_kinds(recordings).keys() - {*then.audio_kinds}):
        changes.append(
            f"Some audio is {listing(sorted(new))}, but the model was trained on "
            f"{listing(then.audio_kinds)}. That alone can move the acoustic features."
        )
    changes += [
        f"The model has the added source {source.name!r}, and answers without it. "
        f"Give its table again, with --add {source.name}=FILE."
        for source in sources
        if isinstance(source, AddedTable) and source.given is None
    ]
    for change in changes:
        warnings.warn(change, InputWarning, stacklevel=2)
