import shutil

import numpy as np
import pytest

import zoo
from tests.support import QUICK, mostly_slow, rows_of, shrunk, write_table
from zoo.synthetic.dataset import write_video


@pytest.mark.parametrize("recipe", ["demo/fusion", "autsl/cnn_fpm_lstm_rgbd", "pointnet/lstm"])
def test_the_model_file_alone_agrees_with_the_runs_predictions(recipe, rows, tmp_path, empty_cache):
    run = zoo.train(
        recipe, write_table(tmp_path / "clips.csv", rows), tmp_path / "run", shrunk(recipe)
    )
    expected = rows_of(run.path / "predictions.csv")
    shutil.move(run.path / "model.safetensors", tmp_path / "alone")
    shutil.rmtree(run.path)
    shutil.rmtree(empty_cache)
    model, by_id = zoo.load(tmp_path / "alone"), {row["id"]: row for row in rows}
    for row in expected:
        (best,) = model.predict({m: by_id[row["id"]][m] for m in ("rgb", "depth", "pose")}, top=1)
        assert best == (row["predicted"], pytest.approx(float(row["score"]), abs=1e-4))
    assert not empty_cache.exists()


def test_bare_keypoints_like_the_training_clips_score_as_they_do(pose_run, table, tmp_path):
    model, row = zoo.load(pose_run), rows_of(pose_run.path / "predictions.csv")[0]
    file = table.parent / row["id"].replace("rgb/", "pose/").replace(".mp4", ".npy")
    expected = (row["predicted"], pytest.approx(float(row["score"]), abs=1e-5))
    assert model.predict(file)[0] == expected
    np.save(tmp_path / "portrait.npy", np.load(file) * (64 / 64, 48 / 128))
    assert model.predict(tmp_path / "portrait.npy", size=(64, 128))[0] == expected


def test_odd_clips_give_finite_scores_or_a_named_error(pose_run, rows, tmp_path):
    model, points = zoo.load(pose_run), np.load(rows[0]["pose"])
    for odd in (points[:1], points[:, [*range(25), *range(33, 75)]]):
        np.save(tmp_path / "odd.npy", odd)
        assert sum(p.score for p in model.predict(tmp_path / "odd.npy")) == pytest.approx(1)
    np.save(tmp_path / "empty.npy", np.zeros_like(points))
    with pytest.raises(zoo.ZooError, match=r"empty\.npy: nobody"):
        model.predict(tmp_path / "empty.npy")


@pytest.mark.parametrize(
    "fusion", mostly_slow(["scores", "{name: late, drop: 0.5}", "{name: concat, drop: 0.5}"])
)
def test_a_fused_model_predicts_with_an_input_absent(fusion, table, rows, tmp_path):
    overrides = [
        *QUICK,
        "train.epochs=40",
        "streams.rgb=null",
        "streams.depth.view.size=16",
        f"fusion={fusion}",
    ]
    run = zoo.train("demo/fusion", table, tmp_path / "run", overrides)
    poses = [
        {key: value for key, value in row.items() if key not in ("rgb", "depth")} for row in rows
    ]
    metrics = zoo.evaluate(run, write_table(tmp_path / "poses.csv", poses), skip_bad=True)
    assert metrics["test"]["top1"] > 0.8
    assert "without the depth stream" in metrics["notes"][0]
    assert zoo.load(run).predict(rows[0]["pose"])[0].label == rows[0]["label"]


def test_close_ups_never_answer_from_their_places_alone(table, rows, tmp_path):
    model = zoo.load(zoo.train("rgb/hands", table, tmp_path, shrunk("rgb/hands")))
    assert len(model.predict({modality: rows[0][modality] for modality in ("rgb", "pose")})) == 3
    with pytest.raises(zoo.ZooError, match="rgb"):
        model.predict(rows[0]["pose"])


def test_a_model_that_needs_an_absent_input_says_so(table, rows, tmp_path):
    run = zoo.train(
        "demo/fusion", table, tmp_path, [*shrunk("demo/fusion"), "fusion={name: concat, drop: 0}"]
    )
    with pytest.raises(zoo.ZooError, match="it has pose, not rgb"):
        zoo.load(run).predict(rows[0]["pose"])


def test_a_depth_model_takes_grey_video_but_not_colour(table, rows, tmp_path):
    model = zoo.load(zoo.train("demo/depth", table, tmp_path / "run", shrunk("demo/depth")))
    write_video(tmp_path / "grey.mp4", np.full((4, 32, 32, 3), 90, np.uint8))
    assert len(model.predict(tmp_path / "grey.mp4")) == 3
    with pytest.raises(zoo.ZooError, match="it has rgb, not depth"):
        model.predict(rows[0]["rgb"])
