"""Scans: starting one, and reading its results."""

from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, Query, Request, Response, UploadFile
from fastapi.responses import JSONResponse, StreamingResponse

from insignia import media, video
from insignia.errors import Conflict, Invalid, NotFound, UnsupportedMedia
from insignia.models import Job, Page
from insignia.models.scans import ScannedFiles, VideoScan, VideoTotals
from service.access import caller
from service.backend import Backend
from service.openapi import binary
from service.routes import jobs
from service.routes.parameters import (
    COLLECTION,
    QUERY_OPTIONS,
    Id,
    Name,
    OneFile,
    Paging,
    Recognizing,
    filename,
    prefers,
)
from worker.limits import too_large
from worker.scans.replies import StoredScan

_CSV, _CLIP = "text/csv", "clip.webm"

router = APIRouter(tags=["scans"])


async def _no_options_in_form(request: Request) -> None:
    for option in (await request.form()).keys() & {*QUERY_OPTIONS, "label", "metadata"}:
        raise Invalid(f"{option}: it is a query parameter, not a form field. Put ?{option}= in the URL.")


@router.post(COLLECTION + "/scans", status_code=202, dependencies=[OneFile, Depends(_no_options_in_form)])
def start_scan(
    call: Backend,
    response: Response,
    name: Name,
    options: Recognizing,
    file: Annotated[UploadFile, File(description="A video, or a zip of photos.")],
    zip_encoding: Annotated[str, Form(max_length=40, description="That of a zip's names.")] = "utf-8",
) -> Job:
    """Find when and where known things are in a video, or recognise every file of a zip."""
    if (file.size or 0) > call.settings.max_archive_bytes:
        raise too_large("archive or video", call.settings.max_archive_bytes, "--max-archive-bytes")
    jobs.check_encoding("zip_encoding", zip_encoding, "utf-8, cp437 or shift_jis")
    start = file.file.read(media.SIGNATURE_BYTES)
    is_timed = media.is_video(start) or media.is_sound(start)
    if media.is_image(start):
        raise UnsupportedMedia(
            f"This is one image. Send it to /v1/collections/{name}/recognize, or zip many."
        )
    if not (is_timed or jobs.is_zip(file.file)):
        raise UnsupportedMedia(
            f"The file is neither a video nor a whole zip archive. Send {video.FORMATS}, or a zip of photos. "
            "A playlist is not followed: send the video itself."
        )
    parameters = {
        "request": options.model_dump(mode="json"),
        "archive": not is_timed,
        "zip_encoding": zip_encoding,
        "filename": filename(file),
    }
    return jobs.start(call, response, "scan", name, parameters, file.file)


@router.get(
    "/v1/jobs/{id}/results",
    response_model=VideoScan | ScannedFiles,
    responses={200: {"content": {_CSV: {"schema": {"type": "string"}}}}},
)
def show_results(
    call: Backend,
    id: Id,
    page: Paging,
    tracks: Annotated[bool, Query(description="Give a video's tracks, with a box for each frame.")] = True,
) -> Response:
    """A video's timelines, or a page of a zip's files. With `Accept: text/csv`, all of either as a table."""
    job = call.store.jobs.get(id)
    if job.kind != "scan":
        raise NotFound(f"Only a scan has results. This {job.kind} job's outcome is in its `result`.")
    if job.status != "succeeded" or not job.result:
        waiting = job.status in ("queued", "running")
        remedy = f"Wait for it with GET /v1/jobs/{id}?wait=30." if waiting else job.error or "Start another."
        raise Conflict(f"The scan has no results, since its status is {job.status}. {remedy}")
    stored, as_csv = StoredScan(call.store, id), prefers(call, _CSV)
    headers = {"Vary": "Accept"}
    if job.result["medium"] == "video":
        totals = VideoTotals.model_validate(job.result)
        if not as_csv:
            return StreamingResponse(stored.video_json(totals, tracks), 200, headers, "application/json")
        table = stored.video_csv(totals)
    elif as_csv:
        table = stored.files_csv()
    else:
        files = stored.files(page.after, page.limit, metadata=caller(call.request).may("read"))
        return JSONResponse(job.result | files, headers=headers)
    return StreamingResponse(
        table, 200, headers | {"Content-Disposition": "attachment; filename=scan.csv"}, _CSV
    )


@router.get("/v1/demo/videos")
def list_demo_videos(call: Backend) -> Page[str]:
    """Names of videos to scan with the collection `demo`. They need `--demo` and the extra `video`."""
    return Page(items=[_CLIP] if call.settings.demo and video.is_installed() else [])


@router.get(f"/v1/demo/{_CLIP}", response_class=Response, responses={200: {"content": binary("video/webm")}})
def show_demo_video(call: Backend) -> Response:
    if not list_demo_videos(call).items:
        raise NotFound("There is no demo video. It needs --demo and the extra `video`.")
    from service.demo.video import clip

    return Response(clip(), media_type="video/webm")
