"""Necks: between an image backbone's maps `(B, T, C, H, W)` and their pooling."""

from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from zoo.bounds import Count, Fraction, Layers
from zoo.models.backbones import Signal
from zoo.models.masks import masked_mean


class Change(nn.Module):
    """Subtracts the clip's mean map, which is mostly the signer's looks and the background.

    What remains is reduced to `channels` on a coarse `grid`, since where a hand is matters.
    """

    def __init__(
        self,
        signal: Signal,
        channels: Count = 64,
        grid: Layers = 4,
        width: Count = 256,
        dropout: Fraction = 0.2,
    ) -> None:
        super().__init__()
        self.grid = min(grid, signal.shape[1]), min(grid, signal.shape[2])
        self.reduce = nn.Linear(signal.shape[0], channels, bias=False)
        cells = self.grid[0] * self.grid[1]
        self.embed = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(channels * cells, width), nn.LayerNorm(width)
        )

    def forward(self, maps: Tensor, mask: Tensor) -> Tensor:
        reduced = self.reduce(rearrange(maps, "b t c h w -> b t h w c"))
        # One frame is its own mean, so a still image is kept as it is.
        moving = (mask.sum(1) > 1).view(-1, 1, 1, 1)
        change = functional.gelu(reduced - (masked_mean(reduced, mask) * moving)[:, None])
        cells = functional.adaptive_avg_pool2d(
            rearrange(change, "b t h w c -> (b t) c h w"), self.grid
        )
        return self.embed(rearrange(cells, "(b t) c h w -> b t (h w c)", b=len(maps)))
