"""Long jobs: starting, following and cancelling them. The catalog holds them, so they outlive Redis."""

import asyncio
import time
import zipfile
from collections import Counter
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, File, Form, Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool

from insignia.datasets import folders
from insignia.datasets.trees import is_litter
from insignia.errors import Invalid, UnsupportedMedia
from insignia.models import (
    ArchivePaths,
    FolderLabel,
    FolderLabels,
    ImportResult,
    Job,
    JobKind,
    JobStatus,
    LabelName,
    Page,
    PruneOptions,
    TrainOptions,
)
from insignia.models.jobs import Unannotated
from service.access import caller
from service.backend import Backend, Call
from service.middleware.spool import quota_of
from service.routes.parameters import COLLECTION, Create, Id, Name, OneFile, Paging, filename
from worker.limits import too_large

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.2  # seconds between looks at a job that is waited for
_SKIPPED_IN_LISTS = 10

router = APIRouter(tags=["jobs"])


@router.post(COLLECTION + "/imports", status_code=202, dependencies=[OneFile])
def start_import(
    call: Backend,
    response: Response,
    name: Name,
    file: Annotated[UploadFile, File(description="A zip of label folders, or with a CSV or COCO file.")],
    encoding: Annotated[str, Form(max_length=40, description="The text encoding of its lists.")] = "utf-8",
    zip_encoding: Annotated[
        str | None, Form(max_length=40, description="That of the zip's names, where it is another.")
    ] = None,
    label: Annotated[
        LabelName | None, Form(description="Every file shows this, whatever its folder.")
    ] = None,
    unannotated: Annotated[
        Unannotated, Form(description="What becomes of an export's images in which nothing is marked.")
    ] = "skip",
    sync: Annotated[
        bool, Form(description="Also delete the references whose external id the list lacks.")
    ] = False,
    max_deletions: Annotated[
        int | None,
        Form(ge=0, le=2**53, description="The most that a sync may delete. By default a fifth, and 3."),
    ] = None,
    dry_run: Annotated[bool, Query(description="Say what would change, and change nothing.")] = False,
    create: Create = True,
) -> Job:
    """Teach a whole archive, creating the collection if needed. A dry run creates none."""
    if (file.size or 0) > call.settings.max_archive_bytes:
        raise too_large("archive", call.settings.max_archive_bytes, "--max-archive-bytes")
    check_encoding("encoding", encoding, "utf-8, utf-16 or cp1252")
    check_encoding("zip_encoding", zip_encoding or encoding, "utf-8, cp437 or shift_jis")
    if not is_zip(file.file):
        raise UnsupportedMedia("The file is not a zip archive, or it is cut short. Send a whole .zip file.")
    if create and not dry_run:
        call.store.collections.ensure(name)
    parameters = {
        "encoding": encoding,
        "zip_encoding": zip_encoding,
        "label": label,
        "unannotated": unannotated,
        "sync": sync,
        "max_deletions": max_deletions,
        "dry_run": dry_run,
        "filename": filename(file),
    }
    return start(call, response, "import", name, parameters, file.file)


@router.post("/v1/preview/labels")
def preview_labels(archive: ArchivePaths) -> FolderLabels:
    """The labels that importing an archive of these paths would make, if it has no list."""
    names = [path.lstrip("/") for path in archive.paths if not (is_litter(path) or path.endswith("/"))]
    listing = folders.read(names, folders.wrapper(names))
    files = Counter(label for sample in listing.samples for label in sample.annotation.labels)
    return FolderLabels(
        labels=[FolderLabel(name=name, files=count) for name, count in files.most_common()],
        background=sum(sample.annotation.background for sample in listing.samples),
        unlabelled=len(listing.skipped),
    )


@router.post(COLLECTION + "/train", status_code=202)
def start_training(call: Backend, response: Response, name: Name, options: TrainOptions | None = None) -> Job:
    """Fit the classifier. The old one answers until the new one is ready."""
    return start(call, response, "train", name, (options or TrainOptions()).model_dump())


@router.delete(COLLECTION + "/train", status_code=204)
def undo_training(call: Backend, name: Name) -> None:
    """Remove the model, if there is one. The references stay, and answer by voting."""
    call.store.models.delete(name)


@router.post(COLLECTION + "/prune", status_code=202)
def start_pruning(call: Backend, response: Response, name: Name, options: PruneOptions) -> Job:
    """Shrink the index to the patches that the classifier needs."""
    return start(call, response, "prune", name, options.model_dump(exclude_none=True))


@router.delete(COLLECTION + "/prune", status_code=202)
def undo_pruning(call: Backend, response: Response, name: Name) -> Job:
    """Bring back, from the originals, what pruning removed."""
    return start(call, response, "prune", name, {"undo": True})


@router.get("/v1/jobs")
def list_jobs(
    call: Backend,
    page: Paging,
    collection: Annotated[str | None, Query()] = None,
    status: Annotated[JobStatus | None, Query()] = None,
    kind: Annotated[JobKind | None, Query()] = None,
) -> Page[Job]:
    """Those of the collections that the key may use, newest first. An import names only its first skips."""
    patterns = caller(call.request).patterns
    jobs = call.store.jobs.page(
        collection=collection, status=status, kind=kind, patterns=patterns, after=page.after, limit=page.limit
    )
    for job in jobs.items:
        if job.kind == "import" and job.result:
            job.result = ImportResult.model_validate(job.result).shorten(_SKIPPED_IN_LISTS).model_dump()
    return jobs


@router.get("/v1/jobs/{id}")
async def show_job(
    call: Backend,
    id: Id,
    wait: Annotated[
        float, Query(ge=0, le=3600, description="Answer once the job ends, or after this many seconds.")
    ] = 0,
) -> Job:
    deadline, pause = time.monotonic() + wait, _FIRST_PAUSE
    while True:
        # Any process on any host may end the job, so only the catalog knows.
        job = await run_in_threadpool(call.store.jobs.get, id)
        left = deadline - time.monotonic()
        if job.status not in ("queued", "running") or left <= 0 or await call.request.is_disconnected():
            return job
        await asyncio.sleep(min(pause, left))
        pause = min(1.3 * pause, _LONGEST_PAUSE)


@router.delete("/v1/jobs/{id}")
def cancel_job(call: Backend, id: Id) -> Job:
    """Stop a job. What an import has taught so far stays."""
    return call.store.jobs.cancel(id)


def start(
    call: Call,
    response: Response,
    kind: JobKind,
    name: str,
    parameters: dict[str, Any],
    source: BinaryIO | None = None,
) -> Job:
    job = call.store.jobs.create(kind, name, parameters, source, quota_of(call.request.scope, call.settings))
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


def check_encoding(field: str, name: str, examples: str) -> None:
    try:
        b"a".decode(name, "ignore")
    except (LookupError, ValueError):
        raise Invalid(f"{field}: there is no such text encoding. Try {examples}.") from None


def is_zip(file: BinaryIO) -> bool:
    """Reads only the end record: the job checks the rest."""
    try:
        return zipfile.is_zipfile(file)
    except (zipfile.BadZipFile, ValueError, OverflowError):
        return False
    finally:
        file.seek(0)
