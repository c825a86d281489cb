"""Long jobs. The catalog holds their state, so they outlive their worker and Redis."""

import math
import shutil
import uuid
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from index_store.catalog import garbage, lookups
from index_store.catalog.connections import Record, clock
from index_store.catalog.schema import files, job_results, jobs
from index_store.errors import OverQuota
from index_store.files.file_store import Stage
from index_store.write.writer import Writer
from insignia.errors import Invalid, NotFound
from insignia.models import Job, JobStatus, Page

KEPT_SECONDS = 30 * 24 * 3600

UNFINISHED = jobs.c.status.in_(["queued", "running"])
_SHOWN = select(*(column for column in jobs.c if column.name != "state"))


@dataclass(frozen=True)
class Quota:
    """How many unfinished jobs a key may have, and how many bytes their uploads may hold."""

    key: str = ""
    jobs: float = math.inf
    size: float = math.inf

    def check(self, db: Connection, size: int) -> None:
        """Refuse another job, with an upload of this size, unless there is room for it."""
        own = select(func.count(), func.coalesce(func.sum(files.c.size), 0)).select_from(jobs)
        own = own.outerjoin(files, files.c.path == jobs.c.input).where(UNFINISHED, jobs.c.key == self.key)
        count, held = db.execute(own).one()
        remedy = "Wait for some to end, cancel them, or raise"
        if count >= self.jobs:
            raise OverQuota(f"This key has {count:,} unfinished jobs. {remedy} --max-jobs.")
        if held and size and held + size > self.size:
            raise OverQuota(
                f"The uploads of this key's unfinished jobs hold {int(held) / 1e6:,.1f} MB, which leaves no "
                f"room for this one. {remedy} --max-job-bytes."
            )


_UNLIMITED = Quota()


class Jobs:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files

    def create(
        self,
        kind: str,
        collection: str,
        parameters: dict[str, Any],
        source: BinaryIO | None = None,
        quota: Quota = _UNLIMITED,
    ) -> Job:
        row = {"id": uuid.uuid4().hex, "kind": kind, "collection": collection, "parameters": parameters}
        with self._files.stage() as stage:
            file = self._stage_input(stage, source) if source else None
            stage.secure()
            with self._catalog.write() as db:
                lookups.collection(db, collection, lock=True)
                self._catalog.lock(db, f"jobs of {quota.key}")
                quota.check(db, file["size"] if file else 0)
                if file:
                    stage.move_in(db, [file["path"]])
                    db.execute(insert(files), file)
                start = {"status": "queued", "progress": 0, "created": clock(db), "key": quota.key}
                db.execute(insert(jobs).values(row | start | {"input": file and file["path"]}))
                return _shown(_find(db, str(row["id"])))

    def require_room(self, quota: Quota, size: int) -> None:
        """So that an upload is refused before it is sent."""
        with self._catalog.connect() as db:
            quota.check(db, size)

    def _stage_input(self, stage: Stage, source: BinaryIO) -> dict[str, Any]:
        def copy(path: Path) -> None:
            with path.open("wb") as file:
                shutil.copyfileobj(source, file)

        self._files.require_room(source.seek(0, 2))
        source.seek(0)
        return asdict(stage.add("jobs", copy))

    def get(self, id: str) -> Job:
        with self._catalog.connect() as db:
            return _shown(_find(db, id))

    def page(
        self,
        *,
        collection: str | None = None,
        status: JobStatus | None = None,
        kind: str | None = None,
        patterns: Iterable[str] | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page[Job]:
        """Newest first, without those of a deleted collection."""
        query = _SHOWN.where(~jobs.c.superseded, *lookups.named(jobs.c.collection, patterns))
        query = query.order_by(jobs.c.number.desc()).limit(limit + 1)
        for column, value in ((jobs.c.collection, collection), (jobs.c.status, status), (jobs.c.kind, kind)):
            query = query.where(column == value) if value else query
        with self._catalog.connect() as db:
            if after:  # an id: a number would tell how many jobs others have run
                own = jobs.c.id == after, *lookups.named(jobs.c.collection, patterns)
                if not (last := db.scalar(select(jobs.c.number).where(*own))):
                    raise Invalid(
                        "cursor: this is not one of this list's. Pass the `next` of the page before."
                    )
                query = query.where(jobs.c.number < last)
            rows = db.execute(query).all()
        more = rows[limit - 1].id if len(rows) > limit else None
        return Page(items=list(map(_shown, rows[:limit])), next=more)

    def results(self, id: str, *, after: str | None = None, limit: int = 100) -> list[tuple[str, Any]]:
        """The keys and bodies that a job has saved, by key."""
        rows = job_results.c
        query = select(rows.key, rows.body).where(rows.job == id, rows.key > (after or ""))
        with self._catalog.read() as db:
            _find(db, id)  # A reader of many pages must not take a deletion for the end.
            return [(key, body) for key, body in db.execute(query.order_by(rows.key).limit(limit))]

    def revise(self, id: str, key: str, change: Callable[[Any, Any], tuple[Any, Any]]) -> None:
        """Replace a finished job's `result` and one of its rows together, one caller at a time.

        `change` is given the result and the row's body, or None for a new row, and gives both anew.
        """
        row = job_results.c.job == id, job_results.c.key == key
        with self._catalog.write() as db:
            db.execute(select(jobs.c.id).where(jobs.c.id == id).with_for_update())
            result, body = change(_find(db, id).result, db.scalar(select(job_results.c.body).where(*row)))
            db.execute(delete(job_results).where(*row))
            db.execute(insert(job_results), {"job": id, "key": key, "body": body})
            db.execute(update(jobs).where(jobs.c.id == id).values(result=result))

    def counts(self) -> dict[str, int]:
        with self._catalog.connect() as db:
            return {
                row[0]: row[1] for row in db.execute(select(jobs.c.status, func.count()).group_by("status"))
            }

    def cancel(self, id: str) -> Job:
        """A running job stops at its next report. One that has ended stays as it is."""

        def commit() -> Job:
            with self._catalog.write() as db:
                end(db, jobs.c.id == id, status="cancelled")
                return _shown(_find(db, id))

        job = self._catalog.even_if_full(commit)  # its upload may be what filled the disk
        self._writer.tidy()
        return job

    def forget_old(self) -> None:
        with self._catalog.write() as db:
            forget(db, jobs.c.finished < clock(db) - KEPT_SECONDS)


def forget(db: Connection, which: ColumnElement[bool]) -> None:
    """Remove jobs that have ended."""
    drop_results(db, which)
    db.execute(delete(jobs).where(which))


def disown(db: Connection, collection: str) -> None:
    """The jobs go with their collection. Of one under way only the status stays, for whoever waits for it."""
    own = jobs.c.collection == collection
    end(db, own, status="cancelled", superseded=True, parameters={}, result=None, lease=None)
    forget(db, own & ~jobs.c.superseded)


def drop_results(db: Connection, which: ColumnElement[bool]) -> None:
    db.execute(delete(job_results).where(job_results.c.job.in_(select(jobs.c.id).where(which))))


def end(db: Connection, which: ColumnElement[bool], **values: Any) -> None:
    """End those of the jobs that have not ended. Their inputs go, and their rows unless they succeeded."""
    query = select(jobs.c.id, jobs.c.input).where(which, UNFINISHED).order_by(jobs.c.number)
    for id, source in db.execute(query.with_for_update()).all():
        if source:
            garbage.discard(db, [source])
            db.execute(delete(files).where(files.c.path == source))
        if values["status"] != "succeeded":
            drop_results(db, jobs.c.id == id)
        cleared = dict.fromkeys(("input", "owner", "state", "message"))
        db.execute(update(jobs).where(jobs.c.id == id).values(finished=clock(db), **cleared, **values))


def _find(db: Connection, id: str) -> Record:
    if row := db.execute(_SHOWN.where(jobs.c.id == id)).first():
        return row
    raise NotFound(f"There is no job {id[:80]!r}. GET /v1/jobs lists those of the last 30 days.")


def _shown(row: Record) -> Job:
    times = {"created_at": row.created, "started_at": row.started, "finished_at": row.finished}
    given = {"result": row.result if row.finished else None, "filename": row.parameters.get("filename")}
    return Job.model_validate(row._asdict() | times | given)
