"""The lips and brows, from keypoint files and video to ONNX."""

import math

import numpy as np
import onnxruntime
import pytest
import torch

import zoo
from tests.support import random_pose, seen_by, signer_points, slow, write_table
from zoo.data.producers import pose as producer
from zoo.inference.export.graph import Graph
from zoo.inference.export.inputs import inputs_for
from zoo.pose.conversion import clip_to_skeleton
from zoo.pose.layouts import LAYOUTS
from zoo.pose.skeleton import FACE, INDEX, WITHOUT_FACE, bones_among, mirror_joint
from zoo.views.face import EXPRESSIVE, FaceShape
from zoo.views.keypoints import Keypoints
from zoo.views.signing.view import Signing

SIZE, SIGNS = (640, 360), {"open": 0.1, "shut": 0.0}
VIEWS = {
    "keypoints": {"name": "keypoints", "joints": "sparse", "features": ["shape", "confidence"]},
    "signing": {"name": "signing", "features": ["shape"], "steps": 4},
}


def drawn_face(opening=0.0):
    """`(70, 2)`, the same on both sides, with the eyes' outer corners at x = ±0.5 and y = 0."""
    face = np.zeros((70, 2))
    face[:17] = np.c_[np.linspace(-0.7, 0.7, 17), np.sin(np.linspace(0, np.pi, 17))]
    face[17:27] = np.c_[np.linspace(-0.6, 0.6, 10), np.full(10, -0.2)]
    face[[36, 39, 42, 45], 0], face[33, 1] = (-0.5, -0.2, 0.2, 0.5), 0.5
    for first, count, size in ((48, 12, 0.3), (60, 8, 0.2)):
        angles = np.arange(count) * 2 * np.pi / count  # from the right corner, over the top
        lips = np.c_[-size * np.cos(angles), 0.7 - (size / 4 + opening) * np.sin(angles)]
        face[first : first + count] = lips
    return face


def signer(sign, seed, layout="mediapipe_holistic"):
    """Points in pixels. The seed alone decides all but the mouth."""
    random, plain = np.random.default_rng(seed), signer_points(frames=6, size=SIZE, seed=seed)
    joints = dict(zip(LAYOUTS["mediapipe"].joints, plain.swapaxes(0, 1) * SIZE, strict=True))
    span = 0.25 * np.linalg.norm(joints["left_shoulder"][0] - joints["right_shoulder"][0])
    face = drawn_face(SIGNS[sign]) - (0, 0.4) + random.normal(0, 0.01, (6, 70, 2))
    joints |= {name: joints["nose"] + span * face[:, n] for n, name in enumerate(FACE)}
    nowhere = np.full((6, 2), np.nan)
    points = np.stack([joints.get(name, nowhere) for name in LAYOUTS[layout].joints], 1)
    if LAYOUTS[layout].third == "confidence":
        points = np.concatenate([points, np.full_like(points[..., :1], 0.8)], 2)
    return points.astype(np.float32)


def saved(path, sign, seed, layout="mediapipe_holistic"):
    np.savez(path, points=signer(sign, seed, layout), layout=layout, width=SIZE[0], height=SIZE[1])
    return path


def trained(folder, layout, epochs):
    rows = [
        {"pose": saved(folder / f"{sign}{n}.npz", sign, n, layout), "label": sign, "split": split}
        | {"id": f"{sign}{n}"}  # or the folder's name would decide which clips validate
        for n, split in enumerate(["train"] * 8 + ["test"] * 4)
        for sign in SIGNS
    ]
    overrides = [
        f"streams.{name}={ {'view': view | {'face': True}, 'backbone': 'flatten'} }"
        for name, view in VIEWS.items()
    ]
    overrides += ["streams.pose=null", "fusion=scores", "head.pool=mean", "sampling.frames=4"]
    overrides += [f"train={{epochs: {epochs}, batch_size: 16, optimizer: adam, lr: 0.02}}"]
    table = write_table(folder / "clips.csv", rows)
    return zoo.load(zoo.train("pose/quick", table, folder / "run", overrides))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("face"), "mediapipe_holistic", 100)


def test_face_shapes_by_hand_wherever_the_head_is():
    cos, sin = math.cos(0.4), math.sin(0.4)
    moved = 7 * drawn_face() @ np.array([[cos, sin], [-sin, cos]]) + (3, -2)
    shape = FaceShape()(torch.tensor(moved)[..., None, None])[..., 0, 0]
    found = dict(zip(EXPRESSIVE, (shape / 5).tolist(), strict=True))
    assert found["face54"] == pytest.approx([0.3, 0.7 - 0.5])
    assert found["face17"] == pytest.approx([-0.6 + 0.35, -0.2])
    assert found["face26"] == pytest.approx([0.6 - 0.35, -0.2])


@pytest.mark.parametrize(
    "view", [Keypoints(features=["shape"], axes=2, face=True), Signing(face=True)], ids=type
)
def test_a_mirror_raises_the_other_brow_and_corner_of_the_mouth(view):
    def shape(raised, mirror):
        pose, face = random_pose(1, face=True), drawn_face()
        face[raised, 1] -= 0.1
        pose[0, 0, WITHOUT_FACE:, :2] = torch.tensor(face)
        return seen_by(view.eval(), mirror, pose=pose)[0, 8 if isinstance(view, Signing) else 0]

    rows = slice(-61, None) if isinstance(view, Signing) else slice(-30, None)
    right, left = [17, 18, 48, 59], [26, 25, 54, 55]
    torch.testing.assert_close(shape(right, True)[rows], shape(left, False)[rows])
    assert (shape(right, True)[rows] - shape(right, False)[rows]).abs().max() > 0.3


def test_the_faces_bones_are_alike_on_both_sides():
    names = ("nose", *EXPRESSIVE)
    bones = {(names[parent], names[child]) for parent, child in bones_among(names)}
    assert bones == {tuple(map(mirror_joint, bone)) for bone in bones}
    assert sum(parent == "nose" for parent, _ in bones) == 3


def test_the_face_only_adds_to_what_the_views_give():
    pose = random_pose(6, face=True)
    for kind in (Keypoints, Signing):
        old = seen_by(kind().eval(), pose=pose[:, :, :WITHOUT_FACE])
        faceless = pose.clone()
        faceless[:, :, WITHOUT_FACE:] = torch.nan
        for given, shows in ((pose, True), (faceless, False)):
            same, face = seen_by(kind(face=True).eval(), pose=given).tensor_split([old.shape[2]], 2)
            torch.testing.assert_close(same, old)
            assert face.any() == shows


@pytest.mark.parametrize("layout", ["mediapipe_holistic", "openpose", "coco_wholebody"])
def test_signs_that_differ_only_in_the_mouth_are_told_apart(model, layout, tmp_path):
    for seed in range(20, 24):
        pair = [
            clip_to_skeleton(signer(sign, seed, layout), LAYOUTS[layout], SIZE) for sign in SIGNS
        ]
        np.testing.assert_array_equal(*(pose[:, : INDEX["face48"]] for pose in pair))
        for sign in SIGNS:
            assert model.predict(saved(tmp_path / "clip.npz", sign, seed, layout))[0][0] == sign


@pytest.mark.parametrize("stream", range(len(VIEWS)), ids=list(VIEWS))
def test_each_view_tells_them_apart_alone(model, stream):
    layout = LAYOUTS["mediapipe_holistic"]
    poses = [clip_to_skeleton(signer(s, n), layout, SIZE) for n in range(20, 26) for s in SIGNS]
    mask = torch.ones(12, 6, dtype=torch.bool)
    features = model.network.streams[list(VIEWS)[stream]](
        {"pose": torch.tensor(np.stack(poses))}, mask, ~mask[:, 0]
    )
    chosen = model.network.readouts[stream](*features).argmax(1)
    assert [model.labels[n] for n in chosen] == list(SIGNS) * 6


def test_a_model_that_always_saw_a_face_refuses_a_clip_without(model, tmp_path):
    with pytest.raises(zoo.ZooError, match="shows no face"):
        model.predict(saved(tmp_path / "clip.npz", "open", 0, "mediapipe"))


def test_the_face_is_tracked_in_video(model, rows, tmp_path, monkeypatch):
    class Tracker:
        def __init__(self, bundle, face):
            self.face = face

        def track(self, frames, times):
            points = signer("shut", 30)[np.arange(len(times)) * 6 // len(times)] / 10
            points[:, 33:501] += 0 if self.face else np.nan
            return points

    (tmp_path / "bundle.task").write_text("read by no one")
    monkeypatch.setenv("ZOO_POSE_MODEL", str(tmp_path / "bundle.task"))
    monkeypatch.setattr(producer, "Tracker", Tracker)
    assert model.predict(rows[0]["rgb"])[0][0] == "shut"
    videos = [{key: row[key] for key in ("rgb", "label")} | {"split": "train"} for row in rows[:4]]
    table = write_table(tmp_path / "videos.csv", videos)
    module, _ = zoo.build("demo/pose", table, ["streams.pose.view.face=true"])
    assert module.card.inputs.has_face


def test_without_faces_in_training_a_model_takes_the_usual_input(tmp_path):
    model = trained(tmp_path, "mediapipe", 1)
    with_face, without = (
        dict(model.predict(saved(tmp_path / "clip.npz", "open", 0, layout)))
        for layout in ("mediapipe_holistic", "mediapipe")
    )
    assert with_face == pytest.approx(without)
    (only,) = inputs_for(model.network, model.card, None, None)
    assert (only.name, only.layout.name) == ("landmarks", "mediapipe")


def test_the_module_that_is_exported_reads_the_mouth(model):
    graph = Graph(model, inputs_for(model.network, model.card, None, None), ["scores"]).eval()
    (scores,) = graph([torch.tensor(np.stack([signer(sign, 30) for sign in SIGNS]))])
    assert [model.labels[n] for n in scores.argmax(1)] == list(SIGNS)


@slow
def test_onnx_reads_the_mouth(model, tmp_path):
    zoo.export(model, tmp_path / "m.onnx")
    batch = {"landmarks_with_face": np.stack([signer(sign, 30) for sign in SIGNS])}
    (scores,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["scores"], batch)
    assert [model.labels[n] for n in scores.argmax(1)] == list(SIGNS)
