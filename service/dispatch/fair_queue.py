"""Keeps one caller's flood from filling the line that all callers wait in."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from itertools import islice
from typing import Generic, TypeVar

Who = TypeVar("Who", bound=Hashable)


class FairQueue(Generic[Who]):
    """Each caller has a line of its own, and only the first few of each go on to the common one."""

    def __init__(self) -> None:
        self._lines: dict[Who, list[asyncio.Event]] = {}

    @property
    def held_back(self) -> int:
        return sum(not turn.is_set() for line in self._lines.values() for turn in line)

    def lengths(self) -> dict[Who, int]:
        """Of each line, with those who have gone on."""
        return {who: len(line) for who, line in self._lines.items()}

    @asynccontextmanager
    async def take(self, caller: Who, at_once: int) -> AsyncIterator[None]:
        line, turn = self._lines.setdefault(caller, []), asyncio.Event()

        def advance() -> None:
            for each in islice(line, at_once):
                each.set()

        line.append(turn)
        try:
            advance()
            await turn.wait()
            yield
        finally:
            line.remove(turn)
            advance()
            if not line:
                del self._lines[caller]
