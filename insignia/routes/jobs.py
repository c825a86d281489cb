"""Starting, following and cancelling jobs."""

import math
import os
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from insignia.errors import JobFailed
from insignia.models import (
    FolderLabels,
    Job,
    JobKind,
    JobStatus,
    Page,
)
from insignia.models.jobs import Unannotated
from insignia.protocol import Pages, Protocol, Steps, call, listing, route
from insignia.routes.arguments import (
    given,
    in_collection,
    job_route,
    printable,
)

_WAIT_SECONDS = 25.0  # under the time after which proxies drop a silent connection
_PROGRESS_SECONDS = 0.5


class JobRoutes(Protocol):
    @call
    def import_archive(
        self,
        collection: str,
        archive: str | os.PathLike[str] | bytes | IO[bytes],
        encoding: str = "utf-8",
        *,
        zip_encoding: str | None = None,
        label: str | None = None,
        create: bool = True,
        unannotated: Unannotated | None = None,
        sync: bool = False,
        max_deletions: int | None = None,
        dry_run: bool = False,
    ) -> Steps[Job]:
        """Start teaching a zip of label folders, or with a CSV or COCO file in that text `encoding`.

        `zip_encoding` is that of the zip's names, where it is another. With `label`, every file shows that.
        `sync` also deletes the references whose external id the list lacks. `dry_run` changes nothing.
        """
        form = {
            "encoding": encoding,
            "zip_encoding": zip_encoding,
            "label": label,
            "unannotated": unannotated,
        }
        synced = {"sync": sync or None, "max_deletions": max_deletions}
        params = {"create": create, "dry_run": dry_run or None}
        name = Path(archive).name if isinstance(archive, str | os.PathLike) else "import.zip"
        with (
            Path(archive).open("rb")
            if isinstance(archive, str | os.PathLike)
            else nullcontext(archive) as zip
        ):
            body: dict[str, Any] = {"data": given(form | synced), "files": {"file": (printable(name), zip)}}
            return (
                yield from self._fetch(
                    Job, "POST", in_collection(collection, "imports"), params=params, **body
                )
            )

    @call
    def preview_labels(self, paths: Iterable[str]) -> Steps[FolderLabels]:
        """The labels that importing an archive of these paths would make, if it has no list."""
        body = {"paths": list(paths)}
        return (yield from self._fetch(FolderLabels, "POST", route("preview", "labels"), json=body))

    @call
    def train(self, collection: str, *, mirror: bool = False) -> Steps[Job]:
        """Start fitting the classifier."""
        return self._fetch(Job, "POST", in_collection(collection, "train"), json={"mirror": mirror})

    @call
    def undo_train(self, collection: str) -> Steps[None]:
        """Remove the model. The references stay, and answer by voting."""
        yield from self._send("DELETE", in_collection(collection, "train"))

    @call
    def prune(
        self, collection: str, atoms: int | None = None, *, descriptors: int | None = None
    ) -> Steps[Job]:
        """Start shrinking the index, to a number of either atoms or descriptors."""
        target = {"atoms": atoms, "descriptors": descriptors}
        return self._fetch(Job, "POST", in_collection(collection, "prune"), json=target)

    @call
    def undo_prune(self, collection: str) -> Steps[Job]:
        """Start bringing back what pruning removed."""
        return self._fetch(Job, "DELETE", in_collection(collection, "prune"))

    @listing
    def jobs(
        self, collection: str | None = None, *, status: JobStatus | None = None, kind: JobKind | None = None
    ) -> Pages[Job]:
        """Newest first."""
        return self._pages(Page[Job], route("jobs"), collection=collection, status=status, kind=kind)

    @call
    def job(self, job: Job | str, *, wait: float | None = None) -> Steps[Job]:
        """With `wait`, the answer comes once the job ends, or after that many seconds."""
        return self._fetch(Job, "GET", job_route(job), params={"wait": wait})

    @call
    def cancel_job(self, job: Job | str) -> Steps[Job]:
        return self._fetch(Job, "DELETE", job_route(job))

    @call
    def wait(
        self, job: Job | str, *, timeout: float = math.inf, on_progress: Callable[[Job], object] | None = None
    ) -> Steps[Job]:
        """The job once it has succeeded. Raises JobFailed, or after `timeout` seconds TimeoutError."""
        deadline = time.monotonic() + timeout
        longest = min(
            _PROGRESS_SECONDS if on_progress else _WAIT_SECONDS, (self._http.timeout.read or math.inf) / 2
        )
        while True:
            seconds = max(min(longest, deadline - time.monotonic()), 0)
            answer_due = time.monotonic() + seconds
            job = yield from self._fetch(Job, "GET", job_route(job), params={"wait": round(seconds, 3)})
            if on_progress:
                on_progress(job)
            if job.status == "succeeded":
                return job
            if job.status == "failed":
                raise JobFailed(job.error or f"The {job.kind} job failed.")
            if job.status == "cancelled":
                raise JobFailed(f"The {job.kind} job was cancelled.")
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Job {job.id} is still {job.status} after {timeout:g} seconds.")
            if (early := answer_due - time.monotonic()) > 0:  # a service that stops answers at once
                yield min(early, _PROGRESS_SECONDS)
