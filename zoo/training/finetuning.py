"""Start from a trained model, and give it new signs."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from torch import nn

from zoo.data.preparation import Prepared
from zoo.data.producers import Producers
from zoo.errors import ZooError
from zoo.files import PathLike
from zoo.hardware import computing_in
from zoo.hub.fetching import sha256_of
from zoo.hub.locating import locate_model
from zoo.hub.model_file import Card, read_model
from zoo.models.dense import Cosine
from zoo.models.network import Network
from zoo.models.parts import evaluating
from zoo.recipe import Recipe, resolve
from zoo.recipe.merging import overridden
from zoo.recipe.schema import Training
from zoo.training.loading import Order
from zoo.training.transfer import carry_over, parts_of

_STEPS, _FEWEST_EPOCHS, _HIGHEST_LR = 600, 10, 1e-3
_DRAWS_FOR_A_PROTOTYPE = 8
_LOGIT_SPREAD = 2.0
_THAWED_AFTER = 0.5  # of the epochs


class Started(NamedTuple):
    network: Network
    origin: Card
    report: dict[str, Any]
    """Which parts were `loaded`, which are `new`, and the `sha256` of where they came from."""

    def inherited_producers(self, recipe: Recipe) -> dict[str, Any]:
        """The weights of those that the recipe has left as they were."""
        before = self.origin.recipe.producers
        stored = self.origin.producer_weights.items()
        return {m: weights for m, weights in stored if recipe.producers.get(m) == before.get(m)}

    def hand_on(self, card: Card, clips: Sequence[Prepared], producers: Producers) -> list[str]:
        """Record the origin in the new model's card, and return notes for its results."""
        self.origin.warn_of_other_producers(producers)
        card.seen |= self.origin.seen
        card.provenance |= {"finetuned": self.report, "lineage": self.origin.lineage}
        return [
            f"The starting model was trained on {seen} of the {split} clips."
            for split in ("val", "test")
            if (seen := self.origin.count_seen(c for c in clips if c.clip.split == split))
        ]


def finetuning_recipe(model: PathLike, overrides: Sequence[str] = ()) -> Recipe:
    """The model's own network and augmentation, with a short schedule.

    Nothing is taken from its file about where or how to run.
    """
    path = locate_model(model)
    stored = read_model(path)[1].recipe
    schedule = Training(
        steps=_STEPS,
        min_epochs=_FEWEST_EPOCHS,
        batch_size=min(stored.train.batch_size, Training.batch_size),
        lr=min(stored.train.lr, _HIGHEST_LR),
        optimizer=stored.train.optimizer,
        weight_decay=stored.train.weight_decay,
        keep="last",
        cache_density=stored.train.cache_density,
    )
    local = Path(model).expanduser().exists()
    tree = asdict(replace(stored, train=schedule, trainer={}, stages=[], seed=0))
    if stored.objective["name"] == "pretrain":
        tree["objective"] = {"name": "clip", "smoothing": stored.objective["smoothing"]}
    tree["finetune"] = {"model": str(path.absolute() if local else model)}
    return resolve(overridden(tree, overrides), str(model))


def start_from(model: str, recipe: Recipe, classes: int) -> Started:
    path = locate_model(model)
    earlier, origin = read_model(path)
    network = Network(recipe, classes, pretrained=not recipe.streams.keys() <= set(earlier.streams))
    loaded = carry_over(earlier, network, classifiers=False)
    new = [name for name, _ in parts_of(network) if name not in loaded]
    for name in earlier.streams:
        if f"{name} backbone" in new:
            raise ZooError(
                f"streams.{name} no longer fits the weights in {model}; "
                "undo that change, or use `zoo train` to start afresh"
            )
    if not loaded:
        raise ZooError(f"no part of this recipe fits the weights in {model}")
    if recipe.finetune.mode == "linear":
        for name, part in parts_of(network):
            if name in loaded:
                part.requires_grad_(False)
    return Started(network, origin, {"sha256": sha256_of(path), "loaded": loaded, "new": new})


class FineTuning(Callback):
    """Starts each classifier from class prototypes, and holds still what is not training yet."""

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if not trainer.global_step:
            loader: Any = trainer.train_dataloader
            with evaluating(module.network), computing_in(module.device):
                _set_prototypes(module, loader.dataset)

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        for layer in module.modules():
            if getattr(layer, "track_running_stats", False) and not layer.weight.requires_grad:
                layer.eval()

    def on_before_optimizer_step(self, trainer: Trainer, module: Any, optimizer: Any) -> None:
        if module.card.recipe.finetune.mode != "gradual":
            return
        # Without a gradient a weight stays as it is, and DDP still sees the same network.
        thawed = trainer.current_epoch / (_THAWED_AFTER * (trainer.max_epochs or 1))
        for stream in module.network.streams.values():
            weights = [weight for weight in stream.parameters() if weight.requires_grad]
            for weight in weights[: round(len(weights) * max(0, 1 - thawed))]:
                weight.grad = None


def _set_prototypes(module: Any, batches: Any) -> None:
    """Every process draws the same clips, so that all start alike."""
    network, recipe, targets = module.network, module.card.recipe, batches.targets.numpy()
    by_class = np.split(targets.argsort(kind="stable"), np.bincount(targets).cumsum()[:-1])
    rows = np.concatenate(
        [
            own[np.arange(_DRAWS_FOR_A_PROTOTYPE) * len(own) // _DRAWS_FOR_A_PROTOTYPE]
            for own in by_class
        ]
    )
    embeddings: dict[int, list[torch.Tensor]] = {}
    for first in range(0, len(rows), recipe.train.batch_size):
        order = Order(rows[first : first + recipe.train.batch_size].tolist(), (recipe.seed, first))
        batch = module.trainer.strategy.batch_to_device(batches[order]).batch
        for number, features in network.branches(network.encoded(batch), batch.mask).items():
            embeddings.setdefault(number, []).append(network.readouts[number].embed(*features))
    for number, parts in embeddings.items():
        draws = torch.cat(parts).unflatten(0, (len(by_class), -1))
        classifier = network.readouts[number].classifier
        imprint(
            classifier, draws.mean(1).repeat_interleave(classifier.out_features // len(draws), 0)
        )


def imprint(classifier: nn.Linear, prototypes: torch.Tensor) -> None:
    """Make the classifier choose the nearest prototype."""
    if isinstance(classifier, Cosine):
        classifier.weight.copy_(nn.functional.normalize(prototypes))
        return
    centre = prototypes.mean(0)
    apart = prototypes - centre
    sharpness = 2 * _LOGIT_SPREAD / apart.square().sum(1).mean().clamp(min=1e-6)
    classifier.weight.copy_(sharpness * apart)
    classifier.bias.copy_(-sharpness * (apart * (centre + apart / 2)).sum(1))
