import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from configs.errors import InputError, InputWarning
from features.measuring import measure_table
from features.schema import Schema
from features.source import Source
from features.workers import Workers


class Meter(Source):
    """A file that holds one reading, which `fit` centres."""

    reads_files, version, batch_size = True, 1, 4
    opened: ClassVar[list[str]] = []

    def measure(self, row):
        self.opened.append(str(row["file"]))
        with row["file"].open() as file:
            if not (text := file.read()).isdigit():
                raise InputError(f"{row['file']} is no reading.")
        return {"reading": int(text)}

    def fit(self, measured, y, groups):
        self.mean_ = np.mean(measured, axis=0)

    def transform(self, measured):
        return np.array(measured) - self.mean_


@pytest.fixture
def table(tmp_path):
    (tmp_path / "meters").mkdir()
    for row in range(6):
        (tmp_path / "meters" / str(row)).write_text(str(2 * row))
    Meter.opened.clear()
    return pd.DataFrame({"file": [*(f"meters/{n}" for n in range(5)), " meters\\5", ""]})


def measured(table, folder, **options):
    sources = {"meter": Meter("file")}
    return measure_table(table, sources, folder=folder, cache=folder / "cache", **options), sources


def readings(table, sources):
    return Schema.learn(table, sources)[1]["meter"][:, 0]


def test_a_measured_table_needs_its_files_no_more(table, tmp_path):
    sent = pickle.dumps(measured(table, tmp_path))
    (tmp_path / "meters").rename(tmp_path / "gone")
    assert_array_equal(readings(*pickle.loads(sent)), [-5, -3, -1, 1, 3, 5, np.nan])


def test_the_cache_goes_by_content_and_survives_damage(table, tmp_path):
    measured(table, tmp_path)
    (tmp_path / "meters").rename(tmp_path / "moved")
    (tmp_path / "moved" / "0").write_text("12")
    table["file"] = table["file"].str.replace("meters", "moved")
    Meter.opened.clear()
    expected = readings(*measured(table, tmp_path))
    assert Meter.opened == [str(tmp_path / "moved" / "0")]
    for entry in (tmp_path / "cache").rglob("*.npz"):
        entry.write_bytes(entry.read_bytes().replace(b"'shape': (", b"'shape': ["))
    assert_array_equal(readings(*measured(table, tmp_path)), expected)


def test_a_remote_worker_is_sent_the_files(table, tmp_path):
    def elsewhere(function, jobs, label):
        (tmp_path / "meters").rename(tmp_path / "hidden")
        results = [function(pickle.loads(pickle.dumps(job))) for job in jobs]
        (tmp_path / "hidden").rename(tmp_path / "meters")
        return enumerate(results)

    found = readings(*measured(table, tmp_path, workers=Workers(elsewhere, remote=True)))
    assert_array_equal(found[:6], [-5, -3, -1, 1, 3, 5])


def test_bad_files_get_one_message_or_are_missing(table, tmp_path):
    (tmp_path / "meters" / "1").write_text("oops")
    with pytest.raises(InputError, match=r"'meter', row 1: .*1 is no reading.*--skip-bad"):
        measured(table, tmp_path)
    (tmp_path / "meters" / "4").unlink()
    with pytest.raises(InputError, match=r"row 4: Cannot read .*4: it does not exist"):
        measured(table, tmp_path)
    with pytest.warns(InputWarning, match="row 1: .* missing"):
        found = readings(*measured(table, tmp_path, skip_bad=True))
    assert_array_equal(found, [-5, np.nan, -1, 1, np.nan, 5, np.nan])


def test_a_source_of_ones_own_is_saved_without_its_code(table, tmp_path):
    table, sources = measured(table, tmp_path)
    schema, raw = Schema.learn(table, sources)
    assert not hasattr(sources["meter"], "mean_")
    with pytest.raises(InputError, match="no code is ever stored"):
        Schema.restore(*schema.save())
    again = Schema.restore(*schema.save(), own={"meter": Meter()})
    assert_array_equal(again.encode(table[:3])["meter"], raw["meter"][:3])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"txt": "file"}, "Did you mean 'text'"),
        ({"text": "file", "colour": 1}, "no option 'colour'"),
    ],
)
def test_an_unknown_kind_or_option_is_refused(table, entry, message):
    with pytest.raises(InputError, match=message):
        Schema.learn(table, {"meter": entry})
