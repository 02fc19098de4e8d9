"""The flow on a small table. All fits have one shape, so that they share their compilation."""

import html
import json
import pickle
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from configs.errors import InputError, InputWarning
from evaluation.audit import Audit
from evaluation.dataset import Dataset
from evaluation.experiment import Trial
from evaluation.task import Task
from pipeline._options import Forecasting, StudyOptions
from pipeline._report import Report, Section
from pipeline._run import open_run
from pipeline._study.applying import apply_model
from pipeline._study.flow import fit_and_report

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Glyph")]
IDLE = "<b>$idle$"
TASK = Task("yield", sources={"signal": ["a", "b"], IDLE: ["c", "d"]})


def make_rows(count, seed):
    """The target follows `signal`; the other source only gives away the sex. Two visits each."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(count, 4)), columns=list("abcd"))
    is_male = np.arange(count) // 2 % 2 == 1
    X["c"] += 2.5 * is_male
    return Dataset(
        X,
        ids=[f"={seed}-{number}" for number in range(count)],
        y=50 + 4 * X["a"] + 2 * X["b"] + rng.normal(size=count),
        groups=[f"person {seed}-{number // 2}" for number in range(count)],
        audit=np.where(is_male, "male", "Female"),
        tables={"covariates": pd.DataFrame({"age": rng.normal(size=count)})},
    )


TRAIN, TEST = make_rows(240, 0), make_rows(80, 1)


def run_in(folder, arguments, work):
    report = Report("Study")
    with open_run("tabular", arguments) as run:
        outcome = work(run, report)
        run.write_report(report)
    return SimpleNamespace(
        folder=folder,
        outcome=outcome,
        metrics=json.loads((folder / "metrics.json").read_text()),
        predictions=pd.read_csv(folder / "predictions.csv"),
        page=(folder / "report.html").read_text(),
    )


def study(folder, task=TASK, train=TRAIN, test=TEST, **options):
    options = {"members": 3, "epochs": 40, "latency": False} | options
    arguments = StudyOptions(out=folder, quiet=True, **options)
    return run_in(
        folder, arguments, lambda run, r: fit_and_report(run, arguments, r, task, train, test)
    )


def predict(folder, trained, rows, **options):
    arguments, model = Forecasting(out=folder, quiet=True, **options), trained.outcome.model
    return run_in(
        folder,
        arguments,
        lambda run, r: apply_model(run, arguments, r, TASK, model, rows, trained.folder / "model"),
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return study(
        tmp_path_factory.mktemp("study") / "run",
        replace(TASK, unified=True),
        audit="sex",
        defer_share=0.25,
        latency=True,
        jobs=2,
    )


@pytest.fixture
def unrendered(monkeypatch):
    """Plots are still drawn, but not laid out, which is most of a small run's time."""
    monkeypatch.setattr(Section, "figure", lambda section, *_: section)


def test_the_files_agree_and_the_model_beats_what_it_should(trained):
    rows, metrics = trained.predictions.query("split == 'test'"), trained.metrics
    assert list(rows["id"]) == [f"'{name}" for name in TEST.ids]
    assert list(rows.columns[:5]) == ["id", "split", "target", "mean", "sigma"]
    error = root_mean_squared_error(TEST.y, rows["mean"])
    assert metrics["test"]["rmse"] == pytest.approx(error)
    assert metrics["test"]["coverage90"] == rows["target"].between(rows.lower, rows.upper).mean()
    baselines = {name: scores["rmse"] for name, scores in metrics["baselines"].items()}
    assert baselines["mean"] == pytest.approx(np.sqrt(np.mean((TEST.y - TRAIN.y.mean()) ** 2)))
    assert max(error, baselines["ridge"], baselines["deep_ensemble"]) < 1.5
    assert baselines["covariates"] > 3.5
    widths = rows["upper"] - rows["lower"]
    assert rows["defer"].sum() == 20
    assert widths[rows["defer"]].min() >= widths[~rows["defer"]].max()


def test_training_rows_carry_their_own_held_out_forecasts(trained):
    rows = trained.predictions.query("split == 'train'")
    assert len(rows) == len(TRAIN)
    rows = rows.dropna(subset="mean")
    assert len(rows) == len(trained.outcome.model.held_out_rows_)
    truth = pd.Series(TRAIN.y, [f"'{name}" for name in TRAIN.ids])
    np.testing.assert_allclose(rows["target"], truth[rows["id"]])
    assert 0.8 < root_mean_squared_error(rows["target"], rows["mean"]) < 1.8


def test_ablation_and_the_audit_name_the_right_sources(trained):
    worth, audit = trained.metrics["worth"], trained.metrics["audit"]
    assert worth["signal"]["rmse_rise"]["low"] > 1.5 > 0.5 > worth[IDLE]["rmse_rise"]["high"]
    assert worth["signal"]["without"] == worth[IDLE]["alone"]
    assert audit[IDLE]["shift_auroc"] > 0.9 and audit[IDLE]["p_value"] == 0.001
    assert audit["signal"]["shift_auroc"] < 0.6
    assert trained.metrics["audit_transfer"]["trained_on"] == "Female"
    assert trained.metrics["audit_groups"]["male"]["n"] == 40


def test_the_report_explains_every_exhibit_and_escapes_names(trained):
    page = trained.page
    assert len(list(trained.folder.glob("figures/*.svg"))) == page.count("<img") > 8
    assert page.count('class="exhibit"') == page.count('class="reading"') > 15
    assert trained.metrics["latency"]["median_us"] > 0 and "Time for one forecast" in page
    assert "<b>" not in page and "1 source differs by sex: &lt;b&gt;$idle$" in page


def test_test_targets_change_no_forecast(tmp_path, trained, unrendered):
    blind = study(tmp_path / "run", test=replace(TEST, y=None), jobs=1)
    np.testing.assert_array_equal(blind.outcome.forecast.mean, trained.outcome.forecast.mean)
    assert blind.metrics["test"] == {"n": 0}
    assert "nothing was scored" in blind.page


def test_folds_keep_groups_whole_and_rows_in_order(tmp_path, monkeypatch, unrendered):
    splits, run = [], Trial.run
    monkeypatch.setattr(Trial, "run", lambda trial: splits.append(trial.split) or run(trial))
    unlabelled = replace(TEST[:3], y=None, groups=None, tables={})
    result = study(
        tmp_path / "run", replace(TASK, folds=2), test=unlabelled, without=(IDLE.upper(),)
    )
    rows = result.predictions
    assert list(rows["id"].str[1:]) == [*TRAIN.ids, *unlabelled.ids]
    assert (rows["fold"][:240].groupby(TRAIN.groups).nunique() == 1).all()
    assert rows["fold"][240:].isna().all() and rows["mean"].notna().all()
    assert (rows["missing"] == IDLE).all() and rows[f"sigma_{IDLE}"].isna().all()
    assert result.metrics["test"]["n"] == 240
    assert max(result.metrics["test"]["rmse"], result.metrics["baselines"]["ridge"]["rmse"]) < 1.6
    for split in splits:  # what a cluster would be sent
        assert np.isnan(split.new.y).all()
        assert split.train.ids.dtype.kind == split.train.groups.dtype.kind == "i"
        assert not set(split.train.X["a"]) & set(split.new.X["a"])


def test_predict_repeats_the_run_and_finds_drift(tmp_path, trained, unrendered):
    same = predict(tmp_path / "same", trained, TEST)
    assert same.metrics["test"] == trained.metrics["test"]
    assert "Drift since training" not in same.page
    X = TEST.X.assign(b=TEST.X["b"] * 3)
    X.iloc[0] = np.nan
    drifted = predict(tmp_path / "drifted", trained, Dataset(X, TEST.ids))
    assert "Drift since training in signal:" in drifted.page
    assert "1 row had no source at all" in drifted.page
    assert "target" not in drifted.predictions
    assert list(drifted.predictions["defer"][:2]) == [True, False]


def test_one_row_can_be_forecast_with_a_suspect_source_set_aside(tmp_path, trained):
    row = replace(TEST[:1], X=TEST.X[:1].assign(d=40.0))
    aside = predict(tmp_path / "aside", trained, row, set_aside=True)
    expected = trained.outcome.model.predict_dist(row.X, without=IDLE)
    named = aside.predictions.loc[0, ["suspect", "suspect_measure", "set_aside"]]
    assert named.tolist() == [IDLE, "d", IDLE]
    assert f"{html.escape(IDLE)} was set aside" in aside.page
    assert f"Above all, d ({html.escape(IDLE)}) is 40.0" in aside.page
    assert aside.predictions.loc[0, "mean"] == pytest.approx(expected.mean[0])
    assert aside.metrics["drift"]["signal"] == {"shift_auroc": None, "p_value": None}
    assert "too little to judge" in aside.page


def test_rows_with_no_source_still_get_a_report(tmp_path, trained):
    empty = predict(tmp_path / "run", trained, replace(TEST[:2], X=TEST.X[:2] * np.nan))
    assert "2 rows had no source at all" in empty.page


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        (TASK, {"without": ("signl",)}, "Did you mean 'signal'"),
        (TASK, {"without": ("signal", IDLE)}, "leaves nothing"),
        (replace(TASK, folds=121), {}, "121 folds cannot be made from 120 groups"),
    ],
)
def test_bad_requests_are_refused_before_any_fit(tmp_path, monkeypatch, task, options, message):
    monkeypatch.delattr(Trial, "run")
    with pytest.raises(InputError, match=message):
        study(tmp_path / "run", task, **options)


@pytest.mark.parametrize(
    ("values", "message"),
    [(["f"] * 240, "only one group, 'f'"), (["f"] * 222 + ["m"] * 18, "none was run")],
)
def test_an_audit_of_too_little_gives_a_message_and_no_p_value(trained, values, message):
    with pytest.warns(InputWarning, match=message):
        audit = Audit("sex", TASK, replace(TRAIN, audit=values), TEST[:0])
    assert audit.transfer is None
    assert np.isnan(list(audit.shifts(trained.outcome.model, TRAIN, TEST).values())).all()


class Memory(TransformerMixin, BaseEstimator):
    """Opens opaque cells, and adds a column that only knows the targets it was fitted to."""

    def __init__(self, flat=False):
        self.flat = flat

    def fit(self, X, y, groups):
        assert len(groups) == len(y) == len(X)
        self.seen_ = dict(zip(X.index, y, strict=True))
        return self

    def transform(self, X):
        table = pd.DataFrame(X["cell"].tolist(), X.index)
        known = pd.DataFrame(
            {"c": [self.seen_.get(name, 50.0) for name in X.index], "d": table["d"]}
        )
        return table[["a", "b"]] if self.flat else {"signal": table[["a", "b"]], "memory": known}


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    cells = pd.DataFrame({"cell": TRAIN.X.to_dict("records")}, TRAIN.ids)
    facts = pd.DataFrame({"visit": np.arange(240) % 2, "sex": TRAIN.audit})
    rows = replace(
        TRAIN, X=cells, participants=TRAIN.groups, facts=facts, visits=np.arange(240) % 2
    )
    task = Task("yield", folds=2, features=Memory(), baseline_features={"words": Memory(flat=True)})
    sent, run = [], Trial.run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trial, "run", lambda trial: sent.append(pickle.dumps(trial)) or run(trial))
        patch.setattr(Section, "figure", lambda section, *_: section)
        found = study(
            tmp_path_factory.mktemp("repeats") / "run",
            replace(task, repeats=2),
            rows,
            rows[:0],
            cutoff=52,
            cases="above",
        )
    found.sent = sent
    return found


def test_repeats_reshuffle_the_folds_and_are_all_scored(repeated):
    rows, metrics = repeated.predictions, repeated.metrics
    assert list(rows["id"].str[1:]) == [*TRAIN.ids] * 2
    assert list(rows["repeat"]) == [1] * 240 + [2] * 240
    assert (rows.groupby(["repeat", "participant"])["fold"].nunique() == 1).all()
    assert 0.3 < np.mean(rows["fold"][:240].to_numpy() == rows["fold"][240:].to_numpy()) < 0.7
    assert metrics["test"]["rmse"] == pytest.approx(
        root_mean_squared_error(rows["target"], rows["mean"])
    )
    assert (metrics["test"]["n"], metrics["repeats"]) == (240, 2)
    assert len(set(repeated.outcome.units)) == 120


def test_features_are_learnt_in_each_split_and_no_trial_holds_a_name(repeated):
    metrics = repeated.metrics
    assert metrics["test"]["rmse"] > 2  # had a fold met its test rows, `memory` would be perfect
    assert metrics["baselines"]["words"]["rmse"] < 1.2
    assert list(repeated.outcome.transformer.seen_) == list(TRAIN.ids)
    assert len(repeated.sent) == 5
    assert not any(
        word in sent for sent in repeated.sent for word in (b"=0-1", b"person 0", b"Memory")
    )


def test_cases_may_lie_above_the_cutoff(repeated):
    rows, screening = repeated.predictions, repeated.metrics["screening"]["score"]
    is_case = rows["target"] > 52
    assert screening["cases"] == np.sum(TRAIN.y > 52)
    assert screening["sensitivity"] == pytest.approx(rows["flagged"][is_case].mean())
    assert rows["flagged"].equals(rows["p_above_cutoff"] >= rows["threshold"])
    assert screening["auroc"] == pytest.approx(roc_auc_score(is_case, rows["p_above_cutoff"]))


def test_a_paper_gets_its_tables_and_methods(repeated):
    folder = repeated.folder
    cohort = pd.read_csv(folder / "tables/cohort.csv", index_col=0)["All"]
    assert (cohort["Rows"], cohort["sex: male"]) == ("240", "120 (50%)")
    assert cohort["yield"] == f"{TRAIN.y.mean():.1f} ({TRAIN.y.std(ddof=1):.1f})"
    results = pd.read_csv(folder / "tables/results.csv", index_col=0)["RMSE less ours"]
    assert results["Linear model of the words"] == pytest.approx(
        repeated.metrics["comparisons"]["words"]["difference"], abs=0.01
    )
    assert r"120 (50\%)" in (folder / "tables/cohort.tex").read_text()
    methods = (folder / "tables/methods.txt").read_text()
    assert (
        "2-fold cross-validation, repeated 2 times" in methods
        and f"numpy {np.__version__}" in methods
    )
    assert len(pd.read_csv(folder / "visits.csv").dropna()) == 120


def test_contributions_add_up_in_every_fold_and_reach_the_cards(repeated):
    rows = repeated.predictions
    total = rows["base"] + rows["contribution_signal"] + rows["contribution_memory"]
    np.testing.assert_allclose(total, rows["mean"], atol=1e-4 * TRAIN.y.std())
    card = repeated.page.split("<strong>=0-7</strong>")[1].partition("</details>")[0]
    shown = re.search(r"<dt>signal<dd[^>]*>([^<]+)", card)[1].replace("−", "-")
    assert float(shown) == pytest.approx(rows["contribution_signal"][7], abs=0.06)
