"""How a model's speech features were made, so that new recordings can be treated alike."""

from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from configs.errors import InputError
from features.speech.audio.reading import MAX_RATE, MIN_RATE
from features.speech.transcripts.talk import Rules

SourceName = Literal["interventions", "disfluency", "acoustic", "timing"]
SOURCES: tuple[SourceName, ...] = get_args(SourceName)
Voice = Literal["all", "participant"]
RECIPE_FILE = "speech.json"


class Recipe(BaseModel):
    """Kept in the model's folder. The fields after `voice` describe the training corpus."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: Literal[1] = 1
    sources: tuple[SourceName, ...] = Field(min_length=1)
    rules: Rules = "participant"
    sample_rate: int = Field(16_000, ge=MIN_RATE, le=MAX_RATE)
    voice: Voice = "all"

    target: str = "mmse"
    cutoff: float | None = None
    whole_scores: bool = False
    layout: str = ""
    synthetic: bool = False
    audio_kinds: tuple[str, ...] = ()
    trained_on: tuple[str, ...] = ()  # fingerprints, by which a later run avoids scoring them

    @classmethod
    def read(cls, model_folder: Path) -> Self:
        path = model_folder / RECIPE_FILE
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(
                f"{path} is damaged, or was written by a later deepsplit. Upgrade, or train again."
            ) from error
