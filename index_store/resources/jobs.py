"""Long jobs. The catalog holds their state, so they outlive their worker and Redis."""

import shutil
import time
import uuid
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from index_store.catalog import garbage, lookups
from index_store.catalog.connections import Record
from index_store.catalog.schema import files, job_results, jobs
from index_store.files.file_store import Stage
from index_store.write.writer import Writer
from insignia.errors import Invalid, NotFound
from insignia.models import Job, JobStatus, Page

KEPT_SECONDS = 30 * 24 * 3600

UNFINISHED = jobs.c.status.in_(["queued", "running"])
_SHOWN = select(*(column for column in jobs.c if column.name != "state"))


class Jobs:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files

    def create(
        self, kind: str, collection: str, parameters: dict[str, Any], source: BinaryIO | None = None
    ) -> Job:
        row = {"id": uuid.uuid4().hex, "kind": kind, "collection": collection, "parameters": parameters}
        with self._files.stage() as stage:
            file = self._stage_input(stage, source) if source else None
            stage.secure()
            with self._catalog.write() as db:
                lookups.collection(db, collection, lock=True)
                if file:
                    stage.move_in(db, [file["path"]])
                    db.execute(insert(files), file)
                start = {"status": "queued", "progress": 0, "created": time.time()}
                db.execute(insert(jobs), row | start | {"input": file and file["path"]})
                return _shown(_find(db, str(row["id"])))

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
        """Newest first, without those of a deleted collection whose name is in use again."""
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
        with self._catalog.connect() as db:
            return [(key, body) for key, body in db.execute(query.order_by(rows.key).limit(limit))]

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
            old = jobs.c.finished < time.time() - KEPT_SECONDS
            drop_results(db, old)
            db.execute(delete(jobs).where(old))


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
        db.execute(update(jobs).where(jobs.c.id == id).values(finished=time.time(), **cleared, **values))


def _find(db: Connection, id: str) -> Record:
    if row := db.execute(_SHOWN.where(jobs.c.id == id)).first():
        return row
    raise NotFound(f"There is no job {id[:80]!r}. GET /v1/jobs lists those of the last 30 days.")


def _shown(row: Record) -> Job:
    times = {"created_at": row.created, "started_at": row.started, "finished_at": row.finished}
    given = {"result": row.result if row.finished else None, "filename": row.parameters.get("filename")}
    return Job.model_validate(row._asdict() | times | given)
