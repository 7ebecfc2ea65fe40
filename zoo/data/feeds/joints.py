"""Poses on the common skeleton."""

from dataclasses import dataclass

import numpy as np

from zoo.data.feeds import Feed
from zoo.data.recording import Recording
from zoo.data.sampling import Draw
from zoo.data.track import Array, Track
from zoo.errors import BadClip
from zoo.pose.skeleton import JOINTS, WITHOUT_FACE


@dataclass(frozen=True)
class Joints(Feed):
    face: bool = False

    @property
    def needs(self) -> tuple[str, ...]:
        return ("pose",)

    def make(self, recording: Recording) -> Track:
        pose = recording.pose()
        body, face = np.split(np.isnan(pose.values), [WITHOUT_FACE], 1)
        if self.face and face.all() and not body.all():
            raise BadClip(
                f"{recording.clip.id}: its pose has no face; to find one in video, "
                "set 'producers.pose={name: mediapipe, face: true}'"
            )
        return pose.holding(pose.values[:, : len(self.blank())])

    def blank(self) -> Array:
        return np.zeros((len(JOINTS) if self.face else WITHOUT_FACE, 4), np.float32)

    def take(self, track: Track, draw: Draw) -> Array:
        """Interpolate between frames, so that motion reads the same at any frame rate."""
        place = np.interp(draw.positions, track.middles, np.arange(len(track.times)))
        near = (place + (0.5 + 1e-6)).astype(np.intp)
        offset = place - near
        nearest = track.values.take(near, 0)
        step = track.values.take(np.where(offset < 0, near - 1, near + 1), 0, mode="clip") - nearest
        step *= np.abs(offset).astype(np.float32)[:, None, None]
        return np.where(np.isnan(step), nearest, nearest + step)
