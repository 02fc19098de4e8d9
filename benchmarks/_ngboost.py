"""NGBoost with early stopping, the rival in the table benchmarks."""

import numpy as np
from ngboost import NGBRegressor
from sklearn.model_selection import train_test_split

from models.forecast import Forecast


def forecast_by_ngboost(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, seed: int) -> Forecast:
    """Its defaults, with the number of trees chosen on a tenth of the training rows."""
    X_fit, X_stop, y_fit, y_stop = train_test_split(X, y, test_size=0.1, random_state=seed)
    model = NGBRegressor(n_estimators=2000, verbose=False, random_state=seed)
    model.fit(X_fit, y_fit, X_val=X_stop, Y_val=y_stop, early_stopping_rounds=50)
    normal = model.pred_dist(X_test, max_iter=model.best_val_loss_itr + 1)
    return Forecast.from_members(normal.loc, normal.scale)
