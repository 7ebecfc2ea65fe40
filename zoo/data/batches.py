"""Gather sampled clips into a padded batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from zoo.data.feeds import Stored
from zoo.data.sampling import Draw, draw
from zoo.data.track import Track
from zoo.recipe.schema import Sampling

Kind = TypeVar("Kind", bound=Stored)
Feeds = Mapping[str, Mapping[str, Kind]]
"""By stream, then by the name that the stream's view knows the feed by."""


class Batch(NamedTuple):
    inputs: dict[str, dict[str, Tensor]]
    """`(B, T, …)` for each of the `Feeds`."""
    mask: Tensor
    """`(B, T)`, true for real frames. Padding always comes last."""
    mirror: Tensor
    """`(B,)`, true for the clips that views must mirror."""

    def to(self, device: torch.device | str) -> "Batch":
        inputs = {
            stream: {name: tensor.to(device) for name, tensor in named.items()}
            for stream, named in self.inputs.items()
        }
        return Batch(inputs, self.mask.to(device), self.mirror.to(device))


def distinct(feeds: Feeds[Kind]) -> list[Kind]:
    return list(dict.fromkeys(feed for named in feeds.values() for feed in named.values()))


def sampled(
    feeds: Feeds[Kind],
    clips: Sequence[Mapping[Kind, Track]],
    sampling: Sampling,
    random: np.random.Generator | None = None,
) -> Batch:
    """Without a generator, the batch is the fixed one that evaluation and prediction use."""
    pacing = distinct(feeds)[0]
    return collate(feeds, clips, [draw(sampling, clip[pacing], random) for clip in clips])


def collate(
    feeds: Feeds[Kind], clips: Sequence[Mapping[Kind, Track]], draws: Sequence[Draw]
) -> Batch:
    lengths = np.array([len(drawn.positions) for drawn in draws])
    tensors = {}
    for feed in distinct(feeds):
        taken = [feed.take(clip[feed], drawn) for clip, drawn in zip(clips, draws, strict=True)]
        padded = np.zeros((len(taken), lengths.max(), *taken[0].shape[1:]), taken[0].dtype)
        for row, frames in zip(padded, taken, strict=True):
            row[: len(frames)] = frames
        tensors[feed] = torch.from_numpy(padded)
    return Batch(
        {stream: {n: tensors[f] for n, f in named.items()} for stream, named in feeds.items()},
        torch.from_numpy(np.arange(lengths.max()) < lengths[:, None]),
        torch.tensor([drawn.mirror for drawn in draws]),
    )
