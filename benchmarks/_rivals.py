"""NGBoost and CatBoost with early stopping, the rivals in the table benchmarks."""

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.model_selection import train_test_split

from models.forecast.numbers import Forecast

QUIET = {"verbose": False, "allow_writing_files": False, "thread_count": 1}


def forecast_by_ngboost(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, seed: int) -> Forecast:
    """Its defaults, with the number of trees chosen on a tenth of the training rows."""
    from ngboost import NGBRegressor  # which not every benchmark needs

    X_fit, X_stop, y_fit, y_stop = train_test_split(X, y, test_size=0.1, random_state=seed)
    model = NGBRegressor(n_estimators=2000, verbose=False, random_state=seed)
    model.fit(X_fit, y_fit, X_val=X_stop, Y_val=y_stop, early_stopping_rounds=50)
    normal = model.pred_dist(X_test, max_iter=model.best_val_loss_itr + 1)
    return Forecast.from_members(normal.loc, normal.scale)


def fit_catboost(X: np.ndarray, y: np.ndarray, seed: int) -> CatBoostRegressor:
    """The same for CatBoost, which learns a variance too."""
    X_fit, X_stop, y_fit, y_stop = train_test_split(X, y, test_size=0.1, random_state=seed)
    model = CatBoostRegressor(2000, loss_function="RMSEWithUncertainty", random_seed=seed, **QUIET)
    return model.fit(X_fit, y_fit, eval_set=(X_stop, y_stop), early_stopping_rounds=50)


def forecast_by_catboost(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, seed: int) -> Forecast:
    mean, variance = fit_catboost(X, y, seed).predict(X_test).T
    return Forecast.from_members(mean, np.sqrt(variance))


def proba_by_catboost(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, seed: int) -> np.ndarray:
    parts = train_test_split(X, y, test_size=0.1, stratify=y, random_state=seed)
    X_fit, X_stop, y_fit, y_stop = parts
    model = CatBoostClassifier(random_seed=seed, **QUIET)
    model.fit(X_fit, y_fit, eval_set=(X_stop, y_stop), early_stopping_rounds=50)
    return model.predict_proba(X_test)
