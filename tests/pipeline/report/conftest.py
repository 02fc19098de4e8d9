"""Studies in which a linear model stands in for ours, so that scoring and reporting are quick."""

import html
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from evaluation.dataset import Dataset
from evaluation.outcome import Fit, Outcome
from evaluation.task import Task
from models.forecast.classes import ClassForecast
from models.forecast.numbers import Forecast
from pipeline._options import StudyOptions
from pipeline._report import Report, Section
from pipeline._run import open_run
from pipeline._study.cases import new_rule
from pipeline._study.results import present

MODEL = SimpleNamespace(
    sources_={"marker": ["marker"]},
    schema_=SimpleNamespace(measured={}),
    false_alarm_rate=0.01,
    set_aside=False,
    n_members=1,
    preset="default",
    stack_weights_={},
    history_=(),
    settings_=SimpleNamespace(model_dump=lambda mode: {}),
)


def forecast(X, y, new):
    if y.dtype == object:
        model = LogisticRegression().fit(X, y)
        return ClassForecast.from_proba(model.predict_proba(new), model.classes_)
    model = Ridge().fit(X, y)
    return Forecast.from_members(model.predict(new), np.std(y - model.predict(X)))


def out_of_fold(X, y, folds):
    parts = [forecast(X[folds != k], y[folds != k], X[folds == k]) for k in np.unique(folds)]
    return type(parts[0]).concat(parts)[np.argsort(np.argsort(folds, kind="stable"))]


def cross_validate(X, y, facts=None, **task):
    """Row r is in fold r % 3."""
    X, everyone = np.column_stack([X]), np.arange(len(y))
    rows, folds, fits = Dataset({}, everyone, y, facts=facts), everyone % 3, []
    for fold in range(4):
        train = everyone[folds != fold]
        held_out = out_of_fold(X[train], rows.y[train], train // 3 % 3)
        fits.append(Fit(train, train, held_out, everyone[folds == fold]))
    head, guess = ("classes", "commonest") if rows.classes else ("numbers", "mean")
    return Outcome(
        Task("score", head=head, folds=3, **task),
        MODEL,
        rows,
        out_of_fold(X, rows.y, folds),
        {guess: out_of_fold(0 * X, rows.y, folds)},
        place=pd.DataFrame({"unit": everyone, "repeat": 1, "fold": folds + 1}),
        train=rows,
        test=rows[:0],
        fits=tuple(fits),
    )


@pytest.fixture(scope="session")
def outcome_of():
    return cross_validate


@pytest.fixture(scope="session")
def report_on(tmp_path_factory):
    """Presents an outcome, and reads the run back. Figures are laid out only if `drawn`."""

    def report_on(outcome, drawn=False, **flags):
        folder, report = tmp_path_factory.mktemp("report") / "run", Report("Study")
        arguments = StudyOptions(out=folder, quiet=True, **flags)
        with pytest.MonkeyPatch.context() as patch, open_run("tabular", arguments) as run:
            if not drawn:
                patch.setattr(Section, "figure", lambda section, *_: section)
            (run.folder / "model").mkdir()
            rule = new_rule(arguments, outcome.task, outcome.train)
            present(run, arguments, report, replace(outcome), rule, {})
            run.write_report(report)
        page = html.unescape((folder / "report.html").read_text("utf-8"))
        tone, verdict = re.search(r'class="verdict (\w+)">(.*?)</div>', page, re.S).groups()
        return SimpleNamespace(
            folder=folder,
            page=page,
            tone=tone,
            sentences=re.findall(r"<p.*?>(.*?)</p>", verdict),
            metrics=json.loads((folder / "metrics.json").read_text("utf-8")),
            unsaved=run.metrics,
            lines=pd.read_csv(folder / "predictions.csv"),
        )

    return report_on
