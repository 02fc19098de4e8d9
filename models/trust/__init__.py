"""Which input to distrust: novelty for each source, and conflict for each numeric column."""

from models.trust.conflict import Conflict, fit_conflict
from models.trust.intake import Intake, fit_intake

__all__ = ["Conflict", "Intake", "fit_conflict", "fit_intake"]
