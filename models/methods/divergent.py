"""The divergent ensemble network (Chandorkar and Kharbanda, 2024)."""

from models.divergent.estimator import TrunkClassifier, TrunkMethod, TrunkRegressor


class Divergent(TrunkMethod):
    """One trunk, run once, and a branch on it for each member."""

    name = "den"
    title = "Divergent ensemble"
    rank = 0


class DivergentClassifier(TrunkClassifier):
    """One trunk, run once, and a branch on it for each member."""

    method = Divergent()


class DivergentRegressor(TrunkRegressor):
    """One trunk, run once, and a branch on it for each member."""

    method = Divergent()
