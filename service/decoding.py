"""Bounds the memory that the threads of one process take, together, to decode images."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from worker import budget


class Allowance:
    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._freed = threading.Condition()

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Wait for room. One that needs more than 7/8 takes those, so that small images still pass it."""
        size = min(size, self._size * 7 // 8)
        while not self._take(size):
            budget.check()
        try:
            yield
        finally:
            with self._freed:
                self._free += size
                self._freed.notify_all()

    def _take(self, size: int) -> bool:
        with self._freed:
            if room := self._freed.wait_for(lambda: self._free >= size, 0.1):
                self._free -= size
            return room
