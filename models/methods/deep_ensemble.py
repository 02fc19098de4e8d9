"""The deep ensemble (Lakshminarayanan et al., 2017)."""

from models.families.sources import SourceClassifier, SourceRegressor
from models.methods.deep_split import DeepSplit


class DeepEnsemble(DeepSplit):
    """The same networks with one uncertainty for all sources."""

    name = "deep_ensemble"
    title = "Unified deep ensemble"
    kind = "unified"
    rank = 1


class DeepEnsembleRegressor(SourceRegressor):
    """A deep ensemble, whose one sigma is repeated for every source. See `DeepSplitRegressor`."""

    method = DeepEnsemble()


class DeepEnsembleClassifier(SourceClassifier):
    """A deep ensemble that reads all sources only together. See `DeepSplitClassifier`."""

    method = DeepEnsemble()
