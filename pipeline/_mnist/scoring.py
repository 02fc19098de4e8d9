"""Everything that is measured of one trained classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.special import softmax

from evaluation import classification as measures
from features.images.digits import UNFAMILIAR, Digits
from features.images.oddities import ODDITIES, make_oddities
from models.den.cost import multiply_adds, parameters

SIGNS = ("ood_score", "entropy", "mutual_information")
_ANGLES = range(0, 181, 15)
_MOST_SPOILT, _MOST_ROTATED = 2000, 1000  # test images


@dataclass(frozen=True)
class Opinion:
    """A classifier's view of one set of images, with no temperature unless it says so."""

    members: np.ndarray  # (images, members, classes)
    calibrated: np.ndarray  # (images, classes), at the fitted temperature
    ood_score: np.ndarray

    @classmethod
    def of(cls, model: Any, images: np.ndarray) -> "Opinion":
        logits, ood_score = model.member_logits(images, return_ood_score=True)
        calibrated = softmax(logits / model.temperature_, axis=-1).mean(axis=1)
        return cls(softmax(logits, axis=-1), calibrated, ood_score)

    @property
    def probabilities(self) -> np.ndarray:
        return self.members.mean(axis=1)

    @property
    def entropy(self) -> np.ndarray:
        return measures.predictive_entropy(self.probabilities)

    @property
    def mutual_information(self) -> np.ndarray:
        return measures.mutual_information(self.members)


@dataclass(frozen=True)
class Scores:
    row: dict[str, float]  # of results.csv
    opinions: dict[str, Opinion]  # of "test", and of each set of strangers
    correct: np.ndarray  # for each test image
    uncertainty: pd.DataFrame  # a row for each set


def strangers(digits: Digits, seed: int) -> dict[str, np.ndarray]:
    """The images that are no digits: the published sets at hand, then the made ones."""
    published = {name: found.images for name, found in digits.unfamiliar.items()}
    return published | make_oddities(digits.test.images[:_MOST_SPOILT], seed)


def score(model: Any, digits: Digits, others: dict[str, np.ndarray]) -> Scores:
    sets = {"test": digits.test.images} | others
    opinions = {name: Opinion.of(model, images) for name, images in sets.items()}
    test, labels = opinions["test"], np.searchsorted(model.classes_, digits.test.labels)
    labelled = {"test": digits.test} | digits.unfamiliar
    uncertainty = pd.DataFrame(
        {name: _uncertainty(opinion, test) for name, opinion in opinions.items()}
    ).T
    for name, found in labelled.items():
        named = model.classes_[opinions[name].calibrated.argmax(axis=1)]
        uncertainty.loc[name, "accuracy"] = np.mean(named == found.labels)
    row = {
        "accuracy": measures.accuracy(labels, test.calibrated),
        "single_accuracy": measures.single_accuracy(labels, test.members),
        "nll": measures.class_nll(labels, test.calibrated),
        "ece": measures.expected_calibration_error(labels, test.calibrated),
        "parameters": parameters(model.network_),
        "latency_us": np.nan,
        **{f"auroc_{n}": uncertainty["auroc_ood_score"].get(n, np.nan) for n in UNFAMILIAR},
        **{f"fpr95_{n}": uncertainty["fpr95_ood_score"].get(n, np.nan) for n in UNFAMILIAR},
        "auroc_made": uncertainty["auroc_ood_score"].filter(list(ODDITIES)).mean(),
        "multiply_adds": multiply_adds(model.network_),
        "pair_disagreement": measures.pair_disagreement(test.members),
        "mutual_information": test.mutual_information.mean(),
        "temperature": model.temperature_,
        "nll_unscaled": measures.class_nll(labels, test.probabilities),
        "ece_unscaled": measures.expected_calibration_error(labels, test.probabilities),
    }
    return Scores(row, opinions, test.calibrated.argmax(axis=1) == labels, uncertainty)


def under_rotation(models: dict[str, Any], digits: Digits) -> pd.DataFrame:
    """Accuracy and uncertainty of each method as the test digits are turned."""
    images, labels = digits.test.images[:_MOST_ROTATED], digits.test.labels[:_MOST_ROTATED]
    rows = []
    for angle in _ANGLES:
        turned = ndimage.rotate(images, angle, (1, 2), reshape=False, order=1, mode="nearest")
        for method, model in models.items():
            opinion = Opinion.of(model, turned)
            correct = model.classes_[opinion.calibrated.argmax(axis=1)] == labels
            signs = {sign: float(getattr(opinion, sign).mean()) for sign in SIGNS}
            rows.append({"method": method, "angle": angle, "accuracy": correct.mean(), **signs})
    return pd.DataFrame(rows)


def _uncertainty(opinion: Opinion, familiar: Opinion) -> dict[str, float]:
    found = {
        "images": len(opinion.members),
        "confidence": float(opinion.probabilities.max(axis=1).mean()),
        "variance": measures.member_variance(opinion.members).mean(),
        "entropy": opinion.entropy.mean(),
        "mutual_information": opinion.mutual_information.mean(),
    }
    for sign in SIGNS if opinion is not familiar else ():
        pair = getattr(familiar, sign), getattr(opinion, sign)
        found[f"auroc_{sign}"] = measures.detection_auroc(*pair)
        found[f"fpr95_{sign}"] = measures.fpr_at_95_tpr(*pair)
    return found
