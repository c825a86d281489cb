"""Running jobs. A job is leased to one worker, and taken over when that worker is dead or its lease ends.

From then on every write under the old lease is refused.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, insert, select, update

from index_store.catalog import lookups
from index_store.catalog.connections import Record, clock, current_era, era
from index_store.catalog.leases import renewing
from index_store.catalog.schema import files, job_results, jobs
from index_store.errors import LeaseLost, damaged
from index_store.resources.jobs import UNFINISHED, drop_results, end
from index_store.write.writer import Writer

MOST_ATTEMPTS = 3  # from one checkpoint

_READING = {"scan"}  # kinds that change nothing, so that no other job need wait for them
_PIECEMEAL = {"import"}  # kinds whose result counts what is stored, so that a batch in flight may land
_SIDE_BY_SIDE = 2  # jobs of one key and kind that take turns; the later ones wait for an idle worker
_QUEUED = "id", "kind", "collection", "key", "owner", "turn", "created"


@dataclass(frozen=True)
class Lease:
    """`attempt` counts the starts from the checkpoint `state`: above 1, a worker died on what follows it."""

    job: str
    token: str
    era: str
    kind: str
    collection: str
    parameters: dict[str, Any]
    input: Record  # a row of the `files` table, or None
    state: Any
    attempt: int


class JobLeases:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files

    def claim(
        self,
        patterns: Iterable[str] | None = None,
        in_hand: Collection[str] = (),
        paused: Iterable[Lease] = (),
        takes: Callable[[str], bool] = lambda _: True,
    ) -> Lease | None:
        """The job whose turn it is: a `paused` one of those `in_hand`, or a new one that it `takes`."""
        own = {lease.job: lease for lease in paused}

        def choose(db: Connection) -> str | None:
            line = self._line(db, patterns, in_hand, own)
            return next((row.id for row in line if row.id in own or takes(row.kind)), None)

        with self._catalog.connect() as db:
            if not choose(db):
                return None
        with self._catalog.write() as db:
            self._catalog.lock(db, "jobs")
            while next_id := choose(db):
                row = db.execute(select(jobs).where(jobs.c.id == next_id).with_for_update()).first()
                if not row or choose(db) != next_id:  # it was renewed or ended before we had its row
                    continue
                db.execute(update(jobs).where(jobs.c.id == row.id).values(turn=clock(db)))
                if row.id in own:
                    return own[row.id]
                if row.attempts < MOST_ATTEMPTS:
                    return self._start(db, row)
                error = (
                    f"Its worker died {row.attempts} times at the same step, so it is not tried again. "
                    "The usual cause is too little memory: see the worker's log."
                )
                end(db, jobs.c.id == row.id, status="failed", error=error)
        return None

    def is_waiting(self, patterns: Iterable[str] | None, in_hand: Collection[str]) -> bool:
        """Whether a job that no worker has would take turns with those in hand."""
        with self._catalog.connect() as db:
            return bool(self._line(db, patterns, in_hand, ()))

    def _line(
        self, db: Connection, patterns: Iterable[str] | None, in_hand: Collection[str], paused: Container[str]
    ) -> list[Record]:
        """The jobs that could run now. First comes the key, and then its job, that has waited longest."""
        earlier = jobs.alias()
        key_turn = select(func.max(earlier.c.turn)).where(earlier.c.key == jobs.c.key).scalar_subquery()
        query = select(
            *(jobs.c[name] for name in _QUEUED), _live(db).label("live"), key_turn.label("key_turn")
        )
        query = query.where(UNFINISHED, *lookups.named(jobs.c.collection, patterns))
        line, changing, ahead = [], set(), Counter[tuple[str, str]]()
        for row in db.execute(query.order_by(jobs.c.number)):
            blocked = row.collection in changing  # The changes to a collection come in their order.
            if row.kind not in _READING:
                changing.add(row.collection)
            if blocked:
                continue
            ahead[row.key, row.kind] += 1
            # A lease with no owner is the rest of a job that was put off.
            taken = row.id in in_hand or (row.live and (not row.owner or self._files.is_running(row.owner)))
            if row.id in paused or not (taken or (in_hand and ahead[row.key, row.kind] > _SIDE_BY_SIDE)):
                line.append(row)
        return sorted(line, key=lambda row: (row.key_turn, max(row.turn, row.created)))

    def _start(self, db: Connection, row: Record) -> Lease:
        token, attempt = uuid.uuid4().hex, row.attempts + 1
        lease = {"owner": self._files.owner, "lease": token, "lease_ends": self._new_end(db)}
        running = {"status": "running", "started": row.started or clock(db), "attempts": attempt}
        db.execute(update(jobs).where(jobs.c.id == row.id).values(lease | running))
        source = row.input and db.execute(select(files).where(files.c.path == row.input)).one()
        job = row.kind, row.collection, row.parameters, source, row.state
        return Lease(row.id, token, current_era(db), *job, attempt)

    @contextmanager
    def paused(self, lease: Lease) -> Iterator[None]:
        """If its worker dies meanwhile, that does not count against this job."""
        with self._catalog.write() as db:
            db.execute(update(jobs).where(_own(db, lease)).values(attempts=jobs.c.attempts - 1))
        yield
        with self._catalog.write() as db:
            db.execute(update(jobs).where(_own(db, lease)).values(attempts=jobs.c.attempts + 1))

    @contextmanager
    def holding(self, lease: Lease) -> Iterator[Path | None]:
        """Keep the lease, and fence this thread's commits by it. Gives the job's input, on this host."""

        def fence(db: Connection) -> None:
            allowed = ["running", "cancelled"] if lease.kind in _PIECEMEAL else ["running"]
            own = _own(db, lease), _live(db), jobs.c.status.in_(allowed), ~jobs.c.superseded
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
                db.execute(
                    update(jobs).where(_own(db, lease)).values(_given(result=result, progress=progress))
                )
            statement = update(jobs).where(_held(db, lease)).values(lease_ends=self._new_end(db), **values)
            if (held := bool(db.execute(statement).rowcount)) and results:
                rows = [{"job": lease.job, "key": key, "body": body} for key, body in results.items()]
                db.execute(insert(job_results), rows)
            return held

    def is_held(self, lease: Lease) -> bool:
        with self._catalog.connect() as db:
            return bool(db.execute(select(jobs.c.id).where(_held(db, lease))).first())

    def forget_results(self, lease: Lease) -> None:
        with self._catalog.write() as db:
            if db.execute(select(jobs.c.id).where(_held(db, lease)).with_for_update()).first():
                drop_results(db, _own(db, lease))

    def release(self, lease: Lease, seconds: float = 0) -> None:
        """Put a job back in the queue, to go on from its checkpoint after so long. It is not blamed."""
        with self._catalog.write() as db:
            self._release(db, lease, seconds)

    def _release(self, db: Connection, lease: Lease, seconds: float = 0) -> None:
        attempts = case((jobs.c.attempts > 0, jobs.c.attempts - 1), else_=0)
        waiting = {"status": "queued", "owner": None, "lease": None, "attempts": attempts}
        own = update(jobs).where(jobs.c.id == lease.job, jobs.c.lease == lease.token, UNFINISHED)
        db.execute(own.values(waiting | {"lease_ends": clock(db) + seconds if seconds else None}))

    def finish(self, lease: Lease, *, result: dict[str, Any] | None = None, error: str | None = None) -> None:
        """It counts even after the lease's end, unless the job was taken over: its work is committed."""
        with self._catalog.write() as db:
            if error is None:
                end(db, _own(db, lease), status="succeeded", result=result, progress=1)
            else:
                end(db, _own(db, lease), status="failed", error=error)
            self._release(db, lease)  # After a failover, which may have lost its last commits, it goes on.
        self._writer.tidy()

    def _new_end(self, db: Connection) -> ColumnElement[float]:
        return clock(db) + self._catalog.lease_seconds


def _own(db: Connection, lease: Lease) -> ColumnElement[bool]:
    return (jobs.c.id == lease.job) & (jobs.c.lease == lease.token) & (era(db) == lease.era)


def _live(db: Connection) -> ColumnElement[bool]:
    return jobs.c.lease_ends > clock(db)


def _held(db: Connection, lease: Lease) -> ColumnElement[bool]:
    return _own(db, lease) & _live(db) & (jobs.c.status == "running")


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
