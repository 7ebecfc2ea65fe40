"""Gather sampled clips into a padded batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from zoo.data.batching.sampling import Draw, draw_positions, scoring_draws
from zoo.data.feeds import Feed, FrameSource
from zoo.data.track import Track
from zoo.recipe.schema import Sampling
from zoo.utils.hardware import move_tensor
from zoo.utils.masks import move_mask

type Feeds[FeedType: FrameSource] = Mapping[str, Mapping[str, FeedType]]
"""By stream, then by the name that the stream's view knows the feed by."""


class Batch(NamedTuple):
    """A network's input: clips padded to one length."""

    inputs: dict[str, dict[str, Tensor]]
    """`(B, T, …)` for each feed, by its stream and then by its name."""
    mask: Tensor
    """`(B, T)`, true for real frames. Padding always comes last."""
    mirror: Tensor
    """`(B,)`, true for the clips that views must mirror."""
    eligible: Tensor | None = None
    """`(clips, forms, classes)` from `InputRecord.eligible_forms`. `B` is then clips × forms."""
    views: int = 1
    """How many neighbouring rows show one clip in one form. `B` is then that many times more."""
    members: tuple[Batch | None, ...] = ()
    """For an ensemble, each member's batch in place of `inputs`; None if it has no input."""

    def to(self, device: torch.device | str) -> Batch:
        """The same batch on another device."""
        move = cache(partial(move_tensor, device=device))  # streams often share their input
        inputs = {s: {n: move(x) for n, x in named.items()} for s, named in self.inputs.items()}
        eligible = None if self.eligible is None else move(self.eligible)
        members = tuple(member and member.to(device) for member in self.members)
        return Batch(
            inputs, move_mask(self.mask, device), move(self.mirror), eligible, self.views, members
        )


def distinct_feeds[FeedType: FrameSource](feeds: Feeds[FeedType]) -> list[FeedType]:
    """The feeds of all streams in order, with equal ones listed once."""
    return list(dict.fromkeys(feed for named in feeds.values() for feed in named.values()))


@dataclass(frozen=True)
class Sampler:
    """Takes the frames that a network's streams see, at the same moments for all of them."""

    sampling: Sampling
    own_frames: Mapping[str, int]
    """By stream, for those that take their own number of frames."""
    members: tuple[tuple[tuple[str, ...], Sampler], ...] = ()
    """For an ensemble, each member's streams and its sampler."""

    def make_batch[FeedType: FrameSource](
        self, feeds: Feeds[FeedType], make: Callable[[Sampler, Feeds[FeedType]], Batch]
    ) -> Batch:
        """Call `make` with this sampler and these feeds, or with those of each member in turn."""
        if not self.members:
            return make(self, feeds)
        batches = tuple(
            make(sampler, own) if own else None
            for streams, sampler in self.members
            for own in [{name: feeds[name] for name in streams if name in feeds}]
        )
        return next(filter(None, batches))._replace(inputs={}, members=batches)

    def with_views(self, views: int) -> Sampler:
        """A copy that scores this many views of each clip, as its members then do too."""
        members = tuple((streams, own.with_views(views)) for streams, own in self.members)
        return Sampler(replace(self.sampling, views=views), self.own_frames, members)

    def pacing_feed[FeedType: FrameSource](self, feeds: Feeds[FeedType]) -> FeedType:
        """The feed whose length decides how many frames are sampled."""
        shared = {name: named for name, named in feeds.items() if name not in self.own_frames}
        return distinct_feeds(shared or feeds)[0]

    def batch[FeedType: FrameSource](
        self,
        feeds: Feeds[FeedType],
        clips: Sequence[Mapping[FeedType, Track]],
        random: np.random.Generator | None = None,
    ) -> Batch:
        """Sample clips into a batch.

        Args:
            feeds: What each stream reads.
            clips: Each clip's track for each feed.
            random: For training. Without it, the moments are the fixed ones of prediction.
        """

        def sample(sampler: Sampler, feeds: Feeds[FeedType]) -> Batch:
            sampling, pacing = sampler.sampling, sampler.pacing_feed(feeds)
            if random:
                draws = [draw_positions(sampling, tracks[pacing], random) for tracks in clips]
                return collate(feeds, clips, draws, sampler.own_frames)
            rows = [tracks for tracks in clips for _ in range(sampling.views)]
            draws = [draw for tracks in clips for draw in scoring_draws(sampling, tracks[pacing])]
            return collate(feeds, rows, draws, sampler.own_frames)._replace(views=sampling.views)

        return self.make_batch(feeds, sample)

    def blank_batch(self, feeds: Feeds[Feed], usual_frames: int) -> Batch:
        """One empty clip, on the default device, of `usual_frames` if its length is free."""

        def blank(sampler: Sampler, feeds: Feeds[Feed]) -> Batch:
            frames = sampler.sampling.frames or min(sampler.sampling.max_frames, usual_frames)
            inputs = {
                s: {n: blank_clip(f, sampler.own_frames.get(s, frames)) for n, f in own.items()}
                for s, own in feeds.items()
            }
            mask = torch.ones(1, frames, dtype=torch.bool)
            return Batch(inputs, mask, torch.zeros(1, dtype=torch.bool))

        return self.make_batch(feeds, blank)


def blank_clip(feed: Feed, frames: int) -> Tensor:
    """One empty clip `(1, frames, …)` in the shape that this feed gives."""
    frame = torch.as_tensor(feed.blank())
    return frame.expand(1, frames, *frame.shape)


def collate[FeedType: FrameSource](
    feeds: Feeds[FeedType],
    clips: Sequence[Mapping[FeedType, Track]],
    draws: Sequence[Draw],
    own_frames: Mapping[str, int],
) -> Batch:
    """Take each clip's drawn frames, and pad them with zeros into one batch.

    Args:
        feeds: What each stream reads.
        clips: Each clip's track for each feed.
        draws: The moments to take from each clip.
        own_frames: By stream, the number of frames for those that have their own.
    """

    @cache
    def gather(feed: FeedType, frames: int | None) -> Tensor:
        taken = [
            feed.take(clip[feed], d.resample(frames)) for clip, d in zip(clips, draws, strict=True)
        ]
        if len({values.shape for values in taken}) == 1:
            # In a loader's worker this stacks straight into shared memory.
            return default_collate([torch.from_numpy(values) for values in taken])
        shape = map(max, zip(*(values.shape for values in taken), strict=True))
        padded = np.zeros((len(taken), *shape), taken[0].dtype)
        for row, values in zip(padded, taken, strict=True):
            row[tuple(map(slice, values.shape))] = values
        return torch.from_numpy(padded)

    lengths = np.array([len(drawn.positions) for drawn in draws])
    return Batch(
        {
            s: {n: gather(f, own_frames.get(s)) for n, f in named.items()}
            for s, named in feeds.items()
        },
        torch.from_numpy(np.arange(lengths.max()) < lengths[:, None]),
        torch.tensor([drawn.mirror for drawn in draws]),
    )
