"""Score a model on held-out clips."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Unpack

from pytorch_lightning import Trainer

from zoo.data.batches import distinct
from zoo.data.clips import SPLITS, split_named, with_habits
from zoo.data.preparation import prepare_or_skip
from zoo.data.source import Data, DataOptions, read_clips
from zoo.data.splits import of_split, shared_signers, with_splits
from zoo.errors import ZooError, unknown
from zoo.files import PathLike
from zoo.hub.locating import open_model
from zoo.recipe import resolve
from zoo.recipe.merging import overridden
from zoo.recipe.schema import Finetune, Training
from zoo.training.data_module import SignData
from zoo.training.module import SignModule
from zoo.training.trainer import make_trainer, quiet

_ALLOWED_OVERRIDES = ("trainer.", "train.batch_size=", "train.workers=")


def evaluate(
    model: PathLike,
    data: Data,
    split: str = "test",
    overrides: Sequence[str] = (),
    **options: Unpack[DataOptions],
) -> dict[str, Any]:
    """Metrics for one split of `data`, or for `all` of it, in the form of `metrics.json`."""
    split = split_named(split) or split.lower()
    if split not in (*SPLITS, "all"):
        raise ZooError(unknown("split", split, (*SPLITS, "all")))
    for override in overrides:
        if not override.startswith(_ALLOWED_OVERRIDES):
            raise ZooError(
                f"'{override}' would change the model; "
                "evaluation takes only trainer.*, train.batch_size and train.workers"
            )
    network, card = open_model(model)
    # The devices that trained a model say nothing about this machine, and one pass gains nothing
    # from cached features.
    stored = replace(card.recipe, trainer={}, train=Training(cache_gb=0), finetune=Finetune())
    tree = overridden(asdict(stored), [f"train.batch_size={card.batch_size}", *overrides])
    module = SignModule(network, replace(card, recipe=resolve(tree, str(model))))

    clips = read_clips(data, options)
    clips = clips if split == "all" else with_splits(clips)
    chosen = clips if split == "all" else of_split(clips, split)
    if not chosen:
        raise ZooError(f"{data} has no {split} clips; choose another --split, or all")
    known = set(card.labels)
    unseen = sum(clip.label not in known for clip in chosen)
    if unseen == len(chosen):
        raise ZooError(
            f"the model knows none of these labels: {unknown('label', chosen[0].label, known)}"
        )
    producers = card.producers()
    feeds = network.feeds_given(
        lambda modality: any(producers.provides(c, modality) for c in chosen)
    )
    chosen = [with_habits(replace(clip, split="test"), card.preprocessing) for clip in chosen]
    prepared, notes = prepare_or_skip(chosen, distinct(feeds), producers, options.get("skip_bad"))
    card.warn_of_other_producers(producers)
    notes += shared_signers(clips, split) if split in ("val", "test") else []
    if seen := card.count_seen(prepared):
        notes.append(f"The model was trained on {seen} of these {len(prepared)} clips.")
    if absent := [name for name in network.feeds if name not in feeds]:
        notes.append(
            f"Scored without the {' and '.join(absent)} stream, which this data cannot feed."
        )
    if unseen:
        notes.append(f"{unseen} clips have labels that the model lacks; they count as wrong.")
    with quiet():
        trainer = make_trainer(module.card.recipe.trainer, enable_checkpointing=False)
        return {split: score(trainer, module, SignData(module, prepared))["test"], "notes": notes}


def calibrate(trainer: Trainer, module: SignModule, data: SignData) -> None:
    if data.clips["val"]:
        trainer.validate(module, datamodule=data, verbose=False)
        # One signer's takes of one sign are right or wrong together, so they count once.
        clips = [each.clip for each in data.clips["val"]]
        module.calibrate(len({(clip.signer or clip.id, clip.label) for clip in clips}))


def score(trainer: Trainer, module: SignModule, data: SignData) -> dict[str, Any]:
    metrics: dict[str, Any] = {}
    for split, loop in (("test", trainer.test), ("val", trainer.validate)):
        if data.clips[split]:
            loop(module, datamodule=data, verbose=False)
            metrics[split] = module.metrics[split]
    return metrics | {"notes": data.notes}
