"""Fusion: where and how a recipe's streams are joined."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.registry.bounds import Fraction, Positive
from zoo.registry.contract import Part


class Fusion(nn.Module, Part):
    """Joins streams. It is built as `Fusion(widths, **options)`, with each stream's width."""

    level: Literal["frames", "heads", "scores"] = "frames"
    """Where: before one shared head, after a head each, or after a classifier each."""
    tolerates_absence: bool = False
    """Whether the model still predicts when a stream has no input. Its features are then zeros."""
    modality_weights: Mapping[str, float] = MappingProxyType({})
    """At `scores`, how much each modality counts before validation. The default for each is 1."""

    def forward(self, features: Sequence[Tensor], mask: Tensor) -> Tensor:
        """Join the streams. It is not called at the level `scores`.

        Args:
            features: `(B, T, width)` for each stream. At the level `heads`, `T` is 1.
            mask: `(B, T)`, true for real steps.

        Returns:
            `(B, T, D)`.
        """
        raise NotImplementedError


class Concat(Fusion):
    """Puts the streams' features side by side at each step.

    Args:
        widths: The width of each stream.
        drop: The share of training clips in which one stream is blanked. Above 0, the model can
            predict without a stream.
    """

    def __init__(self, widths: Sequence[int], drop: Fraction = 0.0) -> None:
        super().__init__()
        self.drop = drop if len(widths) > 1 else 0.0
        self.tolerates_absence = self.drop > 0

    def forward(self, features: Sequence[Tensor], mask: Tensor) -> Tensor:
        if self.training and self.drop:
            chosen = torch.randint(len(features), (len(mask),), device=mask.device)
            dropping = torch.rand(len(mask), 1, device=mask.device) < self.drop
            blank = functional.one_hot(chosen, len(features)).bool() & dropping
            features = [x.masked_fill(blank[:, n, None, None], 0) for n, x in enumerate(features)]
        return torch.cat(list(features), -1)


class Late(Concat):
    """As `Concat`, with its `drop`, but on the vectors that each stream's own head gives."""

    level = "heads"


class Scores(Fusion):
    """Each stream learns alone. `Calibration` mixes them, with weights fitted on validation.

    Args:
        widths: The width of each stream.
        pose: Before that fit, pose counts this many times as much as any other modality.
        needs_all: Whether a clip must feed every stream, because some are too weak to answer alone.
    """

    level = "scores"

    def __init__(
        self, widths: Sequence[int], pose: Positive = 1.0, needs_all: bool = False
    ) -> None:
        super().__init__()
        self.modality_weights, self.tolerates_absence = {"pose": pose}, not needs_all
