"""The compiled trainer: whole epochs inside one XLA function, for any member-axis network."""

from models.trainer.loop import train
from models.trainer.plan import Objective, Schedule, TrainingSet
from models.trainer.rounds import train_in_rounds

__all__ = ["Objective", "Schedule", "TrainingSet", "train", "train_in_rounds"]
