"""Each command, as a thin wrapper of its Python twin."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

import zoo
from zoo.cli.options import (
    DATA_HELP,
    Data,
    Json,
    Layout,
    Model,
    Out,
    Overrides,
    Recipe,
    RecipesAndOverrides,
    Wandb,
    names_and_overrides,
    reads_data,
)
from zoo.cli.printing import print_check, print_json, print_metrics, print_notes, print_table, say
from zoo.errors import BadClip, ZooError
from zoo.progress import console

if TYPE_CHECKING:
    from zoo.comparison.compare import Comparison

app = Typer(
    help="A multi-modal model zoo for isolated sign language recognition.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def demo(out: Out = Path("runs/demo")) -> None:
    """Compare recipes on a generated multi-modal dataset."""
    _print_comparison(zoo.demo(out))


@app.command("list")
def list_(
    what: Annotated[str, Argument(help="recipes, components or datasets")] = "recipes",
    json: Json = False,
) -> None:
    """List what the zoo has."""
    entries = zoo.available(what)
    if json:
        print_json(entries)
    else:
        print_table(list(entries[0]), (list(entry.values()) for entry in entries))


@app.command()
def show(
    source: Annotated[str, Argument(metavar="RECIPE|MODEL")], overrides: Overrides = None
) -> None:
    """Print a resolved recipe, to copy and edit, or a model's card."""
    say(zoo.show(source, overrides or ()))


@app.command()
@reads_data
def check(
    data: Data,
    words: RecipesAndOverrides = None,
    out: Annotated[Path | None, Option(help="Where the page goes. By default, the cache.")] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Report every problem in a dataset, and preview what a model would see."""
    result = zoo.check(data, *names_and_overrides(words), out, **options)
    if json:
        print_json({"ok": result.ok, **vars(result), "page": str(result.page)})
    else:
        print_check(result)
    raise Exit(int(not result.ok))


@app.command()
@reads_data
def prepare(
    data: Data,
    words: RecipesAndOverrides = None,
    export: Annotated[
        Path | None, Option(help="Write the poses and a table to this folder.")
    ] = None,
    format: Annotated[str, Option(help="What --export writes: npz, or stmap PNGs.")] = "npz",
    **options: Any,
) -> None:
    """Decode and extract ahead of time, for the given recipes or the default ones."""
    recipes, overrides = names_and_overrides(words)
    if recipes or not export:
        say(f"Prepared {zoo.prepare(data, recipes, overrides, **options)} clips.")
    if export:
        deriving = [override for override in overrides if override.startswith("producers")]
        table, clips, source, written = zoo.export_poses(data, export, format, deriving, **options)
        share = f"{written / max(source, 1):.1%} of the source's {source / 1e6:.2f} MB"
        say(f"Wrote {clips} clips ({written / 1e6:.2f} MB, {share}) and {table}")


@app.command()
@reads_data
def train(
    recipe: Recipe,
    data: Data,
    out: Out,
    overrides: Overrides = None,
    wandb: Wandb = None,
    **options: Any,
) -> None:
    """Train a recipe, and score it on held-out signers."""
    run = zoo.train(recipe, data, out, overrides or (), wandb=wandb, **options)
    print_metrics(run.metrics)
    say(f"Saved in {run.path}")


@app.command()
@reads_data
def evaluate(
    model: Model,
    data: Data,
    overrides: Overrides = None,
    split: Annotated[str, Option(help="train, val, test or all.")] = "test",
    json: Json = False,
    **options: Any,
) -> None:
    """Score a model on one split of a dataset."""
    metrics = zoo.evaluate(model, data, split, overrides or (), **options)
    (print_json if json else print_metrics)(metrics)


@app.command()
@reads_data
def compare(
    words: Annotated[list[str], Argument(metavar="RECIPE... [KEY=VALUE]...")],
    data: Annotated[str, Option(help=DATA_HELP)],
    out: Out,
    seeds: Annotated[int, Option(min=1, help="Runs of each recipe.")] = 1,
    folds: Annotated[
        str | None, Option(metavar="signer|K", help="Cross-validate instead of one split.")
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Runs at a time. By default, all that fit.")
    ] = None,
    wandb: Wandb = None,
    slurm: Annotated[bool, Option("--slurm", help="Submit the runs as a job array.")] = False,
    partition: Annotated[str | None, Option(help="SLURM partition.")] = None,
    account: Annotated[str | None, Option(help="SLURM account.")] = None,
    gpus: Annotated[int | None, Option(min=0, help="SLURM GPUs a node, 1 by default.")] = None,
    nodes: Annotated[int | None, Option(min=1, help="SLURM nodes a run, 1 by default.")] = None,
    cpus: Annotated[int | None, Option(min=1, help="SLURM cores a GPU, 8 by default.")] = None,
    memory: Annotated[int | None, Option(min=1, help="SLURM gigabytes a node.")] = None,
    time: Annotated[str | None, Option(help="SLURM time limit, in minutes or [D-]H:MM:SS.")] = None,
    **options: Any,
) -> None:
    """Train recipes on the same splits, and rank them."""
    recipes, overrides = names_and_overrides(words)
    asked = {"partition": partition, "account": account, "gpus": gpus, "nodes": nodes, "cpus": cpus}
    asked |= {"memory_gb": memory, "minutes": time and _minutes(time)}
    requests: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
    if requests and not slurm:
        raise ZooError("those options need --slurm; for local GPUs, set trainer.devices=N")
    options |= {"seeds": seeds, "folds": folds, "jobs": jobs, "wandb": wandb}
    cluster = zoo.Slurm(**requests) if slurm else None
    _print_comparison(zoo.compare(recipes, data, out, overrides, slurm=cluster, **options))


@app.command()
def predict(
    model: Model,
    files: Annotated[
        list[str], Argument(help="Clips. For several modalities: rgb=a.mp4,pose=a.npy")
    ],
    top: Annotated[int, Option(min=1, help="How many signs to give.")] = 5,
    json: Json = False,
    size: Annotated[
        str | None, Option(metavar="WxH", help="The frame size behind bare keypoints.")
    ] = None,
    layout: Layout = None,
) -> None:
    """Name the sign in each clip."""
    frame = _frame_size(size) if size else None
    loaded, results = zoo.load(model), []
    for file in files:
        try:
            results.append(
                (file, loaded.predict(_clip_files(file), top, size=frame, layout=layout))
            )
        except BadClip as error:
            console.print(f"Error: {error}", style="red")
    if json:
        print_json([{"file": f, "predictions": [p._asdict() for p in best]} for f, best in results])
    else:
        for file, best in results:
            say(f"{file}: " + ", ".join(f"{label} {score:.1%}" for label, score in best))
    if len(results) < len(files):
        raise Exit(1)


@app.command()
def train_segmenter(
    images: Annotated[Path, Argument(help="A folder of pictures.")],
    masks: Annotated[Path, Argument(help="Their masks, under the same names.")],
    out: Annotated[Path, Option(help="The .safetensors file to write.")],
    size: Annotated[int, Option(min=32, max=2048, help="The long side, in pixels.")] = 256,
    steps: Annotated[int, Option(min=1)] = 2000,
    pretrained: Annotated[bool, Option(help="Start from ImageNet weights.")] = True,
) -> None:
    """Train the hand segmenter that TAF's static subunits can use."""
    overlap = zoo.train_segmenter(images, masks, out, size=size, steps=steps, pretrained=pretrained)
    say("Held-out IoU: " + ", ".join(f"{name} {share:.1%}" for name, share in overlap.items()))


def _minutes(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text)):
        raise ZooError(f"--time is '{text}'; write minutes, or [DAYS-]HOURS:MM:SS")
    days, hours, minutes, seconds = map(int, match.groups("0"))
    return (days * 24 + hours) * 60 + minutes + (seconds > 0)


def _frame_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d*)[x×X]([1-9]\d*)", text)):
        raise ZooError(f"--size is '{text}'; write width and height as in 1280x720")
    return int(match[1]), int(match[2])


def _clip_files(argument: str) -> str | dict[str, str]:
    before, *pieces = re.split(r"(?:^|,)(rgb|depth|pose)=", argument)
    return argument if before or not pieces else dict(zip(pieces[::2], pieces[1::2], strict=True))


def _print_comparison(comparison: "Comparison") -> None:
    print_table(*comparison.table)
    print_notes(comparison.notes)
    if comparison.leaderboard:
        say(f"Report: {comparison.path / 'report.html'}")
    if comparison.failures:
        raise Exit(1)
