"""Fusion: from each stream's features `(B, T, D)` to one sequence."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Concat(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()

    def forward(self, features: Sequence[Tensor], mask: Tensor) -> Tensor:
        return torch.cat(list(features), -1)
