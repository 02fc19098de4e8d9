"""Everything that is measured of one trained classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.special import softmax

from evaluation import classification as measures
from features.benchmarks.images.digits import UNFAMILIAR, Digits
from features.benchmarks.images.unfamiliar import MADE_SETS, make_unfamiliar
from models import formulas
from models.divergent.cost import multiply_adds, parameters

SIGNS = ("ood_score", "entropy", "mutual_information")
_ANGLES = range(0, 181, 15)
_MOST_SPOILT, _MOST_ROTATED = 2000, 1000  # test images


class Prediction:
    """A classifier's answers for one set of images. Only `calibrated` has its temperature."""

    def __init__(self, model: Any, images: np.ndarray) -> None:
        logits, self.ood_score = model.member_logits(images, return_ood_score=True)
        self.members = softmax(logits.astype(float), axis=-1)
        self.probabilities = self.members.mean(axis=1)
        self.calibrated = formulas.mean_probabilities(logits, model.temperature_)
        self.labels = model.classes_[self.calibrated.argmax(axis=1)]
        self.entropy = formulas.entropy(self.probabilities)
        self.mutual_information = np.maximum(formulas.mutual_information(self.members), 0)


@dataclass(frozen=True)
class Scores:
    row: dict[str, float]  # of results.csv
    predictions: dict[str, Prediction]  # of "test", and of each set of unfamiliar images
    correct: np.ndarray  # for each test image
    uncertainty: pd.DataFrame  # a row for each set


def ood_images(digits: Digits, seed: int) -> dict[str, np.ndarray]:
    """The images that are no digits: the published sets at hand, then the made ones."""
    published = {name: found.images for name, found in digits.unfamiliar.items()}
    return published | make_unfamiliar(digits.test.images[:_MOST_SPOILT], seed)


def score(model: Any, digits: Digits, others: dict[str, np.ndarray]) -> Scores:
    sets = {"test": digits.test.images} | others
    predictions = {name: Prediction(model, images) for name, images in sets.items()}
    test, labels = predictions["test"], np.searchsorted(model.classes_, digits.test.labels)
    labelled = {"test": digits.test} | digits.unfamiliar
    uncertainty = pd.DataFrame(
        {name: _uncertainty(prediction, test) for name, prediction in predictions.items()}
    ).T
    for name, found in labelled.items():
        uncertainty.loc[name, "accuracy"] = np.mean(predictions[name].labels == found.labels)
    row = {
        "accuracy": measures.accuracy(labels, test.calibrated),
        "single_accuracy": measures.accuracy(labels[:, None], test.members),
        "nll": measures.class_nll(labels, test.calibrated),
        "ece": measures.expected_calibration_error(labels, test.calibrated),
        "parameters": parameters(model.network_),
        "latency_us": np.nan,
        **{f"auroc_{n}": uncertainty["auroc_ood_score"].get(n, np.nan) for n in UNFAMILIAR},
        **{f"fpr95_{n}": uncertainty["fpr95_ood_score"].get(n, np.nan) for n in UNFAMILIAR},
        "auroc_made": uncertainty["auroc_ood_score"].filter(list(MADE_SETS)).mean(),
        "multiply_adds": multiply_adds(model.network_),
        "pair_disagreement": measures.pair_disagreement(test.members),
        "mutual_information": test.mutual_information.mean(),
        "temperature": model.temperature_,
        "nll_unscaled": measures.class_nll(labels, test.probabilities),
        "ece_unscaled": measures.expected_calibration_error(labels, test.probabilities),
    }
    return Scores(row, predictions, test.calibrated.argmax(axis=1) == labels, uncertainty)


def under_rotation(models: dict[str, Any], digits: Digits) -> pd.DataFrame:
    """Accuracy and uncertainty of each method as the test digits are turned."""
    images, labels = digits.test.images[:_MOST_ROTATED], digits.test.labels[:_MOST_ROTATED]
    rows = []
    for angle in _ANGLES:
        turned = ndimage.rotate(images, angle, (1, 2), reshape=False, order=1, mode="nearest")
        for method, model in models.items():
            prediction = Prediction(model, turned)
            correct = prediction.labels == labels
            signs = {sign: float(getattr(prediction, sign).mean()) for sign in SIGNS}
            rows.append({"method": method, "angle": angle, "accuracy": correct.mean(), **signs})
    return pd.DataFrame(rows)


def _uncertainty(prediction: Prediction, familiar: Prediction) -> dict[str, float]:
    found = {
        "images": len(prediction.members),
        "confidence": float(prediction.probabilities.max(axis=1).mean()),
        "variance": measures.member_variance(prediction.members).mean(),
        "entropy": prediction.entropy.mean(),
        "mutual_information": prediction.mutual_information.mean(),
    }
    for sign in SIGNS if prediction is not familiar else ():
        pair = getattr(familiar, sign), getattr(prediction, sign)
        found[f"auroc_{sign}"] = measures.detection_auroc(*pair)
        found[f"fpr95_{sign}"] = measures.fpr_at_95_tpr(*pair)
    return found
