"""What a run of `deepsplit mnist` measured, and the names that people read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evaluation.digits import Scores
from features.benchmarks.images.digits import UNFAMILIAR, Digits
from features.benchmarks.images.unfamiliar import MADE_SETS
from models.registry import find_methods

METHODS = {name: method.title for name, method in find_methods("trunk", "classes").items()}
SETS = {"test": "Test digits"} | UNFAMILIAR | MADE_SETS

COLUMNS = {
    "method": ("Method", ""),
    "set": ("Images", ""),
    "branches": ("Branches", ""),
    "trunk": ("Trunk", ""),
    "accuracy": ("Accuracy", ".2%"),
    "single_accuracy": ("Single member", ".2%"),
    "accuracy_paper": ("Paper: accuracy", ".2%"),
    "single_accuracy_paper": ("Paper: single", ".2%"),
    "pair_disagreement": ("Two members differ", ".2%"),
    "nll": ("NLL", ".4f"),
    "nll_unscaled": ("NLL before", ".4f"),
    "ece": ("ECE", ".2%"),
    "ece_unscaled": ("ECE before", ".2%"),
    "temperature": ("Temperature", ".2f"),
    "confidence": ("Confidence", ".3f"),
    "variance": ("Variance", ".4f"),
    "entropy": ("Entropy", ".3f"),
    "confidence_paper": ("Paper: confidence", ".3f"),
    "variance_paper": ("Paper: variance", ".4f"),
    "entropy_paper": ("Paper: entropy", ".3f"),
    "mutual_information": ("Mutual information", ".4f"),
    "auroc_ood_score": ("AUROC", ".4f"),
    "fpr95_ood_score": ("FPR at 95% TPR", ".1%"),
    "auroc_entropy": ("AUROC of entropy", ".4f"),
    "auroc_mutual_information": ("AUROC of mutual information", ".4f"),
    "auroc_notmnist": ("AUROC, notMNIST", ".4f"),
    "auroc_fashion": ("AUROC, Fashion", ".4f"),
    "auroc_made": ("AUROC, made images", ".4f"),
    "parameters": ("Parameters", ",.0f"),
    "multiply_adds": ("Multiply-adds", ",.0f"),
    "latency_us": ("Median (µs)", ".1f"),
    "latency_p99_us": ("99th percentile (µs)", ".1f"),
    "latency_int8_us": ("int8 median (µs)", ".1f"),
    "accuracy_int8": ("int8 accuracy", ".2%"),
}
"""Each column's heading and format in the report."""


@dataclass(frozen=True)
class DigitResults:
    digits: Digits
    ood_images: dict[str, np.ndarray]
    model: Any  # of the first method
    table: pd.DataFrame
    scores: dict[str, Scores]  # by method
    rotation: pd.DataFrame
    scaling: pd.DataFrame  # empty unless asked for
    timing: str  # how latency was measured, if it was

    @property
    def uncertainty(self) -> pd.DataFrame:
        tables = {method: scores.uncertainty for method, scores in self.scores.items()}
        return pd.concat(tables, names=["method", "set"]).reset_index().astype({"images": int})

    @property
    def main_ood_sets(self) -> list[str]:
        """The published unfamiliar sets or, without them, the photographs."""
        return list(self.digits.unfamiliar) or ["photos"]
