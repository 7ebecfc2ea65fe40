"""Necks: between an image backbone's maps `(B, T, C, H, W)` and their pooling."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from zoo.models.backbones import Signal
from zoo.registry.bounds import Count, Fraction, SmallCount
from zoo.registry.contract import Part
from zoo.utils.masks import apply_to_frames, masked_mean


class Neck(nn.Module, Part):
    """Works on a backbone's maps before they are averaged. Built as `Neck(signal, **options)`."""

    reads_positions: bool = False
    """Whether it uses where things are in the maps, which changes how it can be explained."""

    def forward(self, maps: Tensor, mask: Tensor) -> Tensor:
        """From maps `(B, T, C, H, W)` and their mask `(B, T)` to new maps, or to `(B, T, D)`."""
        raise NotImplementedError


class Grid(Neck):
    """Reduces maps to a coarse grid, since where a hand is matters. It gives `(B, T, width)`.

    Args:
        signal: The backbone's maps.
        channels: How many values each cell keeps.
        grid: The most cells along each side.
        width: The number of features that the cells are projected to.
        dropout: Applied before that projection.
        subtract: Whether to remove the clip's mean map, which is mostly the signer's looks and the
            background.
        drop_places: The share of places in the maps that training blanks, all through a clip.
    """

    reads_positions = True
    pooling: Tensor

    def __init__(
        self,
        signal: Signal,
        channels: Count = 64,
        grid: SmallCount = 4,
        width: Count = 256,
        dropout: Fraction = 0.2,
        subtract: bool = True,
        drop_places: Fraction = 0.0,
    ) -> None:
        super().__init__()
        self.grid = min(grid, signal.shape[1]), min(grid, signal.shape[2])
        self.subtract, self.drop_places = subtract, drop_places
        self.reduce = nn.Linear(signal.shape[0], channels, bias=False)
        cells = self.grid[0] * self.grid[1]
        # Pooling as a product, since on CUDA the gradient of PyTorch's own is not deterministic.
        down, across = (
            functional.adaptive_avg_pool1d(torch.eye(side), count).T.contiguous()
            for side, count in zip(signal.shape[1:], self.grid, strict=True)
        )
        self.register_buffer("pooling", down.kron(across), persistent=False)
        self.embed = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(channels * cells, width), nn.LayerNorm(width)
        )

    def forward(self, maps: Tensor, mask: Tensor) -> Tensor:
        reduced = self.reduce(rearrange(maps, "b t c h w -> b t h w c"))
        # One frame is its own mean, so a still image is kept as it is.
        moving = (mask.sum(1) > 1).view(-1, 1, 1, 1) & self.subtract
        change = functional.gelu(reduced - (masked_mean(reduced, mask) * moving)[:, None])
        places = change.flatten(2, 3)
        if self.training and self.drop_places:
            kept = places.new_ones(len(places), 1, places.shape[2], 1)
            places = places * functional.dropout(kept, self.drop_places)
        return self.embed((self.pooling @ places).flatten(2))


class FeaturePooling(Neck):
    """Four fields of view side by side, as in Sincan and Keles, "AUTSL".

    Args:
        signal: The backbone's maps.
        planes: The channels of each field of view. The result is `(B, T, 4 × planes, H, W)`.
    """

    def __init__(self, signal: Signal, planes: Count = 128) -> None:
        super().__init__()
        channels = signal.shape[0]
        pooled = nn.MaxPool2d(2, stride=1, padding=1, dilation=2)
        self.branches = nn.ModuleList([nn.Sequential(pooled, nn.Conv2d(channels, planes, 1))])
        self.branches += [nn.Conv2d(channels, planes, 3, padding=d, dilation=d) for d in (1, 2, 4)]

    def forward(self, maps: Tensor, mask: Tensor) -> Tensor:
        if min(maps.shape[3:]) < 2:
            raise ValueError("it needs maps of 2×2 or more; use larger frames")
        return apply_to_frames(self._pool, maps, mask)

    def _pool(self, maps: Tensor) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        return torch.cat([branch(maps) for branch in self.branches], 1).relu_()
