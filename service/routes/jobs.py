"""Long jobs: starting, following and cancelling them. The catalog holds them, so they outlive Redis."""

import zipfile
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, File, Form, Query, Response, UploadFile

from insignia.errors import Invalid, UnsupportedMedia
from insignia.models import Job, JobKind, JobStatus, Page, PruneOptions, TrainOptions
from service.backend import Backend, Call
from service.routes.parameters import COLLECTION, Id, Name, OneFile, Paging
from worker.limits import too_large

router = APIRouter(tags=["jobs"])


@router.post(COLLECTION + "/imports", status_code=202, dependencies=[OneFile])
def start_import(
    call: Backend,
    response: Response,
    name: Name,
    file: Annotated[UploadFile, File(description="A zip of label folders, or with a CSV or COCO file.")],
    encoding: Annotated[str, Form(max_length=40, description="The text encoding of its lists.")] = "utf-8",
) -> Job:
    """Teach a whole archive, creating the collection if needed."""
    if (file.size or 0) > call.settings.max_archive_bytes:
        raise too_large("archive", call.settings.max_archive_bytes, "--max-archive-bytes")
    try:
        b"a".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise Invalid("encoding: there is no such text encoding. Try utf-8, utf-16 or cp1252.") from None
    if not _is_zip(file.file):
        raise UnsupportedMedia("The file is not a zip archive, or it is cut short. Send a whole .zip file.")
    call.store.ensure_collection(name)
    return _start(call, response, "import", name, {"encoding": encoding}, file.file)


@router.post(COLLECTION + "/train", status_code=202)
def start_training(call: Backend, response: Response, name: Name, options: TrainOptions | None = None) -> Job:
    """Fit the classifier. The old one answers until the new one is ready."""
    return _start(call, response, "train", name, (options or TrainOptions()).model_dump())


@router.post(COLLECTION + "/prune", status_code=202)
def start_pruning(call: Backend, response: Response, name: Name, options: PruneOptions) -> Job:
    """Shrink the index to the patches that the classifier needs."""
    return _start(call, response, "prune", name, options.model_dump(exclude_none=True))


@router.delete(COLLECTION + "/prune", status_code=202)
def undo_pruning(call: Backend, response: Response, name: Name) -> Job:
    """Bring back, from the originals, what pruning removed."""
    return _start(call, response, "prune", name, {"undo": True})


@router.get("/v1/jobs")
def list_jobs(
    call: Backend,
    page: Paging,
    collection: Annotated[str | None, Query()] = None,
    status: Annotated[JobStatus | None, Query()] = None,
) -> Page[Job]:
    """Newest first."""
    return call.store.jobs(collection=collection, status=status, after=page.after, limit=page.limit)


@router.get("/v1/jobs/{id}")
def show_job(call: Backend, id: Id) -> Job:
    return call.store.job(id)


@router.delete("/v1/jobs/{id}")
def cancel_job(call: Backend, id: Id) -> Job:
    """Stop a job. What an import has taught so far stays."""
    return call.store.cancel_job(id)


def _start(
    call: Call,
    response: Response,
    kind: JobKind,
    name: str,
    parameters: dict[str, Any],
    source: BinaryIO | None = None,
) -> Job:
    job = call.store.create_job(kind, name, parameters, source)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


def _is_zip(file: BinaryIO) -> bool:
    """Reads only the end record: the job checks the rest."""
    try:
        return zipfile.is_zipfile(file)
    except (zipfile.BadZipFile, ValueError, OverflowError):
        return False
    finally:
        file.seek(0)
