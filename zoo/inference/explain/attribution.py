"""Trace a clip's top sign back to each stream's input, with Captum."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.data.batching.batches import Batch
from zoo.errors import import_extra
from zoo.models.heads.pooling import Pool
from zoo.models.network import Network, Scored
from zoo.models.pipeline import MaskedFeatures, Pipeline
from zoo.models.stream import Stream

_STEPS, _STEPS_AT_ONCE = 32, 8


class Attribution(NamedTuple):
    """What spoke for a sign in one stream of one clip."""

    seen: Tensor
    """The view's output, `(T, …)`; for keypoints, their positions."""
    heat: Tensor
    """From 0 to 1: `(T, H, W)` for images, `(T, J)` for joints or points, `(T, D)` for vectors."""
    method: str
    """How the heat was found, in words."""
    frames: Tensor
    """The weight of each frame: `(T,)`, summing to 1."""
    frames_are_attention: bool
    """Whether those are the head's attention. Otherwise they are shares of the heat."""

    @property
    def weight_name(self) -> str:
        """What the figure and the JSON file call the weights in `frames`."""
        return "attention" if self.frames_are_attention else "evidence"

    def attended_frames(self) -> list[int]:
        """The frames with more than an even share of the weight."""
        return (self.frames > 1.001 / len(self.frames)).nonzero()[:, 0].tolist()

    def joint_shares(self, joints: Sequence[str]) -> dict[str, float]:
        """Each joint's share of a heat `(T, J)`, largest first, given the `J` joints' names."""
        totals = self.heat.sum(0)
        shares = (totals / totals.sum().clamp(min=1e-12)).tolist()
        return dict(sorted(zip(joints, shares, strict=True), key=lambda pair: -pair[1]))


def attribute(network: Network, batch: Batch, target: int) -> dict[str, Attribution]:
    """Find what spoke for one sign in each stream.

    Args:
        network: In evaluation mode.
        batch: One row, so that each input is `(1, T, …)`.
        target: The sign's place among the model's labels.

    Returns:
        The evidence of each stream that the batch has input for, by the stream's name.
    """
    found: dict[str, Attribution] = {}
    for pipeline, own, first in network.share_out(batch):
        found |= _attribute_pipeline(pipeline, own, partial(_margin, network, first, target))
    return found


def _margin(network: Network, first: int, target: int, scored: Scored) -> Tensor:
    """The target's logit above the mean, from the readouts that are numbered from `first`."""
    logits = network.decide(network.reading_of({first + n: each for n, each in scored.items()}))
    return logits[:, target] - logits.mean(1)


def _attribute_pipeline(
    pipeline: Pipeline, batch: Batch, margin: Callable[[Scored], Tensor]
) -> dict[str, Attribution]:
    captum = import_extra("captum.attr", "explain", "Explaining")
    with torch.no_grad():
        outputs = pipeline.encode(batch)
    found = {}
    for number, (name, stream) in enumerate(pipeline.streams.items()):
        if number in outputs:
            lead = _stream_margin(pipeline, batch, outputs, number, margin)
            seen, mask = stream.run_view(batch.inputs[name], batch.mask, batch.mirror)
            # cuDNN's recurrent layers go backwards only in training.
            with torch.backends.cudnn.flags(enabled=False):
                heat, method = _heat(captum, stream, seen, mask, lead)
            seen, heat = stream.view.for_display(batch.inputs[name], seen, heat)
            attention = _attention(pipeline, batch, outputs, number, len(heat))
            frames = heat.flatten(1).sum(1) + 1e-12 if attention is None else attention
            found[name] = Attribution(
                seen[0].cpu(),
                (heat / heat.max().clamp(min=1e-12)).cpu(),
                method,
                (frames / frames.sum()).cpu(),
                attention is not None,
            )
    return found


def _stream_margin(
    pipeline: Pipeline,
    batch: Batch,
    outputs: dict[int, MaskedFeatures],
    number: int,
    margin: Callable[[Scored], Tensor],
) -> Callable[[Tensor], Tensor]:
    """The margin as a function of one stream's features, with the others as they are."""

    def lead(features: Tensor) -> Tensor:
        count = len(features)
        pacing = batch.mask.expand(count, -1)
        varied = {
            n: (
                features if n == number else x.expand(count, -1, -1),
                pacing if mask is batch.mask else mask.expand(count, -1),
            )
            for n, (x, mask) in outputs.items()
        }
        return margin(pipeline.score(varied, batch._replace(mask=pacing), embed=True))

    return lead


def _heat(
    captum: Any, stream: Stream, seen: Tensor, mask: Tensor, lead: Callable[[Tensor], Tensor]
) -> tuple[Tensor, str]:
    def from_maps(maps: Tensor) -> Tensor:
        return lead(stream.run_neck(maps, steps.expand(len(maps), -1)))

    def from_view(x: Tensor) -> Tensor:
        return from_maps(stream.run_backbone(x, mask.expand(len(x), -1))[0])

    def integrated(forward: Callable[[Tensor], Tensor], x: Tensor, baseline: Tensor) -> Tensor:
        method = captum.IntegratedGradients(forward)
        return method.attribute(x, baseline, n_steps=_STEPS, internal_batch_size=_STEPS_AT_ONCE)[
            0
        ].float()

    with torch.no_grad():
        maps, steps = stream.run_backbone(seen, mask)
    if maps.ndim == 5 and stream.neck and stream.neck.reads_positions:
        # Grad-CAM averages gradients over the picture, and this neck reads where things are.
        still = maps.mean(1, keepdim=True).expand_as(maps) * (maps.shape[1] > 1)
        heat, method = integrated(from_maps, maps, still).sum(1), "integrated gradients on the maps"
    elif maps.ndim == 5:
        tap = nn.Identity()
        cam = captum.LayerGradCam(lambda frames: from_maps(tap(frames)[None]), tap)
        heat, method = cam.attribute(maps[0].requires_grad_())[:, 0], "Grad-CAM"
    else:
        # Against a signer who keeps the first frame's position, or an empty picture or cloud.
        moves = seen.ndim == 4 and seen.shape[1] > 1 and bool(stream.view.joints)
        baseline = seen[:, :1].expand_as(seen) if moves else torch.zeros_like(seen)
        heat, method = integrated(from_view, seen, baseline), "integrated gradients"
        heat = heat if seen.ndim == 3 else heat.sum(1 if seen.ndim == 5 else 2)
    heat = (stream.backbone.as_in_the_picture(heat) if maps.ndim == 5 else heat).detach().relu()
    if seen.ndim == 5:
        size = (seen.shape[1], *seen.shape[3:])  # the backbone may have given fewer steps
        heat = functional.interpolate(heat[None, None], size, mode="trilinear")[0, 0]
    return heat, method


def _attention(
    pipeline: Pipeline, batch: Batch, outputs: dict[int, MaskedFeatures], number: int, frames: int
) -> Tensor | None:
    """The weights of the attention pooling that reads this stream, if there is one."""
    readout: Any = pipeline.readouts[number if pipeline.fusion.level == "scores" else 0]
    head = pipeline.heads[number] if pipeline.heads else readout.head
    weights: list[Tensor] = []
    with ExitStack() as hooks, torch.no_grad():
        for pool in head.modules():
            if isinstance(pool, Pool) and pool.pool == "attention":
                hook = pool.register_forward_pre_hook(
                    lambda own, x: weights.append(own.attention(*x))
                )
                hooks.enter_context(hook)
        pipeline.score(outputs, batch, embed=False)
    if len(weights) != 1:
        return None
    return functional.adaptive_avg_pool1d(weights[0], frames)[0]
