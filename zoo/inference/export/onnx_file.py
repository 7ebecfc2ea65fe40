"""Trace, check and write."""

import copy
import json
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from zoo.data.batches import Batch, distinct, pacing_feed, sampled
from zoo.data.feeds import Feed, Stored
from zoo.data.feeds.joints import Joints
from zoo.data.feeds.squares import Pictures
from zoo.data.track import Array, Track
from zoo.errors import ZooError, import_extra, unknown
from zoo.files import PathLike, replacing
from zoo.hardware import computing_in
from zoo.inference.export.inputs import Input, Landmarks
from zoo.inference.export.recurrent import OPSET, replace_recurrent_layers
from zoo.inference.model import Model, load
from zoo.pose.layouts import LAYOUTS
from zoo.pose.skeleton import FACE

FORMAT = 1
TOLERANCE = 1e-4
_BATCHES, _LENGTHS = (1, 3), (7, 19)


class Export(NamedTuple):
    path: Path
    inputs: list[dict[str, Any]]
    difference: float
    """The largest between PyTorch's scores and ONNX Runtime's."""


def export(
    model: PathLike | Model,
    out: PathLike,
    *,
    size: tuple[int, int] | None = None,
    layout: str | None = None,
) -> Export:
    """Write an ONNX file, once ONNX Runtime has given the same scores as PyTorch.

    `layout` and `size` say which landmarks it takes, and default to those of the training data.
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != ".onnx":
        raise ZooError(f"{path}: the file to write must end in .onnx")
    runtime = import_extra("onnxruntime", "export", "Exporting")
    import_extra("onnxscript", "export", "Exporting")
    loaded = load(model)
    inputs = _inputs(loaded, size, layout)
    described = [each.describe() for each in inputs]
    program = _traced(Portable(loaded, inputs))
    description = {
        "format": FORMAT,
        "inputs": described,
        "most_frames_a_second": loaded.card.recipe.sampling.fps,
        "lineage": loaded.card.lineage,
    }
    for key, value in (("labels", loaded.labels), ("signzoo", description)):
        program.model.metadata_props[key] = json.dumps(value, ensure_ascii=False)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    with replacing(path) as scratch:
        program.save(scratch, external_data=False)
        session = runtime.InferenceSession(scratch, providers=["CPUExecutionProvider"])
        return Export(path, described, _checked(loaded, inputs, session))


class Portable(nn.Module):
    """From whole clips of one length, a tensor for each input, to scores and logits."""

    def __init__(self, model: Model, inputs: Sequence[Input]) -> None:
        super().__init__()
        self.network, self.recipe = copy.deepcopy(model.network).cpu(), model.card.recipe
        self.inputs, self.pacing = inputs, pacing_feed(self.network.feeds, self.recipe)
        replace_recurrent_layers(self.network)

    def forward(self, clips: list[Tensor]) -> tuple[Tensor, Tensor]:
        given = {i.feed: (i, i.as_stored(c)) for i, c in zip(self.inputs, clips, strict=True)}
        sampling, (size, length) = self.recipe.sampling, given[self.pacing][1].shape[:2]
        count: Any = sampling.frames or torch.sym_min(length, sampling.max_frames)
        inputs = {
            stream: {
                name: given[feed][0].taken(
                    given[feed][1], self.recipe.streams[stream].frames or count
                )
                for name, feed in named.items()
            }
            for stream, named in self.network.feeds.items()
        }
        mask, mirror = (
            torch.ones(size, count, dtype=torch.bool),
            torch.zeros(size, dtype=torch.bool),
        )
        logits = self.network(Batch(inputs, mask, mirror))
        return logits.softmax(1), logits


def _inputs(model: Model, size: tuple[int, int] | None, layout: str | None) -> list[Input]:
    habits, feeds = model.card.preprocessing, model.network.feeds
    if not size and habits.get("width") and habits.get("height"):
        size = habits["width"], habits["height"]
    inputs: dict[Feed, Input] = {}
    for stream, named in feeds.items():
        for key, feed in named.items():
            if not isinstance(feed, Joints):
                inputs.setdefault(feed, Input(stream if len(named) == 1 else key, feed))
                continue
            usual = "mediapipe_holistic" if feed.face else "mediapipe"
            chosen = layout or habits.get("landmarks") or habits.get("layout") or usual
            if chosen not in LAYOUTS:
                raise ZooError(unknown("layout", chosen, LAYOUTS))
            if feed.face and FACE[0] not in LAYOUTS[chosen].joints:
                raise ZooError(f"this model reads the face, which the layout '{chosen}' lacks")
            name = "landmarks_with_face" if feed.face else "landmarks"
            inputs[feed] = Landmarks(name, feed, chosen, size)
    return [inputs[feed] for feed in distinct(feeds)]


def _traced(portable: Portable) -> Any:
    random, inputs = np.random.default_rng(0), portable.inputs
    clips = [torch.from_numpy(each.example(2, 5 + n, random)) for n, each in enumerate(inputs)]
    try:
        with _quiet(), torch.no_grad():
            return torch.onnx.export(
                portable.eval(),
                (clips,),
                input_names=[each.name for each in inputs],
                output_names=["scores", "logits"],
                dynamic_shapes=([{0: "batch", 1: f"{each.name}_frames"} for each in inputs],),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ZooError(f"PyTorch cannot export this model: {reason}") from error


def _checked(model: Model, inputs: Sequence[Input], session: Any) -> float:
    random, worst = np.random.default_rng(1), 0.0
    for clips, frames in product(_BATCHES, _LENGTHS):
        arrays = {each: each.example(clips, frames, random) for each in inputs}
        expected = _in_pytorch(model, arrays, clips)
        try:
            scores, logits = session.run(None, {each.name: a for each, a in arrays.items()})
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise ZooError(
                f"the export fails on {clips} clips of {frames} frames: {error}"
            ) from error
        difference = np.abs(scores - expected.softmax(1).numpy()).max()
        # Logits too, since a sure model's scores would hide a fault.
        drift = np.abs(logits - expected.numpy()).max() / max(1, float(expected.abs().max()))
        if not max(difference, drift) <= TOLERANCE:
            raise ZooError(
                f"the export differs from PyTorch by {max(difference, drift):.1g} on {clips} clips "
                f"of {frames} frames, so it was not written"
            )
        worst = max(worst, float(difference))
    return worst


def _in_pytorch(model: Model, arrays: dict[Input, Array], clips: int) -> Tensor:
    """By the way that prediction goes, except that pictures are not stored as JPEG."""
    kinds = {i.feed: Stored() if isinstance(i.feed, Pictures) else i.feed for i in arrays}
    recipe = model.card.recipe
    stored = {kinds[i.feed]: i.as_stored(torch.from_numpy(a)).numpy() for i, a in arrays.items()}
    tracks = [
        {k: Track.evenly(v[clip], v.shape[1] / recipe.sampling.fps) for k, v in stored.items()}
        for clip in range(clips)
    ]
    feeds = {s: {n: kinds[f] for n, f in named.items()} for s, named in model.network.feeds.items()}
    with torch.no_grad(), computing_in(torch.device(model.device)):
        return model.network(sampled(feeds, tracks, recipe).to(model.device)).cpu()


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about its own internals, and the check afterwards is what counts."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)
        try:
            yield
        finally:
            logging.disable(logging.NOTSET)
