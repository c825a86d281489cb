"""Holds keys to their requests a minute. The catalog keeps the count, so it holds across API processes."""

import asyncio
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field

from starlette.concurrency import run_in_threadpool

from index_store.resources.keys import MINUTE, Keys
from insignia.errors import DiskFull
from service.problems import Refused


@dataclass
class _Share:
    """The requests that this process has drawn from a key's minute, and not used yet."""

    left: int = 0
    ends: float = -math.inf
    is_last: bool = False
    drawing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Rates:
    """A process draws a second's worth at a time, and remembers a refusal. So a flood costs no writes."""

    def __init__(self) -> None:
        self._shares = defaultdict[str, _Share](_Share)

    async def admit(self, keys: Keys, id: str, per_minute: int) -> None:
        share, wanted = self._shares[id], math.ceil(per_minute / MINUTE)
        async with share.drawing:
            if time.monotonic() >= share.ends or not (share.left or share.is_last):
                try:
                    share.left, seconds = await run_in_threadpool(keys.draw, id, wanted)
                    share.is_last = share.left < wanted
                except DiskFull:  # Recognition must go on, so this process counts by itself for a minute.
                    share.left, seconds, share.is_last = per_minute, MINUTE, True
                share.ends = time.monotonic() + seconds
            if not share.left:
                wait = max(math.ceil(share.ends - time.monotonic()), 1)
                raise Refused(
                    429, f"This key may send {per_minute:,} requests a minute. Retry in {wait} s.", wait
                )
            share.left -= 1
