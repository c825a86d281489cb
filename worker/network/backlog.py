"""Queues an `embed` job for regions that were taught while the model could not be loaded."""

from collections.abc import Sequence

from index_store.store import Store
from worker import network
from worker.options import Options


class Backlog:
    def __init__(self, store: Store, options: Options, patterns: Sequence[str] | None = None) -> None:
        self._store, self._options, self._patterns = store, options, patterns
        self._queued: dict[str, int] = {}  # so that an unreadable reference is not tried for ever

    def visit(self) -> bool:
        for name, newest in self._store.embeddings.lacking(self._patterns).items():
            last = self._store.jobs.page(collection=name, kind="embed", limit=1).items
            if self._queued.get(name) == newest or any(
                job.status in ("queued", "running", "cancelled") for job in last
            ):
                continue
            network.check("sift")
            from worker.network import model  # loads the runtime

            if model.ready(self._options):
                self._store.jobs.create("embed", name, {})
                self._queued[name] = newest
        return False
