"""A trained model, ready to name the sign in a clip."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from zoo.data.batches import distinct, sampled
from zoo.data.clips import MODALITIES, Clip, with_habits
from zoo.data.feeds.joints import Joints
from zoo.data.modality import modality_of
from zoo.data.recording import Recording
from zoo.errors import BadClip, ZooError, unknown
from zoo.files import PathLike
from zoo.hardware import computing_in
from zoo.hub.model_file import Card, read_model
from zoo.models.network import Network

_GREY_TOLERANCE = 2  # out of 255, for what compression adds


class Prediction(NamedTuple):
    label: str
    score: float


class Model:
    def __init__(self, network: Network, card: Card, device: str = "cpu") -> None:
        self.network, self.card, self.device = network.to(device), card, device
        self._producers = card.producers()

    @property
    def labels(self) -> list[str]:
        return self.card.labels

    def predict(
        self,
        file: PathLike | Mapping[str, PathLike],
        top: int = 5,
        *,
        size: tuple[int, int] | None = None,
        layout: str | None = None,
    ) -> list[Prediction]:
        """The likeliest signs in one clip: a file, or one for each modality, as `{"rgb": …}`.

        `size` is the (width, height) of the video that a bare keypoint array came from. It and
        `layout` default to those of the training data.
        """
        if top < 1:
            raise ZooError(f"top must be 1 or more, not {top}")
        recording = Recording(self._clip(file, size, layout), self._producers)
        feeds = self.network.feeds_given(partial(self._producers.provides, recording.clip))
        tracks = {feed: feed.make(recording) for feed in distinct(feeds)}
        if all(isinstance(f, Joints) and np.isnan(t.values).all() for f, t in tracks.items()):
            raise BadClip(f"{recording.clip.id}: nobody was found in it")
        self.card.warn_of_other_producers(self._producers)
        batch = sampled(feeds, [tracks], self.card.recipe)
        with torch.inference_mode(), computing_in(torch.device(self.device)):
            scores = self.network(batch.to(self.device))[0].softmax(0)
        best = scores.sort(descending=True, stable=True)
        return [
            Prediction(self.labels[index], score)
            for score, index in zip(best[0][:top].tolist(), best[1][:top].tolist(), strict=True)
        ]

    def _clip(
        self,
        file: PathLike | Mapping[str, PathLike],
        size: tuple[int, int] | None,
        layout: str | None,
    ) -> Clip:
        if isinstance(file, Mapping):
            files = {modality: Path(path).expanduser() for modality, path in file.items()}
        else:
            path = Path(file).expanduser()
            files = {self._modality(path): path}
        for modality in files.keys() - MODALITIES:
            raise ZooError(unknown("modality", modality, MODALITIES))
        clip = Clip(",".join(map(str, files.values())), files, layout=layout)
        if size:
            clip = replace(clip, width=size[0], height=size[1])
        return with_habits(clip, self.card.preprocessing)

    def _modality(self, path: Path) -> str:
        needs = {modality for feed in distinct(self.network.feeds) for modality in feed.needs}
        modality = modality_of(path)
        # 8-bit depth is stored like any other video, so only its lack of colour can tell.
        reads_only_depth = (
            "depth" in needs and "rgb" not in needs and "depth" not in self.card.recipe.producers
        )
        if modality == "rgb" and reads_only_depth:
            frames = (
                Recording(Clip(str(path), {"rgb": path}), self._producers).rgb(longest=32).values
            )
            return "depth" if np.ptp(frames, axis=3).mean() < _GREY_TOLERANCE else "rgb"
        return modality


def load(source: PathLike, device: str = "cpu") -> Model:
    """Open a model file or a run folder."""
    return Model(*read_model(source), device)
