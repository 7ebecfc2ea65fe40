"""Views: a modality as a model sees it, built per batch on the training device."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from zoo.data.feeds import Feed
from zoo.data.feeds.joints import Joints
from zoo.pose.skeleton import JOINTS
from zoo.registry.contract import Part

Inputs = Mapping[str, Tensor]


class View(nn.Module, Part):
    """Turns its feeds' frames into a sequence `(B, T, …)` with a mask.

    It is built as `View(**options)`. Whole-clip views give `T = 1`. Views augment only in
    training mode, and always run in fp32.
    """

    feeds: Mapping[str, Feed]
    """The slow work that it needs done on each clip, by the name that `inputs` will have."""
    joints: tuple[str, ...] = ()
    """For graphs, the name of each node."""
    needed_joints: tuple[str, ...] = JOINTS
    """For a view of keypoints, those that it relies on wherever its training data has them."""
    repeatable: bool = False
    """Whether each frame always looks the same, apart from mirroring, so features can be cached."""
    mirrors: bool = True
    """Whether `mirror` changes what it shows. If not, no mirror images are cached."""

    @property
    def reads_keypoints(self) -> bool:
        """Whether any of its feeds gives poses as they are."""
        return any(isinstance(feed, Joints) for feed in self.feeds.values())

    def forward(self, inputs: Inputs, mask: Tensor, mirror: Tensor) -> tuple[Tensor, Tensor]:
        """Show a batch as the backbone will see it.

        Args:
            inputs: `(B, T, …)` for each feed.
            mask: `(B, T)`, true for real frames.
            mirror: `(B,)`, true for the clips that it must mirror.

        Returns:
            The sequence `(B, T', …)` and its mask.
        """
        raise NotImplementedError

    def for_display(self, inputs: Inputs, seen: Tensor, heat: Tensor) -> tuple[Tensor, Tensor]:
        """Turn one clip's explanation into what people should see.

        Args:
            inputs: `(1, T, …)` for each feed.
            seen: `(1, T', …)`, the view's output for them.
            heat: How much each part of that output counted, with time as its first axis.

        Returns:
            `seen` and `heat`, which by default are unchanged.
        """
        return seen, heat

    def as_colour_images(self, channels: Tensor) -> Tensor:
        """For previews: an output of many channels as `(n, 3, H, W)`."""
        return channels[:, None].expand(-1, 3, -1, -1)


def uniform_noise(like: Tensor, reach: float, *shape: int) -> Tensor:
    """Uniform noise in ±`reach`, drawn once for each clip of the batch."""
    return (torch.rand(len(like), *shape, device=like.device) * 2 - 1) * reach


def random_linear_map(like: Tensor, turn: float, stretch: float, zoom: float) -> Tensor:
    """Draw a matrix for each clip, `(B, 2, 2)`.

    Args:
        like: A batch, which gives `B` and the device.
        turn: The largest rotation, in radians.
        stretch: The most that is added to each entry, which stretches and shears.
        zoom: The largest logarithm of the change in size.
    """
    angle = uniform_noise(like, turn)
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    return (rotation + uniform_noise(like, stretch, 2, 2)) * uniform_noise(like, zoom, 1, 1).exp()
