"""Compose a recipe's parts into one plain `nn.Module`."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from zoo import registry
from zoo.data.batches import Batch, Feeds, distinct
from zoo.data.feeds import Feed
from zoo.errors import ZooError
from zoo.models.backbones import Signal
from zoo.models.dense import dense
from zoo.models.masks import each_frame, stretched
from zoo.recipe import schema
from zoo.views import Inputs

CACHED = "cached"
"""The input that stands in for a stream's view and frozen layers."""


def full_precision(device: torch.device) -> AbstractContextManager[Any]:
    has_autocast = torch.amp.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if has_autocast else nullcontext()


class Stream(nn.Module):
    """View, backbone and neck, from one stream's inputs to features `(B, T, D)`."""

    def __init__(self, spec: schema.Stream, pretrained: bool) -> None:
        super().__init__()
        self.view = _built("view", spec.view)
        inputs = {
            name: torch.from_numpy(feed.blank()).expand(1, 2, *feed.blank().shape)
            for name, feed in self.view.feeds.items()
        }
        x, mask = _tried(self.view, inputs, torch.ones(1, 2).bool(), torch.zeros(1).bool())
        skip_download = (
            {"pretrained": False} if "pretrained" in spec.backbone and not pretrained else {}
        )
        signal = Signal(tuple(x.shape[2:]), self.view.joints)
        self.backbone = _built("backbone", spec.backbone | skip_download, signal)
        x = _tried(self.backbone, x, mask)
        if spec.neck and x.ndim != 5:
            raise ZooError(f"a neck needs maps, which '{spec.backbone['name']}' does not give")
        self.neck = spec.neck and _built("neck", spec.neck, Signal(tuple(x.shape[2:])))
        self.width: int = (_tried(self.neck, x, mask) if self.neck else x).shape[2]

    def viewed(self, inputs: Inputs, mask: Tensor, mirror: Tensor) -> tuple[Tensor, Tensor]:
        with full_precision(mask.device):  # bf16 would move coordinates by several pixels
            return self.view(inputs, mask, mirror)

    def forward(self, inputs: Inputs, mask: Tensor, mirror: Tensor) -> tuple[Tensor, Tensor]:
        if CACHED in inputs:
            x = each_frame(self.backbone.trained_part, inputs[CACHED].float(), mask)
        else:
            x, mask = self.viewed(inputs, mask, mirror)
            x = self.backbone(x, mask)
        if self.neck:
            x = self.neck(x, mask)
        return x.mean((3, 4)) if x.ndim == 5 else x, mask


class Network(nn.Module):
    """From a batch to logits. Widths are inferred by running each part on a blank clip."""

    def __init__(self, recipe: schema.Recipe, classes: int, pretrained: bool = True) -> None:
        super().__init__()
        self.streams: Mapping[str, Stream] = nn.ModuleDict(  # type: ignore[assignment]
            {name: Stream(spec, pretrained) for name, spec in recipe.streams.items()}
        )
        widths = [stream.width for stream in self.streams.values()]
        mask = torch.ones(1, 2).bool()
        self.fusion = _built("fusion", recipe.fusion, widths)
        fused = _tried(self.fusion, [torch.zeros(1, 2, width) for width in widths], mask)
        self.dropout = nn.Dropout(recipe.dropout)
        self.head = _built("head", recipe.head, fused.shape[2])
        layers = [_tried(self.head, fused, mask).shape[1], *recipe.classifier.hidden]
        self.hidden = dense(layers, recipe.classifier.batch_norm, recipe.classifier.dropout)
        self.classifier = nn.Linear(layers[-1], classes)
        self.blend_to = recipe.sampling.max_frames if recipe.sampling.blend else None
        self.objective = _built("objective", recipe.objective)

    @property
    def feeds(self) -> Feeds[Feed]:
        return {name: stream.view.feeds for name, stream in self.streams.items()}

    def features(self, batch: Batch) -> tuple[Tensor, Tensor]:
        outputs = [
            stream(batch.inputs[name], batch.mask, batch.mirror)
            for name, stream in self.streams.items()
        ]
        # A whole-clip stream has one step, which every frame of the others is joined with.
        mask = max((mask for _, mask in outputs), key=lambda mask: mask.shape[1])
        fused = self.fusion([x.expand(-1, mask.shape[1], -1) for x, _ in outputs], mask)
        return stretched(fused, mask, self.blend_to) if self.blend_to else (fused, mask)

    def classify(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.classifier(self.dropout(self.hidden(self.head(self.dropout(features), mask))))

    def forward(self, batch: Batch) -> Tensor:
        return self.objective(self.classify, *self.features(batch))

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        """The objective's loss, plus the `extra_loss` that any part set in its forward pass."""
        features, mask = self.features(batch)
        loss = self.objective.loss(self.classify, features, mask, labels)
        return loss + sum(vars(part).pop("extra_loss", 0) for part in self.modules())


def feeds_of(recipe: schema.Recipe) -> list[Feed]:
    """What a recipe reads, without the cost of building its backbones."""
    return distinct(
        {name: _built("view", spec.view).feeds for name, spec in recipe.streams.items()}
    )


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    was_training = module.training
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        module.train(was_training)


def _tried(part: nn.Module, *inputs: Any) -> Any:
    try:
        with evaluating(part):
            return part(*inputs)
    except (ValueError, RuntimeError) as error:
        raise ZooError(f"{type(part).__name__} cannot run with these settings: {error}") from error


def _built(role: str, part: schema.Part, *given: Any) -> Any:
    try:
        return registry.build(role, part, *given)
    except ValueError as error:
        raise ZooError(f"the {role} '{part['name']}' cannot be built: {error}") from error
