"""Still images, alone or as the frames of a clip."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from zoo.data.track import Array, check_size
from zoo.errors import BadClip

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"})
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM")


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            check_size(*image.size)
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadClip(f"{path.name} is not a readable image") from error


def image_size(path: Path) -> tuple[int, int]:
    with opened(path) as image:
        return ImageOps.exif_transpose(image).size


def is_deep_grey(path: Path) -> bool:
    with opened(path) as image:
        return image.mode.startswith("I")


def read_images(paths: Sequence[Path], size: tuple[int, int], depth: bool = False) -> Array:
    """RGB `(n, H, W, 3)`, or with `depth`, `(n, H, W)` at full precision."""
    return np.stack([_read(path, size, depth) for path in paths])


def _read(path: Path, size: tuple[int, int], depth: bool) -> Array:
    with opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
        # Frames of one clip can differ in shape, as crops of a hand do; padding keeps each one's.
        if not depth:
            return np.asarray(ImageOps.pad(image.convert("RGB"), size, Image.Resampling.BILINEAR))
        deep = image.mode.startswith("I")
        grey = ImageOps.pad(image.convert("I" if deep else "L"), size, Image.Resampling.NEAREST)
        return np.asarray(grey).astype(np.uint16 if deep else np.uint8)
