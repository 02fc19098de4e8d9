"""The deep ensemble that a divergent ensemble is measured against."""

from models.divergent.estimator import TrunkClassifier, TrunkMethod, TrunkRegressor


class SeparateEnsemble(TrunkMethod):
    """Separately trained networks, each shaped like the trunk and one branch."""

    name = "deep_ensemble"
    title = "Separate networks"
    rank = 1
    separate = True


class SeparateEnsembleClassifier(TrunkClassifier):
    """Separately trained networks, each shaped like the trunk and one branch."""

    method = SeparateEnsemble()


class SeparateEnsembleRegressor(TrunkRegressor):
    """Separately trained networks, each shaped like the trunk and one branch."""

    method = SeparateEnsemble()
