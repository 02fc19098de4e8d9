import numpy as np
import pandas as pd
import pytest

from features.people import (
    are_names,
    covariate_of,
    find_copies,
    names_a_person,
    names_a_unit,
    people_in,
)


@pytest.mark.parametrize(
    ("rule", "yes", "no"),
    [
        (
            names_a_person,
            "subject#,Patient,patient_id,PatientName,study_subject_id,USUBJID,Participant No.,MRN",
            "patient_age,PT,PT08.S1(CO),n_patients,subject_type,site_id,grid,ID",
        ),
        (
            names_a_unit,
            "ID,machine,unit_number,cow_id,HouseholdID,id_engine",
            "site_id,ZipCodeID,visit_id,postcode,humid,unit_price,valid",
        ),
        (covariate_of, "Age,age_years,AgeAtVisit,Sex,male,EDUC,dob", "stage,average,median_age"),
    ],
)
def test_columns_are_known_by_their_names(rule, yes, no):
    assert [name for name in f"{yes},{no}".split(",") if rule(name)] == yes.split(",")


def test_copies_share_a_number_though_cells_are_empty():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 3))).mask(np.eye(40, 3, dtype=bool))
    original = np.r_[np.arange(40), 0, 7, 7]
    assert list(find_copies(table.iloc[original])) == list(original)


@pytest.mark.parametrize("levels", [2, 6, 40])
def test_rows_that_are_equal_by_chance_are_no_copies(levels):
    table = pd.DataFrame(np.random.default_rng(0).integers(levels, size=(1500, 3)))
    assert table.duplicated().any()
    assert len(set(find_copies(table))) == len(table)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("patient_nbr", [1, 2, 3], True),
        ("machine_id", [1, 2, 3], True),
        ("colour_id", [1, 2, 3], False),
        ("cow_id", range(8), True),
        ("patient", ["in", "out", "day"], False),
        ("Subject", [f"Order {n} has not come" for n in range(9)], False),
        ("Subject", [f"Ana de Souza {letter}" for letter in "ABCDEFGH"], True),
        ("SID", [38.2, 41.5, 39.9, 40.0], False),
    ],
)
def test_values_must_look_like_names_too(name, values, expected):
    assert are_names(pd.Series(values, name=name)) == expected


def test_a_frames_people_are_found_and_each_unknown_one_is_their_own():
    frame = pd.DataFrame(
        {"machine": [1, 2, 3] * 2, "Subject": ["a1", "a2", "a1", "a3", None, None]}
    )
    assert list(pd.factorize(people_in(frame))[0]) == [0, 1, 0, 2, 3, 4]
    assert people_in(frame[1:4]) is None


def test_columns_that_follow_each_other_do_not_make_a_row_rare():
    rng = np.random.default_rng(0)
    town = rng.integers(30, size=1500)
    table = pd.DataFrame({"age": rng.integers(60, size=1500), "town": town})
    table = table.assign(county=town // 2, region=town // 3, rate=town * 0.5)
    assert len(set(find_copies(table))) == len(table)
