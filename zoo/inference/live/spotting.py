"""Where each sign starts and ends, decided without looking ahead."""

from typing import NamedTuple

from zoo.data.track import TICK, Array
from zoo.inference.live.activity import Hands, Pixels

# In seconds.
_LONGEST_SIGN = 10.0
_SHORTEST_SIGN = 0.35
_SHORTEST_REST = 0.19


class Stretch(NamedTuple):
    start: float
    end: float


class Spotter:
    def __init__(self, watcher: Hands | Pixels) -> None:
        self._watcher = watcher
        self._start: float | None = None
        self._last_away = self._last_moved = 0.0

    @property
    def signing(self) -> bool:
        return self._start is not None

    def __call__(self, time: float, frame: Array) -> Stretch | None:
        """The sign that this frame shows to be over, if any."""
        away, moving = self._watcher(frame)
        if away:
            self._last_away = time
        if away and moving:
            self._last_moved = time
            self._start = time if self._start is None else self._start
        if self._start is None:
            return None
        if time - self._last_moved > self._watcher.longest_hold:
            self._watcher.settle()
            self._last_away = self._last_moved
            return self.finish()
        rested = time - self._last_away > _SHORTEST_REST - TICK
        return self.finish() if rested or time - self._start > _LONGEST_SIGN else None

    def finish(self) -> Stretch | None:
        start, self._start = self._start, None
        if start is None or self._last_away - start < _SHORTEST_SIGN or self._last_moved == start:
            return None
        return Stretch(start, self._last_away)
