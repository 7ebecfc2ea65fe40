"""Run a backbone's frozen layers once, and share the result across epochs, heads and seeds."""

import logging
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import groupby, product
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor
from torch.nn import functional

from zoo.data.batching.batches import Batch, collate
from zoo.data.batching.preparation import PreparedClip
from zoo.data.batching.sampling import Draw, draw_positions, even_positions, frame_count
from zoo.data.cache import cache_key, is_intact, save_track, tensor_digest
from zoo.data.cache_space import NoRoom, describe_size, make_room
from zoo.data.feeds import FrameSource
from zoo.data.track import Array, Track
from zoo.models.probing import evaluation_mode
from zoo.models.stream import Stream
from zoo.recipe import Recipe
from zoo.registry import code_digests
from zoo.utils.files import cache_folder
from zoo.utils.hardware import use_precision
from zoo.utils.progress import show_progress

log = logging.getLogger(__name__)

_CLIPS_TO_ESTIMATE_FROM = 32
_DRAWS_A_DENSITY = 2


@dataclass(frozen=True)
class CachedFeatures(FrameSource):
    """A stream's frozen features, with one or two mirror images on the second axis.

    A backbone that treats frames alone has a row for each frame, and any of them can be sampled.
    Another has a row for each of a few draws through the whole clip, and one of them is picked.
    """

    stream: str
    by_frame: bool

    def take(self, track: Track, draw: Draw) -> Array:
        image = -1 if draw.mirror else 0  # the same, if the view never mirrors
        if self.by_frame:
            return track.values[track.frames_on_screen(draw.positions), image]
        return track.values[int(draw.variant * len(track.values)), image]


def is_cacheable(stream: Stream, recipe: Recipe, training: bool) -> bool:
    """Whether a stream has frozen layers whose output can be computed once for these clips."""
    if not recipe.train.cache_gb or not (training or recipe.sampling.views == 1):
        return False
    has_no_padding = stream.backbone.treats_frames_alone or stream.frames or recipe.sampling.frames
    # Keypoints are held to the model's forms batch by batch, which cached features would skip.
    repeatable = stream.view.repeatable and not stream.view.reads_keypoints
    return bool(stream.frozen_layers and repeatable and has_no_padding)


class FeatureCache:
    """One stream's features, for training or for evaluation.

    Evaluation keeps exactly the frames that prediction sees, in fp32. Training keeps a denser
    grid or several draws to sample from, and their mirror image, computed in its own precision.

    Args:
        name: The stream's name in the recipe.
        stream: The stream.
        recipe: The recipe.
        training: Whether these are the training clips.
        precision: Lightning's name for the precision of training.
    """

    def __init__(
        self, name: str, stream: Stream, recipe: Recipe, training: bool, precision: str
    ) -> None:
        spec = recipe.streams[name]
        sampling = replace(recipe.sampling, frames=stream.frames or recipe.sampling.frames)
        self.source = CachedFeatures(name, stream.backbone.treats_frames_alone)
        self.stream, self.sampling, self.budget = stream, sampling, recipe.train.cache_gb * 1e9
        self.precision = precision if training else "32-true"
        self.dtype = torch.float16 if training else torch.float32
        mirrored = training and sampling.mirror and stream.view.mirrors
        self.mirrors = [False, True] if mirrored else [False]
        self.density = recipe.train.cache_density if training else None
        # Where nothing more looks at the maps, their mean is all that is needed of them.
        frozen = {p for layer in stream.frozen_layers for p in layer.parameters()}
        self.pooled = not stream.neck and frozen.issuperset(stream.backbone.parameters())
        weights = (t for part in stream.frozen_layers for t in part.state_dict().values())
        by_frame = (sampling.frames, sampling.fps, sampling.max_frames)
        key = cache_key(
            spec.view,
            spec.backbone,
            code_digests({"view": spec.view, "backbone": spec.backbone}),
            tensor_digest(weights),
            by_frame if self.source.by_frame else asdict(sampling),
            (self.density, self.precision, self.dtype, self.mirrors, self.pooled),
        )
        self.folder = cache_folder() / "features" / key

    def fill(self, clips: Sequence[PreparedClip], device: torch.device) -> list[Path] | None:
        """Each clip's features, or None if they would not fit in the budget."""
        feeds = self.stream.view.feeds.values()
        paths = [
            self.folder
            / f"{cache_key([Path(str(clip.sources[feed])).name for feed in feeds])}.safetensors"
            for clip in clips
        ]
        self.folder.mkdir(parents=True, exist_ok=True)
        missing = {
            path: clip for clip, path in zip(clips, paths, strict=True) if not is_intact(path)
        }
        if not missing:
            return paths
        with (
            evaluation_mode(self.stream.to(device)),
            show_progress("Caching features", len(missing)) as advance,
        ):
            if not self._room_for(list(missing.values()), device):
                return None
            # Processes that want the same features share the work: each skips what another has
            # locked, and waits for it only at the end.
            for patient, (first, group) in product((False, True), _by_initial(missing)):
                with suppress(Timeout), FileLock(self.folder / f".{first}.lock", blocking=patient):
                    for path in (path for path in group if not is_intact(path)):
                        save_track(path, self._features(missing[path], device))
                        advance()
        return paths

    def _rows(self, source: Track) -> int:
        """How many frames, or how many draws, are cached of this clip."""
        if not self.source.by_frame:
            return math.ceil(_DRAWS_A_DENSITY * self.density) if self.density else 1
        count = frame_count(self.sampling, source)
        return min(len(source.times), math.ceil(count * self.density)) if self.density else count

    def _features(self, clip: PreparedClip, device: torch.device) -> Track:
        feeds = self.stream.view.feeds
        tracks = {feed: clip.track(feed) for feed in feeds.values()}
        source, rows = next(iter(tracks.values())), []
        if self.source.by_frame:
            courses = [even_positions(self._rows(source))]
        else:  # the draw that prediction takes, then random ones
            generators = (
                np.random.default_rng(n) if n else None for n in range(self._rows(source))
            )
            courses = [draw_positions(self.sampling, source, each).positions for each in generators]
        for positions in courses:
            draws = [Draw(positions, mirror) for mirror in self.mirrors]
            batch = collate({"": feeds}, [tracks] * len(draws), draws, {}).to(device)
            rows.append(self._run_frozen_layers(batch))
        values = rows[0].transpose(0, 1) if self.source.by_frame else torch.stack(rows)
        return Track.with_even_times(values.cpu().numpy(), source.duration)

    def _run_frozen_layers(self, batch: Batch) -> Tensor:
        with use_precision(batch.mask.device, self.precision):
            seen, mask = self.stream.run_view(batch.inputs[""], batch.mask, batch.mirror)
            run = partial(self.stream.run_backbone, encoder=self.stream.backbone.run_frozen)
            if self.source.by_frame:
                # Frames repeat in a short clip, and in the blank close-ups of a resting hand.
                changed = (seen[:, 1:] != seen[:, :-1]).flatten(2).any(2).any(0)
                new = functional.pad(changed, (1, 0), value=True)
                features = run(seen[:, new], mask[:, new])[0][:, new.cumsum(0) - 1]
            else:
                features, _ = run(seen, mask)
        if self.pooled and features.ndim == 5:
            features = features.float().mean((3, 4), keepdim=True)
        limit = torch.finfo(self.dtype).max
        return features.to(self.dtype).clamp(-limit, limit)

    def _room_for(self, clips: Sequence[PreparedClip], device: torch.device) -> bool:
        example = self._features(clips[0], device)
        feed = next(iter(self.stream.view.feeds.values()))
        some = clips[:: math.ceil(len(clips) / _CLIPS_TO_ESTIMATE_FROM)]
        frames = np.mean([self._rows(clip.track(feed)) for clip in some]) * len(clips)
        needed = float(frames * example.values[0].nbytes)
        try:
            if needed > self.budget:
                raise NoRoom(f"frozen features need {describe_size(needed)}, over train.cache_gb")
            make_room(needed, "frozen features")
        except NoRoom as error:
            log.warning(f"Features are recomputed each epoch: {error}.")
            return False
        return True


def _by_initial(paths: Iterable[Path]) -> list[tuple[str, list[Path]]]:
    return [(first, list(group)) for first, group in groupby(sorted(paths), lambda p: p.name[:2])]
