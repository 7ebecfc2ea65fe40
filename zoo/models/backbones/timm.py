"""Any timm network as a per-frame backbone."""

from collections.abc import Iterator
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Annotated, Any

import torch
from annotated_types import Interval
from safetensors.torch import load_file
from torch import Tensor, nn

from zoo.errors import describe_unknown
from zoo.models.backbones import FrameBackbone, PublicWeights, Signal
from zoo.models.backbones.shift import layers_to_shift, shift_in_time
from zoo.registry.bounds import LayerCount
from zoo.registry.contract import Options
from zoo.utils.downloads import timm_weights
from zoo.utils.masks import apply_to_frames


class Timm(FrameBackbone):
    """A timm network that reads each image of `(B, T, C, H, W)` alone, and gives its maps.

    Args:
        signal: What the view gives.
        model: Its name in timm.
        pretrained: Whether to start from timm's weights, which are downloaded once.
        train_last: Train only this many of the last convolutions (or, in a transformer, linear
            layers), rounded up to whole blocks. 0 freezes the network, and None trains all of it.
        stage: Give the maps of this stage, and not the last ones.
        shift: The share of channels that each training block passes to the next frame, and to the
            previous one.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        signal: Signal,
        model: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        train_last: LayerCount | None = None,
        stage: Annotated[int, Interval(ge=-8, le=8)] | None = None,
        shift: Annotated[float, Interval(ge=0, le=0.5)] = 0.0,
    ) -> None:
        super().__init__()
        self.network = _create_network(model, signal, pretrained, stage)
        for name in ("mean", "std"):
            known = self.network.pretrained_cfg.get(name, ())
            value = known if len(known) == signal.shape[0] else [float(name == "std")]
            self.register_buffer(name, torch.tensor(value).view(-1, 1, 1), persistent=False)
        self._layout = str(getattr(self.network, "output_fmt", "NCHW"))

        example = torch.zeros(1, *signal.shape)
        self.network.eval()
        self._drop_unused_layers(example)
        chain = self._trace(example)
        first = _first_to_train([block for block, _ in chain], train_last)
        # Plain lists, so that parameters keep their names whatever `train_last` is.
        self._frozen = [block for block, _ in chain[:first]]
        self._trained = [block for block, _ in chain[first:]]
        if self._frozen:
            self.network.requires_grad_(False)
            for block in self._trained:
                block.requires_grad_(True)
        if self._frozen and not all(feeds_next for _, feeds_next in chain[first:]):
            raise ValueError(
                f"the last layers of {model} do not run in a row; use train_last 0 or null"
            )
        self._shift, self._shifted_layers = shift, layers_to_shift(self._trained)
        if shift and not self._shifted_layers:
            raise ValueError("shift needs layers that train; raise train_last")
        self.network.to(memory_format=torch.channels_last)
        self.train()

    @classmethod
    def download(cls, options: Options) -> list[Path]:
        return [Path(timm_weights(options["model"]))] if options["pretrained"] else []

    @classmethod
    def public_weights(cls, options: Options) -> PublicWeights | None:
        from timm import get_pretrained_cfg

        settings = get_pretrained_cfg(options["model"]) if options["pretrained"] else None
        if not (settings and settings.hf_hub_id):
            return None
        source = f"hf://{settings.hf_hub_id}/model.safetensors"
        return PublicWeights(source, lambda: cls.download(options)[0], load_file)

    def as_in_the_picture(self, heat: Tensor) -> Tensor:
        # `_as_maps` keeps a transformer's patches in order, but their rows only in a square.
        grid = getattr(getattr(self.network, "patch_embed", None), "grid_size", None)
        return heat.reshape(-1, *grid) if grid and prod(grid) == heat[0].numel() else heat

    def frozen_layers(self) -> list[nn.Module]:
        return self._frozen if self._trained else [self.network]

    def frozen_part(self, frames: Tensor) -> Tensor:
        if self._runs_whole():
            return frames
        if not self._trained:
            return self._as_maps(self._run(frames))
        reached: list[Tensor] = []

        def stop(_block: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            reached.append(inputs[0])
            raise _EndOfFrozenLayers

        with self._trained[0].register_forward_pre_hook(stop), suppress(_EndOfFrozenLayers):
            self._run(frames)
        return reached[0]

    def trained_part(self, frames: Tensor) -> Tensor:
        if self._runs_whole():
            return self._as_maps(self._run(frames))
        if not self._trained:
            return frames
        for block in self._trained:
            frames = block(frames)
        return self._as_maps(frames)

    def run_trained(self, x: Tensor, mask: Tensor) -> Tensor:
        if not self._shift:
            return super().run_trained(x, mask)
        with shift_in_time(self._shifted_layers, self._shift, mask):
            return apply_to_frames(self.trained_part, x, mask)

    def _runs_whole(self) -> bool:
        """An exporter cannot follow a forward pass that stops halfway."""
        return not self._frozen or torch.compiler.is_exporting()

    def _run(self, frames: Tensor) -> Tensor:
        frames = frames.contiguous(memory_format=torch.channels_last)
        output = getattr(self.network, "forward_features", self.network)(
            (frames - self.mean) / self.std
        )
        return output[-1] if isinstance(output, list) else output

    def _as_maps(self, output: Tensor) -> Tensor:
        if output.ndim == 4:
            return output.permute(0, 3, 1, 2) if self._layout.endswith("NHWC") else output
        tokens = output.view(output.shape[0], -1, output.shape[-1])
        patches = tokens[:, getattr(self.network, "num_prefix_tokens", 0) :].transpose(1, 2)
        side = round(patches.shape[2] ** 0.5)
        return patches.unflatten(2, (side, side) if side**2 == patches.shape[2] else (-1, 1))

    def _drop_unused_layers(self, example: Tensor) -> None:
        """Leftovers of the classifier would bloat model files, and DDP refuses them."""
        with torch.enable_grad():
            self._run(example).sum().backward()
        for name, child in list(self.network.named_children()):
            gradients = [parameter.grad for parameter in child.parameters()]
            if gradients and all(gradient is None for gradient in gradients):
                setattr(self.network, name, nn.Identity())
        self.network.zero_grad()

    def _trace(self, example: Tensor) -> list[tuple[nn.Module, bool]]:
        """The blocks in running order, each with whether its output is what the next one gets."""
        calls: list[tuple[nn.Module, tuple[Tensor, ...], Tensor]] = []
        hooks = [
            block.register_forward_hook(lambda *call: calls.append(call))
            for block in _blocks(getattr(self.network, "model", self.network))
        ]
        with torch.no_grad():
            final = self._run(example)
        for hook in hooks:
            hook.remove()
        following = [inputs for _, inputs, _ in calls[1:]] + [(final,)]
        return [
            (block, len(inputs) == 1 and inputs[0] is output)
            for (block, _, output), inputs in zip(calls, following, strict=True)
        ]


class _EndOfFrozenLayers(Exception):
    """Ends a forward pass where the frozen layers do."""


def _blocks(module: nn.Module) -> Iterator[nn.Module]:
    for child in module.children():
        if type(child) in (nn.Sequential, nn.ModuleList):
            yield from _blocks(child)
        else:
            yield child


def _first_to_train(blocks: list[nn.Module], train_last: int | None) -> int:
    if train_last is None:
        return 0
    first = len(blocks)
    while first and train_last > 0:
        first -= 1
        train_last -= sum(isinstance(m, nn.Conv2d | nn.Linear) for m in blocks[first].modules())
    return first


def _create_network(model: str, signal: Signal, pretrained: bool, stage: int | None) -> Any:
    import timm

    # This also refuses timm's `hf-hub:` and `local-dir:` forms, which a model file could abuse.
    if ":" in model or not timm.is_model(model):
        raise ValueError(describe_unknown("timm model", model, timm.list_models()))
    try:
        settings = timm.get_pretrained_cfg(model)
    except RuntimeError as error:
        tagged = timm.list_pretrained(model.partition(".")[0] + ".*")
        raise ValueError(describe_unknown("timm model", model, tagged)) from error
    options: dict[str, Any] = {"in_chans": signal.shape[0]}
    if settings and settings.fixed_input_size:
        options["img_size"] = signal.shape[1:]
    options |= (
        {"num_classes": 0} if stage is None else {"features_only": True, "out_indices": (stage,)}
    )
    if pretrained:
        options["pretrained_cfg_overlay"] = {
            "file": timm_weights(model),
            "custom_load": False,
        }
    return timm.create_model(model, pretrained=pretrained, **options)
