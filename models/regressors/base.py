"""What the regressors have in common: fitting, forecasting, calibrating and saving."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import keras
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from configs.errors import InputError
from configs.settings import Settings, load_settings
from features.names import Names
from features.schema import Sources
from models.forecast import Forecast
from models.regressors import checks
from models.regressors.fitting import TrainingRows, fit_ensemble, index_of
from models.regressors.predictor import Predictor
from models.regressors.probing import (
    blanked,
    conform,
    presence_of,
    probe_patterns,
)
from models.regressors.training import Method
from models.saving import write_model

_CHECK_ROWS = 100  # kept in memory, never saved, for an export to check itself on
_MOST_EPOCHS = 1_000_000


class EnsembleRegressor(RegressorMixin, BaseEstimator):
    """Subclasses differ only in their method."""

    _method: ClassVar[Method]

    def __init__(
        self,
        sources: Sources = "auto",
        n_members: int = 5,
        *,
        preset: str = "default",
        epochs: int | None = None,
        settings: Mapping[str, Any] | Settings | None = None,
        cv: Any = None,
        bounds: tuple[float | None, float | None] | None = None,
        false_alarm_rate: float = 0.01,
        trust: bool = True,
        set_aside: bool = False,
        random_state: Any = None,
        verbose: bool | Callable[[float], None] = False,
    ) -> None:
        self.sources, self.n_members = sources, n_members
        self.preset, self.epochs, self.settings = preset, epochs, settings
        self.cv, self.bounds = cv, bounds
        self.false_alarm_rate, self.trust, self.set_aside = false_alarm_rate, trust, set_aside
        self.random_state, self.verbose = random_state, verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn everything from these rows: encoding, sources, weights, novelty, calibration.

        Args:
            X: A DataFrame, a 2-D array, or a dict of either by source. In a dict, a 3-D array
                (rows, steps, channels) is a sequence. NaN marks what is missing.
            y: A number for each row, in any unit.
            sample_weight: How much each row counts in training and in choosing the best epoch.
            groups: A label for each row. Rows that share one are held out together.
        """
        members = checks.checked_count("n_members", self.n_members, checks.MAX_MEMBERS)
        bounds = checks.checked_bounds(self.bounds)
        if self.epochs is not None:
            checks.checked_count("epochs", self.epochs, _MOST_EPOCHS)
        if not 0 < self.false_alarm_rate < 1:
            raise InputError(f"false_alarm_rate lies between 0 and 1; not {self.false_alarm_rate}.")
        rows = TrainingRows.of(X, y, sample_weight, groups, self.sources, self.cv, members)
        with self._progress() as progress:
            fit = fit_ensemble(
                rows,
                self._method,
                load_settings(
                    self.preset, "speech" if rows.has_sequence else "table", self.settings
                ),
                members=members,
                epochs=self.epochs,
                trust=self.trust,
                false_alarm_rate=self.false_alarm_rate,
                bounds=bounds,
                seed=checks.seed_of(self.random_state),
                progress=progress,
            )
            if progress:
                progress(1.0)
        self._adopt(fit.predictor, fit.settings, fit.history)
        self.held_out_rows_, self.held_out_ = rows.positions[fit.held], fit.held_out
        some = (fit.held if len(fit.held) else np.arange(len(rows.y)))[:_CHECK_ROWS]
        self.check_rows_ = ({name: values[some] for name, values in rows.raw.items()}, rows.y[some])
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean for each row; with `return_std`, also its total standard deviation."""
        forecast = self._forecast(X, (), self.set_aside, with_conflict=False)
        return (forecast.mean, forecast.sigma) if return_std else forecast.mean

    def predict_dist(
        self,
        X: Any,
        without: str | Iterable[str] = (),
        set_aside: bool | None = None,
        conflict: bool = True,
    ) -> Forecast:
        """The whole forecast, with each source's sigma and novelty.

        Args:
            without: Sources to treat as missing.
            set_aside: Leave each row's suspect source out; by default, as the estimator was set.
            conflict: False leaves `conflict` and `suspect_column` empty, which is faster.
        """
        aside = self.set_aside if set_aside is None else set_aside
        return self._forecast(
            X, [without] if isinstance(without, str) else without, aside, conflict
        )

    def calibrate(self, X: Any, y: Any) -> Self:
        """Learn the intervals' reach from rows that took no part in `fit`. Sigma is unchanged.

        If these rows and a new one are exchangeable, its interval then holds its target with at
        least the chance asked for, on average over both. That does not cover `set_aside`.
        """
        features = list(self.source_features(X).values())
        z = self._predictor.target.standardise(checks.checked_target(y, len(features[0])))
        has_input = np.any(presence_of(features), axis=1, keepdims=True)
        voters = np.repeat(has_input, self._predictor.summary.n_members, axis=1)
        if not voters.any():
            raise InputError("No row has any source. Give `calibrate` rows with inputs.")
        conform(self._predictor, probe_patterns(self._predictor, features, z, voters, seed=0))
        return self

    def source_features(self, X: Any) -> dict[str, np.ndarray]:
        """What the network sees of each source: standardised, encoded and perhaps reduced."""
        raw = self._encode(X)
        return dict(zip(raw, self._predictor.features(list(raw.values())), strict=True))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder that `deepsplit.load` reads. It leaves out `held_out_` and `cv`."""
        check_is_fitted(self)
        description, model, arrays = self._predictor.to_parts()
        description |= {
            "parameters": self._plain_parameters(),
            "settings": self.settings_.model_dump(mode="json"),
        }
        arrays |= {f"history.{name}": values.to_numpy() for name, values in self.history_.items()}
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith(__package__))
        write_model(path, ours.__name__, description, {"ensemble": model}, arrays)

    def export(
        self,
        path: str | os.PathLike[str],
        quantize: str | None = None,
        X: Any = None,
        y: Any = None,
    ) -> Any:
        """Write the whole ensemble as one checked TFLite file; see `export_model`."""
        from models.export import export_model

        check_is_fitted(self)
        return export_model(self, path, quantize, X, y)

    @property
    def serving_(self) -> keras.Model:
        """One Keras model from raw sources, by name, to the outputs of an exported file."""
        check_is_fitted(self)
        bounds = checks.checked_bounds(self.bounds)
        return self._predictor.as_model(bool(self.set_aside), bounds, named=True)

    @property
    def network_(self) -> keras.Model:
        """The trained members, between standardised features and the standardised target."""
        check_is_fitted(self)
        return self._predictor.network

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @classmethod
    def _restore(
        cls,
        description: Mapping[str, Any],
        networks: Mapping[str, keras.Model],
        arrays: Mapping[str, np.ndarray],
    ) -> Self:
        parameters = dict(description["parameters"])
        if parameters["bounds"] is not None:
            parameters["bounds"] = tuple(parameters["bounds"])
        names = ("epoch", "member", "training", "validation")
        model = cls(**parameters)
        model._adopt(
            Predictor.from_parts(description, networks["ensemble"], arrays),
            Settings.model_validate(description["settings"]),
            pd.DataFrame({name: arrays[f"history.{name}"] for name in names}),
        )
        return model

    def _adopt(self, predictor: Predictor, settings: Settings, history: pd.DataFrame) -> None:
        schema = predictor.schema
        self._predictor = predictor
        self.schema_, self.settings_, self.history_ = schema, settings, history
        self.sources_ = {s.name: [column.name for column in s.columns] for s in schema.sources}
        self.target_scale_ = abs(predictor.target.scale)
        self.target_origin_ = predictor.target.origin
        self.n_features_in_ = len(schema.table_columns or schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if schema.named and schema.table_columns:
            self.feature_names_in_ = np.array(schema.table_columns, object)

    def _plain_parameters(self) -> dict[str, Any]:
        parameters = {name: getattr(self, name) for name in EnsembleRegressor._get_param_names()}
        parameters |= {"cv": None, "verbose": self.verbose is True}
        if isinstance(self.sources, Mapping):
            parameters["sources"] = self.sources_
        if isinstance(self.settings, Settings):
            parameters["settings"] = self.settings.model_dump(mode="json")
        if not isinstance(self.random_state, int | np.integer):
            parameters["random_state"] = None
        return parameters

    def _encode(self, X: Any) -> dict[str, np.ndarray]:
        check_is_fitted(self)
        X = checks.checked_inputs(X)
        if isinstance(X, np.ndarray) and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self.schema_.encode(X)

    def _forecast(
        self, X: Any, without: Iterable[str], set_aside: bool, with_conflict: bool = True
    ) -> Forecast:
        parts, predictor = list(self._encode(X).values()), self._predictor
        gone, known = np.zeros((1, len(parts)), bool), Names(predictor.names)
        for name in without:
            gone[0, known.require(name, f"The model has no source {name!r}.")] = True
        if gone.any():
            parts = blanked(parts, gone)
        conflict = None
        if with_conflict and predictor.conflict is not None:
            conflict = predictor.conflict.score(dict(zip(predictor.names, parts, strict=True)))
        return predictor.forecast(
            predictor.run(parts, bool(set_aside)),
            presence_of(parts),
            conflict,
            checks.checked_bounds(self.bounds),
            index_of(X, len(parts[0])),
        )

    @contextmanager
    def _progress(self) -> Iterator[Callable[[float], None] | None]:
        if callable(self.verbose) or not self.verbose:
            yield self.verbose if callable(self.verbose) else None
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Training", total=1.0)
            yield lambda share: bar.update(task, completed=share)
