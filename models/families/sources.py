"""Estimators with a branch for each source, which can do without one and say which to distrust."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import keras
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from configs.errors import InputError, InputWarning, suggestion
from configs.settings import Settings, load_settings
from features.schema import Schema, Sources
from models.encoding import SourceEncoder, fit_encoder
from models.estimator import Classifier, Estimator, Regressor, Report, warn_if_diverged
from models.families.answerer import by_position
from models.families.answering import Answering, checked_set_aside
from models.families.predictor import Predictor
from models.families.probing import probe_patterns, probe_swapped
from models.folds import sample_rows
from models.forecast.conformal import LEVEL
from models.heads.base import Arrays, SourceHead, prefixed, section
from models.inputs.checks import checked_bounds
from models.inputs.rows import TrainingRows
from models.missing import own_sources, presence
from models.sizing import sized, track_for
from models.storage import Saved
from models.streams import Monitor
from models.streams.normal import summarise_run
from models.trainer import Objective, Schedule, TrainingSet, train
from models.trust.conflict import Conflict, fit_conflict
from models.trust.dissent import fit_shifts, shift_dissent
from models.trust.intake import Intake, fit_intake

_MOST_COMPARED, _MOST_SHIFTED = 12, 2_000  # sources and rows, for a number's dissent


class SourceMethod:
    """How an ensemble over sources is built and trained."""

    kind = "unified"  # see `build_network`
    sample_variance = False  # divide the disagreement by one less than the number of members

    def train(
        self, data: TrainingSet, head: SourceHead, settings: Settings
    ) -> tuple[keras.Model, pd.DataFrame]:
        """A network from `data.inputs` to the head's outputs, trained, and its history."""
        raise NotImplementedError

    def objective(self, head: SourceHead, settings: Settings) -> Objective:
        return head.objective(settings)

    def schedule(self, data: TrainingSet, settings: Settings) -> Schedule:
        plan = settings.training
        assert plan.epochs and plan.batch_size
        return Schedule(
            plan.epochs,
            plan.batch_size,
            plan.learning_rate,
            plan.decay,
            plan.weight_decay,
            plan.beta2,
            plan.averaging,
            plan.checks,
            plan.stop_together and self.kind != "per_source",
            plan.lenience * data.relative_error,
        )

    def resume(
        self, network: keras.Model, data: TrainingSet, head: SourceHead, settings: Settings
    ) -> None:
        """Train on, more gently, with the held-out rows among the rest."""
        if getattr(last := network.layers[-1], "is_closed_form", False):
            network = keras.Model(network.input, last.input[0], name=network.name)
        everything = replace(data, weights=data.weights + data.held_out, held_out=0 * data.held_out)
        schedule = self.schedule(data, settings)
        gentler = replace(
            schedule, learning_rate=schedule.learning_rate / 3, epochs=-(-schedule.epochs // 2)
        )
        train(network, everything, self.objective(head, settings), gentler)

    def holdout(self, settings: Settings) -> float:
        """The share of rows that each member holds out."""
        return settings.training.holdout or 0.0


class SourceEstimator(Estimator, Answering):
    method: ClassVar[SourceMethod]
    _settings_type, _fewest_rows = Settings, 5

    def __init__(
        self,
        sources: Sources = "auto",
        n_members: int = 5,
        *,
        preset: str = "default",
        epochs: int | None = None,
        settings: Mapping[str, Any] | Settings | None = None,
        cv: Any = None,
        refit: bool = False,
        bounds: tuple[float | None, float | None] | None = None,
        false_alarm_rate: float = 0.01,
        trust: bool = True,
        set_aside: bool | str = False,
        random_state: Any = None,
        verbose: bool | Callable[[float], None] = False,
    ) -> None:
        self.sources, self.n_members = sources, n_members
        self.preset, self.epochs, self.settings = preset, epochs, settings
        self.cv, self.refit, self.bounds = cv, refit, bounds
        self.false_alarm_rate, self.trust, self.set_aside = false_alarm_rate, trust, set_aside
        self.random_state, self.verbose = random_state, verbose

    def calibrate(self, X: Any, y: Any) -> Self:
        """Learn the conformal scores from rows that took no part in `fit`. Nothing else changes.

        If these rows and a new one are exchangeable, its interval or set then holds its target with
        at least the chance asked for, on average over both. That does not cover `set_aside`.
        """
        features, predictor = list(self.source_features(X).values()), self._predictor
        targets = self._head.encode(self._head.checked(y, len(features[0])))
        has_input = presence(features).any(axis=1, keepdims=True)
        if not has_input.any():
            raise InputError("No row has any source. Give `calibrate` rows with inputs.")
        held_by = np.repeat(has_input, predictor.summary.n_members, axis=1)
        predictor.conform(
            probe_patterns(predictor, features, targets, np.ones(len(targets)), held_by, seed=0)
        )
        return self

    @property
    def serving_(self) -> keras.Model:
        """One Keras model from raw sources, by name, to the outputs of an exported file."""
        check_is_fitted(self)
        bounds = checked_bounds(self.bounds)
        return self._predictor.as_model(bool(self.set_aside), bounds, named=True)

    @property
    def network_(self) -> keras.Model:
        """The trained members, between standardised features and the standardised target."""
        check_is_fitted(self)
        return self._predictor.network

    def description_for_export(self) -> dict[str, Any]:
        """What a user of the exported file must know."""
        sources, has_novelty = self.schema_.sources, bool(self._predictor.intake.detectors)
        return self._head.describe() | {
            "sources": [source.name for source in sources],
            "inputs": {s.name: s.model_dump(mode="json", include={"columns"}) for s in sources},
            "false_alarm_rate": self.false_alarm_rate if has_novelty else None,
            "set_aside": bool(self.set_aside),
        }

    def typical_inputs(self, rows: int, seed: int = 0) -> Arrays:
        """Invented raw rows with the training rows' mean and spread."""
        rng, encoders = np.random.default_rng(seed), self._predictor.intake.encoders
        return {name: e.invent(rows, rng) for name, e in zip(self.sources_, encoders, strict=True)}

    def _quick_forecast(self, X: Any) -> Any:
        return self.predict_dist(X, conflict=False)

    def _learn_inputs(self, X: Any) -> tuple[Schema, Arrays]:
        if not 0 < self.false_alarm_rate < 1:
            raise InputError(f"false_alarm_rate lies between 0 and 1; not {self.false_alarm_rate}.")
        checked_set_aside(self.set_aside)
        schema = Schema.infer(X, self.sources)
        return schema, schema.encode(X)

    def _fit(
        self, inputs: Schema, head: SourceHead, rows: TrainingRows, seed: int, report: Report
    ) -> np.ndarray:
        sources, members, method = inputs.sources, int(self.n_members), self.method
        bounds = checked_bounds(self.bounds)
        track = track_for(self.preset, [source.shape for source in sources], len(rows.y))
        settings = load_settings(self.preset, track, self.settings)
        encoders, features = _fit_encoders(inputs, rows, settings, seed)
        continuous = [0 if e.components or len(e.shape) > 1 else len(e.numbers) for e in encoders]
        widest = max(part.shape[-1] for part in features)
        settings = sized(settings, len(rows.y), members, continuous, self.epochs, widest)

        targets, present = head.encode(rows.y), presence(features)
        share, same = method.holdout(settings), settings.training.same_holdout
        trains, holds = rows.hold_out(targets, members, share, same, seed)
        counts = head.balance(targets, rows.weights)[:, None]
        if method.kind == "per_source":
            trains, holds = (np.repeat(mask, len(sources), axis=1) for mask in (trains, holds))
            counts = counts * (present @ own_sources(holds.shape[1], len(sources)).T > 0)
        data = TrainingSet(
            by_position(features),
            targets,
            counts * trains,
            counts * holds,
            seed,
            report,
            rows.groups,
            continuous,
        )
        network, history = method.train(data, head, settings)

        intake, conflict, judged = self._fit_trust(inputs, encoders, rows, seed)
        summary = head.summary(network, data, settings, method)
        predictor = Predictor(inputs, head, intake, network, summary, conflict, {})
        # With nothing held out, training rows still show what losing a source costs.
        probed = (predictor, features, targets, rows.weights / rows.weights.mean())
        probes = probe_patterns(*probed, holds if holds.any() else trains, seed)
        warn_if_diverged(head, probes[0].outputs, probes[0].targets)
        if not holds.any():
            probes[0] = probes[0].take(np.arange(0))
        head.calibrate(summary, probes, partial(probe_swapped, *probed, holds, seed), settings)
        predictor.conform(probes)

        held = np.flatnonzero(holds.any(axis=1))
        outputs = predictor.members([part[held] for part in features])
        answers = predictor.summarise(outputs, present[held], holds[held])
        answers |= {name: values[held] for name, values in judged.items()}
        can_compare = self.trust and settings.network.hiding and 1 < len(sources) <= _MOST_COMPARED
        if can_compare and not head.n_classes and len(held):
            some = sample_rows(len(held), _MOST_SHIFTED, seed)
            judged_rows, shifts = held[some], np.full(present[held].shape, np.nan)
            shifts[some] = predictor.source_shifts(
                [part[judged_rows] for part in features], present[judged_rows], holds[judged_rows]
            )
            predictor.shifts = fit_shifts(shifts)
            answers["dissent"] = shift_dissent(shifts, predictor.shifts)
        self.held_out_ = predictor.forecast(
            answers, present[held], rows.index[held], bounds, self.false_alarm_rate
        )
        if self.refit and len(held):
            method.resume(network, replace(data, progress=lambda share: None), head, settings)
        self._predictor, self.settings_, self.history_ = predictor, settings, history
        return held

    def _fit_trust(
        self, schema: Schema, encoders: list[SourceEncoder], rows: TrainingRows, seed: int
    ) -> tuple[Intake, Conflict | None, Arrays]:
        """The detectors, and what they make of each training row without having seen it."""
        if not self.trust:
            nothing = {
                "novelty": np.full((len(rows.y), 1), np.nan),
                "suspect": np.full(len(rows.y), -1),
            }
            return Intake(encoders, name="intake"), None, nothing
        options = (rows.raw, rows.groups, self.false_alarm_rate, seed)
        intake, judged = fit_intake(schema.sources, encoders, *options)
        if any(source.steps is not None for source in schema.sources):
            return intake, None, judged
        conflict, scores = fit_conflict(schema.sources, *options)
        return intake, conflict, judged | {"conflict": scores}

    def _store(self, saved: Saved) -> None:
        saved.description["schema"] = self.schema_.model_dump(mode="json")
        if isinstance(self.sources, Mapping):
            saved.description["parameters"]["sources"] = self.sources_
        saved.networks["ensemble"] = self._predictor.as_model()
        saved.arrays.update(prefixed("dissent", self._predictor.shifts))
        if conflict := self._predictor.conflict:
            saved.arrays.update(prefixed("conflict", conflict.arrays))

    def _rebuild(self, saved: Saved, head: SourceHead) -> Schema:
        schema = Schema.model_validate(saved.description["schema"])
        conflict = Conflict(arrays) if (arrays := section("conflict", saved.arrays)) else None
        self._predictor = Predictor.from_model(
            schema, head, saved.networks["ensemble"], conflict, section("dissent", saved.arrays)
        )
        self.bounds = None if self.bounds is None else (self.bounds[0], self.bounds[1])
        return schema


class SourceRegressor(Regressor, SourceEstimator):
    """Takes the arguments of `DeepSplitRegressor`."""

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean for each row; with `return_std`, also its total standard deviation."""
        if return_std or self.set_aside == "all":
            return super().predict(X, return_std)
        raw, set_aside = self.raw_inputs(X), checked_set_aside(self.set_aside)
        answers = self._predictor.run(list(raw.values()), bool(set_aside), only=("mean", "used"))
        return self._head.means(answers, checked_bounds(self.bounds))

    def monitor(self, level: float = LEVEL, normal: Any = None, max_delay: int = 10_000) -> Monitor:
        """Follow a stream: correct the estimates from late labels, and alarm on faulty columns.

        Args:
            level: The share of labels that the intervals are to hold.
            normal: Rows of normal running, in time order, which set the alarms. By default the
                training rows do, in the order that `fit` was given them.
            max_delay: The most rows that a row waits for its label.
        """
        check_is_fitted(self)
        return Monitor(self, level, normal, max_delay)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Such members are averaged, although some see only sources that say nothing.
        tags.regressor_tags.poor_score = self.method.kind == "per_source"
        return tags

    def _fit(
        self, inputs: Schema, head: SourceHead, rows: TrainingRows, seed: int, report: Report
    ) -> np.ndarray:
        rate = self.false_alarm_rate
        self.normal_run_ = summarise_run(rows.raw, inputs, rate) if self.trust else {}
        return super()._fit(inputs, head, rows, seed, report)

    def _store(self, saved: Saved) -> None:
        super()._store(saved)
        saved.arrays.update(prefixed("normal", self.normal_run_))

    def _rebuild(self, saved: Saved, head: SourceHead) -> Schema:
        self.normal_run_ = section("normal", saved.arrays)
        return super()._rebuild(saved, head)


class SourceClassifier(Classifier, SourceEstimator):
    """Takes the arguments of `DeepSplitClassifier`."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes). A row with no source gets the training rows' shares, with a warning."""
        proba = self._quick_forecast(X).proba.to_numpy(copy=True)
        if (empty := np.isnan(proba[:, 0])).any():
            warnings.warn(
                f"{empty.sum()} row(s) of X, first row {empty.argmax()}, have no source at all. "
                "They are given the classes' shares in training.",
                InputWarning,
                stacklevel=2,
            )
            proba[empty] = np.exp(self._predictor.summary.read()["log_prior"])
        return proba

    def _learn_inputs(self, X: Any) -> tuple[Schema, Arrays]:
        if self.bounds is not None:
            raise InputError("bounds apply to a number, not to classes. Leave them out.")
        return super()._learn_inputs(X)


def _components(settings: Settings, source: str) -> int | None:
    """The setting for `acoustic` also serves one task's `acoustic_a`."""
    return settings.pca.get(source, settings.pca.get(source.partition("_")[0]))


def _fit_encoders(
    schema: Schema, rows: TrainingRows, settings: Settings, seed: int
) -> tuple[list[SourceEncoder], list[np.ndarray]]:
    # The presets name a speech source, which need not be among these.
    known = {
        *rows.raw,
        *(name.partition("_")[0] for name in rows.raw),
        *load_settings(track="speech").pca,
    }
    for name in settings.pca.keys() - known:
        raise InputError(f"Setting pca names no source: {name!r}. {suggestion(name, rows.raw)}")
    options: dict[str, Any] = {
        "cross_fit": settings.cross_fit_pca,
        "groups": rows.groups,
        "seed": seed,
    }
    fits = [
        fit_encoder(s, rows.raw[s.name], _components(settings, s.name), **options)
        for s in schema.sources
    ]
    return [encoder for encoder, _ in fits], [features for _, features in fits]
