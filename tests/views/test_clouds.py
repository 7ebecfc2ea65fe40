import numpy as np
import pytest
import torch
from PIL import Image

from tests.support import recording, seen_by
from zoo.data.feeds.points import CAMERAS, Camera, Points, back_project, usable_pixels
from zoo.synthetic.dataset import write_video
from zoo.views.clouds import Clouds, GestureMap

DEPTH = np.random.default_rng(0).integers(0, 1500, (12, 16), np.uint16)
DEPTH[::3] = 0


def every_point(camera):
    return back_project(DEPTH[None], usable_pixels(DEPTH, camera)[None], camera)[0]


@pytest.mark.parametrize("name", ["kinect_v2", "fingerspelling"])
def test_back_projection_is_the_pinhole_model(name):
    fx, fy, cx, cy, scale, truncation = CAMERAS[name]
    expected = [
        ((u - cx) * z / fx, (v - cy) * z / fy, z)
        for v, row in enumerate(DEPTH)
        for u, z in enumerate(row / scale)
        if 0 < z < truncation
    ]
    np.testing.assert_allclose(every_point(CAMERAS[name]), expected)


@pytest.mark.parametrize("name", ["kinect_v2", "fingerspelling", "fingerspelling_synthetic"])
def test_back_projection_equals_open3d(name):
    open3d, camera = pytest.importorskip("open3d"), CAMERAS[name]
    intrinsics = open3d.camera.PinholeCameraIntrinsic(16, 12, *camera[:4])
    cloud = open3d.geometry.PointCloud.create_from_depth_image(
        open3d.geometry.Image(DEPTH),
        intrinsics,
        depth_scale=camera.depth_scale,
        depth_trunc=camera.truncation,
    )
    np.testing.assert_allclose(every_point(camera), np.asarray(cloud.points), rtol=1e-5)


def test_the_stored_cloud_is_a_sample_of_the_whole_one(tmp_path):
    Image.fromarray(DEPTH).save(tmp_path / "a.png")
    feed = Clouds(points=20, normalise=False, camera="fingerspelling", fx=20, truncation=700).feeds[
        "points"
    ]
    points = feed.make(recording(depth=tmp_path / "a.png")).values[0]
    whole = every_point(Camera(20, 960, 156, 120, 1, 700))
    assert len(np.unique(points, axis=0)) == 40
    assert np.abs(points[:, None] - whole).sum(2).min(1).max() < 1e-2


def test_an_empty_frame_gives_a_finite_cloud(tmp_path):
    write_video(tmp_path / "a.mkv", [DEPTH, 0 * DEPTH], "ffv1", "gray16le")
    points = Points(Camera(), 50, normalise=True).make(recording(depth=tmp_path / "a.mkv")).values
    assert not points[1].any()
    assert np.square(points[0]).sum(1).mean() == pytest.approx(1, abs=1e-4)


def test_focus_finds_the_moving_hand_and_drops_the_wall(tmp_path):
    frames = np.full((8, 48, 64), 4000, np.uint16)
    frames[:, 8:, 16:48] = 2000
    for t, frame in enumerate(frames):
        frame[20:26, 16 + 4 * t : 20 + 4 * t] = 1600
    write_video(tmp_path / "a.mkv", frames, "ffv1", "gray16le")
    z = Points(Camera(), 40, False, 0.5).make(recording(depth=tmp_path / "a.mkv")).values[..., 2]
    assert z.max() == 2
    assert (z[:, :10] < 1.7).mean(1).min() >= 0.5


def test_a_gesture_map_stacks_equal_shares_of_each_frame_along_z():
    pool = torch.zeros(1, 4, 12, 3)
    pool[..., 0], pool[..., 1] = torch.arange(4)[:, None], torch.arange(12)
    cloud = seen_by(GestureMap(points=12, spacing=2).eval(), points=pool)[0, 0]
    assert sorted(cloud.tolist()) == [[t, n, 2 * t - 3] for t in range(4) for n in range(3)]
    assert torch.equal(
        seen_by(GestureMap(12, 2).eval(), mirror=True, points=pool)[0, 0, :, 0], -cloud[:, 0]
    )
