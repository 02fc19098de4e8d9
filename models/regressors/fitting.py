"""From a user's rows to a trained and calibrated `Predictor`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import pandas as pd

from configs.errors import InputError, InputWarning, suggestion
from configs.settings import Settings, load_settings
from features.schema import Schema, Sources
from models.forecast import Forecast
from models.regressors import checks
from models.regressors.holdout import Holdout, deal_holdout, split_holdout
from models.regressors.predictor import Predictor, by_position
from models.regressors.probing import calibrate_in_fit, presence_of
from models.regressors.summary import Summary
from models.regressors.target import TargetScale, rounding_noise
from models.regressors.training import Lesson, Method, train_members
from models.sizing import sized
from models.trust import fit_conflict, fit_intake

_FEWEST_ROWS = 5


@dataclass(frozen=True)
class TrainingRows:
    """Those of a user's rows that have some input and some weight."""

    schema: Schema
    raw: dict[str, np.ndarray]
    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    holdout: Holdout | None  # if a `cv` decided it
    positions: np.ndarray  # among the user's rows
    index: pd.Index

    @classmethod
    def of(
        cls, X: Any, y: Any, weights: Any, groups: Any, sources: Sources, cv: Any, members: int
    ) -> Self:
        X = checks.checked_inputs(X)
        schema = Schema.infer(X, sources)
        raw = schema.encode(X)
        has_input = np.asarray(presence_of(list(raw.values())).any(axis=1))
        y = checks.checked_target(y, len(has_input))
        weights = checks.checked_weights(weights, len(y))
        groups = checks.checked_groups(groups, len(y))
        if not has_input.all():
            message = f"Left out of training for having no input at all: {(~has_input).sum()} rows."
            warnings.warn(message, InputWarning, stacklevel=3)
        positions = np.flatnonzero(has_input & (weights > 0))
        if len(positions) < _FEWEST_ROWS:
            raise InputError(
                f"There are too few rows to learn from: {len(positions)} sample(s), where the "
                f"least is {_FEWEST_ROWS}. Add rows."
            )
        kept = positions if len(positions) < len(y) else slice(None)  # a slice copies nothing
        holdout = None if cv is None else split_holdout(cv, y, members, groups)
        return cls(
            schema,
            {name: values[kept] for name, values in raw.items()},
            y[kept],
            weights[kept],
            None if groups is None else groups[kept],
            holdout and Holdout(holdout.trains[kept], holdout.holds[kept]),
            positions,
            index_of(X, len(y))[kept],
        )

    @property
    def has_sequence(self) -> bool:
        return any(source.steps is not None for source in self.schema.sources)


class Fit(NamedTuple):
    predictor: Predictor
    settings: Settings
    history: pd.DataFrame
    held: np.ndarray  # the rows that some member held out
    held_out: Forecast


def fit_ensemble(
    rows: TrainingRows,
    method: Method,
    settings: Settings,
    *,
    members: int,
    epochs: int | None,
    trust: bool,
    false_alarm_rate: float,
    bounds: tuple[float, float],
    seed: int,
    progress: Callable[[float], None] | None,
) -> Fit:
    sources = rows.schema.sources
    # The presets name a speech source, which need not be among these.
    for name in settings.pca.keys() - rows.raw.keys() - load_settings(track="speech").pca.keys():
        raise InputError(f"Setting pca names no source: {name!r}. {suggestion(name, rows.raw)}")
    intake, by_name, novelty = fit_intake(
        sources,
        rows.raw,
        components=settings.pca,
        cross_fit=settings.cross_fit_pca,
        groups=rows.groups,
        false_alarm_rate=false_alarm_rate,
        seed=seed,
        novelty=trust,
    )
    features = list(by_name.values())
    numbers = [_plain_numbers(encoder) for encoder in intake.encoders]
    settings = sized(settings, len(rows.y), members, numbers, epochs)
    holdout = _holdout(rows, method, settings, members, seed)

    target = TargetScale.of(rows.y)
    z, present = target.standardise(rows.y), presence_of(features)
    summary = Summary(
        len(sources),
        holdout.holds.shape[1],
        per_source=method.per_source,
        sample_variance=method.anchored,
        floor=rounding_noise(z) if settings.recalibrate else 0.0,
        name="summary",
    )
    counts = rows.weights[:, None] * (present @ summary.speaks_for().T > 0)
    learning, checking = counts * holdout.trains, counts * holdout.holds
    lesson = Lesson(by_position(features), numbers, z, learning, checking, seed, progress)
    network, history = train_members(lesson, settings, method)

    held = np.flatnonzero(holdout.holds.any(axis=1))
    conflict, conflicts = None, None
    if trust and not rows.has_sequence:
        conflict, scores = fit_conflict(sources, rows.raw, rows.groups, false_alarm_rate, seed)
        conflicts = scores[held]
    predictor = Predictor(rows.schema, target, intake, network, summary, conflict)
    calibrate_in_fit(predictor, features, z, holdout, settings.recalibrate, seed)

    outputs = predictor.members([part[held] for part in features])
    answers = predictor.summarise(outputs, present[held], holdout.holds[held])
    answers |= {"novelty": novelty.novelty[held], "suspect": novelty.suspect[held]}
    held_out = predictor.forecast(answers, present[held], conflicts, bounds, rows.index[held])
    return Fit(predictor, settings, history, held, held_out)


def index_of(X: Any, rows: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(rows)


def _plain_numbers(encoder: keras.layers.Layer) -> int:
    return 0 if encoder.components or len(encoder.shape) > 1 else len(encoder.numbers)


def _holdout(
    rows: TrainingRows, method: Method, settings: Settings, members: int, seed: int
) -> Holdout:
    plan, own_share = settings.training, settings.anchored.holdout if method.anchored else None
    share = (plan.holdout or 0.0) if own_share is None else own_share
    holdout = rows.holdout or deal_holdout(
        len(rows.y), members, share, plan.same_holdout, rows.groups, seed
    )
    copies = len(rows.raw) if method.per_source else 1
    return Holdout(*(np.repeat(flags, copies, axis=1) for flags in holdout))
