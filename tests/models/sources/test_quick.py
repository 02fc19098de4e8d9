import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from deepsplit import AnchoredEnsembleRegressor, DeepSplitClassifier, DeepSplitRegressor
from models.quick import load_quick, save_quick
from pipeline._cli import main

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(150, 3)), columns=["a", "b", "c"])
TABLE["kind"] = RNG.choice(["x", "y"], 150)
Y = TABLE["a"] + TABLE["b"] + RNG.normal(size=150) / 3
PARTS = {"first": TABLE[["a", "kind"]], "second": TABLE[["b"]], "third": TABLE[["c"]]}
STEPS = PARTS | {"steps": RNG.normal(size=(150, 5, 2))}


def stored(model, folder):
    model.save(folder)
    save_quick(model, folder)
    return folder


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (DeepSplitRegressor(bounds=(-1, None)), PARTS, Y),
        (DeepSplitRegressor(set_aside=True), STEPS, Y),
        (DeepSplitClassifier(set_aside="all"), PARTS, np.where(Y > 0, "AD", "HC")),
        (AnchoredEnsembleRegressor(), PARTS, Y),
    ],
)
def test_it_answers_as_the_estimator_does(model, X, y, tmp_path):
    model.set_params(n_members=2, epochs=5, random_state=0).fit(X, y)
    quick = load_quick(stored(model, tmp_path / "model"))
    assert not hasattr(quick, "fit")
    new = {name: part[:40] * 1 for name, part in X.items()}
    new["second"] = new["second"] + np.r_[9, 9, np.nan, np.full(37, 0.01)][:, None]
    assert model.predict_dist(new).suspect[0] == "second"
    for ask in (
        lambda m: m.predict_dist(new).to_frame(),
        lambda m: m.predict_dist(new, without="third", set_aside=False).to_frame(),
        lambda m: m.explain(new),
        lambda m: pd.DataFrame(m.source_features(new)["first"]),
    ):
        pd.testing.assert_frame_equal(ask(quick), ask(model), atol=1e-4, check_dtype=False)


def test_a_spare_file_that_is_damaged_or_of_another_model_is_passed_over(
    fitted, quick, draw, tmp_path
):
    spare = stored(fitted, tmp_path / "one") / "litert.npz"
    quick(random_state=5).fit(*draw(60, 0)).save(tmp_path / "other")
    shutil.copy(spare, tmp_path / "other")
    spare.write_bytes(spare.read_bytes()[:-500])
    for name in ("one", "other"):
        assert isinstance(load_quick(tmp_path / name), DeepSplitRegressor)


def test_predict_and_monitor_load_no_tensorflow_and_keep_every_column(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.assign(y=Y).to_csv("log.csv", index=False)
    assert not main(
        [
            "tabular",
            "--data",
            "log.csv",
            "--target",
            "y",
            "--epochs",
            "5",
            "--members",
            "2",
            "--out",
            "run",
        ]
    )
    commands = {
        n: f"{n} --model run --data log.csv --out {n}".split() for n in ("predict", "monitor")
    }
    script = (
        "import sys; from pipeline._cli import main\n"
        f"assert not any(map(main, {[*commands.values()]}))\n"
        "assert not {'keras', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    (tmp_path / "run" / "model" / "litert.npz").unlink()
    for name, command in commands.items():
        without = pd.read_csv(f"{name}/predictions.csv")
        assert not main(command)
        pd.testing.assert_frame_equal(without, pd.read_csv(f"{name}/predictions.csv"), atol=1e-3)
