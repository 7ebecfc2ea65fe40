"""Gather sampled clips into a padded batch."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from zoo.data.feeds import Stored
from zoo.data.sampling import Draw, draw
from zoo.data.track import Track
from zoo.recipe.schema import Recipe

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
    recipe: Recipe,
    random: np.random.Generator | None = None,
) -> Batch:
    """Without a generator, the batch is the fixed one that evaluation and prediction use."""
    own = {name: frames for name in feeds if (frames := recipe.streams[name].frames)}
    pacing = distinct({name: named for name, named in feeds.items() if name not in own} or feeds)[0]
    return collate(feeds, clips, [draw(recipe.sampling, c[pacing], random) for c in clips], own)


def collate(
    feeds: Feeds[Kind],
    clips: Sequence[Mapping[Kind, Track]],
    draws: Sequence[Draw],
    own_frames: Mapping[str, int],
) -> Batch:
    @cache
    def gathered(feed: Kind, frames: int | None) -> Tensor:
        taken = [feed.take(clip[feed], d.at(frames)) for clip, d in zip(clips, draws, strict=True)]
        padded = np.zeros((len(taken), max(map(len, taken)), *taken[0].shape[1:]), taken[0].dtype)
        for row, values in zip(padded, taken, strict=True):
            row[: len(values)] = values
        return torch.from_numpy(padded)

    lengths = np.array([len(drawn.positions) for drawn in draws])
    return Batch(
        {
            s: {n: gathered(f, own_frames.get(s)) for n, f in named.items()}
            for s, named in feeds.items()
        },
        torch.from_numpy(np.arange(lengths.max()) < lengths[:, None]),
        torch.tensor([drawn.mirror for drawn in draws]),
    )
