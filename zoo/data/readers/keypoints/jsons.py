"""OpenPose's file for each frame, and MMPose's file for a whole video."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.readers.keypoints.result import Keypoints
from zoo.data.track import Array
from zoo.errors import BadClip
from zoo.pose.layouts import LAYOUTS, Layout
from zoo.pose.people import follow_signer
from zoo.pose.skeleton import BODY, FACE, HANDS

_OPENPOSE_EXTRAS = {"face": 70, "hand_left": 21, "hand_right": 21}


def read_json(files: Sequence[Path]) -> Keypoints:
    documents = [json.loads(file.read_bytes()) for file in files]
    if all(isinstance(document, dict) and "people" in document for document in documents):
        return _openpose(documents)
    frames = documents[0].get("instance_info") if isinstance(documents[0], dict) else documents[0]
    if len(files) > 1 or not (frames and isinstance(frames[0], dict) and "instances" in frames[0]):
        raise BadClip(
            "the JSON is neither OpenPose's, with 'people', nor MMPose's, with 'instances'"
        )
    people = [[_mmpose_person(person) for person in frame["instances"]] for frame in frames]
    return Keypoints(follow_signer(people, (len(LAYOUTS["coco_wholebody"].joints), 3)))


def _mmpose_person(person: dict[str, Any]) -> Array:
    points = np.array(person["keypoints"], np.float32)[:, :2]
    return np.column_stack([points, person.get("keypoint_scores", np.ones(len(points)))])


def _openpose(documents: Sequence[dict[str, Any]]) -> Keypoints:
    people = [[_openpose_person(person) for person in frame["people"]] for frame in documents]
    points = follow_signer(people, (len(BODY + FACE + HANDS), 3))
    body = points.shape[1] - sum(_OPENPOSE_EXTRAS.values())
    if body not in (18, 25):
        raise BadClip(f"an OpenPose body has 25 or 18 points, not {body}")
    names = LAYOUTS["openpose_body" if body == 25 else "openpose_18"].joints
    return Keypoints(points, Layout(names + FACE + HANDS, "confidence"))


def _openpose_person(person: dict[str, Any]) -> Array:
    parts = [
        person.get(f"{part}_keypoints_2d") or person.get(f"{part}_keypoints") or [0] * (3 * count)
        for part, count in {"pose": len(BODY), **_OPENPOSE_EXTRAS}.items()
    ]
    return np.concatenate(parts, dtype=np.float32).reshape(-1, 3)
