"""Learning from photos that have no labels: starting it, seeing what was learned, and taking it back."""

from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, Query, Request, Response, UploadFile

from insignia import media, video
from insignia.errors import Conflict, NotFound, UnsupportedMedia
from insignia.models import Job, Page
from insignia.models.learning import LearnedLabel, Unlearned
from service.backend import Backend
from service.routes import jobs
from service.routes.parameters import COLLECTION, Name, Paging, filename, only_file
from worker.limits import too_large

LEARN = COLLECTION + "/learn"

router = APIRouter(tags=["learning"])


async def _at_most_one_file(request: Request) -> None:
    if "file" in (form := await request.form()):
        only_file(form)
    elif not form and int(request.headers.get("content-length", 0)) > 1000:
        # Taken for a request with no file, it would learn from the history without a word.
        raise UnsupportedMedia("Send the zip or the video as the field `file` of a form.")


@router.post(LEARN, status_code=202, dependencies=[Depends(_at_most_one_file)])
def start_learning(
    call: Backend,
    response: Response,
    name: Name,
    file: Annotated[
        UploadFile | None, File(description="A zip of photos, or a video. Without it, the history's photos.")
    ] = None,
    zip_encoding: Annotated[str, Form(max_length=40, description="That of a zip's names.")] = "utf-8",
) -> Job:
    """Find taught things in photos that have no labels, and teach the sure finds that add something."""
    collection = call.store.collections.get(name)
    if collection.features != "sift":
        raise Conflict(
            f"Learning needs the outlines that the features 'sift' give, and {name!r} has "
            f"{collection.features!r}. Teach it more references with labels."
        )
    if not collection.references:
        raise Conflict("There is nothing to look for yet. Teach a reference of each label first.")
    if file is None:
        if not collection.history_days:
            raise Conflict("The collection keeps no history. Send a zip or a video, or set its history_days.")
        return jobs.start(call, response, "learn", name, {"source": "history"})
    if (file.size or 0) > call.settings.max_archive_bytes:
        raise too_large("archive or video", call.settings.max_archive_bytes, "--max-archive-bytes")
    jobs.check_encoding("zip_encoding", zip_encoding, "utf-8, cp437 or shift_jis")
    start = file.file.read(media.SIGNATURE_BYTES)
    if media.is_image(start) or not (media.is_video(start) or jobs.is_zip(file.file)):
        raise UnsupportedMedia(
            f"The file is neither a whole zip archive nor a video. Zip the photos, or send {video.FORMATS}."
        )
    source = "video" if media.is_video(start) else "zip"
    parameters = {"source": source, "zip_encoding": zip_encoding, "filename": filename(file)}
    return jobs.start(call, response, "learn", name, parameters, file.file)


@router.get(LEARN)
def list_learned(call: Backend, name: Name, page: Paging) -> Page[LearnedLabel]:
    """What was learned, by label, with the least sure first. Deleting such a reference strikes it out."""
    return call.store.learned.page(name, after=page.after, limit=page.limit)


@router.delete(LEARN)
def undo_learning(
    call: Backend,
    name: Name,
    job: Annotated[str | None, Query(min_length=1, max_length=64, description="Only this job's.")] = None,
) -> Unlearned:
    """Remove what was learned, and stop the learning that is under way."""
    removed = call.store.learned.undo(name, job)
    if job and not removed:
        found = call.store.jobs.get(job)
        if (found.kind, found.collection) != ("learn", name):
            raise NotFound(
                f"The job {job!r} did not learn for {name!r}. A reference's learned_by names its job."
            )
    return Unlearned(removed=removed)
