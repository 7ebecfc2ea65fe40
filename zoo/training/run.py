"""One training run, through all of its stages."""

import logging
import re
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from pytorch_lightning import Trainer
from torch import nn

from zoo.data.clips import Clip
from zoo.data.source import DataOptions
from zoo.data.splits import with_splits
from zoo.errors import ZooError
from zoo.files import PathLike, write
from zoo.hardware import reusing_memory
from zoo.models.network import Network
from zoo.output_folder import exclusively
from zoo.progress import is_first_process
from zoo.recipe import Recipe, load_recipe, recipe_yaml, stages_of
from zoo.training.callbacks import History
from zoo.training.data_module import SignData
from zoo.training.evaluation import calibrate, score
from zoo.training.fitting import fit
from zoo.training.module import SignModule
from zoo.training.run_folder import Run, claim_run, mark_finished, write_results
from zoo.training.setup import assemble, usable_clips
from zoo.training.tracking import Tracker, Tracking, check_wandb, tracked
from zoo.training.trainer import quiet

log = logging.getLogger(__name__)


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
        claim_run(folder, recipe, stages[-1][1])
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
            predictions = write_results(folder, module, data, metrics)
            if tracker:
                tracker.results(folder, metrics, predictions)
            mark_finished(folder, metrics)
            shutil.rmtree(folder / "resume")
        trainer.strategy.barrier()
    return Run(folder)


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


def _carry_over(earlier: Network, later: Network) -> None:
    """Take each part's weights from the stage before, where the two parts have the same shape."""

    def shapes(part: nn.Module) -> dict[str, Any]:
        return {name: tensor.shape for name, tensor in part.state_dict().items()}

    sources = dict(earlier.named_modules())
    for name, part in later.named_modules():
        is_part = re.fullmatch(r"(streams|readouts)\.\w+\.\w+|heads\.\d+|fusion", name)
        if is_part and name in sources and shapes(sources[name]) == shapes(part):
            part.load_state_dict(sources[name].state_dict())
