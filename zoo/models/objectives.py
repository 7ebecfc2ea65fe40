"""Objectives: how features become a clip's scores, and what training minimises."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.bounds import Amount, Fraction
from zoo.masks import each_frame, masked_mean

_IGNORED = -1

Classify = Callable[[Tensor, Tensor], Tensor]
"""The network's head and classifier: features and mask to logits."""


class PerClip(nn.Module):
    """Training takes `margin` off the right sign's logit, so that it must win by that much."""

    def __init__(self, smoothing: Fraction = 0.0, margin: Amount = 0.0) -> None:
        super().__init__()
        self.smoothing, self.margin = smoothing, margin

    def forward(self, classify: Classify, features: Tensor, mask: Tensor) -> Tensor:
        return classify(features, mask)

    def loss(self, classify: Classify, features: Tensor, mask: Tensor, labels: Tensor) -> Tensor:
        return self.cross_entropy(classify(features, mask), labels)

    def cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Classes are the second axis."""
        if self.margin:
            right = functional.one_hot(labels.clamp(min=0), logits.shape[1]).movedim(-1, 1)
            logits = logits.float() - self.margin * right
        return functional.cross_entropy(
            logits, labels, ignore_index=_IGNORED, label_smoothing=self.smoothing
        )


class PerFrame(PerClip):
    """Every frame is classified alone. A clip's scores are the mean of its frames' log scores."""

    def forward(self, classify: Classify, features: Tensor, mask: Tensor) -> Tensor:
        logits = each_frame(partial(_as_clips, classify), features, mask)
        return masked_mean(logits.log_softmax(2), mask)

    def loss(self, classify: Classify, features: Tensor, mask: Tensor, labels: Tensor) -> Tensor:
        logits = each_frame(partial(_as_clips, classify), features, mask)
        targets = torch.where(mask, labels[:, None], _IGNORED)
        return self.cross_entropy(logits.transpose(1, 2), targets)


def _as_clips(classify: Classify, frames: Tensor) -> Tensor:
    return classify(frames[:, None], torch.ones_like(frames[:, :1], dtype=torch.bool))
