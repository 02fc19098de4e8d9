"""speech.json: how a model's speech features were made, so new recordings are treated alike."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from configs.errors import InputError
from features.files import atomic_file, reading
from features.speech import SPEECH_FILE
from features.speech.audio.reading import MAX_RATE, MIN_RATE, Decoder
from features.speech.recording import Voice


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class StoredSource(_Part):
    name: str
    origin: Literal["deepsplit", "table", "user"] = "deepsplit"
    task: str = ""
    state: dict[str, Any] = {}


class Reading(_Part):
    """How recordings are read and what they were like in training."""

    sample_rate: int = Field(default=16_000, ge=MIN_RATE, le=MAX_RATE)
    voice: Voice = "all"
    decoder: Decoder = "ffmpeg"
    language: str | None = None  # as the user named it
    languages: tuple[str, ...] = ()  # of the training texts, the commonest first
    speaker: str | None = None
    asr_model: str | None = None  # set if recordings with no transcript are transcribed
    transcribers: tuple[str, ...] = ()
    audio_kinds: tuple[str, ...] = ()
    made_with: dict[str, str] = {}


class Study(_Part):
    """What `adress` trained on."""

    target: str = "mmse"
    task: str | None = None
    missing: tuple[str, ...] = ()
    cutoff: float | None = None
    whole_scores: bool | None = None
    layout: str = ""
    synthetic: bool = False
    trained_on: tuple[str, ...] = ()  # fingerprints, by which a later run avoids scoring them


class StoredSpeech(_Part):
    format_version: Literal[2] = 2
    preset: str = "default"
    sources: tuple[StoredSource, ...] = Field(min_length=1)
    reading: Reading
    study: Study = Study()

    @classmethod
    def read(cls, folder: Path) -> Self:
        """From a model's folder, or a run's."""
        places = (folder / SPEECH_FILE, folder / "model" / SPEECH_FILE)
        if not (path := next(filter(Path.is_file, places), None)):
            raise InputError(f"{folder} holds no {SPEECH_FILE}. Give the folder of an adress run.")
        try:
            with reading(path):
                content = json.loads(path.read_bytes())
            is_first = content.get("format_version", 1) == 1
            return cls.model_validate(_from_version_1(content) if is_first else content)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{path} is damaged, or was written by a later deepsplit. Upgrade, or train again."
            ) from error

    def write(self, folder: Path) -> None:
        with atomic_file(folder / SPEECH_FILE) as draft:
            draft.write_text(self.model_dump_json(indent=1), encoding="utf-8")


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    rules = content.get("rules", "participant")
    states = {"interventions": {"rules": rules}, "disfluency": {"rules": rules, "by_word": False}}
    kept = {name: content[name] for name in Reading.model_fields if name in content}
    return {
        "preset": "paper" if rules == "authors" else "default",
        "sources": [{"name": name, "state": states.get(name, {})} for name in content["sources"]],
        "reading": kept | {"decoder": "libsndfile", "transcribers": ["person"]},
        "study": {name: content[name] for name in Study.model_fields if name in content},
    }
