"""The options of `adress`, `features` and `transcribe`."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from pipeline._options import Columns, Parallel, StudyOptions


class ListeningOptions(Parallel):
    speaker: str | None = None
    """Who the participant is: a name in the transcripts, or first, second, left, right, most or
    all. By default it is worked out for each recording."""
    language: str | None = None
    """The language spoken, such as pt. By default it is found from the transcripts or the sound."""
    asr_model: str | None = None
    """The Whisper model that transcribes: a Hugging Face id or a folder. The default is
    openai/whisper-small."""
    skip_bad: bool = False
    """Go on without any file that cannot be used, or whose participant is unclear."""
    cache: Path | None = None
    """Keep measurements in this folder; feature-cache beside --out by default."""


class TranscribeOptions(ListeningOptions):
    """Write a CHAT transcript of each recording, and a manifest.csv that `adress` reads.

    It needs the `pretrained` extra. Run it again to go on where it stopped. A transcript that you
    have corrected is never replaced.
    """

    in_place: ClassVar[bool] = True

    data: Path
    """A folder of recordings, one recording, a manifest or a DementiaBank release."""


class MeasuringOptions(ListeningOptions):
    """For commands that read a corpus and measure it."""

    data: Path | None = None
    """A folder of recordings or transcripts, a manifest of them, or a DementiaBank release."""
    corpus: str | None = None
    """Which corpus, if --data has several: adress, pitt, adresso, adress-m, taukadial or
    manifest."""
    labels: Path | None = None
    """A table with each recording's id, and columns such as the score, participant, age or
    speaker. It outranks any table under --data."""
    missing: tuple[str, ...] = ()
    """A code that stands for a missing value in a table, such as -200. Repeat for several."""
    preset: Literal["default", "paper"] = "default"
    """Our own sources and ways of measuring, or the published ones."""
    sources: tuple[str, ...] = ()
    """What to measure, such as lexical, acoustic or covariates. The word default stands for all
    that the recordings allow."""
    add: tuple[str, ...] = ()
    """NAME=FILE: a table of ids and columns, as one more source. Repeat for several."""
    task: str | None = None
    """The column that names each recording's task. A person's tasks then make one row."""
    voice: Literal["all", "participant"] | None = None
    """Whose speech is measured in the audio: the participant's, or under the paper preset all."""
    sample_rate: int | None = Field(None, ge=8_000, le=48_000)
    """Resample all audio to this rate: 16000, or under the paper preset the corpus's commonest."""
    transcribe: bool = False
    """Have Whisper write the transcripts that are lacking."""
    transcripts: Path | None = None
    """Keep those texts in this folder; transcripts beside --out by default."""
    text_model: str | None = None
    """The sentence encoder of text_embedding, an id or a folder. Giving it adds that source."""
    audio_model: str | None = None
    """The speech encoder of audio_embedding, an id or a folder. Giving it adds that source."""

    @field_validator("sources", mode="before")
    @classmethod
    def _split_at_commas(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            return given
        return [name for entry in given for name in str(entry).replace(",", " ").split()]

    @model_validator(mode="after")
    def _transcribes(self) -> Self:
        if (self.asr_model or self.transcripts) and not self.transcribe:
            raise ValueError("--asr-model and --transcripts do nothing without --transcribe")
        return self


class FeaturesOptions(MeasuringOptions):
    """Measure recordings, check their quality, and show who spoke when in each.

    It needs no labels and trains nothing. Run it early in a study, to find a bad microphone while
    there is time. It finishes even where the participant is unclear, and says so in quality.csv.
    """

    data: Path
    """A folder of recordings, one recording, a manifest or a DementiaBank release."""


class AdressOptions(MeasuringOptions, StudyOptions):
    """Estimate MMSE, another score or a diagnosis from recordings or transcripts.

    A research tool, and no clinical test. The acoustic source uses openSMILE, whose licence allows
    research but no use in a product; --sources can leave it out.
    """

    demo: bool = False
    """Run on a small synthetic corpus, made on the spot."""
    target: Columns = ("mmse",)
    """The column to estimate: a number, or classes such as diagnosis. Repeat it for several."""

    @model_validator(mode="after")
    def _one_corpus(self) -> Self:
        if (self.data is not None) == self.demo:
            raise ValueError("Give either --data with a corpus's folder, or --demo")
        return self
