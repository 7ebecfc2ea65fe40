"""RGB and depth frames as images."""

from typing import Annotated, Literal

import torch
from annotated_types import Interval
from torch import Tensor
from torch.nn import functional

from zoo.data.feeds.active_hand import ActiveHand
from zoo.data.feeds.hand_crops import HandCrop, HandCrops
from zoo.data.feeds.squares import Fit, Squares
from zoo.registry.bounds import Fraction, PixelCount
from zoo.views import Inputs, View, random_linear_map, uniform_noise


class Frames(View):
    """`(B, T, 3, size, size)` in 0 to 1. Depth is repeated to three channels.

    Args:
        modality: Which video it reads.
        size: The side of each image, in pixels.
        fit: How frames are made square. `pad` keeps all of the picture, `crop` its middle and
            `motion` the part that moves. Guided by pose, `signer` keeps the signing space and
            `shoulders` the Montalbano crop.
        affine: How far training turns, stretches, zooms and shifts each clip.
        colour: How far training changes each clip's brightness, contrast and tint.
    """

    def __init__(
        self,
        modality: Literal["rgb", "depth"] = "rgb",
        size: PixelCount = 224,
        fit: Fit = "pad",
        affine: Fraction = 0.0,
        colour: Fraction = 0.0,
    ) -> None:
        super().__init__()
        self.feeds = {"frames": Squares(modality, size, fit)}
        self.affine, self.colour = affine, colour
        self.repeatable = not (affine or colour)

    def forward(self, inputs: Inputs, mask: Tensor, mirror: Tensor) -> tuple[Tensor, Tensor]:
        frames = flip_images(inputs["frames"].permute(0, 1, 4, 2, 3), mirror).float().div_(255)
        if self.training and self.colour:
            gain = 1 + uniform_noise(frames, self.colour, 1, 1, 1, 1)
            tint = 1 + uniform_noise(frames, self.colour / 3, 1, frames.shape[2], 1, 1)
            lift = uniform_noise(frames, self.colour / 3, 1, 1, 1, 1)
            frames = frames.mul_(gain * tint).add_(lift).clamp_(0, 1)
        if self.training and self.affine:
            frames = self._move(frames)
        return frames.expand(-1, -1, 3, -1, -1), mask

    def _move(self, frames: Tensor) -> Tensor:
        # As channels of one image, all frames of a clip share a single sampling grid.
        stacked = frames.flatten(1, 2)
        linear = random_linear_map(frames, self.affine / 2, self.affine / 4, self.affine)
        matrix = torch.cat([linear, uniform_noise(frames, self.affine, 2, 1)], 2)
        grid = functional.affine_grid(matrix, list(stacked.shape), align_corners=False)
        moved = functional.grid_sample(stacked, grid, padding_mode="border", align_corners=False)
        return moved.view_as(frames)


class BothHands(Frames):
    """`(B, T, 3, size, 2 × size)`: a close-up of each hand, side by side, found by pose.

    Its options are those of `Frames`.
    """

    def __init__(
        self, size: PixelCount = 64, affine: Fraction = 0.0, colour: Fraction = 0.0
    ) -> None:
        super().__init__(affine=affine, colour=colour)
        self.feeds = {"frames": HandCrops(size)}


class OneHand(Frames):
    """`(B, T, 3, size, size)`: a close-up of one hand, found by pose, and black while it rests.

    Every signer is shown right-handed, by the rule of the `keypoints` view's `right_handed`. It
    therefore ignores `sampling.mirror`.

    Args:
        which: The hand that leads, or the other one.
        span: The side of the picture, in shoulder widths.
        size: This and the rest are as for `Frames`.
    """

    mirrors = False

    def __init__(
        self,
        which: Literal["leading", "other"] = "leading",
        span: Annotated[float, Interval(ge=0.1, le=4)] = 0.75,
        size: PixelCount = 98,
        affine: Fraction = 0.0,
        colour: Fraction = 0.0,
    ) -> None:
        super().__init__(affine=affine, colour=colour)
        self.feeds = {"frames": HandCrop(which == "leading", size, span)}

    def forward(self, inputs: Inputs, mask: Tensor, mirror: Tensor) -> tuple[Tensor, Tensor]:
        return super().forward(inputs, mask, torch.zeros_like(mirror))


class MovingHand(Frames):
    """`(B, T, 3, size, size)`: a close-up that follows the signing hand, found by its movement.

    Its options are those of `Frames`.
    """

    def __init__(
        self, size: PixelCount = 84, affine: Fraction = 0.0, colour: Fraction = 0.0
    ) -> None:
        super().__init__(affine=affine, colour=colour)
        self.feeds = {"frames": ActiveHand(size)}


def flip_images(images: Tensor, which: Tensor) -> Tensor:
    """Mirror the clips of `(B, T, C, H, W)` for which `which` `(B,)` is true."""
    return torch.where(which[:, None, None, None, None], images.flip(-1), images)
