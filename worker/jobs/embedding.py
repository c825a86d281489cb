"""The `embed` job: give an embedding to each region that has none of today's model."""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from index_store.errors import Damaged
from index_store.records import StoredReference
from index_store.store import Store
from insignia.errors import InsigniaError, NotFound, Unavailable
from worker import budget
from worker.media import pictures
from worker.network import model
from worker.network.teaching import embedding
from worker.options import Options
from worker.strategies.instances import Instances

if TYPE_CHECKING:
    from worker.jobs.runner import RunningJob

_BATCH = 4  # references a core, for each commit: a few seconds of work
_MOST_NAMED = 100


def run(store: Store, options: Options, job: "RunningJob") -> dict[str, Any]:
    """Every batch counts at once, so a job that was stopped goes on from there."""
    name = job.collection
    job.report(0, "Loading the network")
    network = model.load(options, lambda: job.report(0))  # other jobs get their turns during a download
    tried, unreadable, embedded = set[int](), list[str](), 0

    def embed(stored: StoredReference) -> dict[int, bytes]:
        try:
            side = None if stored.annotation.boxes else Instances.longest_side
            # What was accepted once must not be refused under today's limits.
            signal = pictures.decode(store.references.original(name, stored.id), sys.maxsize, side)
        except NotFound:  # deleted meanwhile
            return {}
        except InsigniaError as error:
            if isinstance(error, Unavailable) and not isinstance(error, Damaged):
                raise
            unreadable.append(f"{stored.id} ({stored.filename or 'unnamed'}): {error.detail}")
            return {}
        regions = stored.regions.items()
        return {id: embedding(network, signal, region.box) for id, region in regions if id in waiting}

    cores = budget.cpu_count()
    with ThreadPoolExecutor(cores) as pool, threadpool_limits(1):
        # A second round takes those whose teaching was under way when the network was turned on.
        while store.collections.network(name) and (
            waiting := set(store.embeddings.missing(name, network.id)) - tried
        ):
            tried |= waiting
            due = (each for each in store.references.stored(name) if not waiting.isdisjoint(each.regions))
            while store.collections.network(name) and (batch := list(islice(due, _BATCH * cores))):
                made = {id: data for some in pool.map(embed, batch) for id, data in some.items()}
                embedded += store.embeddings.add(name, network.id, made)
                job.report(embedded / len(tried), f"Embedded {embedded:,} of {len(tried):,} regions")
    return {"embedded": embedded, "unreadable": unreadable[:_MOST_NAMED], "model": network.id}
