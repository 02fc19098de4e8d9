"""Fitted sources to and from speech.json, and what has changed since it was written."""

import json
import warnings
from collections.abc import Iterable, Sequence
from copy import deepcopy

from configs.errors import InputError, InputWarning, listing
from features.source import library_versions
from features.speech.added import AddedTable
from features.speech.material import audio_kinds
from features.speech.pretrained.recogniser import whisper_checkpoint
from features.speech.recording import Recording
from features.speech.source import AUDIO_LIBRARIES, SpeechSource, TaskSource
from features.speech.sources import known_sources
from features.speech.stored import Reading, StoredSource


def stored(fitted: Iterable[TaskSource]) -> tuple[StoredSource, ...]:
    return tuple(_stored(task, source) for task, source in fitted)


def _stored(task: str, source: SpeechSource) -> StoredSource:
    state = {name: value for name, value in vars(source).items() if _is_kept(source, name)}
    try:
        state = json.loads(json.dumps(state, default=lambda value: value.tolist()))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"What the source {source.name!r} learnt cannot be saved. Keep its attributes that end "
            "in '_' to numbers, text, lists and dicts."
        ) from error
    if isinstance(source, AddedTable):
        return StoredSource(name=source.name, origin="table", task=task, state=state)
    is_ours = type(source) is known_sources().get(source.name)
    origin = "deepsplit" if is_ours else "user"
    return StoredSource(name=source.name, origin=origin, task=task, state=state)  # type: ignore[arg-type]


def restored(entries: Sequence[StoredSource], own: Sequence[SpeechSource]) -> dict[str, TaskSource]:
    given = {source.name: source for source in own}
    fitted = []
    for entry in entries:
        if entry.origin == "table":
            source: SpeechSource = AddedTable(entry.name)
        elif entry.origin == "deepsplit" and entry.name in known_sources():
            source = known_sources()[entry.name]()
        elif entry.name in given:
            source = deepcopy(given[entry.name])
        else:
            raise InputError(
                f"The source {entry.name!r} is not one of deepsplit's, and no code is ever stored. "
                "In Python, pass it again: SpeechFeatures.load(folder, sources=[...])."
            )
        vars(source).update({k: v for k, v in entry.state.items() if _is_kept(source, k)})
        fitted.append(TaskSource(entry.task, source))
    return {each.name: each for each in fitted}


def _is_kept(source: SpeechSource, name: str) -> bool:
    return name in source.options or (name.endswith("_") and not name.startswith("_"))


def made_with(sources: Sequence[SpeechSource], recogniser: str | None) -> dict[str, str]:
    """The name and version of all that makes these features."""
    hears = any("audio" in source.needs for source in sources)
    makers = library_versions(*AUDIO_LIBRARIES) if hears else {}
    if recogniser:
        makers["recogniser"] = whisper_checkpoint(recogniser).label
    return makers | {name: v for source in sources for name, v in source.made_with().items()}


def warn_of_changes(
    then: Reading,
    sources: Sequence[SpeechSource],
    recordings: Sequence[Recording],
    recogniser: str | None,
) -> None:
    """Whatever would move the features though the speech were the same."""
    changes = [
        f"The features were made with {name} {then.made_with[name]} in training, and with "
        f"{version} now. That alone can move them: use that version, or train again."
        for name, version in made_with(sources, recogniser).items()
        if then.made_with.get(name, version) != version
    ]
    names = {source.name for source in sources}
    if "acoustic" in names and (new := audio_kinds(recordings).keys() - {*then.audio_kinds}):
        changes.append(
            f"Some audio is {listing(sorted(new))}, but the model was trained on "
            f"{listing(then.audio_kinds)}. That alone can move the acoustic features."
        )
    spoken = {each.language for each in recordings if each.has("words")}
    if then.languages and (new := spoken - {*then.languages}):
        changes.append(
            f"Some transcripts are in {listing(sorted(new))}, but the model was trained on "
            f"{listing(then.languages)}. Its measures of words do not carry over."
        )
    changes += [
        f"The model has the added source {source.name!r}, and answers without it. "
        f"Give its table again, with --add {source.name}=FILE."
        for source in sources
        if isinstance(source, AddedTable) and source.given is None
    ]
    for change in changes:
        warnings.warn(change, InputWarning, stacklevel=2)
