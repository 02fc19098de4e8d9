"""speech.json: how a model's speech features were made, so new recordings are treated alike."""

import json
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from configs.errors import InputError
from features.files import atomic_file, reading
from features.speech import SPEECH_FILE
from features.speech.added import AddedTable
from features.speech.audio.reading import MAX_RATE, MIN_RATE, Decoder
from features.speech.language import checked_language
from features.speech.migrations import migrated
from features.speech.recording import Voice
from features.speech.source import SpeechSource, TaskSource
from features.speech.sources import known_sources


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class StoredSource(_Part):
    name: str
    origin: Literal["deepsplit", "table", "user"] = "deepsplit"
    task: str = ""
    state: dict[str, Any] = {}

    @classmethod
    def of(cls, task: str, source: SpeechSource) -> Self:
        is_ours = type(source) is known_sources().get(source.name)
        origin: Any = "table" if isinstance(source, AddedTable) else "user"
        origin = "deepsplit" if is_ours else origin
        return cls(name=source.name, origin=origin, task=task, state=source.save())

    def restored(self, own: Sequence[SpeechSource]) -> TaskSource:
        source = next((deepcopy(each) for each in own if each.name == self.name), None)
        if self.origin == "table":
            source = AddedTable(self.name)
        elif self.origin == "deepsplit" and self.name in known_sources():
            source = known_sources()[self.name]()
        elif source is None:
            raise InputError(
                f"The source {self.name!r} is not one of deepsplit's, and no code is ever stored. "
                "In Python, pass it again: SpeechFeatures.load(folder, sources=[...])."
            )
        return TaskSource(self.task, source.restore(self.state))


class Reading(_Part):
    """How recordings are read, and what they were like in training."""

    revision: Literal[1, 2] = 2
    """Under 1, neither voices nor the corpus's language are found from the recordings."""
    sample_rate: int | None = Field(default=16_000, ge=MIN_RATE, le=MAX_RATE)
    """None, until training has ended, stands for the recordings' commonest."""
    voice: Voice = "participant"
    decoder: Decoder = "all_tracks"
    language: str | None = None  # as the user named it
    speaker: str | None = None
    trained_speaker: str | None = Field(default=None, exclude=True)  # new files need not have it
    asr_model: str | None = None  # set if recordings with no transcript are transcribed

    languages: tuple[str, ...] = ()  # of the training texts, the commonest first
    transcribers: tuple[str, ...] = ()
    audio_kinds: tuple[str, ...] = ()
    made_with: dict[str, str] = {}
    interviewers: dict[str, Any] = {}  # what was learnt of them, which holds no voice print

    @property
    def finds_voices(self) -> bool:
        return self.revision > 1 and self.voice == "participant"

    def for_new(self, speaker: str | None, language: str | None, **changes: Any) -> Self:
        """A trained model's, with the speaker and the language of new recordings."""
        changes |= {"speaker": speaker, "language": checked_language(language)}
        return self.model_copy(update=changes | {"trained_speaker": self.speaker})


class Study(_Part):
    """What `adress` trained on."""

    target: str = "mmse"
    task: str | None = None
    visit: str | None = None
    missing: tuple[str, ...] = ()
    cutoff: float | None = None
    whole_scores: bool | None = None
    layout: str = ""
    synthetic: bool = False


class StoredSpeech(_Part):
    format_version: Literal[3] = 3
    preset: str = "default"
    sources: tuple[StoredSource, ...] = Field(min_length=1)
    reading: Reading
    study: Study = Study()

    def fitted(self, own: Sequence[SpeechSource] = ()) -> dict[str, TaskSource]:
        """The sources by name. A user's `own` are the only ones that cannot be made again."""
        return {each.name: each for each in (entry.restored(own) for entry in self.sources)}

    @classmethod
    def read(cls, folder: Path) -> Self:
        """From a model's folder, or a run's."""
        places = (folder / SPEECH_FILE, folder / "model" / SPEECH_FILE)
        if not (path := next(filter(Path.is_file, places), None)):
            raise InputError(f"{folder} holds no {SPEECH_FILE}. Give the folder of an adress run.")
        try:
            with reading(path):
                return cls.model_validate(migrated(json.loads(path.read_bytes())))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{path} is damaged, or was written by a later deepsplit. Upgrade, or train again."
            ) from error

    def write(self, folder: Path) -> None:
        with atomic_file(folder / SPEECH_FILE) as draft:
            draft.write_text(self.model_dump_json(indent=1), encoding="utf-8")


def run_folder(folder: Path) -> Path:
    """Where the interviewers' voice prints lie, given a model's folder or a run's."""
    return folder.absolute().parent if (folder / SPEECH_FILE).is_file() else folder
