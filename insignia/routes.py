"""One method for each route of the API. A refusal raises an InsigniaError with the service's own words."""

import json
import math
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from insignia import uploads
from insignia.errors import JobFailed
from insignia.models import (
    Atom,
    Collection,
    Encoding,
    FeatureScheme,
    Health,
    Job,
    JobStatus,
    Label,
    LabelledBox,
    Method,
    Page,
    Reference,
    Taught,
)
from insignia.protocol import Pages, Protocol, Steps, call, listing, route
from insignia.result import Result
from insignia.uploads import Upload

Labels = str | Iterable[str]
Boxes = Iterable[LabelledBox | Mapping[str, Any]]


class Routes(Protocol):
    @call
    def teach(
        self,
        collection: str,
        file: Upload,
        label: Labels = (),
        *,
        boxes: Boxes = (),
        background: bool = False,
        metadata: Mapping[str, Any] | None = None,
        filename: str | None = None,
    ) -> Steps[Taught]:
        """Teach a file as showing `label`, as showing `boxes`, or as a counter-example."""
        data, name = uploads.read(file)
        form = {
            "label": _labels(label),
            "boxes": _json(_boxes(boxes)),
            "background": _json(background),
            "metadata": _json(dict(metadata or {})),
        }
        files = {"file": ("".join(filter(str.isprintable, filename or name or "")) or "upload", data)}
        return (yield from self._fetch(Taught, "POST", _in(collection, "references"), data=form, files=files))

    @call
    def recognize(
        self,
        collection: str,
        file: Upload,
        *,
        threshold: float | None = None,
        limit: int | None = None,
        label: Labels = (),
        saliency: bool = True,
        method: Method = "auto",
        explain: bool = False,
    ) -> Steps[Result]:
        """Find known things in an image or a sound. By default: up to 10 labels that score 0.5 or more."""
        data, _ = uploads.read(file)
        params: dict[str, Any] = {"threshold": threshold, "limit": limit, "label": _labels(label)}
        params |= {"saliency": saliency, "method": method, "explain": explain}
        path = _in(collection, "recognize")
        result = yield from self._fetch(Result, "POST", path, params=params, content=data)
        result._query = data
        return result

    # Collections

    @call
    def create_collection(
        self, collection: str, features: FeatureScheme = "sift", encoding: Encoding = "snn"
    ) -> Steps[Collection]:
        """Needed only for other settings than the defaults: teaching creates a collection too."""
        settings = {"features": features, "encoding": encoding}
        return self._fetch(Collection, "PUT", _in(collection), json=settings)

    @listing
    def collections(self) -> Pages[Collection]:
        return self._pages(Page[Collection], route("collections"))

    @call
    def collection(self, collection: str) -> Steps[Collection]:
        return self._fetch(Collection, "GET", _in(collection))

    @call
    def delete_collection(self, collection: str) -> Steps[None]:
        yield from self._send("DELETE", _in(collection))

    # References

    @listing
    def references(
        self,
        collection: str,
        *,
        label: str | None = None,
        background: bool | None = None,
        page_size: int | None = None,
    ) -> Pages[Reference]:
        path = _in(collection, "references")
        return self._pages(Page[Reference], path, label=label, background=background, limit=page_size)

    @call
    def reference(self, collection: str, id: str) -> Steps[Reference]:
        return self._fetch(Reference, "GET", _in(collection, "references", id))

    @call
    def edit_reference(
        self,
        collection: str,
        id: str,
        *,
        label: Labels | None = None,
        boxes: Boxes | None = None,
        background: bool | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Steps[Reference]:
        """Change what is given, and keep the rest."""
        edit = {
            "labels": None if label is None else _labels(label),
            "boxes": None if boxes is None else _boxes(boxes),
            "background": background,
            "metadata": None if metadata is None else dict(metadata),
        }
        path, headers = _in(collection, "references", id), {"Content-Type": "application/json"}
        return self._fetch(Reference, "PATCH", path, content=_json(edit), headers=headers)

    @call
    def delete_reference(self, collection: str, id: str) -> Steps[None]:
        yield from self._send("DELETE", _in(collection, "references", id))

    @call
    def reference_file(self, collection: str, id: str) -> Steps[bytes]:
        """The bytes that were taught."""
        return self._download("GET", _in(collection, "references", id, "file"))

    @call
    def thumbnail(
        self, collection: str, id: str, size: int = 256, box: LabelledBox | None = None
    ) -> Steps[bytes]:
        """A reference, or one box of it, as an upright JPEG."""
        crop = box and f"{box.x},{box.y},{box.width},{box.height}"
        path = _in(collection, "references", id, "thumbnail")
        return self._download("GET", path, params={"size": size, "box": crop})

    # Labels

    @listing
    def labels(
        self, collection: str, *, search: str | None = None, page_size: int | None = None
    ) -> Pages[Label]:
        return self._pages(Page[Label], _in(collection, "labels"), search=search, limit=page_size)

    @call
    def label(self, collection: str, id: str) -> Steps[Label]:
        return self._fetch(Label, "GET", _in(collection, "labels", id))

    @call
    def rename_label(self, collection: str, id: str, name: str) -> Steps[Label]:
        """Onto the name of another label, this merges the two."""
        return self._fetch(Label, "PATCH", _in(collection, "labels", id), json={"name": name})

    @call
    def delete_label(self, collection: str, id: str) -> Steps[None]:
        """Remove a label, and the references that show no other."""
        yield from self._send("DELETE", _in(collection, "labels", id))

    @call
    def atoms(self, collection: str, id: str, limit: int | None = None) -> Steps[list[Atom]]:
        """The patches of a label that the trained classifier leans on most."""
        path = _in(collection, "labels", id, "atoms")
        return (yield from self._fetch(Page[Atom], "GET", path, params={"limit": limit})).items

    # Jobs

    @call
    def import_archive(
        self, collection: str, archive: str | os.PathLike[str] | bytes | IO[bytes], encoding: str = "utf-8"
    ) -> Steps[Job]:
        """Start teaching a zip of label folders, or with a CSV or COCO file in that text `encoding`."""
        with (
            Path(archive).open("rb")
            if isinstance(archive, str | os.PathLike)
            else nullcontext(archive) as zip
        ):
            body: dict[str, Any] = {"data": {"encoding": encoding}, "files": {"file": ("import.zip", zip)}}
            return (yield from self._fetch(Job, "POST", _in(collection, "imports"), **body))

    @call
    def train(self, collection: str, *, mirror: bool = False) -> Steps[Job]:
        """Start fitting the classifier."""
        return self._fetch(Job, "POST", _in(collection, "train"), json={"mirror": mirror})

    @call
    def prune(
        self, collection: str, atoms: int | None = None, *, descriptors: int | None = None
    ) -> Steps[Job]:
        """Start shrinking the index, to a number of either atoms or descriptors."""
        target = {"atoms": atoms, "descriptors": descriptors}
        return self._fetch(Job, "POST", _in(collection, "prune"), json=target)

    @call
    def undo_prune(self, collection: str) -> Steps[Job]:
        """Start bringing back what pruning removed."""
        return self._fetch(Job, "DELETE", _in(collection, "prune"))

    @listing
    def jobs(self, collection: str | None = None, *, status: JobStatus | None = None) -> Pages[Job]:
        """Newest first."""
        return self._pages(Page[Job], route("jobs"), collection=collection, status=status)

    @call
    def job(self, job: Job | str) -> Steps[Job]:
        return self._fetch(Job, "GET", _job(job))

    @call
    def cancel_job(self, job: Job | str) -> Steps[Job]:
        return self._fetch(Job, "DELETE", _job(job))

    @call
    def wait(
        self, job: Job | str, *, timeout: float = math.inf, on_progress: Callable[[Job], object] | None = None
    ) -> Steps[Job]:
        """The job once it has succeeded. Raises JobFailed, or after `timeout` seconds TimeoutError."""
        deadline, pause = time.monotonic() + timeout, 0.05
        while True:
            job = yield from self._fetch(Job, "GET", _job(job))
            if on_progress:
                on_progress(job)
            if job.status == "succeeded":
                return job
            if job.status == "failed":
                raise JobFailed(job.error or f"The {job.kind} job failed.")
            if job.status == "cancelled":
                raise JobFailed(f"The {job.kind} job was cancelled.")
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"Job {job.id} is still {job.status} after {timeout:g} seconds.")
            yield min(pause, left)
            pause = min(1.3 * pause, 0.5)

    # The service itself

    @call
    def health(self) -> Steps[Health]:
        return self._fetch(Health, "GET", "/healthz")

    @call
    def ready(self) -> Steps[Health]:
        """Raises Unavailable, with the reason, unless the service can answer at full speed now."""
        return self._fetch(Health, "GET", "/readyz", retry=False)

    @call
    def metrics(self) -> Steps[str]:
        """In Prometheus's text format."""
        return (yield from self._send("GET", "/metrics")).text

    @call
    def preview(self, file: Upload) -> Steps[bytes]:
        """Any image that the service reads, as an upright JPEG."""
        return (yield from self._download("POST", route("preview"), content=uploads.read(file)[0]))

    @listing
    def demo_photos(self) -> Pages[str]:
        """Names of photos to try on the collection `demo`."""
        return self._pages(Page[str], route("demo"))

    @call
    def demo_photo(self, name: str) -> Steps[bytes]:
        return self._download("GET", route("demo", name))

    def _download(self, method: str, path: str, **details: Any) -> Steps[bytes]:
        return (yield from self._send(method, path, **details)).content


def _in(collection: str, *parts: str) -> str:
    return route("collections", collection, *parts)


def _job(job: Job | str) -> str:
    return route("jobs", job if isinstance(job, str) else job.id)


def _labels(labels: Labels) -> list[str]:
    return [labels] if isinstance(labels, str) else list(labels)


def _boxes(boxes: Boxes) -> list[dict[str, Any]]:
    return [dict(box) for box in boxes]


def _json(value: Any) -> str:
    """Coordinates often come as numpy's numbers, which `json` does not know."""
    return json.dumps(value, default=lambda other: other.tolist() if hasattr(other, "tolist") else str(other))
