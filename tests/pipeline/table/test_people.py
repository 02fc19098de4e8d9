"""One person stays on one side of the split, and their visits go by time."""

import warnings

import numpy as np
import pandas as pd
import pytest

from configs.errors import InputError, InputWarning

PEOPLE, EACH = 30, 4
WHO = np.repeat(np.arange(PEOPLE), EACH)


@pytest.fixture
def frame():
    rng = np.random.default_rng(3)
    columns = rng.normal(size=(len(WHO), 3)).round(4)
    return pd.DataFrame(columns, columns=["grip", "pace", "yield"])


def sides(found, owners=WHO):
    return {*owners[found.train.ids.astype(int)]}, {*owners[found.test.ids.astype(int)]}


@pytest.mark.parametrize(
    ("name", "spelling", "flags"),
    [
        ("Participant ID", "{}", {}),
        ("RID", "0{}", {}),
        ("ID", "{}", {}),
        ("cow_id", "c-{}", {}),
        ("Study No", "AB{}", {}),
        ("Name", "Ann {}", {}),
        ("speaker", "s{}", {"ignore": ("speaker",)}),
        ("tag", "t{}", {"group": "Tag"}),
    ],
)
def test_a_column_that_names_people_groups_the_split_and_is_no_input(
    ready, frame, name, spelling, flags
):
    found = ready(frame.assign(**{name: [spelling.format(n + 1) for n in WHO]}), **flags)
    trained, tested = sides(found)
    assert (len(trained), len(tested)) == (24, 6)
    assert list(found.train.X) == ["grip", "pace"]
    assert f"same {name} were kept together" in found.task.split


def test_a_repeated_id_groups_the_split(ready, frame):
    found = ready(frame.assign(tag=[f"t{n}" for n in WHO]), id="tag")
    assert not {*found.train.ids} & {*found.test.ids}


def test_a_second_name_for_the_person_is_no_input_either(ready, frame):
    names = [f"{'abcdef'[n // 5]}{'uvwxy'[n % 5]}" for n in WHO]
    with pytest.warns(InputWarning, match="names people.*'patient_name'"):
        found = ready(frame.assign(patient_no=WHO, patient_name=names))
    assert list(found.train.X) == ["grip", "pace"]


@pytest.mark.parametrize("flags", [{"time": "hour"}, {"group": "none"}, {"group": "lot"}])
def test_peoples_names_are_no_input_whatever_the_split(ready, frame, flags):
    frame = frame.assign(patient=[f"p{n}" for n in WHO], hour=np.arange(120) // 2)
    with pytest.warns(InputWarning, match="names people.*'patient'"):
        found = ready(frame.assign(lot=np.tile(range(4), PEOPLE)), **flags)
    assert "patient" not in found.train.X
    is_ungrouped = flags == {"group": "none"}
    assert len({*found.train.people}) == (
        len(found.train) if is_ungrouped else len(sides(found)[0])
    )


@pytest.mark.parametrize(("name", "people"), [("site", 90), ("machine", 90), ("family", 3)])
def test_rows_of_a_site_or_a_machine_are_not_one_persons(ready, frame, name, people):
    assert (
        len({*ready(frame.assign(**{name: np.arange(120) // 30}), group=name).train.people})
        == people
    )


def test_history_follows_each_person_within_their_site(ready, frame):
    frame = frame.assign(ID=WHO, site=WHO % 5, month=np.tile(range(EACH), PEOPLE))
    found = ready(frame, group="site", visit="month", history=True, folds=3)
    assert found.train.tables["history"]["last score"][5] == frame["yield"][4]
    assert len({*found.train.groups}) == 5


def test_group_none_takes_the_rows_for_independent(ready, frame):
    found = ready(frame.assign(ID=WHO, age=50 + WHO * 7 % 31), group="None")
    assert set.intersection(*sides(found))
    assert found.train.groups is None


@pytest.mark.parametrize(
    "column",
    [
        {"site_id": WHO % 10},
        {"colour_id": WHO % 4},
        {"title": [f"t{n % 10}" for n in WHO], "sex": WHO % 2},
        {"age_band": [f"{n // 2}0s" for n in WHO], "age": WHO * 5},
        {"zip": [f"AB{n % 12}" for n in WHO]},
        {"patient": np.array(["in", "out", "day"])[WHO % 3]},
        {"town": [f"t{n % 12}" for n in WHO], "age": WHO % 12 * 7 % 31},
        {"dose": WHO, "yield": np.sqrt(WHO + 1.0)},
        {"born": 1990 - WHO, "age": 30 + WHO},
    ],
)
def test_places_kinds_and_measures_stay_inputs(ready, frame, column):
    with warnings.catch_warnings(action="ignore"):
        found = ready(frame.assign(**column))
    assert next(iter(column)) in found.train.X
    assert found.train.groups is None


@pytest.mark.parametrize(
    "trait",
    [
        {"Age (years)": 50 + WHO * 7 % 31},
        {"yield": WHO * 7 % 31 + np.tile([0, 0.1], 60)},
        {"age": 50 + WHO * 7 % 31 + np.tile(range(EACH), PEOPLE)},
        {"Sex": np.where(WHO * 7 % 31 < 15, "F", "M")},
        {"yield": np.where(WHO < 15, "ill", "well")},
    ],
)
@pytest.mark.parametrize("spelling", ["{}", "k{}"])
def test_people_that_only_the_data_shows_stop_the_run(ready, frame, trait, spelling):
    with pytest.raises(InputError, match=r"--group 'tag' .* or --group none"):
        ready(frame.assign(tag=[spelling.format(n) for n in WHO], **trait))


def test_copies_stay_together_whatever_their_numbers(ready, frame):
    original = np.random.default_rng(0).permutation(np.tile(np.arange(60), 2))
    with warnings.catch_warnings(action="ignore"):
        found = ready(frame.iloc[original].assign(line=np.arange(120)))
    assert not set.intersection(*sides(found, original))
    assert len({*found.train.groups}) == 48


def test_a_test_files_rows_of_training_people_are_forecast_but_not_scored(ready, frame):
    frame["patient"] = [f"P{n}" for n in WHO]
    later = frame[90:].assign(patient=frame["patient"].str.lower())
    with pytest.warns(InputWarning, match=r"2 of the 30 test rows .* 'P22'"):
        found = ready(frame[:90], test=later)
    assert list(found.test.labelled) == [False] * 2 + [True] * 28
    with pytest.raises(InputError, match="none can be scored"):
        ready(frame[::2], test=frame[1::2])


def test_files_that_each_count_their_rows_share_no_people(ready, frame):
    first, second = (part.assign(id=np.arange(len(part)) + 1) for part in (frame[:90], frame[90:]))
    assert ready(first, test=second).test.labelled.all()


def test_a_machines_later_rows_are_scored_under_time(ready, frame):
    found = ready(frame.assign(machine_id=np.tile(np.arange(6), 20), hour=WHO), time="hour")
    assert found.test.labelled.all() and "machine_id" in found.train.X
    assert sides(found)[1] == set(range(24, 30))


def test_the_last_score_is_that_of_the_visit_before_in_time(ready, frame):
    visit = np.tile(["1 year", "baseline", "3 months", "3 months"], PEOPLE)
    found = ready(frame.assign(patient=WHO, when=visit), visit="when", history=True, folds=3)
    y, last = found.train.y.reshape(-1, EACH), found.train.tables["history"]["last score"]
    expected = np.c_[y[:, 2:].mean(axis=1), np.full(PEOPLE, np.nan), y[:, 1], y[:, 1]]
    np.testing.assert_allclose(last, expected.ravel())
    assert "history" in found.task.sources and "when" not in found.train.X


def test_dates_order_the_visits_that_names_do_not(ready, frame):
    dates = np.tile(["2021-05-01", "2020-01-09", "2022-02-02", "2020-07-30"], PEOPLE)
    found = ready(frame.assign(patient=WHO, visit=np.tile(list("ABCD"), PEOPLE), date=dates))
    assert list(found.train.facts["visit"][:4].iloc[np.argsort(found.train.visits[:4])]) == [
        *"BDAC"
    ]


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        ({"t": WHO % 4}, {"visit": "t", "history": True}, "--history follows each .* --group"),
        ({"patient": WHO}, {"history": True}, "orders the visits with --visit"),
        ({"patient": WHO, "t": [*"abcd"] * 30}, {"visit": "t"}, "'t': .* cannot be put in order"),
        ({"patient": WHO, "t": [1, 2, 3, None] * 30}, {"visit": "t", "history": True}, "row 5 "),
        ({"site": [*"ab"] * 60, "patient": WHO}, {"leave_out": "site"}, "numbers its own"),
        ({"site": "Leeds"}, {"leave_out": "site"}, "has 1 value, .* use --folds"),
        ({"site": ["a", None] * 60}, {"leave_out": "site"}, "row 3 .* --leave-out needs"),
        (
            {"site": WHO % 3, "yield": [*"xy"] * 59 + ["z"] * 2},
            {"leave_out": "site"},
            "'z' at only",
        ),
    ],
)
def test_a_study_that_cannot_be_made_is_refused_with_the_cure(
    ready, frame, columns, flags, message
):
    with pytest.raises(InputError, match=message):
        ready(frame.assign(**columns), **flags)


def test_a_tables_mmse_has_its_usual_range_and_cutoff(ready, frame):
    scores = np.arange(len(frame)) * 7 % 13 + 18
    task = ready(frame.assign(mmse=scores), target="mmse").task
    assert (task.bounds, task.cutoff) == ((0, 30), 24)
    task = ready(frame.assign(mmse=scores * 3), target="mmse").task
    assert (task.bounds, task.cutoff) == (None, None)


def test_a_source_called_covariates_holds_more_of_them(ready, frame):
    sources = "covariates: [grip]\nothers: [pace, age]"
    found = ready(frame.assign(age=40 + frame["pace"]), sources=sources)
    assert found.task.covariates == ("grip", "age")


def test_a_serial_number_is_no_input(ready, frame):
    """In a file that is sorted by class, it would give the answer away."""
    with pytest.warns(InputWarning, match="Left out .*'Sample'"):
        assert "Sample" not in ready(frame.assign(Sample=np.arange(len(frame)) + 1)).train.X
