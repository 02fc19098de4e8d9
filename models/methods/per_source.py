"""The deep split paper's baselines with an ensemble for each source."""

from models.families.sources import SourceRegressor
from models.methods.anchored import AnchoredEnsemble
from models.methods.deep_split import DeepSplit


class DEPC(DeepSplit):
    """A deep ensemble for each source, which sees that source alone."""

    name = "depc"
    title = "Deep ensemble per cluster"
    kind = "per_source"
    rank = 3


class AEPC(AnchoredEnsemble):
    """An anchored ensemble for each source, which sees that source alone."""

    name = "aepc"
    title = "Anchored ensemble per cluster"
    kind = "per_source"
    rank = 4


class DEPCRegressor(SourceRegressor):
    """A deep ensemble of `n_members` for each source. See `DeepSplitRegressor`."""

    method = DEPC()


class AEPCRegressor(SourceRegressor):
    """An anchored ensemble for each source, with no sequences. See `DeepSplitRegressor`."""

    method = AEPC()
