"""Backbones: from a view's sequence to features `(B, T, D)`, or to maps `(B, T, C, H, W)`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from torch import Tensor, nn

from zoo.registry.contract import Options, Part
from zoo.utils.hardware import run_in_chunks
from zoo.utils.masks import apply_to_frames

BackboneOutput = Tensor | tuple[Tensor, Tensor]
"""Features or maps, alone or with the mask of their steps."""


@dataclass(frozen=True)
class Signal:
    """What a backbone or neck is about to receive."""

    shape: tuple[int, ...]
    """Of one frame: `(C, H, W)`, `(D,)`, `(J, C)` or `(N, 3)`."""
    joints: tuple[str, ...] = ()
    """For graphs, the name of each node."""

    @property
    def width(self) -> int:
        """The number of values in one frame."""
        return math.prod(self.shape)


class PublicWeights(NamedTuple):
    """A file of pretrained weights that anyone can download."""

    source: str
    """Its address."""
    fetch: Callable[[], Path]
    """Finds it on this machine, or downloads it. It raises `DownloadError` if it can do neither."""
    read: Callable[[Path], dict[str, Tensor]]
    """Reads its tensors, without running any code from it."""


class Backbone(nn.Module, Part):
    """Turns a view's sequence into features. It is built as `Backbone(signal, **options)`.

    A backbone owns time: it may ask for a number of frames, and may return fewer steps than it was
    given, or one vector for the whole clip.
    """

    required_frames: int | None = None
    """If set, its stream samples exactly this many frames, whatever `sampling` says."""
    treats_frames_alone: bool = False
    """Whether `run_frozen` gives one step for each frame, which depends on no other frame."""
    needs_trained_weights: bool = False
    """Whether it is frozen without weights of its own, so that something must train it first."""

    def forward(self, x: Tensor, mask: Tensor) -> BackboneOutput:
        """Encode a batch.

        Args:
            x: `(B, T, …)`, with each frame shaped as the signal says.
            mask: `(B, T)`, true for real frames. Padding always comes last.

        Returns:
            `(B, T', D)`, maps `(B, T', C, H, W)`, or `(B, D)`. If `T'` differs from `T`, the mask
            follows by itself; return a pair to give the new mask `(B, T')` yourself.
        """
        raise NotImplementedError

    def as_in_the_picture(self, heat: Tensor) -> Tensor:
        """For explanations: lay values for its maps' places `(T, H, W)` out as the picture is."""
        return heat

    def frozen_layers(self) -> list[nn.Module]:
        """The layers that `run_frozen` runs: by default all of it, if none of its weights train.

        They stay in evaluation mode, and their output is cached.
        """
        weights = list(self.parameters())
        return [self] if weights and not any(weight.requires_grad for weight in weights) else []

    def run_frozen(self, x: Tensor, mask: Tensor) -> BackboneOutput:
        """The part of `forward` that never changes."""
        return self(x, mask)

    def run_trained(self, x: Tensor, mask: Tensor) -> BackboneOutput:
        """The rest of `forward`, from the output of `run_frozen` and its mask."""
        return x

    @classmethod
    def public_weights(cls, options: Options) -> PublicWeights | None:
        """The public file that it starts from, which a model file may then name and not store.

        The options may be a stranger's, so they must only choose among files that you trust.
        """
        return None

    @classmethod
    def shareable_options(cls, options: Options) -> Options:
        """The options as a model file holds them: enough to build it offline, and with no path."""
        return options

    @classmethod
    def why_untrusted(cls, options: Options) -> str | None:
        """Say why a model file with these options is refused, in words that follow its name."""
        return None


class FrameBackbone(Backbone):
    """A backbone that treats each frame alone. Give it `frozen_part`, `trained_part` or both."""

    treats_frames_alone = True

    def frozen_part(self, frames: Tensor) -> Tensor:
        """The first layers, on `(N, …)` frames. If `frozen_layers` lists them, it is cached."""
        return frames

    def trained_part(self, frames: Tensor) -> Tensor:
        """From the output of `frozen_part` to `(N, D)` or `(N, C, H, W)`."""
        return frames

    def frozen_layers(self) -> list[nn.Module]:
        return []

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.run_trained(self.run_frozen(x, mask), mask)

    def run_frozen(self, x: Tensor, mask: Tensor) -> Tensor:
        layers = self.frozen_part
        return apply_to_frames(
            partial(run_in_chunks, layers) if self.frozen_layers() else layers, x, mask
        )

    def run_trained(self, x: Tensor, mask: Tensor) -> Tensor:
        # Batch norms that are learning must see the whole batch.
        layers = self.trained_part if self.training else partial(run_in_chunks, self.trained_part)
        return apply_to_frames(layers, x, mask)
