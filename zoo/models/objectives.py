"""Objectives: how features become a clip's scores, and what training minimises."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

from zoo.bounds import Fraction

Classify = Callable[[Tensor, Tensor], Tensor]
"""The network's head and classifier: features and mask to logits."""


class PerClip(nn.Module):
    def __init__(self, smoothing: Fraction = 0.0) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, classify: Classify, features: Tensor, mask: Tensor) -> Tensor:
        return classify(features, mask)

    def loss(self, classify: Classify, features: Tensor, mask: Tensor, labels: Tensor) -> Tensor:
        logits = classify(features, mask)
        return functional.cross_entropy(logits, labels, label_smoothing=self.smoothing)
