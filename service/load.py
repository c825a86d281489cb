"""The uploads that the API holds, and which of them gives way when there is no more room."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

STALLED_SECONDS = 10


@dataclass(eq=False)
class Ticket:
    """One request's claim on the queue."""

    caller: str
    upload: bool
    bytes: int = 0
    arriving: bool = True
    heard: float = field(default_factory=time.monotonic)
    displaced: bool = False
    listening: asyncio.Timeout | None = None  # set while it awaits its body, or its client's leaving


class Load:
    """The uploads that are arriving, waiting or being worked on."""

    def __init__(self) -> None:
        self.requests = self.bytes = 0
        self._tickets: dict[Ticket, None] = {}  # oldest first

    def enter(self, ticket: Ticket) -> None:
        self._tickets[ticket] = None
        self.requests += ticket.upload

    def grow(self, ticket: Ticket, size: int) -> None:
        self.bytes += size - ticket.bytes
        ticket.bytes = size

    def leave(self, ticket: Ticket) -> None:
        if ticket in self._tickets:
            del self._tickets[ticket]
            self.requests -= ticket.upload
            self.bytes -= ticket.bytes

    def displace_for(self, needy: Ticket, weight: Callable[[Ticket], int]) -> bool:
        """Turn away a stalled upload, or else the newest of a caller who holds more than `needy`'s does."""
        shares: Counter[str] = Counter()
        for ticket in self._tickets:
            shares[ticket.caller] += weight(ticket)
        others = [each for each in reversed(self._tickets) if weight(each) and each is not needy]
        stalled = [
            each
            for each in others
            if each.arriving and each.listening and each.heard < time.monotonic() - STALLED_SECONDS
        ]
        greedier = [each for each in others if shares[each.caller] > shares[needy.caller]]
        victim = max(stalled or greedier, key=lambda each: shares[each.caller], default=None)
        if victim is None:
            return False
        self.leave(victim)
        victim.displaced = True
        if victim.listening and not victim.listening.expired():
            victim.listening.reschedule(0)
        return True
