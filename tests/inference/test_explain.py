import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import sync_playwright

import zoo
from tests.support import QUICK, shrunk
from zoo.inference.explain import figure
from zoo.inference.explain.wording import describe_joint
from zoo.pose.layouts import LAYOUTS
from zoo.pose.skeleton import JOINTS, mirror_joint
from zoo.synthetic.dataset import write_video

RIGHT_WRIST, LEFT_WRIST = map(LAYOUTS["mediapipe"].joints.index, ("right_wrist", "left_wrist"))
RIGHT_HAND = slice(54, 75)  # in MediaPipe's order
LABELS = ["شكرا <b>&", r"नमस्ते $\x{$", "你好</td><script>"]


def waves(rows):
    return [row for row in rows if row["label"] == "wave"][::2]


def test_keypoint_evidence_lies_on_the_moving_hand_while_it_moves(pose_run, rows, tmp_path, cli):
    for number, row in enumerate(waves(rows)):
        clip = np.load(row["pose"])
        resting = np.repeat(clip[:1], len(clip), 0)
        resting = resting + np.random.default_rng(0).normal(0, 0.003, resting.shape)
        np.save(tmp_path / "late.npy", np.concatenate([resting, clip]))
        cli("explain", pose_run.path, tmp_path / "late.npy", "--out", tmp_path / str(number))
        (figures,) = (tmp_path / str(number)).glob("*.json")
        stream = json.loads(figures.read_text())["streams"]["pose"]
        weights = stream.get("attention") or stream["evidence"]
        assert sum(weights[len(weights) // 2 :]) > 0.8
        assert min(stream["attended"]) >= len(weights) // 2
        assert sum(v for joint, v in stream["joints"].items() if joint.startswith("right")) > 0.7
        assert Image.open(figures.with_suffix(".png")).width > 1000


def test_a_left_handed_signers_evidence_is_on_the_left_hand(pose_run, rows, tmp_path):
    joints = LAYOUTS["mediapipe"].joints
    clip = np.load(waves(rows)[0]["pose"])[:, [joints.index(mirror_joint(name)) for name in joints]]
    np.save(tmp_path / "left.npy", clip * (-1, 1) + (1, 0))
    figures = zoo.explain(pose_run, tmp_path / "left.npy", tmp_path).picture.with_suffix(".json")
    shares = json.loads(figures.read_text())["streams"]["pose"]["joints"]
    assert sum(share for joint, share in shares.items() if joint.startswith("left")) > 0.7


def test_heat_on_frames_is_nearer_the_moving_hand_than_the_resting_one(table, rows, tmp_path):
    settings = [
        "train.epochs=40",
        "train.batch_size=6",
        "streams.depth.neck=grid",
        "streams.depth.view.fit=pad",
    ]
    model = zoo.load(zoo.train("demo/depth", table, tmp_path / "run", settings))
    moving, resting = [], []
    for row in waves(rows):
        evidence = zoo.explain(model, row["depth"], tmp_path).streams["depth"]
        assert evidence.frames_are_attention
        clip = np.load(row["pose"])
        for frame in range(2, 6):
            wrists = clip[int((frame + 0.5) / 8 * len(clip)), [RIGHT_WRIST, LEFT_WRIST]]
            for found, (x, y) in zip((moving, resting), wrists * (48, 36) + (0, 6), strict=True):
                found.append(evidence.heat[frame, min(int(y), 47), int(x)])
    assert np.mean(moving) > 1.5 * np.mean(resting)


def test_a_transformers_heat_lies_on_its_patch_in_a_wide_picture(table, rows, tmp_path):
    changes = ["view={name: hands, size: 32}", "backbone.model=test_vit", "backbone.shift=0"]
    changes = [f"streams.rgb.{change}" for change in (*changes, "backbone.pretrained=false")]
    run = zoo.train("rgb/tsm", table, tmp_path / "run", [*QUICK, *changes, "sampling.frames=2"])
    model = zoo.load(run)
    only = torch.zeros(8).index_fill(0, torch.tensor(3), 1)  # the top right of 2×4 patches
    model.network.streams["rgb"].backbone.register_forward_hook(
        lambda _, __, maps: maps * only.view(maps.shape[3:])
    )
    files = {modality: rows[0][modality] for modality in ("rgb", "pose")}
    heat = zoo.explain(model, files, tmp_path).streams["rgb"].heat.sum(0)
    assert heat[:16, 48:].mean() > 3 * heat[:16, :16].mean() + heat[16:].mean()


def test_grad_cam_is_the_equation_of_selvaraju_et_al(table, rows, tmp_path):
    model = zoo.load(zoo.train("taf/hue", table, tmp_path / "run", shrunk("taf/hue")))
    result = zoo.explain(model, rows[0]["pose"], tmp_path)
    evidence, network = result.streams["pose"], model.network
    assert evidence.method == "Grad-CAM"
    maps = network.streams["pose"].backbone(
        evidence.seen[None], torch.ones(1, 1, dtype=torch.bool)
    )[0]
    # After average pooling, a map's mean gradient is its weight in the classifier.
    weights = network.readouts[0].classifier.weight
    own = weights[model.labels.index(result.predictions[0].label)] - weights.mean(0)
    cam = (own[:, None, None] * maps).sum(1, keepdim=True).relu()
    cam = torch.nn.functional.interpolate(cam, evidence.heat.shape[1:], mode="bilinear")[:, 0]
    assert torch.allclose(evidence.heat, cam / cam.max(), atol=1e-4)


@pytest.mark.parametrize(
    "recipe",
    [
        "fusion/depth_pose",
        "demo/fusion",
        "pointnet/gesture_map",
        "stmap/normalised",
        "ogru/paf",
        "rgb/tsm",
    ],
)
def test_every_kind_of_stream_is_explained(recipe, table, rows, tmp_path):
    model = zoo.load(zoo.train(recipe, table, tmp_path / "run", shrunk(recipe)))
    model.labels[:] = [r"$\broken{", "你好", "b"]
    result = zoo.explain(model, {m: rows[0][m] for m in ("rgb", "depth", "pose")}, tmp_path)
    assert result.streams.keys() == set(model.network.streams)
    for evidence in result.streams.values():
        assert evidence.frames.sum() == pytest.approx(1)
        assert 0 <= evidence.heat.min() <= evidence.heat.max() <= 1
    assert Image.open(result.picture).format == "PNG"


@pytest.fixture
def drawn(monkeypatch):
    """The Matplotlib figures that an explanation is made of."""
    figures, canvas = [], figure.FigureCanvasAgg
    monkeypatch.setattr(figure, "FigureCanvasAgg", lambda own: figures.append(own) or canvas(own))
    return figures


def row_of_tiles(drawn, caption):
    for axes in (each.axes for each in drawn):
        for place, first in enumerate(axes):
            if first.get_ylabel() == caption:
                return axes[place : place + 8]
    return []


def test_frames_and_close_ups_are_those_of_the_stated_times(pose_run, rows, tmp_path, drawn):
    """Nobody is there for the first second. Blue counts the frames, and red marks the hand."""
    pose = np.load(waves(rows)[0]["pose"])
    pose = np.concatenate([np.full((10, *pose.shape[1:]), np.nan), pose])
    frames = np.zeros((len(pose), 240, 320, 3), np.uint8)
    for number, (frame, points) in enumerate(zip(frames, pose, strict=True)):
        frame[..., 2] = 5 * number
        if number >= 10:
            x, y = (points[RIGHT_HAND].mean(0) * (320, 240)).astype(int)
            frame[max(y - 12, 0) : y + 12, x - 12 : x + 12, 0] = 255
    files = {"rgb": tmp_path / "a.mkv", "pose": tmp_path / "a.npy"}
    write_video(files["rgb"], frames, "ffv1", "bgr0", fps=10)
    np.save(files["pose"], pose)

    result = zoo.explain(pose_run, files, tmp_path)  # only the video knows the frame rate
    times = json.loads(result.picture.with_suffix(".json").read_text())["streams"]["pose"]["times"]
    assert 1 < times[0] < 1.2 and times[-1] > len(pose) / 10 - 0.2
    tiles = zip(row_of_tiles(drawn, "video"), row_of_tiles(drawn, "right hand"), strict=True)
    for whole, close in tiles:
        second = float(whole.get_title().removesuffix(" s"))
        assert whole.images[0].get_array()[0, 0, 2] / 5 + 0.5 == pytest.approx(10 * second, abs=0.6)
        x, y = (int(240 * np.mean(limits)) for limits in (close.get_xlim(), close.get_ylim()))
        assert close.images[0].get_array()[y, x, 0] == 255
        assert np.ptp(close.get_xlim()) < 0.5
    assert second > 2


def test_keypoints_alone_get_close_ups_and_joints_in_words(pose_run, rows, tmp_path, drawn):
    zoo.explain(pose_run, waves(rows)[0]["pose"], tmp_path)
    assert row_of_tiles(drawn, "right hand") and not row_of_tiles(drawn, "video")
    names = [label.get_text() for label in drawn[0].axes[-1].get_yticklabels()]
    assert "right " in names[0] and not any("_" in name for name in names)


def test_a_video_without_pose_gets_a_close_up_of_the_moving_hand(table, rows, tmp_path, drawn):
    run = zoo.train("demo/rgb", table, tmp_path / "run", shrunk("demo/rgb"))
    zoo.explain(run, rows[0]["rgb"], tmp_path)
    assert row_of_tiles(drawn, "video") and row_of_tiles(drawn, "moving hand")


def test_every_joint_has_words_of_its_own():
    assert len({describe_joint(joint) for joint in JOINTS}) == len(JOINTS)
    # MediaPipe's INDEX_FINGER_TIP, THUMB_CMC and PINKY_PIP.
    hand = LAYOUTS["mediapipe"].joints[RIGHT_HAND]
    assert [describe_joint(hand[number]) for number in (8, 1, 18)] == [
        "tip of the right index finger",
        "base of the right thumb",
        "middle joint of the right little finger",
    ]


@pytest.mark.filterwarnings("error:Glyph")
def test_the_picture_has_no_boxes_and_no_formulas(drawn):
    figure.draw_ranking("手.npy", [(label, 0.3) for label in ("شكرا", r"$\x{$", "你好")])
    names = [label.get_text() for label in drawn[0].axes[0].get_yticklabels()]
    assert names == ["شكرا", r"$\x{$", "sign 3 on the HTML page"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_the_page_shows_any_label_as_text(pose_run, rows, tmp_path):
    model = zoo.load(pose_run)
    model.labels[:] = LABELS
    result = zoo.explain(model, shutil.copy(rows[0]["pose"], tmp_path / "a&amp;手.npy"), tmp_path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True)
        page.goto(result.page.as_uri())
        assert page.inner_text("h1") == "a&amp;手.npy"
        shown = page.locator("#signs td.text").all_inner_texts()
        assert shown == [each.label for each in result.predictions]
        assert page.locator("b, script").count() == 0
        assert page.evaluate("document.images[0].naturalWidth") > 1000
