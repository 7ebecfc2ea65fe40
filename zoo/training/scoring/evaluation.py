"""Score a model on held-out clips."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Unpack

import torch
from pytorch_lightning import Trainer

from zoo.data.batching.batches import distinct_feeds
from zoo.data.batching.preparation import PreparedClip, prepare_clips, warn_skipped
from zoo.data.clips import SPLITS, parse_split
from zoo.data.splits.holdout import clips_in_split, shared_signer_notes
from zoo.data.tables.mixing import dataset_name
from zoo.data.tables.source import Data, DataOptions, read_clips, sources_of
from zoo.errors import ZooError, describe_unknown
from zoo.hub.card import Card, count_clips_among, file_hashes
from zoo.hub.locating import open_model
from zoo.recipe import Recipe, resolve
from zoo.recipe.merging import apply_overrides
from zoo.recipe.schema import Finetune, Training
from zoo.training.lightning.data_module import SignData
from zoo.training.lightning.module import SignModule
from zoo.training.lightning.trainer import make_trainer, silence_lightning
from zoo.training.run.elsewhere import call_elsewhere, needs_own_process
from zoo.training.scoring.labels import LabelMap, match_labels
from zoo.training.scoring.metrics import accuracy, beats_chance
from zoo.training.scoring.own_splits import with_own_splits
from zoo.training.scoring.scores import ScoredClip, Scores
from zoo.utils.files import PathLike

NO_BETTER_THAN_CHANCE = "The result is no better than chance"
_ALLOWED_OVERRIDES = ("sampling.views=", "train.batch_size=", "train.workers=", "trainer.")


def evaluate(
    model: PathLike,
    data: Data,
    split: str = "test",
    overrides: Sequence[str] = (),
    *,
    label_map: LabelMap | None = None,
    **options: Unpack[DataOptions],
) -> dict[str, Any]:
    """Score a model on labelled clips. Of another dataset, it scores the labels that they share.

    Args:
        model: A checkpoint's name, a run folder, a model file or an address.
        data: A table, a folder or a public dataset; or several, which are mixed.
        split: `train`, `val`, `test` or `all`.
        overrides: Only `sampling.views`, `train.batch_size`, `train.workers` and `trainer.*`.
        label_map: The model's label for each of the data's, where they differ.
        **options: How to read the data. See `DataOptions`.

    Returns:
        The metrics under the split's name, in the form of `metrics.json`, and under `labels` how
        many the `data` and the `model` have, and how many are `shared`.

    Example:
        >>> run = zoo.train("demo/pose", "clips.csv", "runs/a", ["train.epochs=1"])
        >>> zoo.evaluate(run, "clips.csv")["test"] == run.metrics["test"]
        True
    """
    split = parse_split(split) or split.lower()
    if split not in (*SPLITS, "all"):
        raise ZooError(describe_unknown("split", split, (*SPLITS, "all")))
    for override in overrides:
        if not override.startswith(_ALLOWED_OVERRIDES):
            raise ZooError(
                f"'{override}' would change the model; evaluation takes only "
                "sampling.views, train.batch_size, train.workers and trainer.*"
            )
    if needs_own_process(Recipe({}, trainer=apply_overrides({}, overrides).get("trainer", {}))):
        arguments = {"model": model, "data": data, "split": split, "overrides": overrides}
        return call_elsewhere("evaluate", {**arguments, "label_map": label_map, **options})
    if not (loaded := _load_split(model, data, split, overrides, label_map, options)):
        raise ZooError(f"{data} has no {split} clips; choose another --split, or all")
    module, clips, counts = loaded
    metrics = _score_alone(module, clips)
    figures = {split: metrics.pop("test"), "labels": counts} | metrics
    if datasets := metrics.get("datasets"):
        figures["datasets"] = {name: {split: own["test"]} for name, own in datasets.items()}
    return figures


def validation_scores(
    model: PathLike, data: Data, unfit: frozenset[int], options: DataOptions
) -> Scores | None:
    """Score a dataset's validation clips, if it has any.

    Args:
        model: The model.
        data: The dataset.
        unfit: The `file_hashes` of clips to leave out, because they were trained on.
        options: How to read the data.
    """
    if not (loaded := _load_split(model, data, "val", (), None, options)):
        return None
    module, clips, _ = loaded
    unfit |= module.card.held_out.get("test", frozenset())
    fit = [each for each in clips.clips["test"] if unfit.isdisjoint(file_hashes(each.contents))]
    if not fit:
        return None
    _score_alone(module, clips := SignData(module, fit))
    return scores_of(module, clips, "test")


def scores_of(module: SignModule, data: SignData, split: str) -> Scores:
    """The scores from a module's latest pass over a split."""
    clips = [ScoredClip(p.clip.id, p.clip.label, p.clip.signer) for p in data.clips[split]]
    return Scores(module.card.labels, clips, module.logits[split].softmax(1))


def _score_alone(module: SignModule, data: SignData) -> dict[str, Any]:
    with silence_lightning():
        trainer = make_trainer(module.card.recipe.trainer, enable_checkpointing=False)
        return score(trainer, module, data)


def _load_split(
    model: PathLike,
    data: Data,
    split: str,
    overrides: Sequence[str],
    label_map: LabelMap | None,
    options: DataOptions,
) -> tuple[SignModule, SignData, dict[str, int]] | None:
    """The model, the split's clips as test clips, and `Matched.counts`; or None without clips."""
    file = open_model(model)
    network, card = file.build_network(), file.card
    # The devices that trained a model say nothing about this machine, and one pass gains nothing
    # from cached features.
    stored = replace(card.recipe, trainer={}, train=Training(cache_gb=0), finetune=Finetune())
    tree = apply_overrides(asdict(stored), [f"train.batch_size={card.batch_size}", *overrides])
    recipe = resolve(tree, str(model))
    if any(each.startswith("sampling.views=") for each in overrides):
        network.sampler = network.sampler.with_views(recipe.sampling.views)
    module = SignModule(network, replace(card, recipe=recipe))

    clips = read_clips(data, options)
    producers, notes = card.producers(), list[str]()
    if split != "all":
        clips, notes = with_own_splits(clips, card, Path(model).expanduser(), producers)
    chosen = clips if split == "all" else clips_in_split(clips, split)
    if not chosen:
        return None
    name, training = dataset_name(sources_of(data)[0]), clips_in_split(clips, "train")
    chosen, counts, about_labels = match_labels(chosen, training, card.labels, name, label_map)
    feeds = network.feeds_given(
        lambda modality: any(producers.provides(c, modality) for c in chosen)
    )
    chosen = [
        card.inputs.add_hints(replace(clip, split="test"), stored.sampling) for clip in chosen
    ]
    skip_bad = options.get("skip_bad", False)
    prepared, problems = prepare_clips(chosen, distinct_feeds(feeds), producers, skip_bad)
    notes += warn_skipped(problems, len(chosen))
    _refuse_if_all_lack_a_part(prepared, card)
    card.warn_of_other_producers(producers)
    notes += shared_signer_notes(clips, split) if split in ("val", "test") else []
    if seen := count_clips_among(prepared, card.seen):
        notes.append(f"The model was trained on {seen} of these {len(prepared)} clips.")
    if split == "test" and (
        tuned := count_clips_among(prepared, card.held_out.get("val", frozenset()))
    ):
        notes.append(f"{tuned} of these {len(prepared)} clips validated the model's training.")
    if absent := [name for name in network.feeds if name not in feeds]:
        notes.append(
            f"Scored without the {' and '.join(absent)} stream, which this data cannot feed."
        )
    return module, SignData(module, prepared, [*notes, *about_labels]), counts


def _refuse_if_all_lack_a_part(clips: Sequence[PreparedClip], card: Card) -> None:
    for each in clips:
        if not (lack := card.inputs.missing_parts(each.tracks())):
            return
    raise ZooError(f"none of these clips can be scored; {each.clip.id}, for one: {lack}")


def score(trainer: Trainer, module: SignModule, data: SignData) -> dict[str, Any]:
    """Score the test and validation clips.

    Args:
        trainer: Runs the passes.
        module: The model. It keeps each split's logits.
        data: The clips. A split without any is left out.

    Returns:
        The metrics under each split's name, and `notes` on them. If the clips come from several
        datasets, `datasets` has the same for each.
    """
    metrics: dict[str, Any] = {}
    for split, loop in (("test", trainer.test), ("val", trainer.validate)):
        if data.clips[split]:
            loop(module, datamodule=data, verbose=False)
            metrics[split] = module.metrics[split]
    notes = [*data.notes, *_remarks(module, metrics)]
    datasets: dict[str, dict[str, Any]] = {}
    for split in metrics:
        names, targets = [each.clip.dataset for each in data.clips[split]], data.targets(split)
        for name in filter(None, dict.fromkeys(names)):
            own = torch.tensor([each == name for each in names])
            columns = (module.logits[split], targets, module.answered[split])
            datasets.setdefault(name, {})[split] = accuracy(*(column[own] for column in columns))
    return metrics | ({"datasets": datasets} if datasets else {}) | {"notes": notes}


def _remarks(module: SignModule, metrics: dict[str, Any]) -> list[str]:
    """About the test clips, or without any, the validation clips."""
    if (split := next(iter(metrics), None)) is None:
        return []
    own, remarks = metrics[split], []
    if unanswered := int((~module.answered[split]).sum()):
        needs = dict.fromkeys(part for form in module.card.inputs.forms for part in form.needs)
        remarks.append(
            f"{unanswered} clips get no sign and count as wrong, since they lack one of the parts "
            f"that the model relies on: {', '.join(needs)}."
        )
    if not beats_chance(own):
        remarks.append(
            f"{NO_BETTER_THAN_CHANCE}: {own['top1']:.1%} on {own['clips']} clips, where always "
            f"giving one sign scores {own['chance']:.1%}."
        )
    return remarks
