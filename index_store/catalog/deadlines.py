"""A connection to PostgreSQL that gives up on a frozen server.

The kernel of a frozen server still acknowledges packets, so TCP's own limits never apply. And one deadline
cannot serve every statement, since a backup's may take minutes. So while a reply is late, the server is
asked on a second connection whether it lives.
"""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, Self

import psycopg

from index_store.catalog.connections import POSTGRES_ERA

ANSWER_SECONDS = 3  # within which a live server answers what costs it nothing


class WatchedConnection(psycopg.Connection[Any]):
    _limit = math.inf
    _era: str | None = None
    _arguments: dict[str, Any]

    @classmethod
    def open(cls, arguments: dict[str, Any]) -> Self:
        connection = cls.connect(**arguments)
        connection.autocommit = True
        with connection.within(ANSWER_SECONDS):
            connection._era = connection.execute(f"SELECT {POSTGRES_ERA}").fetchall()[0][0]
        info = connection.info
        connection._arguments = arguments | {"host": info.host, "hostaddr": info.hostaddr, "port": info.port}
        return connection

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Give each statement so long, even on a server that lives."""
        outer, self._limit = self._limit, seconds
        try:
            yield
        finally:
            self._limit = outer

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """psycopg does all its waiting here, and wakes `gen` ten times a second."""
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        start = asked = time.monotonic()
        try:
            awaited = next(steps)
            while True:
                ready = yield awaited
                if not ready and (now := time.monotonic()) > asked + ANSWER_SECONDS:
                    if now > start + self._limit or self._is_frozen():
                        self.pgconn.finish()
                        raise psycopg.OperationalError("it does not answer")
                    asked = time.monotonic()
                awaited = steps.send(ready)
        except StopIteration as end:
            return end.value

    def _is_frozen(self) -> bool:
        try:
            with self.open(self._arguments) as second:
                return second._era != self._era  # Its address now leads to another server.
        except psycopg.OperationalError as error:
            # A refusal, as of one connection too many, is a sign of life.
            return isinstance(error, psycopg.errors.ConnectionTimeout) or error.pgconn is None
