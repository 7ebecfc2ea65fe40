"""One training run, and the folder that it leaves."""

import json
import logging
import re
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from pytorch_lightning import Trainer
from safetensors.torch import save
from torch import nn

from zoo.data.clips import SPLITS, Clip
from zoo.data.source import DataOptions
from zoo.data.splits import with_splits
from zoo.data.store import lasting_digest
from zoo.errors import ZooError
from zoo.files import PathLike, read_json, to_json, visible_children, write, write_csv
from zoo.hardware import reusing_memory
from zoo.hub.model_file import FILE_NAME
from zoo.models.network import Network
from zoo.output_folder import claim, exclusively
from zoo.progress import is_first_process
from zoo.recipe import Recipe, load_recipe, recipe_yaml, stages_of
from zoo.training.callbacks import History
from zoo.training.data_module import SignData
from zoo.training.evaluation import calibrate, score
from zoo.training.fitting import fit
from zoo.training.module import SignModule
from zoo.training.setup import assemble, usable_clips
from zoo.training.tracking import Tracker, Tracking, check_wandb, tracked
from zoo.training.trainer import quiet

log = logging.getLogger(__name__)

FORMAT = 1


@dataclass(frozen=True)
class Run:
    """A finished run. It can stand wherever a model's path does."""

    path: Path

    @property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.path / "metrics.json")

    @property
    def finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    def __fspath__(self) -> str:
        return str(self.path)


def train(
    recipe: PathLike,
    data: PathLike,
    out: PathLike,
    overrides: Sequence[str] = (),
    *,
    wandb: str | None = None,
    **options: Unpack[DataOptions],
) -> Run:
    """Train, score the held-out clips, and write everything to `out`. Called again, it resumes."""
    resolved, folder = load_recipe(recipe, overrides), Path(out).expanduser()
    if wandb:
        check_wandb()
    clips, skipped = usable_clips(data, [resolved], options)
    tracking = Tracking(wandb) if wandb else None
    return run_recipe(resolved, with_splits(clips), folder, str(recipe), tracking, skipped)


def run_recipe(
    recipe: Recipe,
    clips: Sequence[Clip],
    folder: Path,
    title: str,
    tracking: Tracking | None = None,
    notes: Sequence[str] = (),
) -> Run:
    """Under DDP every process runs this, and only the first writes results."""
    for name, stream in stages_of(recipe)[0].streams.items():
        if stream.backbone.get("frozen"):
            raise ZooError(f"streams.{name}.backbone is frozen, but no earlier stage trains it")
    with quiet(), reusing_memory(), ExitStack() as held:
        stages = [assemble(stage, clips, notes) for stage in stages_of(recipe)]
        _forget_false_start(folder)
        claim(
            folder, "run", FORMAT, {"recipe": essence(recipe), "data": fingerprint(stages[-1][1])}
        )
        if Run(folder).finished:
            log.info(f"{folder} is already finished.")
            return Run(folder)
        tracker = None
        if is_first_process():
            held.enter_context(exclusively(folder))
            write(folder / "recipe.yaml", recipe_yaml(recipe))
            if tracking:
                tracker = held.enter_context(tracked(tracking, folder, title, recipe))

        trainer, training = _fit_stages(stages, folder, title, tracker)
        module, data = stages[-1]
        calibrate(trainer, module, data)
        metrics = score(trainer, module, data) | {"training": training}
        if trainer.is_global_zero:
            _write_results(folder, module, data, metrics, tracker)
            shutil.rmtree(folder / "resume")
        trainer.strategy.barrier()
    return Run(folder)


def _forget_false_start(folder: Path) -> None:
    """A run that never finished an epoch, say for lack of memory, may be retried differently."""
    marker = folder / "run.json"
    if is_first_process() and marker.exists():
        with exclusively(folder):
            if {path.name for path in visible_children(folder)} <= {marker.name, "recipe.yaml"}:
                write(marker, to_json({"format": FORMAT}))


def _fit_stages(
    stages: Sequence[tuple[SignModule, SignData]], folder: Path, title: str, tracker: Tracker | None
) -> tuple[Trainer, dict[str, Any]]:
    seconds = 0.0
    for index, (module, data) in enumerate(stages):
        if index:
            _carry_over(stages[index - 1][0].network, module.network)
        prefix = f"stage{index}-" if index < len(stages) - 1 else ""
        report = partial(tracker.epoch, stage=prefix) if tracker else None
        history = History(folder / f"{prefix}history.csv", report)
        trainer, summary = fit(module, data, folder / "resume" / f"stage{index}", history, title)
        seconds += summary["seconds"]
    parameters = sum(parameter.numel() for parameter in module.parameters())
    return trainer, summary | {"seconds": round(seconds, 2), "parameters": parameters}


def essence(recipe: Recipe) -> dict[str, Any]:
    """The recipe without where and how fast it runs, which may change on resuming."""
    tree = asdict(recipe)
    del tree["description"], tree["train"]["workers"]
    for key in ("accelerator", "devices", "num_nodes", "strategy"):
        tree["trainer"].pop(key, None)
    return tree


def fingerprint(data: SignData) -> str:
    clips = [each for split in SPLITS for each in data.clips[split]]
    rows = [
        (c.id, c.label, c.signer, c.split, c.width, c.height, c.fps, c.layout, each.contents)
        for each in clips
        for c in [each.clip]
    ]
    return lasting_digest(rows, *data.derived.values())


def _carry_over(earlier: Network, later: Network) -> None:
    """Take each part's weights from the stage before, where the two parts have the same shape."""

    def shapes(part: nn.Module) -> dict[str, Any]:
        return {name: tensor.shape for name, tensor in part.state_dict().items()}

    sources = dict(earlier.named_modules())
    for name, part in later.named_modules():
        is_part = re.fullmatch(r"(streams|readouts)\.\w+\.\w+|heads\.\d+|fusion", name)
        if is_part and name in sources and shapes(sources[name]) == shapes(part):
            part.load_state_dict(sources[name].state_dict())


def _write_results(
    folder: Path,
    module: SignModule,
    data: SignData,
    metrics: dict[str, Any],
    tracker: Tracker | None,
) -> None:
    clips = {split: len(data.clips[split]) for split in SPLITS}
    # Without the notes, which can name clips: a model file is made to be shared.
    figures = {name: value for name, value in metrics.items() if name != "notes"}
    module.card.provenance |= {"clips": clips, "metrics": figures}
    module.save(folder / FILE_NAME)
    rows = []
    if "test" in metrics:
        scores = module.logits["test"].softmax(1)
        write(
            folder / "scores.safetensors",
            save({"test": scores}, {"labels": json.dumps(module.card.labels)}),
        )
        best, predicted = scores.max(1)
        rows = [
            {
                **{name: getattr(each.clip, name) for name in ("id", "signer", "label")},
                "predicted": module.card.labels[index],
                "score": round(value, 6),
            }
            for each, index, value in zip(
                data.clips["test"], predicted.tolist(), best.tolist(), strict=True
            )
        ]
    write_csv(folder / "predictions.csv", rows, ("id", "signer", "label", "predicted", "score"))
    if tracker:
        tracker.results(folder, metrics, rows)
    write(folder / "metrics.json", to_json(metrics))  # last, as it marks the run finished
