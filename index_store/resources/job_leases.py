"""Running jobs. A job is leased to one worker, and taken over when that worker is dead or its lease ends.

From then on every write under the old lease is refused.
"""

import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, insert, select, update

from index_store.catalog import lookups
from index_store.catalog.connections import Record, clock
from index_store.catalog.leases import renewing
from index_store.catalog.schema import files, job_results, jobs
from index_store.errors import LeaseLost, damaged
from index_store.resources.jobs import UNFINISHED, drop_results, end
from index_store.write.writer import Writer

MOST_ATTEMPTS = 3  # from one checkpoint

_READING = {"scan"}  # kinds that change nothing, so that no other job need wait for them
_PIECEMEAL = {"import"}  # kinds whose result counts what is stored, so that a batch in flight may land


@dataclass(frozen=True)
class Lease:
    """`attempt` counts the starts from the checkpoint `state`: above 1, a worker died on what follows it."""

    job: str
    token: str
    kind: str
    collection: str
    parameters: dict[str, Any]
    input: Record  # a row of the `files` table, or None
    state: Any
    attempt: int


class JobLeases:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files

    def claim(self, patterns: Iterable[str] | None = None) -> Lease | None:
        """Take the oldest job that can run. Those of one collection run one after another."""
        wanted = lookups.named(jobs.c.collection, patterns)
        with self._catalog.connect() as db:
            if not self._next(db, wanted):
                return None
        with self._catalog.write() as db:
            self._catalog.lock(db, "jobs")
            while next_id := self._next(db, wanted):
                row = db.execute(select(jobs).where(jobs.c.id == next_id).with_for_update()).one()
                if self._next(db, wanted) != next_id:  # it was renewed or ended before we had its row
                    continue
                if row.attempts < MOST_ATTEMPTS:
                    return self._start(db, row)
                error = (
                    f"Its worker died {row.attempts} times at the same step, so it is not tried again. "
                    "The usual cause is too little memory: see the worker's log."
                )
                end(db, jobs.c.id == row.id, status="failed", error=error)
        return None

    def _next(self, db: Connection, wanted: list[ColumnElement[bool]]) -> str | None:
        query = select(jobs.c.id, jobs.c.kind, jobs.c.collection, jobs.c.owner, _live(db).label("live"))
        rows = db.execute(query.where(UNFINISHED, *wanted).order_by(jobs.c.number)).all()
        held = [row for row in rows if row.owner and row.live and self._files.is_running(row.owner)]
        busy = {row.collection for row in held if row.kind not in _READING}
        return next((row.id for row in rows if row not in held and row.collection not in busy), None)

    def _start(self, db: Connection, row: Record) -> Lease:
        token, attempt = uuid.uuid4().hex, row.attempts + 1
        lease = {"owner": self._files.owner, "lease": token, "lease_ends": self._new_end(db)}
        running = {"status": "running", "started": row.started or time.time(), "attempts": attempt}
        db.execute(update(jobs).where(jobs.c.id == row.id).values(lease | running))
        source = row.input and db.execute(select(files).where(files.c.path == row.input)).one()
        return Lease(row.id, token, row.kind, row.collection, row.parameters, source, row.state, attempt)

    @contextmanager
    def holding(self, lease: Lease) -> Iterator[Path | None]:
        """Keep the lease, and fence this thread's commits by it. Gives the job's input, on this host."""

        def fence(db: Connection) -> None:
            allowed = ["running", "cancelled"] if lease.kind in _PIECEMEAL else ["running"]
            own = _own(lease), _live(db), jobs.c.status.in_(allowed), ~jobs.c.superseded
            if not db.execute(select(jobs.c.id).where(*own).with_for_update(read=True)).first():
                raise LeaseLost(f"The job {lease.job} was cancelled, or its lease ran out.")

        with (
            renewing(self._catalog, f"job {lease.job}", lambda: self.renew(lease)),
            self._catalog.fenced(fence),
        ):
            local = self._files.fetch(lease.input).result() if lease.input else None
            if local and local.cause:
                raise damaged("The job's upload", local.cause, "Start the job again.")
            yield local.path if local else None

    def renew(
        self,
        lease: Lease,
        progress: float | None = None,
        message: str | None = None,
        state: Any = None,
        results: Mapping[str, Any] | None = None,
        result: dict[str, Any] | None = None,
    ) -> bool:
        """Save what is given. False if the job was cancelled, or the lease has ended.

        `result` is what the job keeps if it fails or is cancelled, even if that was just before this call.
        """
        values = _given(progress=progress, message=message, state=state)
        if state is not None and state != lease.state:
            values["attempts"] = 1
        with self._catalog.write() as db:
            if result is not None:
                db.execute(update(jobs).where(_own(lease)).values(_given(result=result, progress=progress)))
            statement = update(jobs).where(_held(db, lease)).values(lease_ends=self._new_end(db), **values)
            if (held := bool(db.execute(statement).rowcount)) and results:
                rows = [{"job": lease.job, "key": key, "body": body} for key, body in results.items()]
                db.execute(insert(job_results), rows)
            return held

    def forget_results(self, lease: Lease) -> None:
        with self._catalog.write() as db:
            if db.execute(select(jobs.c.id).where(_held(db, lease)).with_for_update()).first():
                drop_results(db, _own(lease))

    def release(self, lease: Lease) -> None:
        """Put a job back in the queue, to go on from its checkpoint. This does not count against it."""
        with self._catalog.write() as db:
            waiting = {"status": "queued", "owner": None, "lease": None, "attempts": jobs.c.attempts - 1}
            db.execute(update(jobs).where(_own(lease), UNFINISHED).values(waiting))

    def finish(self, lease: Lease, *, result: dict[str, Any] | None = None, error: str | None = None) -> None:
        """It counts even after the lease's end, unless the job was taken over: its work is committed."""
        with self._catalog.write() as db:
            if error is None:
                end(db, _own(lease), status="succeeded", result=result, progress=1)
            else:
                end(db, _own(lease), status="failed", error=error)
        self._writer.tidy()

    def _new_end(self, db: Connection) -> ColumnElement[float]:
        return clock(db) + self._catalog.lease_seconds


def _own(lease: Lease) -> ColumnElement[bool]:
    return (jobs.c.id == lease.job) & (jobs.c.lease == lease.token)


def _live(db: Connection) -> ColumnElement[bool]:
    return jobs.c.lease_ends > clock(db)


def _held(db: Connection, lease: Lease) -> ColumnElement[bool]:
    return _own(lease) & _live(db) & (jobs.c.status == "running")


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
