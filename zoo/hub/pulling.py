"""Fetch ahead of time all that a model or a recipe needs, for machines without a connection."""

import logging
from collections.abc import Sequence
from pathlib import Path

from zoo.data.producers import Producers
from zoo.data.producers.pose import pose_model
from zoo.downloads import timm_weights
from zoo.errors import ZooError
from zoo.files import PathLike
from zoo.hub.locating import locate_model, names_a_model
from zoo.hub.model_file import read_model
from zoo.models.stream import feeds_of
from zoo.recipe import Recipe, load_recipe, stages_of

log = logging.getLogger(__name__)


def pull(source: PathLike, overrides: Sequence[str] = ()) -> list[Path]:
    """The files that it needs, now all on this machine. A model's own comes first."""
    if not names_a_model(source):
        stages = stages_of(load_recipe(source, overrides))
        backbones = [stream.backbone for stage in stages for stream in stage.streams.values()]
        models = {each["model"] for each in backbones if each.get("pretrained") and "model" in each}
        files = [Path(timm_weights(model)) for model in sorted(models)]
        return list(dict.fromkeys(files + [file for stage in stages for file in _for_video(stage)]))
    path = locate_model(source)
    recipe = read_model(path)[1].recipe
    try:
        return [path, *_for_video(recipe)]
    except ZooError as error:
        log.warning(f"The model is here, but cannot read videos yet: {error}")
        return [path]


def _for_video(recipe: Recipe) -> list[Path]:
    files = []
    if recipe.producers.get("depth", {}).get("name") == "depth_anything":
        Producers(recipe.producers).producer("depth").load()
    if any("pose" in feed.needs for feed in feeds_of(recipe)):
        files.append(pose_model())
    return files
