"""The compiled trainer: whole epochs inside one XLA function, for any member-axis network."""

from models.trainer.loop import train
from models.trainer.plan import Objective, Schedule

__all__ = ["Objective", "Schedule", "train"]
