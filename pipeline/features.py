"""Recordings to their measures and a check of their quality, with no labels and no training."""

from pipeline._cli import launch
from pipeline._run import Run
from pipeline._speech.arguments import FeaturesOptions as Arguments

__all__ = ["Arguments", "execute"]


def execute(arguments: Arguments, run: Run) -> None:
    from features.speech.caveats import warn_of_mixed_audio
    from features.speech.corpora.finding import find_recordings
    from features.speech.fitting import SourceTables
    from pipeline._features.files import write_features
    from pipeline._features.report import report_measures
    from pipeline._speech.corpus import open_corpus, sources_asked

    corpus = open_corpus(run, arguments, arguments.data, find_recordings)
    extraction = corpus.extraction
    extraction.is_survey = True
    with run.stage("features"):
        fitter = SourceTables(extraction.choose(**sources_asked(arguments)))
        tables = fitter.fit_transform(corpus.measure(fitter.sources))
    warn_of_mixed_audio(extraction.recordings, fitter.sources)
    report_measures(run, extraction, write_features(run, fitter.sources_, tables, corpus.rows))


if __name__ == "__main__":
    launch("features")
