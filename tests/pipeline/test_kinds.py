"""Text, photos, windows and a new kind of source, from a table to a saved model."""

import json
import re
import shlex
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import deepsplit
from features import sources
from features.sources import image
from pipeline._cli import main
from pipeline._report.report import Section

pytestmark = pytest.mark.slow

GUIDE = (Path(__file__).parents[2] / "docs" / "guide-table.md").read_text(encoding="utf-8")
QUICK = ["--members", "2", "--epochs", "30", "--no-latency", "--jobs", "1", "--quiet"]
NEW_KIND = """
from features.source import Source


class Grid(Source):
    kind = "grid"

    @classmethod
    def recognises(cls, cells, folder):
        return cells.str.fullmatch(r"E\\d+N\\d+").all()

    def measure(self, row):
        east, north = row[self.columns[0]][1:].split("N")
        return {"east": int(east), "north": int(north)}
"""


@pytest.fixture(scope="module", autouse=True)
def only_our_figures():
    draw = Section.figure
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Section,
            "figure",
            lambda self, *parts: draw(self, *parts) if "windows" in parts[1] else self,
        )
        yield


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    """A tiny image encoder, which stands in for the default, and a tiny text encoder."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("encoders")
    torch.manual_seed(0)
    size = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=32, patch_size=8, intermediate_size=16, **size)
    transformers.ViTModel(config, add_pooling_layer=False).save_pretrained(folder / "image")
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
    (folder / "image" / "preprocessor_config.json").write_text(json.dumps(settings))
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "oak", "pine", "walnut", "plastic"]
    config = transformers.BertConfig(vocab_size=len(words), intermediate_size=16, **size)
    transformers.BertModel(config).save_pretrained(folder / "text")
    (folder / "text" / "vocab.txt").write_text("\n".join(words))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(image, "IMAGE_ENCODER", str(folder / "image"))
        yield folder


@pytest.fixture(scope="module")
def shop(tmp_path_factory, encoders):
    """The guide's files, with fewer chairs, and with a recording of how each one creaks."""
    with chdir(folder := tmp_path_factory.mktemp("shop")):
        script = re.search(r"```python\n(.*?)```", GUIDE, re.S)[1]
        exec(script.replace("CHAIRS = 300", "CHAIRS = 150"), {})
        rng = np.random.default_rng(0)
        for file in ("chairs.csv", "new.csv"):
            table = pd.read_csv(file)
            table["description"] += " <b>now</b>"
            table["creak"] = [f"photos/{n}.npy" for n in table["id"]]
            for path, age in zip(table["creak"], table["age"], strict=True):
                np.save(path, rng.normal(0, 1 + age / 10, (24, 2)))
            table.to_csv(file, index=False)
        train, predict = (shlex.split(line) for line in re.findall("(?m)^deepsplit (.*)", GUIDE))
        assert main([*train, *QUICK]) == 0
        assert main([*predict, "--quiet"]) == 0
    return folder


def test_the_guides_table_is_read_and_forecast(shop):
    assert deepsplit.load(shop / "runs/chairs").schema_.given.keys() == {
        *("cluster_1", "description", "photo", "creak")
    }
    metrics = json.loads((shop / "runs/chairs/metrics.json").read_text())
    assert metrics["test"]["r2"] > 0.5  # age alone gives about 0.1
    new = pd.read_csv(shop / "runs/new/predictions.csv")
    assert new["suspect"][3] == "photo"
    assert (new["upper"] / new["lower"]).idxmax() == 2  # the chair with no description


def test_the_report_shows_terms_photos_and_windows(shop):
    page = (shop / "runs/chairs/report.html").read_text(encoding="utf-8")
    assert re.search(">Higher<.{0,200}walnut.*>Lower<.{0,200}plastic", page, re.S)
    assert page.count("data:image/jpeg") == 6
    assert "Typical windows of creak" in page
    assert "<b>now" not in page


def test_python_gives_what_predict_gave_and_explains_it(shop, monkeypatch):
    monkeypatch.chdir(shop)
    model, new = deepsplit.load("runs/chairs"), pd.read_csv("new.csv")
    assert_allclose(model.predict(new), pd.read_csv("runs/new/predictions.csv")["mean"], rtol=1e-4)
    parts = model.explain(new)
    assert_allclose(parts.sum(axis=1), model.predict(new), rtol=1e-3)
    assert parts["description"][2] == 0


def test_the_export_measures_windows_itself(shop, monkeypatch):
    from ai_edge_litert.interpreter import Interpreter

    monkeypatch.chdir(shop)
    model, new = deepsplit.load("runs/chairs"), pd.read_csv("new.csv")
    model.export("chairs.tflite")
    inputs = json.loads(Path("chairs.json").read_text())["inputs"]
    assert "measures" in json.dumps(inputs)
    row = {name: values[:1] for name, values in model.raw_inputs(new).items()}
    assert_allclose(row["creak"][0], np.load(new["creak"][0]), rtol=1e-6)
    found = Interpreter("chairs.tflite").get_signature_runner()(**row)
    assert_allclose(found["mean"][0], model.predict(new)[0], rtol=1e-3)


def test_a_bad_photo_stops_a_run_or_is_missing(shop, tmp_path, capsys):
    table = pd.read_csv(shop / "new.csv")
    table.loc[1, "photo"] = "chairs.csv"
    table.to_csv(shop / "bad.csv", index=False)
    command = ["predict", "--model", shop / "runs/chairs", "--data", shop / "bad.csv"]
    command = [*map(str, command), "--out", str(tmp_path / "out"), "--quiet"]
    assert main(command) == 2
    assert re.search(r"bad.csv: .*row 3: .*chairs.csv is no image", capsys.readouterr().err)
    assert main([*command, "--skip-bad"]) == 0
    novelty = pd.read_csv(tmp_path / "out/predictions.csv")["novelty_photo"]
    assert novelty.isna().tolist() == [False, True, False, False]


def test_a_text_encoder_joins_the_terms_and_is_pinned(shop, encoders):
    from features.schema import Schema

    table = pd.read_csv(shop / "chairs.csv")
    text = deepsplit.TextSource("description", model=encoders / "text")
    schema = Schema.learn(table[["description"]], {"text": text}, y=table["price"])[0]
    again = Schema.restore(*schema.save())
    source = again.fitted["text"]
    assert re.fullmatch(r".*text@[0-9a-f]+", source.model)
    assert len(again.measured["text"].reduction["slopes"]) == len(source.idf_) + 16
    assert_allclose(again.encode(table[:5])["text"], schema.encode(table[:5])["text"])


def test_a_new_kind_of_source_is_one_file(tmp_path, monkeypatch, request):
    (tmp_path / "grid.py").write_text(NEW_KIND)
    monkeypatch.setattr(sources, "__path__", [*sources.__path__, str(tmp_path)])
    request.addfinalizer(lambda: sys.modules.pop("features.sources.grid", None))
    monkeypatch.chdir(tmp_path)
    east, north, size = np.random.default_rng(0).integers(100, size=(3, 150))
    X = pd.DataFrame(
        {"plot": [f"E{e}N{n}" for e, n in zip(east, north, strict=True)], "size": size}
    )
    X.assign(rent=(rent := 2.0 * east - north + size / 10)).to_csv("plots.csv", index=False)

    model = deepsplit.DeepSplitRegressor(n_members=2, epochs=30, random_state=0)
    model.fit(X[:120], rent[:120]).save("saved")
    assert deepsplit.load("saved").score(X[120:], rent[120:]) > 0.9

    Path("sources.yaml").write_text("where: {grid: [plot]}\nsize: [size]")
    flags = ["--data", "plots.csv", "--target", "rent", "--sources", "sources.yaml"]
    assert main(["tabular", *flags, "--out", "run", *QUICK]) == 0
    assert main(["predict", "--model", "run", "--data", "plots.csv", "--out", "new"]) == 0
    assert np.corrcoef(pd.read_csv("new/predictions.csv")["mean"], rent)[0, 1] > 0.95
