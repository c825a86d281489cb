"""Scanning a video, or a zip of photos."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from insignia.errors import Invalid
from insignia.models import Detail, Job, Method, Page
from insignia.models.scans import Detection, ScannedFile, VideoScan
from insignia.protocol import Pages, Protocol, Steps, call, listing, route
from insignia.routes.arguments import (
    Filters,
    Labels,
    Region,
    in_collection,
    job_route,
    printable,
    recognition_params,
)


class ScanRoutes(Protocol):
    @call
    def scan(
        self,
        collection: str,
        file: str | os.PathLike[str] | bytes | IO[bytes],
        *,
        threshold: float | None = None,
        limit: int | None = None,
        label: Labels = (),
        saliency: bool = False,
        method: Method = "auto",
        explain: bool = False,
        detail: Detail = "fine",
        region: Region | None = None,
        filter: Filters = (),
        metadata: bool = False,
        zip_encoding: str = "utf-8",
    ) -> Steps[Job]:
        """Start scanning a video, or a zip of photos. By default each frame or photo gives all its labels."""
        params = recognition_params(
            threshold=threshold,
            limit=limit,
            label=label,
            saliency=saliency,
            method=method,
            explain=explain,
            detail=detail,
            region=region,
            filter=filter,
            metadata=metadata,
        )
        name = Path(file).name if isinstance(file, str | os.PathLike) else ""
        with Path(file).open("rb") if isinstance(file, str | os.PathLike) else nullcontext(file) as source:
            body: dict[str, Any] = {
                "data": {"zip_encoding": zip_encoding},
                "files": {"file": (printable(name), source)},
            }
            return (
                yield from self._fetch(Job, "POST", in_collection(collection, "scans"), params=params, **body)
            )

    @call
    def scan_results(self, job: Job | str, *, tracks: bool = True) -> Steps[VideoScan]:
        """When and where each label is in the video of a scan that has succeeded. Tracks are most of it."""
        yield from self._expect(job, "video", "It is the scan of a zip. Read it with scanned_files.")
        return (
            yield from self._fetch(VideoScan, "GET", job_route(job, "results"), params={"tracks": tracks})
        )

    @listing
    def scanned_files(self, job: Job | str, *, page_size: int | None = None) -> Pages[ScannedFile]:
        """Each file of a scanned zip, with its answer or its error. The job's `result` has the totals."""
        pages = self._pages(Page[ScannedFile], job_route(job, "results"), limit=page_size)

        def page(cursor: str | None) -> Steps[Page[ScannedFile]]:
            if cursor is None:
                yield from self._expect(job, "files", "It is the scan of a video. Read it with scan_results.")
            return (yield from pages(cursor))

        return page

    @call
    def scan_csv(self, job: Job | str) -> Steps[bytes]:
        """A table of a video's segments, or of a zip's boxes."""
        reply = yield from self._send("GET", job_route(job, "results"), headers={"Accept": "text/csv"})
        return reply.content

    @listing
    def detections(
        self, job: Job | str, *, edited: bool = False, file: int | None = None, page_size: int | None = None
    ) -> Pages[Detection]:
        """A scan's tracks or boxes: all, those that were `edited` by hand, or those of one `file`."""
        return self._pages(
            Page[Detection], job_route(job, "detections"), edited=edited, file=file, limit=page_size
        )

    @call
    def edit_detection(self, job: Job | str, detection: str, label: str | None) -> Steps[Detection]:
        """Relabel a detection, or strike it out with None. The totals, the CSV and the report follow."""
        return (
            yield from self._fetch(
                Detection, "PUT", job_route(job, "edits", detection), json={"label": label}
            )
        )

    @call
    def restore_detection(self, job: Job | str, detection: str) -> Steps[Detection]:
        """Give it back the label that the scan gave it."""
        return (yield from self._fetch(Detection, "DELETE", job_route(job, "edits", detection)))

    @call
    def scan_report(self, jobs: Job | str | Iterable[Job | str], *, title: str | None = None) -> Steps[str]:
        """An HTML page that needs no other file, with the totals of one scan or of several together."""
        each = [jobs] if isinstance(jobs, Job | str) else jobs
        params = {"job": [job if isinstance(job, str) else job.id for job in each], "title": title}
        return (yield from self._send("GET", route("report"), params=params)).text

    @listing
    def demo_videos(self) -> Pages[str]:
        """Names of videos to scan with the collection `demo`."""
        return self._pages(Page[str], route("demo", "videos"))

    @call
    def demo_video(self, name: str = "clip.webm") -> Steps[bytes]:
        return (yield from self._send("GET", route("demo", name))).content

    def _expect(self, job: Job | str, medium: str, otherwise: str) -> Steps[None]:
        result = (yield from self._fetch(Job, "GET", job_route(job))).result or {}
        if result.get("medium", medium) != medium:
            raise Invalid(otherwise)
