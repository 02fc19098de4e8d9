"""A speech corpus to MMSE estimates."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from cyclopts import Parameter
from pydantic import Field, field_validator, model_validator

from pipeline._cli import launch
from pipeline._options import StudyOptions
from pipeline._run import Run


class Arguments(StudyOptions):
    """Estimate MMSE, or another score, from a corpus of speech.

    A research tool, and no diagnosis. The acoustic source uses openSMILE, whose licence allows
    research but no use in a product; --sources can leave it out.
    """

    data: Path | None = None
    """A folder with ADReSS, Pitt, ADReSSo, ADReSS-M or TAUKADIAL in it, or your own manifest."""
    demo: bool = False
    """Run on a small synthetic corpus, made on the spot."""
    corpus: str | None = None
    """Which of several in --data: adress, pitt, adresso, adress-m, taukadial or manifest."""
    target: str = "mmse"
    """The numeric column to estimate."""
    labels: Path | None = None
    """A table of IDs and scores that is not under --data, or that should outrank those there."""
    folds: int | None = Field(None, ge=2, le=100)
    """Cross-validate all scored recordings by participant. 5 if there is no test set."""
    sources: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = ()
    """Some of interventions, disfluency, acoustic and timing; by default, what suits the corpus."""
    voice: Literal["all", "participant"] = "all"
    """Whose speech is measured in the audio. "participant" needs time marks or a segmentation."""
    cutoff: float | None = None
    """Give each recording's chance of a score below this; 24 for MMSE."""
    sample_rate: int | None = Field(None, ge=8_000, le=48_000)
    """Resample all audio to this rate: 16000, or under the paper preset the corpus's commonest."""
    skip_bad: bool = False
    """Go on without any audio file or transcript that cannot be used, and report it."""
    cache: Path | None = None
    """Keep extracted features in this folder; feature-cache beside --out by default."""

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
        return self


def execute(arguments: Arguments, run: Run) -> None:
    from pipeline._speech.study import study_corpus

    study_corpus(run, arguments)


if __name__ == "__main__":
    launch("adress")
