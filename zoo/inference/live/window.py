"""The picture, the skeleton and the top signs, on screen."""

import os
import sys
from importlib.util import find_spec

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from zoo.data.feeds.squares import as_grey
from zoo.errors import ZooError, import_extra
from zoo.inference.live.recognition import Scene
from zoo.pose.skeleton import GROUPS, indices
from zoo.views.pictures import draw_bones

_TITLE, _HEIGHT, _TEXT = "signzoo", 480, 22
_QUIT_KEYS = (ord("q"), 27)
_JOINTS = GROUPS["upper_body"]


def wanted_window(asked: bool | None, by_default: bool) -> bool:
    display = sys.platform != "linux" or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
    if asked and not display:
        raise ZooError("there is no display for a window")
    return bool(by_default and display and find_spec("cv2")) if asked is None else asked


class Window:
    """Pass it to `live` as `watch`. Q or Escape raises `KeyboardInterrupt`."""

    def __init__(self) -> None:
        from matplotlib.font_manager import findfont

        self._cv2 = import_extra("cv2", "pose", "The live window")
        self._font = ImageFont.truetype(findfont("DejaVu Sans"), _TEXT)  # it has most alphabets

    def __call__(self, scene: Scene) -> None:
        self._cv2.imshow(_TITLE, np.asarray(self.drawn(scene))[..., ::-1])
        if self._cv2.waitKey(1) in _QUIT_KEYS:
            raise KeyboardInterrupt

    def drawn(self, scene: Scene) -> Image.Image:
        picture = np.zeros((9, 16, 3), np.uint8) if scene.picture is None else scene.picture
        image = Image.fromarray(as_grey(picture[None])[0] if picture.ndim == 2 else picture)
        image = image.resize((_HEIGHT * image.width // image.height, _HEIGHT)).convert("RGB")
        if scene.pose is not None:
            points = scene.pose[indices(_JOINTS)]
            in_metres = np.nan_to_num(points[:, 2]).any()
            flat = points[:, :2] / points[:, 2:3] + (0.9, 0.5) if in_metres else points[:, :2]
            draw_bones(image, (flat * _HEIGHT).tolist(), _JOINTS, width=2)
        lines = [f"{score:4.0%}  {label}" for label, score in scene.best]
        text = "\n".join(["signing…" if scene.signing else "at rest", *lines])
        ImageDraw.Draw(image).text(
            (12, 8), text, "white", self._font, stroke_width=2, stroke_fill="black"
        )
        return image
