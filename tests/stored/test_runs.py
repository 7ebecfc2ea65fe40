"""`runs1.zip` and `runs2.zip` hold run folders that versions 0.1.0 and 0.2.0 wrote.

Each has generated data, a finished run, and the same run stopped after one epoch of three.
"""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

import zoo
from tests.support import QUICK, rows_of
from zoo.recipe import loading

DATA = "data/clips.csv"


def unpack(version, folder, monkeypatch):
    with zipfile.ZipFile(Path(__file__).with_name(f"runs{version}.zip")) as archive:
        archive.extractall(folder)
    monkeypatch.chdir(folder)
    return json.loads(Path("expected.json").read_text())


@pytest.fixture(params=[1, 2])
def expected(request, tmp_path, monkeypatch):
    return unpack(request.param, tmp_path, monkeypatch)


def redefine_pose_default(folder, monkeypatch):
    shelf = loading.bundled_recipes()
    changed = shelf["pose/default"].read_text().replace("lr: 0.005", "lr: 0.5")
    (folder / "changed.yaml").write_text(changed)
    shelf["pose/default"] = folder / "changed.yaml"
    monkeypatch.setattr(loading, "bundled_recipes", lambda: shelf)


def test_a_model_gives_the_scores_that_it_gave_then(expected):
    assert dict(zoo.load("finished").predict("data/0.npy")) == pytest.approx(
        dict(expected["scores"]), abs=1e-5
    )


def test_an_unfinished_run_ends_as_it_would_have(expected, tmp_path, monkeypatch):
    redefine_pose_default(tmp_path, monkeypatch)
    (first_epoch,) = rows_of("unfinished/history.csv")
    run = zoo.train("pose/default", DATA, "unfinished", expected["overrides"])
    history = rows_of(run.path / "history.csv")
    assert (len(history), history[0]["seconds"]) == (3, first_epoch["seconds"])
    then = yaml.safe_load(Path("finished/recipe.yaml").read_text())
    then["train"].pop("decode_on_device", None)
    now = asdict(zoo.load(run).card.recipe)
    assert all(now[key].items() >= then[key].items() for key in ("train", "sampling", "head"))
    unbroken = float(rows_of("finished/history.csv")[-1]["train_loss"])
    assert float(history[-1]["train_loss"]) == pytest.approx(unbroken, rel=0.02)


@pytest.mark.parametrize(("recipe", "more"), [("pose/gcn", None), ("pose/default", "train.lr=1")])
def test_another_recipe_or_setting_is_refused(recipe, more, expected):
    overrides = [*expected["overrides"], more] if more else ["train.epochs=3"]
    with pytest.raises(zoo.ZooError, match="holds a run with different"):
        zoo.train(recipe, DATA, "unfinished", overrides)


def test_a_comparison_keeps_the_checkpoint_that_it_began_from(tmp_path, monkeypatch):
    unpack(2, tmp_path, monkeypatch)
    result = zoo.compare(["pose/default.include50"], DATA, "finetuning", ["train.epochs=1"])
    assert len(result.leaderboard) == 1


def test_todays_folders_outlive_a_recipe_but_not_a_changed_command(table, tmp_path, monkeypatch):
    (mine := tmp_path / "mine.yaml").write_text("base: pose/default\ndropout: 0.3")
    run = zoo.train(mine, table, tmp_path / "run", QUICK)
    redefine_pose_default(tmp_path, monkeypatch)
    assert zoo.train(mine, table, run, QUICK[::-1]).finished
    with pytest.raises(zoo.ZooError, match="different"):
        zoo.train(mine, table, run, QUICK[:1])
    mine.write_text("base: pose/default")
    with pytest.raises(zoo.ZooError, match="different"):
        zoo.train(mine, table, run, QUICK)


def test_a_comparison_keeps_its_folds_as_it_grows(tmp_path, monkeypatch):
    """`folds2.zip` is a comparison by signer from version 0.2.0, when they did not rotate."""
    overrides = unpack(2, tmp_path, monkeypatch)["overrides"]
    with zipfile.ZipFile(Path(__file__).with_name("folds2.zip")) as archive:
        archive.extractall()
    (then,), rows = rows_of("folds/leaderboard.csv"), ["pose/default", "pose/default dropout=0"]
    with pytest.raises(zoo.ZooError, match="name one of them too"):
        zoo.compare(rows[1:], DATA, "folds", overrides, folds="signer")
    Path("data/other.csv").write_text(Path(DATA).read_text().replace("wave", "hello"))
    with pytest.raises(zoo.ZooError, match="different data"):
        zoo.compare(rows, "data/other.csv", "folds", overrides, folds="signer")
    for _ in range(2):
        result = zoo.compare(rows, DATA, "folds", overrides, folds="signer", jobs=1)
        assert {e["recipe"]: e["top1"] for e in result.leaderboard}[rows[0]] == float(then["top1"])
    for old in Path("folds/pose-default").glob("*/"):
        new = Path("folds/pose-default-dropout=0", old.name)
        assert len({json.loads((run / "run.json").read_text())["data"] for run in (old, new)}) == 1
