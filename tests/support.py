"""Helpers that tests share."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from zoo.data.clips import Clip
from zoo.data.producers import Producers
from zoo.data.recording import Recording
from zoo.pose.layouts import LAYOUTS
from zoo.pose.skeleton import INDEX, JOINTS, WITHOUT_FACE
from zoo.synthetic.drawing import Signer
from zoo.synthetic.motion import SIGNS, perform

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is absent")
slow = pytest.mark.slow

QUICK = ["train.epochs=2", "train.batch_size=6"]
_SMALL_VIEWS = {
    "frames": {"size": 48},
    "motion": {"size": 32},
    "active_hand": {"size": 32},
    "hands": {"size": 32},
    "hand": {"size": 32},
    "limb_map": {"size": 16},
    "paf": {"size": 16},
    "taf": {"height": 16, "width": 24},
    "stmap": {"height": 32, "width": 32},
    "clouds": {"points": 24},
    "gesture_map": {"points": 48},
}
_SMALL_BACKBONES = {
    "timm": {"model": "test_resnet", "pretrained": False, "stage": 3},
    "torchvision": {"model": "s3d", "pretrained": False, "frames": 4, "blocks": 3},
    "transformers": {
        "pretrained": False,
        "architecture": {
            "model_type": "videomae",
            "mean": [0.5] * 3,
            "std": [0.25] * 3,
            "image_size": 16,
            "patch_size": 8,
            "num_frames": 4,
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
        },
    },
    "convnet": {"filters": 4},
    "conv_transformer": {"width": 16},
    "gcn": {"widths": [8], "width": 8},
    "slgcn": {"widths": [4, 8], "groups": 2, "kernel": 3, "drop_blocks": 1},
    "spoter": {"width": 8, "heads": 2, "layers": 1, "feed_forward": 8},
}
SMALL_HEADS = {"class_query": {"hidden": 8, "heads": 2, "layers": 1, "feed_forward": 8}}


def mostly_slow(cases, quick=1):
    """Parameters of which the first `quick` are for `make test`, and the rest for `test-slow`."""
    values = [case if type(case) is tuple else (case,) for case in cases]
    return [pytest.param(*own, marks=[slow] * (n >= quick)) for n, own in enumerate(values)]


def small(role, name):
    return {"name": name, **(_SMALL_VIEWS if role == "view" else _SMALL_BACKBONES).get(name, {})}


def shrunk(recipe_name):
    """Overrides that keep a recipe's structure, at a size that needs no time and no download."""
    from zoo.recipe import load_recipe

    recipe = load_recipe(recipe_name)
    overrides = ["train.epochs=1", "train.batch_size=6", "sampling.max_frames=6"]
    overrides += ["sampling.frames=6"] * bool(recipe.sampling.frames)
    overrides += ["classifier.hidden=[16]"] * bool(recipe.classifier.hidden)
    overrides += ["head.hidden=8"] * ("hidden" in recipe.head)
    overrides += [f"head.{k}={v}" for k, v in SMALL_HEADS.get(recipe.head["name"], {}).items()]
    for name, stream in recipe.streams.items():
        overrides += [f"streams.{name}.frames=4"] * bool(stream.frames)
        for role in ("view", "backbone"):
            options = small(role, getattr(stream, role)["name"])
            overrides += [f"streams.{name}.{role}.{key}={value}" for key, value in options.items()]
    return overrides


def rewritten(run, path, change):
    source = run.path / "model.safetensors"
    with safe_open(source, "pt") as file:
        description = json.loads(file.metadata()["signzoo"])
    change(description)
    save_file(load_file(source), path, {"signzoo": json.dumps(description)})
    return path


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def recording(**files_and_details):
    files = {
        m: files_and_details.pop(m) for m in ("rgb", "depth", "pose") if m in files_and_details
    }
    return Recording(Clip("clip", files, **files_and_details), Producers({}))


def random_pose(frames, seed=0, face=False):
    """`(1, frames, J, 4)`: wandering joints, and shoulders one unit apart at the origin."""
    random = np.random.default_rng(seed)
    pose = np.zeros((frames, len(JOINTS) if face else WITHOUT_FACE, 4), np.float32)
    pose[..., :2] = random.uniform(-1, 1, pose[0, :, :2].shape)
    pose[..., :2] += random.normal(0, 0.06, pose[..., :2].shape).cumsum(0)
    pose[..., 3] = random.uniform(0.2, 1, pose.shape[:2])
    pose[:, INDEX["left_shoulder"], :2], pose[:, INDEX["right_shoulder"], :2] = (0.5, 0), (-0.5, 0)
    return torch.from_numpy(pose)[None]


def seen_by(view, mirror=False, **inputs):
    mask = torch.ones(next(iter(inputs.values())).shape[:2], dtype=torch.bool)
    return view(inputs, mask, torch.full((len(mask),), mirror))[0]


def start_python(script, *arguments, **environment):
    command = [sys.executable, *map(str, (script, *arguments))]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)} | environment)


def signer_points(sign="open", frames=12, size=(640, 360), seed=0):
    """`(frames, 75, 2)`: a generated signer in MediaPipe's order, as fractions of the frame."""
    random = np.random.default_rng(seed)
    signer = Signer.random(random)
    joints = {n: signer.project(p, size) for n, p in perform(SIGNS[sign], frames, random).items()}
    absent = np.full((frames, 3), np.nan)
    points = np.stack([joints.get(name, absent) for name in LAYOUTS["mediapipe"].joints], 1)
    return (points[..., :2] / size).astype(np.float32)
