"""Long jobs. The catalog holds their state, so they outlive their worker and Redis.

A running job is leased to one open store. It is taken over as soon as that store's process is dead,
or when the lease runs out, and every later write under the old lease is refused.
"""

import shutil
import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from index_store.catalog import lookups
from index_store.catalog.connections import Record
from index_store.catalog.schema import files, garbage, job_results, jobs
from index_store.files.file_store import Stage
from index_store.write.core import Core, deferrable
from insignia.errors import Invalid, NotFound
from insignia.models import Job, JobStatus, Page

LEASE_SECONDS = 300
MOST_ATTEMPTS = 3  # from one checkpoint
KEPT_SECONDS = 30 * 24 * 3600

_READING = {"scan"}  # kinds that change nothing, so that no other job need wait for them
_UNFINISHED = jobs.c.status.in_(["queued", "running"])
_SHOWN = select(*(column for column in jobs.c if column.name != "state"))


@dataclass(frozen=True)
class Lease:
    """`attempt` counts the starts from the checkpoint `state`: above 1, a worker died on what follows it."""

    job: str
    token: str
    kind: str
    collection: str
    parameters: dict[str, Any]
    input: Path | None
    state: Any
    attempt: int


class Jobs(Core):
    def create_job(
        self, kind: str, collection: str, parameters: dict[str, Any], source: BinaryIO | None = None
    ) -> Job:
        row = {"id": uuid.uuid4().hex, "kind": kind, "collection": collection, "parameters": parameters}
        with self.files.stage() as stage:
            file = self._stage_input(stage, source) if source else None
            with self.catalog.write() as db:
                lookups.collection(db, collection)
                if file:
                    stage.move_in([file["path"]])
                    db.execute(insert(files), file)
                start = {"status": "queued", "progress": 0, "created": time.time()}
                db.execute(insert(jobs), row | start | {"input": file and file["path"]})
                return _shown(_find(db, str(row["id"])))

    def _stage_input(self, stage: Stage, source: BinaryIO) -> dict[str, Any]:
        def copy(path: Path) -> None:
            with path.open("wb") as file:
                shutil.copyfileobj(source, file)

        self.files.require_room(source.seek(0, 2))
        source.seek(0)
        return asdict(stage.add("jobs", copy))

    def job(self, id: str) -> Job:
        with self.catalog.connect() as db:
            return _shown(_find(db, id))

    def jobs(
        self,
        *,
        collection: str | None = None,
        status: JobStatus | None = None,
        kind: str | None = None,
        patterns: Iterable[str] | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page[Job]:
        """Newest first, without those of a deleted collection whose name is in use again."""
        query = _SHOWN.where(~jobs.c.superseded, *lookups.named(jobs.c.collection, patterns))
        query = query.order_by(jobs.c.number.desc()).limit(limit + 1)
        for column, value in ((jobs.c.collection, collection), (jobs.c.status, status), (jobs.c.kind, kind)):
            query = query.where(column == value) if value else query
        with self.catalog.connect() as db:
            if after:  # an id: a number would tell how many jobs others have run
                if not (last := db.scalar(select(jobs.c.number).where(jobs.c.id == after))):
                    raise Invalid(
                        "cursor: this is not one of this list's. Pass the `next` of the page before."
                    )
                query = query.where(jobs.c.number < last)
            rows = db.execute(query).all()
        more = rows[limit - 1].id if len(rows) > limit else None
        return Page(items=list(map(_shown, rows[:limit])), next=more)

    def job_results(self, id: str, *, after: str | None = None, limit: int = 100) -> list[tuple[str, Any]]:
        """The keys and bodies that a job has saved, by key."""
        rows = job_results.c
        query = select(rows.key, rows.body).where(rows.job == id, rows.key > (after or ""))
        with self.catalog.connect() as db:
            return [(key, body) for key, body in db.execute(query.order_by(rows.key).limit(limit))]

    def job_counts(self) -> dict[str, int]:
        with self.catalog.connect() as db:
            return {
                row[0]: row[1] for row in db.execute(select(jobs.c.status, func.count()).group_by("status"))
            }

    def cancel_job(self, id: str) -> Job:
        """A running job stops at its next report. One that has ended stays as it is."""
        with self.catalog.write() as db:
            self._cancel_jobs(db, jobs.c.id == id)
            job = _shown(_find(db, id))
        with deferrable():
            self.collect_garbage()
        return job

    def _cancel_jobs(self, db: Connection, which: ColumnElement[bool]) -> None:
        _end(db, which, status="cancelled")

    def claim_job(self) -> Lease | None:
        """Take the oldest job that can run. Those of one collection run one after another."""
        with self.catalog.connect() as db:
            if not self._next_job(db):
                return None
        with self.catalog.write() as db:
            while (row := self._next_job(db)) and row.attempts >= MOST_ATTEMPTS:
                error = (
                    f"Its worker died {row.attempts} times at the same step, so it is not tried again. "
                    "The usual cause is too little memory: see the worker's log."
                )
                _end(db, jobs.c.id == row.id, status="failed", error=error)
            if not row:
                return None
            row = db.execute(select(jobs).where(jobs.c.id == row.id)).one()
            token, now, attempt = uuid.uuid4().hex, time.time(), row.attempts + 1
            lease = {"owner": self.files.owner, "lease": token, "lease_ends": now + LEASE_SECONDS}
            running = {"status": "running", "started": row.started or now, "attempts": attempt}
            db.execute(update(jobs).where(jobs.c.id == row.id), lease | running)
        source = self.root / row.input if row.input else None
        return Lease(row.id, token, row.kind, row.collection, row.parameters, source, row.state, attempt)

    def _next_job(self, db: Connection) -> Record:
        query = select(
            jobs.c.id, jobs.c.kind, jobs.c.collection, jobs.c.attempts, jobs.c.owner, jobs.c.lease_ends
        )
        rows = db.execute(query.where(_UNFINISHED).order_by(jobs.c.number)).all()
        held = [
            row
            for row in rows
            if row.owner and row.lease_ends > time.time() and self.files.is_running(row.owner)
        ]
        busy = {row.collection for row in held if row.kind not in _READING}
        return next((row for row in rows if row not in held and row.collection not in busy), None)

    def renew_lease(
        self,
        lease: Lease,
        progress: float | None = None,
        message: str | None = None,
        state: Any = None,
        results: Mapping[str, Any] | None = None,
        result: dict[str, Any] | None = None,
    ) -> bool:
        """Save what is given. False if the job was cancelled or taken over.

        `result` is the result that the job keeps if it fails or is cancelled, also just before this call.
        """
        given = {"progress": progress, "message": message, "state": state}
        values = {name: value for name, value in given.items() if value is not None}
        if state is not None and state != lease.state:
            values["attempts"] = 1
        with self.catalog.write() as db:
            statement = (
                update(jobs).where(_held(lease)).values(lease_ends=time.time() + LEASE_SECONDS, **values)
            )
            if result is not None:
                db.execute(
                    update(jobs)
                    .where(jobs.c.id == lease.job, jobs.c.lease == lease.token)
                    .values({"result": result, "progress": jobs.c.progress if progress is None else progress})
                )
            if (held := bool(db.execute(statement).rowcount)) and results:
                rows = [{"job": lease.job, "key": key, "body": body} for key, body in results.items()]
                db.execute(insert(job_results), rows)
            return held

    def forget_results(self, lease: Lease) -> None:
        with self.catalog.write() as db:
            drop_results(db, _held(lease))

    def release_job(self, lease: Lease) -> None:
        """Put a job back in the queue, to go on from its checkpoint. This does not count against it."""
        with self.catalog.write() as db:
            waiting = {"status": "queued", "owner": None, "lease": None, "attempts": jobs.c.attempts - 1}
            db.execute(update(jobs).where(_held(lease)).values(waiting))

    def finish_job(
        self, lease: Lease, *, result: dict[str, Any] | None = None, error: str | None = None
    ) -> None:
        with self.catalog.write() as db:
            if error is None:
                _end(db, _held(lease), status="succeeded", result=result, progress=1)
            else:
                _end(db, _held(lease), status="failed", error=error)
        with deferrable():
            self.collect_garbage()

    def forget_old_jobs(self) -> None:
        with self.catalog.write() as db:
            old = jobs.c.finished < time.time() - KEPT_SECONDS
            drop_results(db, old)
            db.execute(delete(jobs).where(old))


def drop_results(db: Connection, which: ColumnElement[bool]) -> None:
    db.execute(delete(job_results).where(job_results.c.job.in_(select(jobs.c.id).where(which))))


def _held(lease: Lease) -> ColumnElement[bool]:
    return (jobs.c.id == lease.job) & (jobs.c.lease == lease.token) & (jobs.c.status == "running")


def _end(db: Connection, which: ColumnElement[bool], **values: Any) -> None:
    inputs = select(jobs.c.input).where(which, _UNFINISHED, jobs.c.input.is_not(None))
    db.execute(insert(garbage).from_select(["path"], inputs))
    db.execute(delete(files).where(files.c.path.in_(inputs)))
    if values["status"] != "succeeded":
        drop_results(db, which & _UNFINISHED)
    cleared = dict.fromkeys(("input", "owner", "state", "message"))
    db.execute(update(jobs).where(which, _UNFINISHED).values(finished=time.time(), **cleared, **values))


def _find(db: Connection, id: str) -> Record:
    if row := db.execute(_SHOWN.where(jobs.c.id == id)).first():
        return row
    raise NotFound(f"There is no job {id[:80]!r}. GET /v1/jobs lists those of the last 30 days.")


def _shown(row: Record) -> Job:
    times = {"created_at": row.created, "started_at": row.started, "finished_at": row.finished}
    given = {"result": row.result if row.finished else None, "filename": row.parameters.get("filename")}
    return Job.model_validate(row._asdict() | times | given)
