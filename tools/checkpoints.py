"""Train the checkpoints that ship, round them to fp16, evaluate them, and write the index.

Stored runs find their starting model by its checksum. So before a released checkpoint is trained
again, its file and its entry must be given another name.
"""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from experiments import parser_for
from filelock import FileLock
from papers import OGRU, STMAP, TAF
from wlasl import video_table, wlasl_table

import zoo
from zoo.hub import index
from zoo.hub.model_file import save_model
from zoo.utils.files import sha256_of, write_file

FOLDER = Path(__file__).parents[1] / "checkpoints"
MAY_HAVE_SEEN_TESTS = (
    "Some of its WLASL clips have no video id, so it may have trained on official test videos. "
    "Do not score it on the WLASL benchmark."
)


@dataclass(frozen=True)
class Source:
    language: str
    split: str
    terms: str
    credit: str


INCLUDE = Source(
    "Indian Sign Language",
    "official, with shared signers",
    "CC BY 4.0, as reported by others",
    "INCLUDE, by Sridhar, Ganesan, Kumar and Khapra (2020)",
)
WLASL = Source(
    "American Sign Language",
    "official, with shared signers",
    "Non-commercial (C-UDA 1.0)",
    "WLASL, by Li, Rodriguez, Yu and Li (2020)",
)
SOURCES = {
    "include50": INCLUDE,
    "include39": INCLUDE,
    "isl30": Source(
        "Indian Sign Language",
        "7 signers train, 1 validates and 2 test",
        "MIT, its first author's licence",
        "Roy, Bhattacharya, Roy and Pal, arXiv 2010.12669",
    ),
    "wlasl300_hands": replace(WLASL, split=f"{WLASL.split}; about half of the clips"),
    "wlasl100": replace(WLASL, split=f"{WLASL.split}; under half of the clips"),
    "wlasl": replace(WLASL, split=f"{WLASL.split}, where a clip's video is known"),
    "german263": Source(
        "German key-word signs",
        "one signer, who only trains",
        "CC BY-NC-SA 4.0",
        "UK-Gebärden Münsterland",
    ),
}


@dataclass(frozen=True)
class Checkpoint:
    description: str
    data: Sequence[str]
    overrides: Sequence[str] = ()
    credit: Sequence[str] = ()
    recipe: str | None = None
    """If it is not the first part of the checkpoint's name."""
    whole: bool = True
    """If false, its frozen public weights are named and not stored."""


DINOV2 = "reads features of DINOv2, by Oquab et al., which is under the Apache License 2.0"
SELDOM_VALIDATE = ["trainer.check_val_every_n_epoch=10"]  # the last epoch is kept anyway
CHECKPOINTS = {
    "pose/dictionary.asl": Checkpoint(
        "2,000 signs, for ordinary video.", ["wlasl"], SELDOM_VALIDATE
    ),
    "pose/default.multilingual": Checkpoint(
        "Made for fine-tuning and look-up: three languages and three keypoint layouts together.",
        ["wlasl", "include50", "include39", "isl30", "german263"],
        SELDOM_VALIDATE,
        recipe="pose/multilingual",
    ),
    "pose/default.commercial": Checkpoint(
        "Made for fine-tuning, from data whose terms allow commercial use.",
        ["include50", "include39", "isl30"],
        [*SELDOM_VALIDATE, "train.steps=1000", "train.batch_size=64", "train.balance=1"],
        recipe="pose/multilingual",
    ),
    "pose/default.include50": Checkpoint(
        "50 signs, from a body and hands.", ["include50"], recipe="pose/quick"
    ),
    "pose/default.isl30": Checkpoint(
        "30 signs, from a Kinect skeleton.", ["isl30"], recipe="pose/quick"
    ),
    "pose/default.wlasl300": Checkpoint(
        "300 signs, from hands alone.", ["wlasl300_hands"], recipe="pose/quick"
    ),
    "rgb/hands.wlasl100": Checkpoint(
        "100 signs, from close-ups of the hands in video.",
        ["wlasl100"],
        credit=[DINOV2],
        whole=False,
    ),
    "fusion/rgb_pose.wlasl100": Checkpoint(
        "100 signs, from pose and a close-up of the leading hand.",
        ["wlasl100"],
        credit=[DINOV2],
        whole=False,
    ),
    "taf/hue.isl30": Checkpoint("A small TAF network, from a Kinect skeleton.", ["isl30"], TAF),
    "stmap/normalised.include50": Checkpoint(
        "Three stages of a ResNet-18 on small STmaps.",
        ["include50"],
        STMAP,
        ["started from timm's resnet18.a1_in1k, by Wightman, trained on ImageNet"],
    ),
    "ogru/keypoints.include50": Checkpoint("The minimal GRU on x and y.", ["include50"], OGRU),
}


def tables_of(name: str, data: Sequence[str], datasets: Path, out: Path) -> list[Path]:
    """The tables behind a checkpoint. One of several languages omits `wlasl100`'s test clips."""
    return [
        wlasl_table(datasets, out / f"{name.replace('/', '-')}-tables", len(data) == 1)
        if each == "wlasl"
        else datasets / each / "clips.csv"
        for each in data
    ]


def build(name: str, datasets: Path, out: Path) -> index.IndexEntry:
    checkpoint = CHECKPOINTS[name]
    recipe = checkpoint.recipe or name.rpartition(".")[0]
    tables = tables_of(name, checkpoint.data, datasets, out)
    sources = [SOURCES[each] for each in checkpoint.data]
    about = {
        key: "; ".join(dict.fromkeys(getattr(source, key) for source in sources))
        for key in ("language", "split", "terms")
    }
    credit = "; ".join(dict.fromkeys([*(source.credit for source in sources), *checkpoint.credit]))
    run = zoo.train(
        recipe, tables, out / name.replace("/", "-"), checkpoint.overrides, skip_bad=True
    )
    trained = zoo.load(run)
    provenance = trained.card.provenance
    provenance["lineage"] = [{"name": name, "terms": about["terms"], "credit": credit}]
    provenance["caveats"] += [MAY_HAVE_SEEN_TESTS] * ("wlasl" in checkpoint.data)
    entry = index.IndexEntry(
        name,
        f"{name.replace('/', '-')}.safetensors",
        "",
        checkpoint.description,
        recipe,
        data=", ".join(checkpoint.data),
        credit=credit,
        command=f"python tools/checkpoints.py DATASETS {name}",
        labels=trained.labels,
        **about,
    )
    return measure_and_save(trained, entry, datasets, out, checkpoint.whole)


def measure_and_save(
    model: zoo.Model, entry: index.IndexEntry, datasets: Path, out: Path, whole: bool = True
) -> index.IndexEntry:
    """Round a model to fp16, and write it with the figures that it then gets."""
    network, card, data = model.network, model.card, entry.data.split(", ")
    save_model(rounded := out / entry.source, network, card, half=True, whole=whole)
    tables = tables_of(entry.name, data, datasets, out)
    measured = {
        split: zoo.evaluate(rounded, tables, split, skip_bad=True)[split]
        for split in ("test", "val")
    }
    if american := next((each for each in data if each.startswith("wlasl")), None):
        videos = video_table(datasets, out, f"{american}/" * (len(data) > 1))
        measured["video"] = zoo.evaluate(rounded, videos, "all")["all"]
    card.provenance["metrics"] |= measured
    save_model(file := FOLDER / entry.source, network, card, half=True, whole=whole)
    return replace(entry, sha256=sha256_of(file), metrics=measured["test"])


def record(entry: index.IndexEntry, out: Path) -> None:
    """Put an entry in the index. Those that this tool does not make stay, after the others."""
    path = FOLDER / "index.json"
    with FileLock(out / ".index.lock"):
        rows = {row["name"]: row for row in json.loads(path.read_bytes())["checkpoints"]}
        rows[entry.name] = asdict(entry)
        ordered = [rows[name] for name in {**CHECKPOINTS, **rows} if name in rows]
        tree = {"format": index.FORMAT, "checkpoints": ordered}
        write_file(path, json.dumps(tree, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    arguments = parser_for(__doc__, CHECKPOINTS, "runs/checkpoints").parse_args()
    logging.basicConfig(format="%(message)s")
    for chosen in arguments.names or CHECKPOINTS:
        record(built := build(chosen, arguments.datasets, arguments.out), arguments.out)
        print(f"{chosen}: {built.metrics}", flush=True)
