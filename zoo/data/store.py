"""Decode once: tracks on disk, keyed by the content of their files and by their settings."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import xxhash
from safetensors.numpy import load_file, save
from torch import Tensor

from zoo.data.track import Track
from zoo.files import cache_folder, write

# Part of every key. Raise it when a reader or a feed gives other values than before.
_VERSION = 1
_WORTH_REMEMBERING = 256 * 1024


def lasting_digest(*parts: object) -> str:
    """The same in every release, because model files and run folders record it."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=repr).encode())


def digest(*parts: object) -> str:
    """A key in the cache."""
    return lasting_digest(_VERSION, *parts)


def content_digest(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


def tensor_digest(tensors: Iterable[Tensor]) -> str:
    hasher = xxhash.xxh3_128()
    for tensor in tensors:
        hasher.update(tensor.cpu().contiguous().numpy().tobytes())
    return hasher.hexdigest()


def save_track(path: Path, track: Track) -> None:
    times = np.append(track.times, track.duration)
    write(path, save({"values": np.ascontiguousarray(track.values), "times": times}))


def load_track(path: Path) -> Track:
    stored = load_file(path)
    return Track(stored["values"], stored["times"][:-1], float(stored["times"][-1]))


class Store:
    """Every entry appears whole or not at all, so processes can share a store without locks."""

    def __init__(self) -> None:
        self.root = cache_folder()

    def ensure(self, key: str, make: Callable[[], Track]) -> Path:
        path = self.root / "tracks" / key[:2] / f"{key}.safetensors"
        if not has_content(path):
            save_track(path, make())
        return path

    def content_digest(self, path: Path) -> str:
        """A large file is read again only when the file system says that it changed."""
        status = path.stat()
        if status.st_size < _WORTH_REMEMBERING:
            return content_digest(path)
        key = digest(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        memo = self.root / "digests" / key[:2] / key
        if not has_content(memo):
            write(memo, content_digest(path))
        return memo.read_text()


def has_content(path: Path) -> bool:
    # A power cut can leave a renamed file empty.
    return path.is_file() and path.stat().st_size > 0
