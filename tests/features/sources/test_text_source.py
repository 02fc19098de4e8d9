import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from features.schema import Schema
from features.sources import find_kinds
from features.sources.text import TextSource

RNG = np.random.default_rng(0)
SCRIPTS = {
    "latin": (" ", ["the pump", "runs", "today", "again", "in hall two"], "leaking", "quiet"),
    "chinese": ("", ["水泵", "今天", "二号厅", "运行", "再次"], "漏油", "安静"),
    "thai": ("", ["ปั๊มน้ำ", "วันนี้", "ทำงาน", "อีกครั้ง", "ในห้อง"], "รั่วซึม", "เงียบดี"),
    "hindi": (" ", ["पंप", "आज", "चल रहा", "फिर से", "कमरे में"], "काला", "किला"),
}


def notes(script, rows):
    space, filler, bad, good = SCRIPTS[script]
    is_fault = RNG.random(rows) < 0.5
    texts = [
        space.join(RNG.permutation([*RNG.choice(filler, 4), bad if fault else good]))
        for fault in is_fault
    ]
    return pd.DataFrame({"note": texts}), pd.Series(is_fault, dtype="category")


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_in_any_script_is_found_and_learnt_from(script):
    (X, y), (new, truth) = notes(script, 80), notes(script, 60)
    schema = Schema.learn(X, y=y)[0]
    assert schema.given == {"note": {"text": ["note"]}}
    assert roc_auc_score(truth, schema.encode(new)["note"][:, 0]) > 0.98


def test_no_term_of_under_five_people_is_saved():
    X, y = notes("latin", 80)
    X.loc[:11, "note"] += " ask Wojciechowska"
    people = np.r_[np.arange(12) % 4, np.arange(4, 72)]

    def saved(groups):
        return json.dumps(Schema.learn(X, y=y, groups=groups)[0].save()[0])

    assert "wojciechowska" in saved(None)
    assert "leaking" in saved(people)
    assert "woj" not in saved(people)


def test_terms_are_weighed_as_tf_idf():
    source, texts = TextSource("note"), ["x x y"] * 5 + ["x z"] * 5
    measured = source.measure_batch([{"note": text} for text in texts])
    source.fit(measured, None, np.arange(10))
    row = dict(zip(source.words_, source.transform(measured[:1]).toarray()[0], strict=False))
    rare = 1 + np.log(11 / 6)
    expected = np.array([1 + np.log(2), rare, rare, rare, 0])
    found = [row[term] for term in ("x", "y", "x x", "x y", "z")]
    assert_allclose(found, expected / np.linalg.norm(expected), rtol=1e-6)


def test_empty_text_is_missing_and_foreign_text_lies_far_off():
    X, y = notes("latin", 80)
    schema, raw = Schema.learn(X, y=y)
    new = schema.encode(pd.DataFrame({"note": ["  ", None, "Ölwechsel überfällig"]}))["note"]
    assert np.isnan(new[:2]).all()
    assert new[2, 1] < raw["note"][:, 1].min() - 1


def test_text_with_no_shared_term_gives_no_estimate():
    X = pd.DataFrame({"note": [chr(0x4E00 + n) for n in range(12)]})
    raw = Schema.learn(X, {"note": TextSource("note")}, y=pd.Series(np.arange(12.0)))[1]
    assert (raw["note"][:, 0] == 0).all()


FIRST = ["Amara", "Jonas", "Mei", "Tomás", "Priya", "Olek"]
LAST = ["van der Berg", "Ann Whitlock", "de la Cruz", "Lee Okafor", "Marie Dubois"]
PEOPLE = [f"{first} {last}" for first in FIRST for last in LAST]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("contact", PEOPLE),
        ("contact", [name.upper() for name in PEOPLE]),
        ("full_name", [name.lower() for name in PEOPLE]),
        ("where", [f"{n} Upper {first} Terrace, North Ashby" for n, first in enumerate(FIRST * 5)]),
        ("where", [f"{n} old {first.lower()} road, ashby" for n, first in enumerate(FIRST * 5)]),
        ("key", [f"ab{n}-cdef-{n}f3e-beef-face" for n in range(30)]),
        ("mail", [f"first.last.{n}@post.example" for n in range(30)]),
        ("link", [f"https://shop.example/a/b/{n}.jpg" for n in range(30)]),
        ("origin", [f"run{n}.csv" for n in range(30)]),
        ("answer", ["I agree with this", "I do not agree", "I do not know"] * 10),
    ],
)
def test_names_ids_addresses_and_categories_are_no_kind(column, cells):
    assert find_kinds(pd.DataFrame({column: cells}), Path()) == {}


def test_titles_are_text_though_they_have_capitals():
    titles = [
        f"{a} {b} Coat" for a in ("Very", "Too", "Not", "So") for b in ("Warm", "Thin", "Red")
    ]
    assert list(find_kinds(pd.DataFrame({"Review Title": titles, "contact": titles}))) == [
        "Review Title"
    ]


def test_a_list_of_text_columns_is_one_text_source_unless_they_are_categorical():
    X, y = notes("latin", 80)
    X["title"] = X["note"][::-1].to_numpy()
    sources = {"log": ["note", "title"]}
    assert Schema.learn(X, sources, y=y)[0].given == {"log": {"text": ["note", "title"]}}
    with pytest.warns(UserWarning, match="tells the model nothing"):
        assert Schema.learn(X.astype("category"), sources, y=y)[0].given == sources


def test_a_source_that_training_never_saw_is_always_missing():
    X, y = notes("latin", 12)
    X["size"], sources = np.arange(12.0), {"note": TextSource("note"), "size": ["size"]}
    schema = Schema.restore(*Schema.learn(X.assign(note=None), sources, y=y)[0].save())
    assert np.isnan(schema.encode(X)["note"]).all()
