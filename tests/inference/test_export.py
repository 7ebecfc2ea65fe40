import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import zoo
from tests.support import ROOT, mostly_slow, shrunk
from zoo.hub.card import Card
from zoo.inference.export.recurrent import RecurrentNode
from zoo.models.ensemble import create_network
from zoo.recipe import load_recipe


def untrained(recipe, *overrides):
    torch.manual_seed(0)
    resolved = load_recipe(recipe, [*shrunk(recipe), *overrides])
    return zoo.Model(create_network(resolved, 4).eval(), Card(resolved, list("abcd")))


def test_raw_landmarks_give_the_scores_of_predict(pose_run, rows, tmp_path, cli):
    assert (
        "landmarks: float32 (batch, landmarks_frames, 75, 2)"
        in cli("export", pose_run.path, "--out", tmp_path / "m.onnx").out
    )
    session, model = onnxruntime.InferenceSession(tmp_path / "m.onnx"), zoo.load(pose_run)
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["labels"]) == model.labels
    assert json.loads(metadata["signzoo"])["inputs"][0]["layout"] == "mediapipe"
    assert str(ROOT).encode() not in (tmp_path / "m.onnx").read_bytes()
    onnx.checker.check_model(tmp_path / "m.onnx")
    for row, frames in zip(rows[::5], (1, 2, 9, 40, 200), strict=True):
        clip = np.load(row["pose"])
        np.save(tmp_path / "clip.npy", points := clip[np.arange(frames) * len(clip) // frames])
        expected = dict(model.predict(tmp_path / "clip.npy"))
        # As fractions of the frame, in pixels, and with zeros for what is missing.
        batch = np.stack([points, points * np.float32([64, 48]), np.nan_to_num(points)])
        for scores in session.run(["scores"], {"landmarks": batch})[0]:
            assert scores == pytest.approx([expected[label] for label in model.labels], abs=1e-4)


@pytest.mark.parametrize(
    "words",
    mostly_slow(
        [
            "autsl/cnn_fpm_blstm_attention_rgbd",
            "rgb/tsm head=transformer",
            "fusion/rgb_pose streams.pose.backbone=gcn streams.pose.view.face=true",
            "depth/default fusion=late head=gru",
            "pointnet/lstm",
            "pointnet/gesture_map",
            "taf/keyshot",
            "stmap/standardised",
            "ogru/paf sampling.frames=null",
        ]
    ),
)
def test_every_family_exports_with_free_batch_and_length(words, tmp_path):
    # The export itself compares batches of 1 and 3, at two lengths.
    assert zoo.export(untrained(*words.split()), tmp_path / "m.onnx").difference < 1e-4
    for each in onnxruntime.InferenceSession(tmp_path / "m.onnx").get_inputs():
        assert each.shape[:2] == ["batch", f"{each.name}_frames"]


def test_a_wrong_export_is_not_written_over_a_good_file(tmp_path, monkeypatch):
    forward = RecurrentNode.forward
    monkeypatch.setattr(RecurrentNode, "forward", lambda self, x: (forward(self, x)[0] * 0.9, None))
    (tmp_path / "m.onnx").write_text("earlier")
    with pytest.raises(zoo.ZooError, match="differs from PyTorch"):
        zoo.export(untrained("ogru/rnn"), tmp_path / "m.onnx", layout="kinect_v1")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("m.onnx", "earlier")]


def test_mistakes_are_refused_before_any_work(pose_run, tmp_path):
    with pytest.raises(zoo.ZooError, match=r"end in \.onnx"):
        zoo.export(pose_run, pose_run.path / "model.safetensors")
    with pytest.raises(zoo.ZooError, match="did you mean mediapipe"):
        zoo.export(pose_run, tmp_path / "m.onnx", layout="mediapip")
