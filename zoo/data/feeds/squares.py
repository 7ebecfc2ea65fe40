"""Square RGB or depth frames, kept as JPEG."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from zoo.data.feeds import Feed, framing
from zoo.data.recording import Recording
from zoo.data.sampling import Draw
from zoo.data.track import Array, Track

Fit = Literal["pad", "crop", "motion", "shoulders"]

_JPEG_QUALITY = 92


@dataclass(frozen=True)
class Squares(Feed):
    modality: str
    size: int
    fit: Fit

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.modality, "pose") if self.fit == "shoulders" else (self.modality,)

    def make(self, recording: Recording) -> Track:
        from torchvision.io import encode_jpeg

        track = self._pictures(recording)
        pictures = framing.cut(track.values, self._square(track.values, recording), self.size)
        files = encode_jpeg(list(pictures), _JPEG_QUALITY)
        # Decoders stop at a JPEG's end marker, so padded files can be the rows of one array.
        rows = torch.nn.utils.rnn.pad_sequence(files, batch_first=True)
        return track.holding(rows.numpy())

    def blank(self) -> Array:
        return np.zeros((3 if self.modality == "rgb" else 1, self.size, self.size), np.uint8)

    def take(self, track: Track, draw: Draw) -> Array:
        from torchvision.io import decode_jpeg

        files = torch.from_numpy(super().take(track, draw))
        return torch.stack(decode_jpeg(list(files))).numpy()

    def _pictures(self, recording: Recording) -> Track:
        if self.modality == "depth":
            depth = recording.depth()
            return depth.holding(as_grey(depth.values)[..., None])
        if self.fit == "pad":
            return recording.rgb(longest=self.size)
        share = framing.UPPER_BODY if self.fit == "shoulders" else 1
        return recording.rgb(shortest=round(self.size / share))

    def _square(self, frames: Array, recording: Recording) -> framing.Square:
        if self.fit == "shoulders":
            return framing.above_the_shoulders(frames, recording.image_pose().values)
        if self.fit == "motion":
            return framing.around_motion(frames)
        return framing.centred(frames, (max if self.fit == "pad" else min)(frames.shape[1:3]))


def as_grey(depth: Array) -> Array:
    """Spread the clip's own range of depths over 8 bits: near is white, and no reading black."""
    sample = depth[:, ::2, ::2]
    readings = sample[sample > 0]
    near, far = np.percentile(readings, (0.1, 99)) if len(readings) else (0, 1)
    nearness = (far - np.arange(int(depth.max()) + 1)) / max(far - near, 1)
    shades = (32 + 223 * nearness.clip(0, 1)).astype(np.uint8)
    shades[0] = 0
    return shades[depth]
