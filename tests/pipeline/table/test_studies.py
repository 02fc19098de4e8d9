"""Follow-up, other sites, several targets and files in a table, from end to end."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import deepsplit

pytestmark = pytest.mark.slow

PEOPLE, VISITS = 75, 4


def cohort(seed, prefix="P"):
    """Most of a score is the person's own, which only their earlier scores can show."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(PEOPLE), VISITS)
    gait, grip = rng.normal(size=(2, len(who)))
    score = 20 + 4 * rng.normal(size=PEOPLE)[who] + gait + 0.5 * rng.normal(size=len(who))
    columns = {"patient": [f"{prefix}{n}" for n in who], "month": np.tile([0, 6, 12, 24], PEOPLE)}
    return pd.DataFrame(columns | {"gait": gait, "grip": grip, "score": score}).round(3)


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def followed(tmp_path_factory, command):
    folder = tmp_path_factory.mktemp("cohort")
    flags = ("--data", saved(cohort(0), folder / "cohort.csv"), "--target", "score")
    return command("tabular", folder / "run", *flags, "--visit", "month", "--history")


@pytest.fixture
def predict(followed, tmp_path, command):
    def predict(frame, *flags, **options):
        flags += ("--model", followed.folder, "--data", saved(frame, tmp_path / "new.csv"))
        return command("predict", tmp_path / "out", *flags, "--no-explain", **options)

    return predict


def test_history_is_a_source_at_later_visits(followed):
    rows = followed.test
    is_first = rows.index.astype(int) % VISITS == 0
    assert list(rows["missing"].eq("history")) == list(is_first)
    error = (rows["mean"] - rows["target"]).abs()
    assert error[~is_first].mean() < 0.5 * error[is_first].mean()
    assert "carry_forward" in followed.metrics["baselines"]
    assert not {*rows["participant"]} & {*followed.train["participant"]}


def test_each_measure_that_people_repeat_gets_its_repeatability(followed):
    table = pd.read_csv(followed.folder / "reliability.csv")
    assert sorted(table["measure"]) == ["gait", "grip"]
    assert table["icc"].abs().max() < 0.2  # each is drawn anew at every visit


def test_later_scores_change_no_earlier_forecast(predict):
    new = cohort(1, "N")[:40]
    before = predict(new).test["mean"].to_numpy()
    after = predict(new.assign(score=new["score"] + 3 * (new["month"] >= 12))).test["mean"]
    assert_allclose(after[(new["month"] <= 12).to_numpy()], before[new["month"] <= 12])
    assert np.mean((after - before)[(new["month"] == 24).to_numpy()]) > 1


def test_predict_scores_no_training_person_and_the_model_cannot_name_them(followed, predict):
    scored = predict(cohort(0)).test.dropna(subset="target")
    assert_allclose(scored["mean"], followed.test["mean"], rtol=1e-5)
    marks = pd.util.hash_array(np.array([f"p{n}" for n in range(PEOPLE)], object))
    for path in [*(followed.folder / "model").iterdir(), followed.folder / "trained_on.npz"]:
        is_there = any(mark.tobytes() in path.read_bytes() for mark in marks)
        assert is_there == (path.name == "trained_on.npz")


def test_a_model_with_history_needs_the_visits_or_to_go_without(predict, capsys):
    new = cohort(1, "N")[:8].drop(columns="month")
    predict(new, status=2)
    assert "--without history" in capsys.readouterr().err
    assert (predict(new, "--without", "history").test["missing"] == "history").all()


def clinic(seed, rows, level=0.0, noise=0.5):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["gait", "grip"])
    score = 20 + level + 2 * frame["gait"] + noise * rng.normal(size=rows)
    return frame.assign(score=score).round(3)


@pytest.fixture(scope="module")
def sites(tmp_path_factory, command):
    """Two targets, each tested site by site. The second is a near copy of the first."""
    folder = tmp_path_factory.mktemp("sites")
    frame = clinic(0, 200).assign(site=np.tile(["Oslo", "Lyon"], 100))
    frame["a/b"] = frame["score"] + 6 * frame["site"].eq("Oslo")
    flags = ("--data", saved(frame, folder / "sites.csv"), "--leave-out", "site", "--no-explain")
    flags += ("--cutoff", 19)
    return command("tabular", folder / "run", *flags, "--target", "score", "--target", "a/b")


def test_each_target_has_a_study_and_is_no_input_of_another(sites, command):
    for folder, target in (("score", "score"), ("a_b", "a/b")):
        study = command.read(sites.folder / "targets" / folder).metrics
        assert study["target"] == target
        assert sorted(name for names in study["sources"].values() for name in names) == [
            "gait",
            "grip",
        ]
        assert f"targets/{folder}/report.html" in sites.page


def test_predict_asks_which_targets_model(sites, tmp_path, command, capsys):
    command("predict", tmp_path / "out", "--model", sites.folder, "--data", "new.csv", status=2)
    assert str(sites.folder / "targets" / "a_b") in capsys.readouterr().err


def test_a_site_is_scored_by_a_model_that_never_saw_it(sites, command):
    study = command.read(sites.folder / "targets" / "a_b")
    error = (study.test["mean"] - study.test["target"]).to_numpy()
    assert_allclose([error[::2].mean(), error[1::2].mean()], [-6, 6], atol=0.5)
    assert study.metrics["by_site"].keys() == {"Oslo", "Lyon"}


def test_calibrate_adapts_a_copy_of_the_model_to_a_new_site(sites, tmp_path, command, capsys):
    model = sites.folder / "targets" / "score"
    before = {path: path.read_bytes() for path in model.rglob("*.*")}
    new = clinic(1, 460, level=5, noise=1.5)
    flags = (tmp_path / "adapted", "--model", model, "--data")
    command("calibrate", *flags, saved(new[:10], tmp_path / "few.csv"), status=2)
    assert "at least 24" in capsys.readouterr().err
    adapted = command("calibrate", *flags, saved(new[:60], tmp_path / "labelled.csv"))
    assert adapted.metrics["before"]["coverage90"] < 0.2
    flags = ("--model", adapted.folder, "--data", saved(new[60:], tmp_path / "later.csv"))
    scores = command("predict", tmp_path / "later", *flags, "--no-explain").metrics["test"]
    assert scores["rmse"] < 1.7 and 0.8 < scores["coverage90"] < 0.98
    assert {path: path.read_bytes() for path in model.rglob("*.*")} == before


def test_calibrate_still_finds_the_cases_where_they_are_rarer(sites, tmp_path, command):
    new = clinic(1, 1200, level=2.5, noise=2)
    flags = ("--model", sites.folder / "targets" / "score", "--no-explain")
    adapted = command(
        "calibrate", tmp_path / "a", *flags, "--data", saved(new[:200], tmp_path / "a.csv")
    )
    flags = ("--model", adapted.folder, "--data", saved(new[200:], tmp_path / "b.csv"))
    screen = command("predict", tmp_path / "b", *flags, "--no-explain").metrics["screening"]
    assert min(screen["score"]["sensitivity"], screen["score"]["specificity"]) > 0.65


def test_a_flag_for_one_kind_of_target_passes_over_the_other(tmp_path, command):
    frame = clinic(0, 60).assign(state=["ill", "well"] * 30)
    flags = ("--data", saved(frame, tmp_path / "both.csv"), "--target", "score", "state")
    run = command("tabular", tmp_path / "run", *flags, "--cutoff", 19, "--positive", "well")
    score, state = (command.read(run.folder / "targets" / name) for name in ("score", "state"))
    assert score.metrics["screening"]["cutoff"] == 19 and state.metrics["positive"] == "well"


def test_text_and_signals_are_found_and_read_from_each_tables_own_folder(tmp_path, command, capsys):
    rng = np.random.default_rng(0)

    def write(folder, rows):
        (folder / "signals").mkdir(parents=True)
        size, is_loud = rng.uniform(1, 3, rows), rng.random(rows) < 0.5
        for row in range(rows):
            np.save(folder / "signals" / f"{row}.npy", size[row] * rng.normal(size=(64, 2)))
        notes = [
            f"the pump was {'loud' if loud else 'calm'} on day {n}"
            for n, loud in enumerate(is_loud)
        ]
        files = [f"signals/{row}.npy" for row in range(rows)]
        frame = pd.DataFrame({"note": notes, "hum": files, "wear": size + 2 * is_loud})
        return saved(frame, folder / "pumps.csv")

    data, test = write(tmp_path / "old", 120), write(tmp_path / "new", 30)
    found = command("tabular", tmp_path / "run", "--data", data, "--test", test, "--target", "wear")
    assert list(found.metrics["sources"]) == ["note", "hum"]
    assert found.metrics["test"]["rmse"] < 0.6
    flags = (tmp_path / "out", "--model", found.folder, "--data", test, "--no-explain")
    (test.parent / "signals" / "0.npy").write_text("not an array")
    command("predict", *flags, status=2)
    assert "0.npy" in capsys.readouterr().err
    again = command("predict", *flags, "--skip-bad").test
    assert again["missing"].iloc[0] == "hum"
    assert_allclose(again["mean"][1:], found.test["mean"][1:], rtol=1e-4)


def test_a_category_is_learnt_though_the_sites_are_few(tmp_path, command):
    frame = clinic(0, 120).assign(site=np.arange(120) // 30, hand=["left", "right"] * 60)
    frame["score"] += 10 * frame["hand"].eq("left")
    flags = ("--data", saved(frame, tmp_path / "sites.csv"), "--target", "score", "--group", "site")
    assert command("tabular", tmp_path / "run", *flags).metrics["test"]["rmse"] < 1.5


def test_in_python_too_a_person_is_held_out_whole_and_is_no_input():
    frame = cohort(0)
    with pytest.warns(deepsplit.InputWarning, match="name people: 'patient'"):
        model = deepsplit.DeepSplitRegressor(n_members=1, epochs=2)
        model.fit(frame.drop(columns="score"), frame["score"])
    assert set(frame["patient"][model.held_out_rows_].value_counts()) == {VISITS}
