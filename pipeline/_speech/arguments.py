"""The options of `adress` and `transcribe`."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from cyclopts import Parameter
from pydantic import Field, field_validator, model_validator

from pipeline._options import Parallel, StudyOptions


class _Listening(Parallel):
    language: str | None = None
    """Such as pt. By default each transcript's header, else English; Whisper detects it."""
    asr_model: str | None = None
    """The Whisper model that transcribes: a Hugging Face id or a folder. openai/whisper-small."""
    skip_bad: bool = False
    """Go on without any audio file or transcript that cannot be used, and report it."""
    cache: Path | None = None
    """Keep extracted features in this folder; feature-cache beside --out by default."""


class TranscribeOptions(_Listening):
    """Write a CHAT transcript of each recording, and a manifest.csv that `adress` reads.

    It needs the `pretrained` extra. Run it again to go on where it stopped: a transcript that is
    there already is never replaced.
    """

    in_place: ClassVar[bool] = True

    data: Path
    """A folder of recordings, one recording, a manifest or a DementiaBank release."""


class AdressOptions(StudyOptions, _Listening):
    """Estimate MMSE, another score or a diagnosis from recordings or transcripts.

    A research tool, and no clinical test. The acoustic source uses openSMILE, whose licence allows
    research but no use in a product; --sources can leave it out.
    """

    data: Path | None = None
    """A DementiaBank release's folder, a manifest, or with --labels any folder of recordings."""
    demo: bool = False
    """Run on a small synthetic corpus, made on the spot."""
    corpus: str | None = None
    """Which of several in --data: adress, pitt, adresso, adress-m, taukadial or manifest."""
    target: str = "mmse"
    """The column to estimate: a number, or classes such as diagnosis."""
    labels: Path | None = None
    """A table of IDs and scores that is not under --data, or that should outrank those there."""
    folds: int | None = Field(None, ge=2, le=100)
    """Cross-validate all scored recordings by participant. 5 if there is no test set."""
    sources: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = ()
    """Such as lexical, vocabulary, acoustic or covariates. "default" is all that suit it."""
    add: tuple[str, ...] = ()
    """NAME=FILE: a table of ids and columns, as one more source. Repeat for several."""
    task: str | None = None
    """This column names each recording's task: a person's tasks then give one estimate."""
    speaker: str | None = None
    """The participant's name or code, in transcripts that have several speakers."""
    voice: Literal["all", "participant"] = "all"
    """Whose speech is measured in the audio. "participant" needs time marks or a segmentation."""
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
    def _one_corpus(self) -> Self:
        if (self.data is not None) == self.demo:
            raise ValueError("Give either --data with a corpus's folder, or --demo")
        if (self.asr_model or self.transcripts) and not self.transcribe:
            raise ValueError("--asr-model and --transcripts do nothing without --transcribe")
        return self
