"""The model file: weights and everything needed to use them, in one safetensors file."""

import json
import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from zoo.data.producers import Producers
from zoo.errors import ZooError
from zoo.files import PathLike, replacing
from zoo.models.network import Network
from zoo.recipe import Recipe, resolve

log = logging.getLogger(__name__)

FORMAT = 1
FILE_NAME = "model.safetensors"
_SEEN = "provenance.seen"


@dataclass
class Card:
    recipe: Recipe
    labels: list[str]
    preprocessing: dict[str, Any] = field(default_factory=dict)
    """The training data's usual frame size, rate and layout, assumed for bare keypoint arrays."""
    provenance: dict[str, Any] = field(default_factory=dict)
    seen: frozenset[int] = frozenset()
    """Marks of the clips that shaped the weights, so that scoring on them can be noticed."""
    producer_weights: dict[str, dict[str, torch.Tensor]] = field(default_factory=dict)
    """By modality, for the producers that users train themselves."""

    def producers(self) -> Producers:
        return Producers(self.recipe.producers, self.producer_weights)

    def warn_of_other_producers(self, producers: Producers) -> None:
        for modality, key in producers.keys.items():
            if (trained := self.preprocessing.get("derived", {}).get(modality, key)) != key:
                log.warning(f"The model's {modality} came from '{trained}', but this is '{key}'.")


def marks(contents: Iterable[str]) -> frozenset[int]:
    return frozenset(int(content[:15], 16) for content in contents)


def weights_of(network: torch.nn.Module, frozen: bool = True) -> dict[str, torch.Tensor]:
    """A copy on the CPU, in the layout that safetensors stores."""
    left_out = set() if frozen else frozen_names(network)
    return {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in network.state_dict().items()
        if name not in left_out
    }


def frozen_names(network: torch.nn.Module) -> set[str]:
    return {name for name, parameter in network.named_parameters() if not parameter.requires_grad}


def save_model(path: Path, network: Network, card: Card) -> None:
    description = {"format": FORMAT, **asdict(card)}
    seen = torch.tensor(sorted(description.pop("seen")), dtype=torch.int64)
    attached = {
        f"producers.{modality}.{name}": tensor
        for modality, weights in description.pop("producer_weights").items()
        for name, tensor in weights.items()
    }
    metadata = {"signzoo": json.dumps(description, ensure_ascii=False)}
    with replacing(path) as scratch:
        save_file({**weights_of(network), **attached, _SEEN: seen}, scratch, metadata)


def locate_model(source: PathLike) -> Path:
    path = Path(source).expanduser()
    if path.is_dir() and not (path / FILE_NAME).is_file():
        raise ZooError(f"{path} has no {FILE_NAME}; give a finished run's folder or a model file")
    if not path.exists():
        raise ZooError(f"{path}: no such model file or run folder")
    return path / FILE_NAME if path.is_dir() else path


def read_model(source: PathLike) -> tuple[Network, Card]:
    """The network, in evaluation mode, and its card. Nothing is downloaded or unpickled."""
    path = locate_model(source)
    try:
        with safe_open(path, "pt") as file:
            description = json.loads(file.metadata()["signzoo"])
            if (version := description["format"]) > FORMAT:
                raise ZooError(f"{path} has format {version}; upgrade signzoo to open it")
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        card = Card(
            resolve(description["recipe"], f"in {path}"),
            list(description["labels"]),
            dict(description["preprocessing"]),
            dict(description["provenance"]),
            frozenset(weights.pop(_SEEN).tolist()),
        )
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ZooError(f"{path} is not a signzoo model file, or is damaged") from error
    for key in [key for key in weights if key.startswith("producers.")]:
        _, modality, name = key.split(".", 2)
        card.producer_weights.setdefault(modality, {})[name] = weights.pop(key)
    with torch.random.fork_rng([]):
        network = Network(card.recipe, len(card.labels), pretrained=False)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ZooError(f"{path}: the weights do not fit the recipe stored with them") from error
    return network.eval(), card
