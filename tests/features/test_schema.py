import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from configs.errors import InputError, InputWarning
from features.division import resolve_sources
from features.frames import aligned
from features.layout import POOLED, UNSEEN
from features.schema import Schema

NAN = np.nan


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "ph": [3.1, 3.4, NAN, 3.0],
            "count": pd.array([1, None, 3, 4], dtype="Int64"),
            "sealed": [True, False, None, True],
            "colour": ["Red", "white", " red ", None],
            "day": pd.to_datetime(["1970-01-02", "1970-01-11", None, "1971-01-01"]),
            7: [0, 1, 0, 2],
        }
    )


def everything(frame):
    """Learnt from five of each row, so that no category is rare."""
    return Schema.infer(pd.concat([frame] * 5), {"all": list(frame.columns)})


def names(schema):
    return {source.name: [column.name for column in source.columns] for source in schema.sources}


def test_each_kind_of_column_is_coded(frame):
    raw = everything(frame).encode(frame)["all"]
    expected = [
        [3.1, 1, 1, 0, 1, 0],
        [3.4, NAN, 0, 1, 10, 1],
        [NAN, 3, NAN, 0, NAN, 0],
        [3.0, 4, 1, NAN, 365, 2],
    ]
    assert_array_equal(raw, np.array(expected, dtype=np.float32), strict=True)


def test_reordered_extra_and_recased_columns_change_nothing(frame):
    schema = everything(frame)
    other = frame.iloc[:, ::-1].rename(columns={"ph": " PH"}).assign(note="x")
    assert_array_equal(schema.encode(other)["all"], schema.encode(frame)["all"])


def test_a_new_category_is_unseen(frame):
    raw = everything(frame).encode(frame.assign(colour=["WHITE ", "rosé", "", "red"]))
    assert_array_equal(raw["all"][:, 3], [1, UNSEEN, NAN, 0])


def test_integer_categories_match_when_a_gap_makes_them_floats():
    schema = Schema.infer(pd.DataFrame({"zone": pd.Categorical([10, 20] * 5)}), "each")
    raw = schema.encode(pd.DataFrame({"zone": [20.0, NAN]}))
    assert_array_equal(raw["zone"][:, 0], [1, NAN])


def test_a_category_of_under_five_people_is_pooled_and_never_named():
    carers = pd.DataFrame({"carer": ["none"] * 5 + ["Okonkwo"] * 9 + ["Lindqvist"] * 4})
    people = np.r_[np.arange(5), [5, 6, 7] * 3, 8 + np.arange(4)]
    assert Schema.infer(carers).columns[0].categories == ("none", "Okonkwo", POOLED)
    schema = Schema.learn(carers, "each", groups=people)[0]
    assert schema.columns[0].categories == ("none", POOLED)
    new = pd.DataFrame({"carer": ["None", "Okonkwo", "Ferreira", None]})
    assert_array_equal(schema.encode(new)["carer"][:, 0], [0, 1, 1, NAN])
    with pytest.warns(InputWarning, match="'carer' tells the model nothing"):
        Schema.infer(carers[3:8])


def test_a_schema_holds_no_single_value():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"phone": 447_700_900_123 + rng.integers(0, 900, 60)})
    table["pay"] = np.r_[rng.normal(30_000, 2_000, 59), 8_765_432]
    with pytest.warns(InputWarning, match="'pay', row 59"):
        schema, raw = Schema.learn(table, "each")
    saved = schema.model_dump_json()
    assert not [value for value in table.to_numpy().ravel() if f"{value:.0f}" in saved]
    assert np.isnan(raw["pay"][:, 0]).nonzero()[0].tolist() == [59]
    assert_array_equal(raw["phone"][:, 0].astype(float) + schema.columns[0].origin, table["phone"])


def test_years_of_two_digits_are_read_near_those_of_training():
    built = pd.DataFrame({"built": pd.date_range("1921-03-25", "1966-03-25", freq="4000D")})
    short = pd.DataFrame({"built": built["built"].dt.strftime("%d/%m/%y")})
    schema = Schema.infer(built, "each")
    assert_array_equal(schema.encode(short)["built"], schema.encode(built)["built"])


def test_rows_go_by_their_index_or_are_refused():
    left = pd.DataFrame({"u": [1.0, 2, 3]}, ["ann", "bo", "cy"])
    right = pd.DataFrame({"v": [30.0, 10, 20]}, ["cy", "ann", "bo"])
    raw = Schema.learn({"left": left, "right": right})[1]
    assert raw["right"].ravel().tolist() == [10, 20, 30]
    with pytest.raises(InputError, match="'di' is in one index only"):
        Schema.infer({"left": left, "right": right.rename({"cy": "di"})})
    numbered = left.reset_index(drop=True)
    with pytest.raises(InputError, match="by index or by position"):
        aligned(numbered["u"][::-1], numbered, "y")
    tomorrow = pd.Series([2.0, 3, 4], [1, 2, 3])
    assert aligned(tomorrow, numbered, "y") is tomorrow
    assert aligned(right["v"], left.to_numpy(), "y").tolist() == [30, 10, 20]


def test_categories_past_200_are_pooled_and_too_many_are_refused():
    cities = pd.DataFrame({"city": [f"c{n}" for n in range(300)] * 5 + ["c299"]})
    categories = Schema.infer(cities).columns[0].categories
    assert (len(categories), categories[-1], "c299" in categories) == (201, POOLED, True)
    with pytest.raises(InputError, match="limit is 10,000"):
        Schema.infer(pd.DataFrame({"city": [f"c{n}" for n in range(10_001)]}))


def test_detail_far_from_zero_survives_float32():
    seconds = pd.DataFrame({"t": 1.7e9 + np.arange(5.0)})
    schema = Schema.infer(seconds, "each")
    assert_array_equal(schema.encode(seconds)["t"][:, 0], np.arange(5))
    assert schema.columns[0].origin == 1.7e9


@pytest.mark.parametrize(("value", "message"), [(np.inf, "infinity"), (1e39, "too large")])
def test_values_beyond_float32_are_refused_by_place(frame, value, message):
    with pytest.raises(InputError, match=f"'ph' holds .*{message}.* row 1"):
        everything(frame).encode(frame.assign(ph=[1, value, 2, 3]))


def test_an_absent_column_is_named(frame):
    with pytest.raises(InputError, match=r"'colour'.* absent.* Did you mean 'color'"):
        everything(frame).encode(frame.rename(columns={"colour": "color"}))


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"a": ["colur"]}, "Did you mean 'colour'"),
        ({"a": ["ph"], "b": ["PH"]}, "'ph' is in two sources"),
        ({"a": []}, "lists no columns"),
        ({}, "at least one source"),
        ("all", "must be 'auto'"),
    ],
)
def test_bad_sources_are_refused(frame, sources, message):
    with pytest.raises(InputError, match=message):
        Schema.infer(pd.concat([frame] * 5), sources)


def test_unlisted_columns_are_left_out_with_a_warning(frame):
    with pytest.warns(InputWarning, match="'count'"):
        assert names(Schema.infer(frame, {"a": "ph"})) == {"a": ["ph"]}


def test_arrays_go_by_position():
    schema = Schema.infer([[1, 2, 3], [4, 5, 7]], {"a": [2, 0], "b": ["x1"]})
    assert_array_equal(schema.encode(np.array([[1, 2, 3]]))["a"], [[3, 1]])
    assert_array_equal(schema.encode(pd.DataFrame({"p": [1], "q": [2], "r": [3]}))["b"], [[2]])
    with pytest.raises(InputError, match="has 2 features"):
        schema.encode(np.ones((1, 2)))


@pytest.mark.parametrize("sources", ["auto", "each"])
def test_constant_columns_are_dropped_unless_there_is_nothing_else(sources):
    table = pd.DataFrame({"same": 0.998, "empty": NAN, "x": [1.0, 2.0, 3.0]})
    assert list(names(Schema.infer(table, sources)).values()) == [["x"]]
    assert len(Schema.infer(table[["same", "empty"]], sources).sources) == 1


@pytest.mark.parametrize("dtype", ["string", object, float])
def test_text_in_a_column_that_was_empty_in_training_reads_as_missing(dtype):
    table = pd.DataFrame({"x": [1.0, 2.0], "remark": pd.Series([None, None], dtype=dtype)})
    schema = Schema.infer(table, {"log": ["x", "remark"]})
    assert_array_equal(schema.encode(table.assign(remark="leaks"))["log"], [[1, NAN], [2, NAN]])
    with pytest.raises(InputError, match="'leaks' is not a number"):
        schema.encode(table.assign(x="leaks"))


def test_a_wide_table_gets_few_sources():
    schema = Schema.infer(np.random.default_rng(0).normal(size=(50, 300)))
    assert len(schema.sources) == 8
    assert len(schema.columns) == 300


def test_a_dict_holds_sources_of_any_rank_and_may_lack_one():
    rng = np.random.default_rng(0)
    parts = {"turns": rng.random((5, 4, 3)), "rates": rng.random((5, 2)), "age": rng.random(5)}
    schema = Schema.infer(parts)
    assert [source.shape for source in schema.sources] == [(4, 3), (2,), (1,)]
    raw = schema.encode({"turns": parts["turns"]})
    assert_allclose(raw["turns"], parts["turns"], rtol=1e-6)
    assert raw["rates"].shape == (5, 2)
    assert np.isnan(raw["rates"]).all()
    with pytest.raises(InputError, match="Did you mean 'rates'"):
        schema.encode({"rate": parts["rates"]})
    with pytest.raises(InputError, match="same number of rows"):
        schema.encode(parts | {"age": [1.0]})
    with pytest.raises(InputError, match=r"shape \(4, 3\)"):
        schema.encode({"turns": parts["turns"][:, :2]})


def test_sources_may_share_column_names():
    left, right = pd.DataFrame({"x": [1, 2], "y": [3, 4]}), pd.DataFrame({"x": [5, 6], "y": [7, 8]})
    schema = Schema.infer({"left": left, "right": right})
    assert names(schema) == {"left": ["x", "y"], "right": ["right.x", "right.y"]}
    assert_array_equal(schema.encode({"right": right[["y", "x"]]})["right"], right)


def test_a_schema_survives_json(frame):
    schema = everything(frame)
    assert Schema.model_validate_json(schema.model_dump_json()) == schema


def test_text_is_read_as_the_table_reader_reads_it():
    text = pd.DataFrame({"n": ["1.5", "NA"], "d": ["1970-01-03", ""], "zip": ["01", "02"]})
    schema = everything(text)
    assert_array_equal(schema.encode(text)["all"], [[1.5, 2, 0], [NAN, NAN, 1]])
    assert_array_equal(schema.encode(text.assign(zip=[2, 3]))["all"][:, 2], [1, UNSEEN])
    with pytest.raises(InputError, match="'n', row 2: 'oops' is not a number"):
        Schema.infer(pd.DataFrame({"n": [1.5, 2, "oops"]}))


@pytest.mark.parametrize("convert", [pa.table, pa.record_batch, pl.DataFrame, pl.LazyFrame])
def test_any_data_frame_goes_by_its_column_names(convert):
    columns = {"heat": [1.0, 2, 3], "tank": ["n", "s", "n"]}
    training = convert({name: cells * 5 for name, cells in columns.items()})
    schema = Schema.infer(training, {"oven": ["heat"], "log": ["tank"]})
    reordered = convert(dict(reversed(columns.items())))
    for X in (reordered, {"oven": reordered, "log": reordered}):
        raw = schema.encode(X)
        assert (raw["oven"].ravel().tolist(), raw["log"].ravel().tolist()) == ([1, 2, 3], [0, 1, 0])


def test_patterns_take_the_columns_that_no_name_or_role_has():
    names = ["emb_1", "EMB_2", "emb_y", "emb_z", "a*", "ab", "T [K] 1"]
    sources = {"text": "emb_*", "other": ["emb_z", "a*", "t [k] ?"]}
    found = resolve_sources(sources, names, reserved=["emb_y"])
    assert found == {"text": ["emb_1", "EMB_2"], "other": ["emb_z", "a*", "T [K] 1"]}
    with pytest.raises(InputError, match=r"pattern 'x_\*', which matches no column"):
        resolve_sources({"text": ["x_*"]}, names)
    with pytest.raises(InputError, match="in two sources"):
        resolve_sources({"one": ["emb*"], "two": ["*_1"]}, names)


def test_a_column_of_peoples_names_is_not_learnt():
    names = np.repeat([f"Ines {letter}" for letter in "ABCDEFGH"], 6)
    frame = pd.DataFrame({"Full name": names, "pulse": np.arange(48.0)})
    with pytest.warns(InputWarning, match="name people: 'Full name'"):
        schema, _ = Schema.learn(frame, y=frame["pulse"])
    assert "Ines" not in schema.model_dump_json()


def test_categories_are_counted_by_people_and_not_by_their_sites():
    frame, sites = pd.DataFrame({"hand": ["left", "right"] * 10}), np.arange(20) // 10
    schema, _ = Schema.learn(frame, groups=sites, people=np.arange(20))
    assert schema.columns[0].categories == ("left", "right")
