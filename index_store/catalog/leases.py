"""Leases: rights that end on the database's clock unless their holder renews them.

Each has a token. A commit checks it inside its own transaction, so a holder that was paused past the
end cannot commit, whatever it believes. Nor can one that began before a failover: what it read may be lost.
"""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import ColumnElement, Connection, delete, select, update
from sqlalchemy.dialects.postgresql import insert

from index_store.catalog.connections import Catalog, clock, current_era, era
from index_store.catalog.schema import leases
from index_store.errors import LeaseLost, Outage
from insignia.errors import InsigniaError

_POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


@contextmanager
def renewing(catalog: Catalog, what: str, renew: Callable[[], object]) -> Iterator[None]:
    """Keep a lease from another thread, through steps of any length."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(catalog.lease_seconds / 10):
            try:
                renew()
            except InsigniaError as error:
                log.warning("could not renew the lease of %s: %s", what, error.detail)

    thread = threading.Thread(target=repeat, name="lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def leased(catalog: Catalog, name: str, *, wait: bool = False) -> Iterator[bool]:
    """Whether this thread now holds the lease of that name. Its commits are fenced by it."""
    token = uuid.uuid4().hex
    own = (leases.c.name == name) & (leases.c.token == token)
    with catalog.connect() as db:
        began = current_era(db)

    def take() -> bool:
        with catalog.connect() as db:
            values = {"token": token, "ends": clock(db) + catalog.lease_seconds}
            statement = insert(leases).values(name=name, **values)
            statement = statement.on_conflict_do_update(
                index_elements=["name"], set_=values, where=~_live(db)
            )
            return bool(db.execute(statement.returning(leases.c.name)).first())

    def renew() -> None:
        with catalog.connect() as db:
            db.execute(update(leases).where(own, _live(db)).values(ends=clock(db) + catalog.lease_seconds))

    def fence(db: Connection) -> None:
        held = select(leases).where(own, _live(db), era(db) == began)
        if not db.execute(held.with_for_update(read=True)).first():
            raise LeaseLost(f"The lease of {name} ran out, so its work was not committed. Try again.")

    while not (held := take()) and wait:
        time.sleep(_POLL_SECONDS)
    if not held:
        yield False
        return
    try:
        with renewing(catalog, name, renew), catalog.fenced(fence):
            yield True
    finally:
        with suppress(Outage), catalog.connect() as db:  # or it runs out by itself
            db.execute(delete(leases).where(own | ~_live(db)))


def any_held(db: Connection, prefix: str) -> bool:
    return bool(db.execute(select(leases).where(leases.c.name.startswith(prefix), _live(db))).first())


def _live(db: Connection) -> ColumnElement[bool]:
    return leases.c.ends > clock(db)
