import numpy as np
import pytest
import torch

from tests.support import recording, seen_by
from zoo import ZooError
from zoo.data.batching.sampling import Draw, even_positions
from zoo.synthetic.dataset import write_video
from zoo.views.frames import BothHands, Frames, MovingHand, OneHand
from zoo.views.motion import Motion


def shown(view, clip, mirror=False):
    feed = view.feeds["frames"]
    frames = torch.from_numpy(feed.take(feed.make(clip), Draw(even_positions(4))))
    return seen_by(view.eval(), mirror, frames=frames[None])[0]


def bright_box(image):
    rows, columns = (image > 0.6).nonzero().T
    return [int(edge) for edge in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]


@pytest.fixture
def clip(tmp_path):
    """160×96, with a red square on the right that moves down, and a green one that stays."""
    frames = np.zeros((4, 96, 160, 3), np.uint8)
    frames[:, 40:56, 72:88, 1] = 255
    points = np.zeros((4, 75, 2))
    points[:, 11], points[:, 12], points[:, 54:] = (116, 48), (84, 48), (80, 48)
    points[:, 54, 0], points[:, 55, 0] = 79, 81
    for t in range(4):
        frames[t, 16 * t : 16 * t + 16, 120:136, 0] = 255
        points[t, 15] = (128, 16 * t + 8)
    write_video(tmp_path / "a.mkv", frames, "ffv1", "bgr0")
    np.save(tmp_path / "a.npy", points / (160, 96))
    return recording(rgb=tmp_path / "a.mkv", pose=tmp_path / "a.npy", layout="mediapipe")


@pytest.mark.parametrize(
    ("fit", "size", "box"),
    [
        ("pad", 80, [36, 36, 44, 44]),
        ("crop", 48, [20, 20, 28, 28]),
        ("motion", 48, [4, 20, 12, 28]),
        ("signer", 48, [10, 20, 18, 28]),
        ("shoulders", 40, [6, 20, 14, 28]),
    ],
)
def test_frames_become_square_without_stretching(fit, size, box, clip):
    frames = shown(Frames(size=size, fit=fit), clip)
    assert frames.shape == (4, 3, size, size)
    np.testing.assert_allclose(bright_box(frames[0, 1]), box, atol=1)


def test_hand_crops_follow_each_hand_and_swap_in_a_mirror(clip):
    for mirror, (green_at, red_at) in ((False, (8, 40)), (True, (40, 8))):
        crops = shown(BothHands(size=32), clip, mirror)
        np.testing.assert_allclose(
            bright_box(crops[2, 1]), [green_at, 8, green_at + 16, 24], atol=1
        )
        np.testing.assert_allclose(bright_box(crops[2, 0]), [red_at, 8, red_at + 16, 24], atol=1)


def test_one_hand_is_the_one_that_moves_and_every_signer_is_right_handed(clip, tmp_path):
    """The red left hand leads. A blue stripe on its outer side shows which way it faces."""
    frames, points = clip.rgb().values.copy(), np.load(tmp_path / "a.npy")
    frames[:, :, 136:140, 2] = 255
    write_video(tmp_path / "b.mkv", frames, "ffv1", "bgr0")
    left_handed = recording(rgb=tmp_path / "b.mkv", pose=tmp_path / "a.npy", layout="mediapipe")
    for mirror in (False, True):
        crop = shown(OneHand(span=1, size=32), left_handed, mirror)[2]
        np.testing.assert_allclose(bright_box(crop[0]), [8, 8, 24, 24], atol=1)
        np.testing.assert_allclose(bright_box(crop[2]), [4, 0, 8, 32], atol=1)
    other = shown(OneHand("other", span=1, size=32), left_handed)[2]
    np.testing.assert_allclose(bright_box(other[1]), [8, 8, 24, 24], atol=1)

    points[:, [11, 12], 1] = 10 / 96  # the shoulders, so that the hand ends 46 px below them
    np.save(tmp_path / "high.npy", points)
    sinking = recording(rgb=tmp_path / "b.mkv", pose=tmp_path / "high.npy", layout="mediapipe")
    assert shown(OneHand(span=1, size=32), sinking).flatten(1).any(1).tolist() == [1, 1, 1, 0]


def test_the_moving_hand_is_followed_without_pose(clip):
    crops = shown(MovingHand(size=32), recording(rgb=clip.clip.files["rgb"]))
    for crop in crops[1:]:
        np.testing.assert_allclose(bright_box(crop[0]), [8, 8, 24, 24], atol=4)


def test_motion_shows_only_what_moves(clip):
    unusual, moved, _ = shown(Motion(size=80, fit="pad"), clip)[1]
    np.testing.assert_allclose(bright_box(moved), [60, 16, 68, 32], atol=1)
    assert unusual[:, :55].max() < 0.1


def test_a_pose_in_metres_cannot_guide_a_crop(clip, tmp_path):
    np.save(tmp_path / "kinect.npy", np.random.default_rng(0).uniform(1, 2, (4, 20, 3)))
    with pytest.raises(ZooError, match="in metres"):
        shown(
            BothHands(),
            recording(rgb=clip.clip.files["rgb"], pose=tmp_path / "kinect.npy", layout="kinect_v1"),
        )


def test_depth_is_repeated_to_three_channels_with_near_bright(tmp_path):
    depth = np.zeros((2, 32, 32), np.uint16)
    depth[:, :, 8:16], depth[:, :, 16:] = 900, 1800
    write_video(tmp_path / "a.mkv", depth, "ffv1", "gray16le")
    frames = shown(Frames("depth", 32), recording(depth=tmp_path / "a.mkv"))
    np.testing.assert_allclose(frames[0, :, 16, [3, 12, 25]], [[0, 1, 32 / 255]] * 3, atol=0.02)


def test_augmentation_is_drawn_once_for_each_clip():
    frames = torch.randint(255, (16, 16, 3), dtype=torch.uint8).expand(2, 3, -1, -1, -1)
    torch.manual_seed(0)
    first, second = seen_by(Frames(affine=0.2, colour=0.3).train(), frames=frames)
    assert torch.equal(first[0], first[2])
    assert not torch.allclose(first[0], second[0], atol=0.05)
