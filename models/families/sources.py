"""Estimators with a branch for each source, which can do without one and say which to distrust."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from configs.errors import InputError, InputWarning, suggestion
from configs.settings import Settings, load_settings
from features.frames import aligned, row_index
from features.names import Names
from features.schema import Schema, Sources
from models.arrays import Arrays, Tensor, as_float, in_chunks, namespace, prefixed, section
from models.encoding import Encoder, fit_encoder
from models.estimator import Classifier, Estimator, Method, Regressor, Report, refuse_if_diverged
from models.families.explanation import contributions
from models.families.model import SourceModel, by_position
from models.families.site import corrected_for_site
from models.folds import sample_rows
from models.forecast.conformal import LEVEL
from models.formulas import log_softmax
from models.heads.base import SourceHead
from models.held_out import by_pattern, with_a_swap
from models.inputs.checks import checked_bounds, checked_groups, checked_set_aside
from models.inputs.rows import TrainingRows, with_copies
from models.missing import blanked, own_sources, presence
from models.network import Network
from models.sizing import regime_for, sized
from models.storage import Saved, fingerprint
from models.trainer.plan import Objective, Schedule, TrainingSet
from models.trust.conflict import fit_conflict
from models.trust.dissent import fit_shifts, shift_dissent
from models.trust.novelty import fit_novelty, unjudged

_MOST_COMPARED, _MOST_SHIFTED = 12, 2_000  # sources and rows, for a number's dissent
_FACTS = ("stack_weights", "site_correction", "fingerprint")  # attributes that are saved as JSON
_EXPLAINED_SUBSETS = 256  # about the most that a row is run on


class SourceMethod(Method):
    """How an ensemble over sources is built and trained. It imports Keras only once it trains."""

    family = "sources"
    stacks = False  # closed-form members may stand beside the network
    sample_variance = False  # divide the disagreement by one less than the number of members

    def train(
        self, data: TrainingSet, head: SourceHead, settings: Settings
    ) -> tuple[Any, pd.DataFrame]:
        """A Keras model from `data.inputs` to the head's outputs, trained, and its history."""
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
            plan.tolerance * data.relative_error,
        )

    def resume(self, network: Any, data: TrainingSet, head: SourceHead, settings: Settings) -> None:
        """Train on, more gently, with the held-out rows among the rest."""
        from models.trainer.loop import train

        everything = replace(data, weights=data.weights + data.held_out, held_out=0 * data.held_out)
        schedule = self.schedule(data, settings)
        gentler = replace(
            schedule, learning_rate=schedule.learning_rate / 3, epochs=-(-schedule.epochs // 2)
        )
        train(network, everything, self.objective(head, settings), gentler)

    def holdout(self, settings: Settings) -> float:
        """The share of rows that each member holds out."""
        return settings.training.holdout or 0.0


class SourceEstimator(Estimator):
    method: ClassVar[SourceMethod]
    site_correction_: dict[str, Any]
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
        set_aside: bool | str = "auto",
        trusted: Sequence[str] = (),
        random_state: Any = None,
        verbose: bool | Callable[[float], None] = False,
    ) -> None:
        self.sources, self.n_members = sources, n_members
        self.preset, self.epochs, self.settings = preset, epochs, settings
        self.cv, self.refit, self.bounds = cv, refit, bounds
        self.false_alarm_rate, self.trust, self.set_aside = false_alarm_rate, trust, set_aside
        self.trusted, self.random_state, self.verbose = trusted, random_state, verbose

    def predict_dist(
        self,
        X: Any,
        without: str | Iterable[str] = (),
        set_aside: bool | str | None = None,
        conflict: bool = True,
    ) -> Any:
        """The whole forecast, with what each source says and how novel it is.

        Args:
            without: Sources to treat as missing.
            set_aside: Which suspect sources to leave out. By default, as the estimator was set.
            conflict: False leaves `conflict` and a number's `dissent` empty, which is faster.
        """
        X = self._checked(X)
        raw = self._without(self._inputs.encode(X), without)
        return self._forecast(raw, row_index(X), set_aside, conflict)

    def ablations(self, X: Any, withouts: Iterable[Iterable[str]]) -> Iterator[Any]:
        """A quick forecast without each set of sources. The rows are measured once."""
        raw = self._encoded(X)
        for names in withouts:
            yield self._forecast(self._without(raw, names), row_index(X), False, False)

    def forecast_raw(
        self,
        raw: Arrays,
        index: pd.Index | None = None,
        set_aside: bool | str | None = None,
        conflict: bool = True,
    ) -> Any:
        """`predict_dist` for rows as `raw_inputs` gives them."""
        index = row_index(raw) if index is None else index
        return self._forecast(self._inputs.from_device(raw), index, set_aside, conflict)

    def _forecast(self, raw: Arrays, index: pd.Index, set_aside: Any, conflict: bool) -> Any:
        answers = self._model.answer(raw, self._setting_aside(set_aside), conflict)
        present, bounds = presence(list(raw.values())), checked_bounds(self.bounds)
        return self._model.forecast(answers, present, index, bounds, self.false_alarm_rate)

    def serve(
        self, raw: Mapping[str, Tensor], set_aside: bool | str | None = None, without: Any = None
    ) -> dict[str, Tensor]:
        """The outputs of an exported file, for arrays or tensors as `raw_inputs` gives them.

        `without`, (rows, sources), flags sources to leave out.
        """
        model, set_aside = self._model, self._setting_aside(set_aside)
        raw = self._inputs.from_device(raw, namespace(raw[model.names[0]]))
        answers = model.forward([raw[name] for name in model.names], set_aside, without)
        outputs = self._head.serve(answers, answers["used"], checked_bounds(self.bounds))
        return outputs | {name: answers[name] for name in ("novelty", "suspect", "set_aside")}

    def explain(
        self, X: Any, by: str = "source", label: Any = None, without: str | Iterable[str] = ()
    ) -> pd.DataFrame:
        """`base`, the estimate from no source, and what each source adds. Rows sum to the estimate.

        This explains the model, not the world: a source may count for what it is merely tied to.

        Args:
            by: "source", or "column" to divide each source's part among its columns.
            label: For classes, whose probability to explain. By default it is the second of two
                classes, and of more each row's likeliest.
            without: Sources to treat as missing.
        """
        if by not in ("source", "column"):
            raise InputError(f"by is 'source' or 'column'; not {by!r}.")
        X, schema = self._checked(X), self.schema_
        raw = self._without(schema.encode(X), without)
        names = list(raw) if by == "source" else [c.name for c in schema.columns if c.is_input]
        options = (self._setting_aside(None), label, checked_bounds(self.bounds), by == "column")
        table = in_chunks(
            lambda parts: contributions(self._model, dict(zip(raw, parts, strict=True)), *options),
            list(raw.values()),
            _EXPLAINED_SUBSETS,
        )
        columns = ["base", *("base_" if name == "base" else name for name in names)]
        return pd.DataFrame(table, row_index(X), columns)

    def calibrate(self, X: Any, y: Any) -> Self:
        """Learn the conformal scores from rows that took no part in `fit`. Nothing else changes.

        If these rows and a new one are exchangeable, its interval or set then holds its target with
        at least the chance asked for, on average over both. That does not cover `set_aside`.
        """
        features, model = list(self.source_features(X).values()), self._model
        targets = self._head.encode(self._head.checked(aligned(y, X, "y"), len(features[0])))
        has_input = presence(features).any(axis=1, keepdims=True)
        if not has_input.any():
            raise InputError("No row has any source. Give `calibrate` rows with inputs.")
        members = model.members([part[:1] for part in features]).shape[1]
        held_by, weights = np.repeat(has_input, members, axis=1), np.ones(len(targets))
        model.conform(by_pattern(model.members, features, targets, weights, held_by, seed=0))
        return self

    def recalibrated(self, X: Any, y: Any, groups: Any = None) -> Self:
        """A copy that is corrected for a new site, from at least 20 of its labelled rows.

        A number gets a new level, slope and spread, and classes new offsets and a new slope. The
        intervals or sets are then learnt from these rows. `site_correction_` says what changed.
        """
        raw, model = self._encoded(X), self._model
        used = model.answer(raw, self._setting_aside(None))["used"]
        y = self._head.checked(aligned(y, X, "y"), len(used))
        used = used * self._head.usable(pd.Series(y))[:, None]
        features = blanked(model.features(list(raw.values())), used < 1)
        groups = with_copies(
            self._checked(X), y, checked_groups(aligned(groups, X, "groups"), len(y))
        )
        new = copy.copy(self)
        new._model, new.site_correction_ = corrected_for_site(
            model, features, self._head.encode(y), groups
        )
        new._head = new._model.head
        weights = [*model.network.weights.values(), *new._head.to_parts()[1].values()]
        new.fingerprint_ = fingerprint(self.sources_, weights)
        for name in ("held_out_", "check_rows_"):  # which are of the first site
            new.__dict__.pop(name, None)
        return new

    def raw_inputs(self, X: Any) -> Arrays:
        X = self._checked(X)
        return self._inputs.device_inputs(X)

    def _encoded(self, X: Any) -> Arrays:
        X = self._checked(X)
        return self._inputs.encode(X)

    def source_features(self, X: Any, training: bool = False) -> Arrays:
        """What the network sees of each source: standardised, encoded and perhaps reduced.

        `training` says that X is the rows given to `fit`, in order. Text, photos and windows are
        then given out of fold, as the network saw them.
        """
        X = self._checked(X)
        raw = self._inputs.encode(X, training)
        return dict(zip(raw, self._model.features(list(raw.values())), strict=True))

    @property
    def schema_(self) -> Schema:
        check_is_fitted(self)
        return self._inputs

    @property
    def sources_(self) -> dict[str, list[str]]:
        return {source.name: list(source.input_names) for source in self.schema_.sources}

    @property
    def input_shapes_(self) -> dict[str, tuple[int, ...]]:
        """Of one row of each input of an exported file."""
        return self.schema_.device_shapes

    def description_for_export(self) -> dict[str, Any]:
        """What a user of the exported file must know."""
        sources, has_novelty = self.schema_.sources, self._model.novelty is not None
        return self._head.describe() | {
            "sources": [source.name for source in sources],
            "inputs": self.schema_.device_description(),
            "false_alarm_rate": self.false_alarm_rate if has_novelty else None,
            "set_aside": bool(self._setting_aside(None)),
        }

    def typical_inputs(self, rows: int, seed: int = 0) -> Arrays:
        """Invented raw rows with the training rows' mean and spread."""
        rng, schema, invented = np.random.default_rng(seed), self.schema_, {}
        for source, encoder in zip(schema.sources, self._model.encoders, strict=True):
            takes_samples = schema.device_shapes[source.name] != source.shape
            inventor: Any = schema.fitted[source.name] if takes_samples else encoder
            invented[source.name] = inventor.invent(rows, rng)
        return invented

    def _without(self, raw: Arrays, names: str | Iterable[str]) -> Arrays:
        gone = np.zeros((1, len(raw)), bool)
        gone[0, _positions(names, raw)] = True
        return dict(zip(raw, blanked(list(raw.values()), gone), strict=True)) if gone.any() else raw

    def _setting_aside(self, value: bool | str | None) -> bool | str:
        value = checked_set_aside(self.set_aside if value is None else value)
        return False if value == "auto" and self.preset == "paper" else value

    def _learn_inputs(self, X: Any, y: pd.Series, **rows: Any) -> tuple[Schema, Arrays]:
        if not 0 < self.false_alarm_rate < 1:
            raise InputError(f"false_alarm_rate lies between 0 and 1; not {self.false_alarm_rate}.")
        checked_set_aside(self.set_aside)
        sequences = self.preset == "paper"
        return Schema.learn(X, self.sources, y=y, sequences=sequences, **rows)

    def _fit(
        self, inputs: Schema, head: SourceHead, rows: TrainingRows, seed: int, report: Report
    ) -> np.ndarray:
        from models.members.fitting import fit_members  # slow to import, as Keras is

        sources, members, method = inputs.sources, int(self.n_members), self.method
        bounds = checked_bounds(self.bounds)
        regime = regime_for(self.preset, [source.shape for source in sources], len(rows.y))
        settings = load_settings(self.preset, regime, self.settings)
        encoders, features = _fit_encoders(inputs, rows, head, settings, seed)
        continuous = [0 if e.components or len(e.shape) > 1 else len(e.numbers) for e in encoders]
        widest = max(part.shape[-1] for part in features)
        settings = sized(settings, len(rows.y), members, continuous, self.epochs, widest)

        if self.preset != "paper":
            head.choose_scale(rows.y, features, rows.groups, bounds, seed)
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
            spreads=[e.spreads[:count] for e, count in zip(encoders, continuous, strict=True)],
            names=list(rows.raw),
            row_weights=rows.weights,
        )
        network, history, stack, shares = fit_members(method, data, head, settings)
        model = SourceModel(inputs, head, encoders, Network.of(network), stack)
        judged = self._fit_trust(model, rows, seed)

        # With nothing held out, training rows still show what losing a source costs.
        known = (model.members, features, targets, rows.weights / rows.weights.mean())
        held_out = by_pattern(*known, holds if holds.any() else trains, seed)
        refuse_if_diverged(head, held_out[0].outputs, held_out[0].targets)
        if not holds.any():
            held_out[0] = held_out[0].take(np.arange(0))
        head.calibrate(held_out, partial(with_a_swap, *known, holds, seed), data, settings, method)
        model.conform(held_out)

        held = np.flatnonzero(holds.any(axis=1))
        features, present, holds = [part[held] for part in features], present[held], holds[held]
        answers = head.pool(model.members(features), as_float(present), as_float(holds))
        answers |= {name: values[held] for name, values in judged.items()} | {"used": present}
        can_compare = self.trust and settings.network.source_dropout and len(held)
        if can_compare and "sigma" in answers and 1 < len(sources) <= _MOST_COMPARED:
            some, shifts = (
                sample_rows(len(held), _MOST_SHIFTED, seed),
                np.full(present.shape, np.nan),
            )
            shifts[some] = model.source_shifts([part[some] for part in features], holds[some])
            model.shifts = fit_shifts(shifts)
            answers["dissent"] = shift_dissent(shifts, model.shifts)
        self.held_out_ = model.forecast(
            answers, present, rows.index[held], bounds, self.false_alarm_rate
        )
        if self.refit and len(held):
            method.resume(network, replace(data, progress=lambda share: None), head, settings)
            model.network = Network.of(network)
        self._model, self.settings_, self.history_ = model, settings, history
        self.stack_weights_, self.site_correction_ = shares, {}
        self.fingerprint_ = fingerprint(
            {s.name: [c.name for c in s.columns] for s in sources}, model.network.weights.values()
        )
        return held

    def _fit_trust(self, model: SourceModel, rows: TrainingRows, seed: int) -> Arrays:
        """Gives the model its detectors, and what they make of each row without having seen it."""
        sources, options = (
            model.schema.sources,
            (rows.raw, rows.groups, self.false_alarm_rate, seed),
        )
        if not self.trust:
            return unjudged(np.zeros((len(rows.y), len(sources))))
        trusted = [model.names[position] for position in _positions(self.trusted, model.names)]
        model.novelty, judged = fit_novelty(sources, model.encoders, *options, trusted)
        if all(source.steps is None for source in sources):
            model.conflict, judged["conflict"] = fit_conflict(sources, *options)
        return judged

    def _store(self, saved: Saved) -> None:
        saved.description["schema"], measured = self.schema_.save()
        saved.description.update({name: getattr(self, f"{name}_") for name in _FACTS})
        if isinstance(self.sources, Mapping):
            saved.description["parameters"]["sources"] = self.schema_.given
        saved.arrays.update(self._model.arrays() | prefixed("source", measured))

    def _rebuild(self, saved: Saved, head: SourceHead, own: Mapping[str, Any]) -> Schema:
        description = saved.description
        schema = Schema.restore(description["schema"], section("source", saved.arrays), own)
        if isinstance(self.sources, Mapping):
            self.sources = {name: own.get(name, entry) for name, entry in self.sources.items()}
        self._model = SourceModel.from_arrays(schema, head, saved.networks["network"], saved.arrays)
        self.__dict__.update({f"{name}_": description[name] for name in _FACTS})
        self.trusted = tuple(self.trusted) if isinstance(self.trusted, list) else self.trusted
        self.bounds = None if self.bounds is None else (self.bounds[0], self.bounds[1])
        return schema


class SourceRegressor(Regressor, SourceEstimator):
    """Takes the arguments of `DeepSplitRegressor`."""

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean for each row; with `return_std`, also its total standard deviation."""
        if return_std:
            forecast = self.predict_dist(X, conflict=False)
            return forecast.mean, forecast.sigma
        raw = self._encoded(X)
        answers = self._model.answer(raw, self._setting_aside(None))
        return self._head.means(answers, checked_bounds(self.bounds))

    def estimates_raw(self, raw: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The means and sigmas of `forecast_raw`, and which sources they rest on."""
        answers = self._model.answer(self._inputs.from_device(raw), self._setting_aside(None))
        means = self._head.means(answers, self.bounds_)
        return means, answers["sigma"] * self.target_scale_ + 0 * means, answers["used"]

    @property
    def bounds_(self) -> tuple[float, float]:
        """`bounds`, with the floor of a positive and skewed target. An open end is infinite."""
        return self._head.within(checked_bounds(self.bounds))

    def monitor(self, level: float = LEVEL, normal: Any = None, max_delay: int = 10_000) -> Any:
        """Follow a stream: correct the estimates from late labels, and alarm on faulty columns.

        Args:
            level: The share of labels that the intervals are to hold.
            normal: Rows of normal running, in time order, which set the alarms. By default the
                training rows do, in the order that `fit` was given them.
            max_delay: The most rows that a row waits for its label.
        """
        from models.streams import Monitor

        check_is_fitted(self)
        return Monitor(self, level, normal, max_delay)

    def tolerating_drift(self) -> Self:
        """A copy that keeps a source which has merely drifted, since a monitor corrects that."""
        new = copy.copy(self)
        if novelty := self._model.novelty:
            new._model = replace(self._model, novelty=novelty.tolerating_drift())
        return new

    def _restore_monitor(self, path: Any) -> Any:
        from models.streams import Monitor

        return Monitor.restore(path, self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Such members are averaged, although some see only sources that say nothing.
        tags.regressor_tags.poor_score = self.method.kind == "per_source"
        return tags

    def _fit(
        self, inputs: Schema, head: SourceHead, rows: TrainingRows, seed: int, report: Report
    ) -> np.ndarray:
        from models.streams.normal import summarise_run

        # A group's rows are expected to resemble each other.
        rate, warn = self.false_alarm_rate, rows.groups is None
        self.normal_run_ = summarise_run(rows.raw, inputs, rate, warn) if self.trust else {}
        return super()._fit(inputs, head, rows, seed, report)

    def _store(self, saved: Saved) -> None:
        super()._store(saved)
        saved.arrays.update(prefixed("normal", self.normal_run_))

    def _rebuild(self, saved: Saved, head: SourceHead, own: Mapping[str, Any]) -> Schema:
        self.normal_run_ = section("normal", saved.arrays)
        return super()._rebuild(saved, head, own)


class SourceClassifier(Classifier, SourceEstimator):
    """Takes the arguments of `DeepSplitClassifier`."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes). A row with no source gets the training rows' shares, with a warning."""
        raw = self._encoded(X)
        proba = self._model.answer(raw, self._setting_aside(None))["probabilities"]
        if (empty := np.isnan(proba[:, 0])).any():
            warnings.warn(
                f"{empty.sum()} row(s) of X, first row {empty.argmax()}, have no source at all. "
                "They are given the classes' shares in training.",
                InputWarning,
                stacklevel=2,
            )
            proba[empty] = np.exp(log_softmax(as_float(self._head.fusion["log_prior"])))
        return proba

    def _learn_inputs(self, X: Any, y: pd.Series, **rows: Any) -> tuple[Schema, Arrays]:
        if self.bounds is not None:
            raise InputError("bounds apply to a number, not to classes. Leave them out.")
        return super()._learn_inputs(X, y, **rows)


def _positions(names: str | Iterable[str], sources: Iterable[str]) -> list[int]:
    known, names = Names(sources), [names] if isinstance(names, str) else names
    return [known.require(name, f"The model has no source {name!r}.") for name in names]


def _components(settings: Settings, source: str) -> int | None:
    """The setting for `acoustic` also serves one task's `acoustic_a`."""
    return settings.pca.get(source, settings.pca.get(source.partition("_")[0]))


def _fit_encoders(
    schema: Schema, rows: TrainingRows, head: SourceHead, settings: Settings, seed: int
) -> tuple[list[Encoder], list[np.ndarray]]:
    # The presets name a speech source, which need not be among these.
    known = {
        *rows.raw,
        *(name.partition("_")[0] for name in rows.raw),
        *load_settings(regime="few_rows").pca,
    }
    for name in settings.pca.keys() - known:
        raise InputError(f"Setting pca names no source: {name!r}. {suggestion(name, rows.raw)}")
    options: dict[str, Any] = {
        "cross_fit": settings.cross_fit_pca,
        "groups": rows.groups,
        "seed": seed,
        "targets": head.linear_targets(head.encode(rows.y)) if settings.log_tails else None,
    }
    fits = [
        fit_encoder(s, rows.raw[s.name], _components(settings, s.name), **options)
        for s in schema.sources
    ]
    return [encoder for encoder, _ in fits], [features for _, features in fits]
