"""Notes what requests did: usage, keys' last use and the history. A thread stores it, so no request waits."""

import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import structlog

from index_store.resources.collections import Rules
from index_store.resources.history import NewQuery
from index_store.resources.usage import Account
from index_store.store import Store
from insignia import media
from insignia.errors import InsigniaError, NotFound
from insignia.models import QueryStatus, Recognition, RecognizeOptions

DOUBTFUL = 0.2  # The lowest score of a guess that is worth a look.
DELAY_SECONDS = 1.0  # Notes are gathered for so long, and share one commit.
_MOST_WAITING_BYTES = 128 * 2**20  # Past this the store is too slow, and queries are not kept.
_LEFT_OUT = {"saliency", "matches"}

log = structlog.get_logger(__name__)


@dataclass
class _Notes:
    requests: Counter[Account] = field(default_factory=Counter)
    recognized: Counter[Account] = field(default_factory=Counter)
    last_used: dict[str, float] = field(default_factory=dict)
    queries: dict[int, list[NewQuery]] = field(default_factory=lambda: defaultdict(list))


class Recorder:
    def __init__(self, store: Store, most_history_bytes: int) -> None:
        self._store, self._most_history_bytes = store, most_history_bytes
        self._notes, self._waiting_bytes = _Notes(), 0
        self._noting, self._storing = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(10)  # A catalog that is away must not hold up the shutdown.

    def note_use(self, key: str) -> None:
        with self._noting:
            self._notes.last_used[key] = time.time()

    def count(self, rules: Rules, key: str, recognized: bool) -> None:
        account = Account(datetime.now(UTC).date().isoformat(), rules.name, key, rules.id)
        with self._noting:
            self._notes.requests[account] += 1
            self._notes.recognized[account] += recognized

    def keep(
        self, rules: Rules, key: str, data: bytes, options: RecognizeOptions, answer: Recognition
    ) -> str | None:
        """The query's id in the history, or None if there is no room for it."""
        best = answer.labels[0] if answer.labels else answer.guess
        status: QueryStatus = "doubtful" if best and best.score >= DOUBTFUL else "unrecognized"
        if answer.labels and answer.labels[0].score >= rules.threshold:
            status = "recognized"
        stored = {
            "recognition": answer.model_dump(exclude={"guess": True, "labels": {"__all__": _LEFT_OUT}}),
            "guess": answer.guess and answer.guess.model_dump(exclude=_LEFT_OUT),
            **options.model_dump(include={"filter", "region"}),
        }
        now, size = time.time(), len(data) + len(str(stored))
        id = f"{int(now * 1e6):014x}{secrets.token_hex(5)}"
        query = NewQuery(
            id, now, key, status, media.media_type(data) or "application/octet-stream", stored, size, data
        )
        with self._noting:
            if size > min(self._most_history_bytes, _MOST_WAITING_BYTES - self._waiting_bytes):
                return None
            self._notes.queries[rules.id].append(query)
            self._waiting_bytes += size
        return id

    def flush(self) -> None:
        """Store what was noted so far. If that fails, counts wait for the next try and queries are lost."""
        store = self._store
        with self._storing:
            with self._noting:
                notes, self._notes = self._notes, _Notes()
            for collection, queries in notes.queries.items():
                _attempt(partial(store.history.add, collection, queries, self._most_history_bytes))
                with self._noting:
                    self._waiting_bytes -= sum(each.size for each in queries)
            if notes.requests and not _attempt(partial(store.usage.add, notes.requests, notes.recognized)):
                with self._noting:
                    self._notes.requests += notes.requests
                    self._notes.recognized += notes.recognized
            if notes.last_used and not _attempt(partial(store.keys.mark_used, notes.last_used)):
                with self._noting:
                    self._notes.last_used = notes.last_used | self._notes.last_used

    def _run(self) -> None:
        while not self._closing.wait(DELAY_SECONDS):
            self.flush()
        self.flush()


def may_be_waiting(query_id: str) -> bool:
    """Whether the id is so new that another API process may not have stored its query yet."""
    try:
        return abs(time.time() - int(query_id[:14], 16) / 1e6) < 3 * DELAY_SECONDS
    except ValueError:
        return False


def _attempt(write: Callable[[], None]) -> bool:
    try:
        write()
    except NotFound:  # The collection was deleted meanwhile.
        pass
    except Exception as error:
        expected = isinstance(error, InsigniaError)
        log.warning("could not store usage or history", cause=str(error), exc_info=not expected)
        return False
    return True
