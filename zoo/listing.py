"""What the zoo has to offer."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from zoo import registry
from zoo.data.datasets import DATASETS
from zoo.errors import ZooError, unknown
from zoo.files import PathLike, bundled_recipes


def _recipes() -> list[dict[str, Any]]:
    return [
        {"name": name, "description": yaml.safe_load(path.read_bytes())["description"]}
        for name, path in bundled_recipes().items()
    ]


def _components() -> list[dict[str, Any]]:
    return [
        {"name": part.name, "role": role, "kind": " ".join(part.kinds), "description": part.summary}
        for role in registry.ROLES
        for part in registry.components(role)
    ]


def _datasets() -> list[dict[str, Any]]:
    return [
        {"name": name, "description": dataset.description, "source": dataset.source}
        for name, dataset in DATASETS.items()
    ]


_SHELVES = {"recipes": _recipes, "components": _components, "datasets": _datasets}


def available(what: str = "recipes") -> list[dict[str, Any]]:
    if what not in _SHELVES:
        raise ZooError(unknown("list", what, _SHELVES))
    return _SHELVES[what]()


def show(source: PathLike, overrides: Sequence[str] = ()) -> str:
    """YAML: a recipe with every default filled in, or a model's card."""
    from zoo.recipe import load_recipe, recipe_yaml

    path = Path(source).expanduser()
    if not path.is_dir() and path.suffix != ".safetensors":
        return recipe_yaml(load_recipe(source, overrides))
    from zoo.hub.model_file import read_model

    card = asdict(read_model(path)[1])
    shown = {key: card[key] for key in ("labels", "provenance", "preprocessing", "recipe")}
    return yaml.safe_dump(shown, allow_unicode=True, sort_keys=False)
