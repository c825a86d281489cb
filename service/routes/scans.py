"""Scans: starting one, and reading its results."""

from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, File, Form, Query, Response, UploadFile
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse

from insignia import media, video
from insignia.errors import NotFound, UnsupportedMedia
from insignia.models import Job, Page
from insignia.models.scans import ALL_LABELS, Detection, DetectionEdit, ScannedFiles, VideoScan
from service.access import caller
from service.backend import Backend, Call
from service.openapi import binary
from service.routes import jobs
from service.routes.parameters import COLLECTION, Id, Name, OneFile, Paging, Recognizing, filename, prefers
from worker.limits import too_large
from worker.scans import reading
from worker.scans.reading.files import StoredFiles
from worker.scans.reading.videos import StoredVideo

_CSV, _CLIP = "text/csv", "clip.webm"
_EDIT = "/v1/jobs/{id}/edits/{detection}"
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"

router = APIRouter(tags=["scans"])


@router.post(COLLECTION + "/scans", status_code=202, dependencies=[OneFile])
def start_scan(
    call: Backend,
    response: Response,
    name: Name,
    options: Recognizing,
    file: Annotated[UploadFile, File(description="A video, or a zip of photos.")],
    zip_encoding: Annotated[str, Form(max_length=40, description="That of a zip's names.")] = "utf-8",
) -> Job:
    """Find when and where known things are in a video, or recognise every file of a zip.

    Without a `limit`, a scan gives every label of each frame or photo.
    """
    if "limit" not in call.request.query_params:
        options = options.model_copy(update={"limit": ALL_LABELS})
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
    scan, headers = _stored(call, id), {"Vary": "Accept"}
    if prefers(call, _CSV):
        saved = f"attachment; filename=scan.csv; filename*=UTF-8''{quote(scan.name, safe='')}.csv"
        return StreamingResponse(scan.csv(), 200, headers | {"Content-Disposition": saved}, _CSV)
    if isinstance(scan, StoredVideo):
        return StreamingResponse(scan.json(tracks), 200, headers, "application/json")
    return JSONResponse(scan.json(page.after, page.limit, caller(call.request).may("read")), headers=headers)


@router.get("/v1/jobs/{id}/detections")
def list_detections(
    call: Backend,
    id: Id,
    page: Paging,
    edited: Annotated[bool, Query(description="Only those that are struck out or relabelled.")] = False,
    file: Annotated[
        int | None, Query(ge=0, lt=10**8, description="Only those of this file's `number`.")
    ] = None,
) -> Page[Detection]:
    """A scan's tracks or boxes, each with the id by which it is edited. Those struck out are listed too."""
    return _stored(call, id).page(page.after, page.limit, edited, file)


@router.put(_EDIT)
def edit_detection(call: Backend, id: Id, detection: Id, edit: DetectionEdit) -> Detection:
    """Strike out or relabel a detection. The totals, the CSV and the report follow. Nothing is taught."""
    return _stored(call, id).edit(detection, edit.label)


@router.delete(_EDIT)
def restore_detection(call: Backend, id: Id, detection: Id) -> Detection:
    """Give a detection back the label that the scan gave it."""
    scan = _stored(call, id)
    return scan.edit(detection, scan.find(detection).found_as)


@router.get("/v1/report", response_class=HTMLResponse)
def show_report(
    call: Backend,
    job: Annotated[list[str], Query(min_length=1, max_length=100, description="A scan's id. Repeatable.")],
    title: Annotated[str | None, Query(max_length=200, description="By default the file's name.")] = None,
) -> HTMLResponse:
    """One page that needs no other file: the scans' totals together, how each was made, and evidence."""
    from worker.scans.reading import report

    scans = []
    for id in dict.fromkeys(job):
        found = None
        with suppress(NotFound):
            found = call.store.jobs.get(id) if id.isalnum() else None
        caller(call.request).check_job("GET", found)
        assert found
        scans.append(reading.opened(call.store, found))
    return HTMLResponse(report.render(scans, title), headers={"Content-Security-Policy": _REPORT_POLICY})


def _stored(call: Call, id: str) -> StoredFiles | StoredVideo:
    return reading.opened(call.store, call.store.jobs.get(id))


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
