import math

import numpy as np
import pytest
import torch

from tests.support import random_pose, seen_by
from zoo.pose.normalise import mirror_pose
from zoo.pose.skeleton import BODY, FACE, HAND, INDEX, JOINTS, joint_indices
from zoo.views.canvas import crop_centre
from zoo.views.keypoints import Keypoints
from zoo.views.limbs import AffinityFields, LimbMap
from zoo.views.stmap import STMap


def test_keypoint_features_by_hand():
    pose = random_pose(2)
    pose[0, 0, INDEX["left_elbow"]] = torch.nan
    view = Keypoints(axes=2).eval()
    features = seen_by(view, pose=pose)[0]
    tip, parent, root = (
        pose[0, :, INDEX[f"right_{name}"], :2] for name in ("index4", "index3", "hand")
    )
    bone = (tip - parent)[1]
    expected = torch.cat(
        [tip[1], 4 * (tip - root)[1], bone / bone.norm(), 4 * (tip[1] - tip[0]), torch.ones(1)]
    )
    torch.testing.assert_close(
        features[1, view.joints.index("right_index4")], expected, atol=2e-3, rtol=0
    )
    assert not features[0, view.joints.index("left_elbow")].any()


def test_contact_and_scaled_shapes_by_hand():
    pose = random_pose(2)
    view = Keypoints(features=["scaled_shape", "contact"], axes=2).eval()
    features, at = (
        seen_by(view, pose=pose)[0, 1],
        dict(zip(JOINTS, pose[0, 1, :, :2], strict=False)),
    )
    for side, other in (("left", "right"), ("right", "left")):
        spread = [math.dist(at[name], at[f"{side}_hand"]) ** 2 for name in HAND[side]]
        shape = (at[f"{side}_ring4"] - at[f"{side}_hand"]) / math.sqrt(sum(spread) / 21)
        targets = ("nose", f"{other}_index4", f"{other}_middle1")
        contact = [2 * math.exp(-4 * math.dist(at[f"{side}_ring4"], at[n])) for n in targets]
        found = features[view.joints.index(f"{side}_ring4")]
        np.testing.assert_allclose(found, [*shape, *contact], rtol=1e-2, atol=1e-6)
    elbow = features[view.joints.index("left_elbow"), :2]
    torch.testing.assert_close(elbow, 4 * (at["left_elbow"] - at["left_shoulder"]))


def test_bending_keeps_a_fingertip_whose_knuckles_the_layout_lacks():
    pose = random_pose(3)
    pose[:, :, joint_indices(f"left_thumb{n}" for n in (1, 2, 3))] = torch.nan
    view = Keypoints(features=["present"], bend=0.2)
    assert torch.equal(seen_by(view.train(), pose=pose), seen_by(view.eval(), pose=pose))


@pytest.mark.parametrize("view", [Keypoints(), LimbMap(), STMap(face=True)], ids=type)
def test_views_mirror_when_the_batch_says_so(view):
    pose = random_pose(4, face=True)
    expected = seen_by(view.eval(), pose=mirror_pose(pose, torch.tensor([True])))
    torch.testing.assert_close(seen_by(view, mirror=True, pose=pose), expected)


def test_augmentation_changes_training_only():
    pose, view = (
        random_pose(30).expand(8, -1, -1, -1),
        Keypoints(affine=0.2, drop_hand=0.9, drop_span=0.5),
    )
    torch.manual_seed(0)
    trained = seen_by(view.train(), pose=pose)
    assert not torch.equal(trained[0], trained[1])
    assert 0.3 < trained[..., -1].mean() < 0.9
    assert torch.equal(seen_by(view.eval(), pose=pose), seen_by(Keypoints().eval(), pose=pose))


def test_a_centre_crop_enlarges_half_the_clips_and_loses_their_edges():
    torch.manual_seed(0)
    cropped = crop_centre(torch.tensor([[0.3, 0.6, 0], [2.0, 0, 0]]).expand(200, 1, 2, 3), 0.4)[
        :, 0
    ]
    chosen = cropped[:, 1, 0].isnan()
    assert 70 < chosen.sum() < 130
    torch.testing.assert_close(
        cropped[chosen, 0], torch.tensor([0.5, 1.0, 0]).expand(int(chosen.sum()), 3)
    )


def test_a_limb_is_a_line_with_a_gaussian_edge_and_its_field_points_along_it():
    pose = torch.full((1, 1, 67, 4), torch.nan)
    joints = {"left_shoulder": (0.5, 0), "right_shoulder": (-0.5, 0), "left_elbow": (1.4, 1.2)}
    for name, point in joints.items():
        pose[0, 0, INDEX[name]] = torch.tensor([*point, 0, 1])
    # Ten pixels to a shoulder width, so the upper arm is 15 long, from (28, 21) along (0.6, 0.8).
    rows, columns = np.mgrid[:46, :46] + 0.5
    along, across = (
        0.6 * (columns - 28) + 0.8 * (rows - 21),
        0.8 * (columns - 28) - 0.6 * (rows - 21),
    )
    sigma, erf = 0.025 * 46, np.vectorize(math.erf)
    line = (
        np.exp(-(across**2) / (2 * sigma**2))
        * (erf(along / sigma / 2**0.5) - erf((along - 15) / sigma / 2**0.5))
        / 2
    )
    np.testing.assert_allclose(
        seen_by(LimbMap(46).eval(), pose=pose)[0, 0], [line, 0 * line, 0 * line], atol=0.02
    )
    np.testing.assert_allclose(
        seen_by(AffinityFields(46).eval(), pose=pose)[0, 0], [0.6 * line, 0.8 * line], atol=0.02
    )


@pytest.mark.parametrize("face", [False, True])
@pytest.mark.parametrize("scaling", ["normalised", "standardised"])
def test_stmap_colours_and_column_order(scaling, face):
    pose = random_pose(9, face=True)
    pose[0, 2, INDEX["nose"]] = torch.nan
    order = joint_indices([*HAND["left"], *HAND["right"], *(FACE if face else ()), *BODY])
    x, y, _, confidence = pose[0, :, order].numpy().transpose(2, 0, 1)
    if scaling == "normalised":
        red, green = ((v - np.nanmin(v)) / (np.nanmax(v) - np.nanmin(v)) for v in (x, y))
    else:
        red, green = (((v - np.nanmean(v)) / np.nanstd(v) / 6 + 0.5).clip(0, 1) for v in (x, y))
    picture = seen_by(STMap(scaling, face, height=9, width=None).eval(), pose=pose)[0, 0]
    assert picture.shape == (3, 9, 137 if face else 67)
    np.testing.assert_allclose(picture, np.nan_to_num([red, green, confidence]), atol=1e-5)


def test_frame_skipping_gives_the_whole_clip_and_each_thinned_copy():
    pose = random_pose(12)
    pose[0, :, :, 3] = torch.arange(12)[:, None] / 100
    torch.manual_seed(0)
    pictures = seen_by(
        STMap(height=12, width=None, skip=3).train(), pose=pose.expand(60, -1, -1, -1)
    )
    shown = {
        tuple((100 * picture[0, 2, :, 0]).round().int().unique().tolist()) for picture in pictures
    }
    assert shown == {tuple(range(12)), (0, 3, 6, 9), (1, 4, 7, 10), (2, 5, 8, 11)}


def test_salt_and_pepper_are_white_and_black_pixels():
    pose, view = random_pose(40).expand(60, -1, -1, -1), STMap(height=40, width=None, noise=0.2)
    torch.manual_seed(0)
    noisy, clean = (
        seen_by(view.train(mode), pose=pose)[:, 0].permute(0, 2, 3, 1) for mode in (True, False)
    )
    changed = (noisy != clean).any(-1)
    assert set(noisy[changed].sum(1).tolist()) == {0, 3}
    assert changed[changed.any((1, 2))].float().mean() == pytest.approx(0.2, abs=0.01)


def test_centred_and_heading_by_hand():
    pose = random_pose(3)
    pose[0, :, INDEX["nose"], :2] = torch.tensor([[0.0, -1], [3, 3], [3, 3]])
    nose = seen_by(Keypoints("arms", ["centred", "heading"], axes=2).eval(), pose=pose)[0, :, 0]
    expected = [[-4, -16 / 3, 0, 0], [2, 8 / 3, 0.6, 0.8], [2, 8 / 3, 0, 0]]
    assert torch.allclose(nose, torch.tensor(expected), atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_right_handed_reads_a_left_handed_signer_as_a_right_handed_one(seed):
    pose, view = random_pose(12, seed), Keypoints(right_handed=True).eval()
    pose[:, :, INDEX["left_wrist"]] = pose[:, :1, INDEX["left_wrist"]].clone()
    left_handed = mirror_pose(pose, torch.tensor([True]))
    as_it_is = seen_by(Keypoints().eval(), pose=pose)
    for clip, mirror in ((pose, True), (left_handed, False), (left_handed, True)):
        assert torch.allclose(seen_by(view, mirror, pose=clip), as_it_is, atol=1e-5)


@pytest.mark.parametrize("noise", ["drift", "twist", "drop_low", "drop_body"])
def test_noise_changes_a_flat_pose_without_adding_depth_or_points(noise):
    torch.manual_seed(0)
    pose = (
        random_pose(8).repeat(16, 1, 1, 1)
        + torch.tensor([0, 1.0, 0, 0]) * (torch.arange(67) > 24)[:, None]
    )
    pose[:, :, INDEX["left_index4"]] = torch.nan
    view = Keypoints(features=["position", "present"], **{noise: 0.5})
    noisy, plain = seen_by(view.train(), pose=pose), seen_by(view.eval(), pose=pose)
    assert not torch.allclose(noisy, plain)
    assert not noisy[..., 2].any()
    assert (noisy[..., 3] <= plain[..., 3]).all()
