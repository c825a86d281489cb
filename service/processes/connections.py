"""Closes connections that ask nothing. uvicorn waits for ever for the head of a request."""

import asyncio
import resource
from contextlib import suppress
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEAD_SECONDS = 10
KEEP_ALIVE_SECONDS = 75  # longer than clients and proxies keep theirs, so that they close first
_MOST_FILES = 2**16


def raise_file_limit() -> None:
    """The usual soft limit of 1,024 is there for `select`, which nothing here uses."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    with suppress(ValueError, OSError):  # macOS has a lower ceiling than it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


class Connection(HttpToolsProtocol):
    # Those with no request in hand, longest idle first, each with the timer that will close it.
    _idle: ClassVar[dict["Connection", asyncio.TimerHandle]] = {}

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # The store and Redis need the rest of the files.
        most = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], _MOST_FILES) // 3
        if len(self.connections) > most and self._idle:
            oldest = next(iter(self._idle))
            oldest._wake()
            oldest.transport.abort()
        self._rest(HEAD_SECONDS)

    def on_headers_complete(self) -> None:
        self._wake()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._rest(KEEP_ALIVE_SECONDS + HEAD_SECONDS)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._wake()
        super().connection_lost(exc)

    def _rest(self, seconds: float) -> None:
        self._wake()
        if self in self.connections:
            self._idle[self] = self.loop.call_later(seconds, self.transport.close)

    def _wake(self) -> None:
        if timer := self._idle.pop(self, None):
            timer.cancel()
