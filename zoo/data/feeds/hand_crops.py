"""Close-ups of the hands, guided by pose."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from zoo.data.batching.sampling import Draw, even_positions
from zoo.data.feeds import framing
from zoo.data.feeds.joints import Joints
from zoo.data.feeds.squares import Pictures
from zoo.data.recording import Recording
from zoo.data.track import Array, Frames, Track, scale_size
from zoo.pose.normalise import leads_with_left
from zoo.pose.skeleton import HAND, INDEX, joint_indices

_WRIST_TO_PALM = 0.35  # in forearms
_AT_REST = 1.1  # in shoulder widths below the shoulders
_MOMENTS_TO_JUDGE_LEAD = 16


@dataclass(frozen=True)
class HandCrops(Pictures):
    """Both hands side by side, as RGB `(size, 2 × size, 3)`; black for a hand that is not found.

    The signer's right hand comes first, as a camera sees it, so flipping the picture also swaps the
    hands properly.
    """

    size: int

    @property
    def needs(self) -> tuple[str, ...]:
        return ("rgb", "pose")

    def blank(self) -> Array:
        return np.zeros((self.size, 2 * self.size, 3), np.uint8)

    def frames(self, recording: Recording) -> Frames:
        video, points, cut = _cutter(recording, recording.image_pose(), self.size, 1.0)

        def close_ups(frame: Array, *palms: Array) -> Array:
            return np.hstack([cut(frame, palm) for palm in palms])

        return video.map(close_ups, _palms(points, "right"), _palms(points, "left"))


@dataclass(frozen=True)
class HandCrop(Pictures):
    """One hand as RGB `(size, size, 3)`; black while it rests or is not found.

    Where the left hand leads, the picture is flipped, so that every signer looks right-handed.
    """

    leading: bool
    """Whether it is the hand that leads, or the other one."""
    size: int
    span: float
    """The side of the square, in shoulder widths."""

    @property
    def needs(self) -> tuple[str, ...]:
        return ("rgb", "pose")

    def blank(self) -> Array:
        return np.zeros((self.size, self.size, 3), np.uint8)

    def frames(self, recording: Recording) -> Frames:
        pose = recording.image_pose()
        moments = Joints().take(pose, Draw(even_positions(_MOMENTS_TO_JUDGE_LEAD)))
        flipped = bool(leads_with_left(torch.from_numpy(moments)[None], torch.tensor([False])))
        video, points, cut = _cutter(recording, pose, self.size, self.span)
        palms = _palms(points, "left" if flipped == self.leading else "right")
        if shoulders := framing.shoulder_box(points):
            # A resting hand shows little but the signer's clothes.
            (_, height), width = shoulders
            palms[palms[:, 1] > height + _AT_REST * width] = np.nan
        return video.map(lambda frame, palm: cut(frame, palm)[:, :: -1 if flipped else 1], palms)


def _cutter(
    recording: Recording, pose: Track, size: int, span: float
) -> tuple[Frames, Array, Callable[[Array, Array], Array]]:
    """Get ready to cut squares of `span` shoulder widths, at `size` pixels.

    Returns:
        The video, its joints `(n, J, 2)` in its pixels, and what cuts a frame around a point.
    """
    _, share = framing.shoulder_box(pose.values) or (None, 0.25)
    width, height = recording.size("rgb")
    # Decoded no larger than the crops need.
    shortest = round(min(width, height) * min(1, size / (span * share * height)))
    video = recording.rgb_frames(shortest=shortest)
    _, scale = scale_size(width, height, None, shortest)
    side = max(2, round(span * share * scale))

    def cut(frame: Array, centre: Array) -> Array:
        if not np.isfinite(centre).all():
            return np.zeros((size, size, 3), np.uint8)
        return framing.cut_square(frame, framing.square_around(centre, side), size)

    return video, Joints().take(pose, Draw(video.timeline.middles))[..., :2] * scale, cut


def _palms(points: Array, side: str) -> Array:
    """The middle of the hand or, where the tracker lost it, a point just past the wrist."""
    hand = torch.from_numpy(points[:, joint_indices(HAND[side])]).nanmean(1).numpy()
    wrist, elbow = (points[:, INDEX[f"{side}_{joint}"]] for joint in ("wrist", "elbow"))
    return np.where(np.isnan(hand), wrist + _WRIST_TO_PALM * np.nan_to_num(wrist - elbow), hand)
