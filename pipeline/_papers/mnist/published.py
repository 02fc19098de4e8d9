"""Tables 1 and 2 of Chandorkar and Kharbanda (2024), "Divergent Ensemble Networks"."""

import pandas as pd

_METHODS = ["den", "deep_ensemble", "mc_dropout", "bootstrap"]

ON_MNIST = pd.DataFrame(
    {
        "accuracy": [0.9878, 0.9856, 0.9733, 0.9767],
        "single_accuracy": [0.9844, 0.9778, 0.9767, 0.9667],
    },
    index=_METHODS,
)
ON_NOTMNIST = pd.DataFrame(
    {
        "confidence": [0.7019, 0.6754, 0.7545, 0.6691],
        "variance": [0.0375, 0.0406, 0.0053, 0.0416],
        "entropy": [0.6125, 0.6707, 0.5987, 0.6853],
    },
    index=_METHODS,
)
