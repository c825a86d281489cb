"""Whole datasets into a collection, and whole collections out to disk."""

import io
import mimetypes
import re
import tempfile
import time
import zipfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from insignia import media
from insignia.client import Client
from insignia.datasets import Dataset, Sample, manifest
from insignia.datasets.comparison import Comparison
from insignia.datasets.samples import commonest, skip
from insignia.errors import Conflict, InsigniaError, Invalid, JobFailed, NotFound, TooLarge
from insignia.models import CollectionSettings, ImportResult, Job, LabelRecord, Reference, Skipped

Progress = Callable[[float], object]  # is told how many files are done
Item = TypeVar("Item")
Value = TypeVar("Value")

_PART_FILES, _PART_BYTES, _PART_LABELS = 2000, 256 * 2**20, 10_000
_PAGE = 1000
_SUSPICIOUS = 32 * 2**20  # a file this large is looked at before it is sent: it may be a video


@dataclass(frozen=True)
class _Part:
    """An import job, and its samples by their paths in its archive."""

    job: Job
    samples: dict[str, Sample]


def import_dataset(
    client: Client, collection: str, dataset: Dataset, progress: Progress = lambda _: None
) -> ImportResult:
    """Teach a dataset of any size, as a series of import jobs. Calling it again goes on where it stopped."""
    dataset.prepare()
    result = ImportResult(skipped=dataset.skipped, warnings=dataset.warnings)
    shown = dataset.labels_of(dataset.samples)
    _declare(
        client,
        collection,
        dataset,
        [each for key, each in dataset.labels.items() if key not in shown],
        result,
    )
    _teach(client, collection, dataset, dataset.samples, result, progress)
    return result


def compare(client: Client, collection: str, dataset: Dataset, sync: bool = False) -> Comparison:
    """Read what the collection holds, for `sync_dataset` or a preview. One that is missing holds nothing."""

    def every(listing: Callable[..., Iterator[Item]]) -> Iterator[Item]:
        with suppress(NotFound):
            try:
                items = listing(collection, page_size=_PAGE)
                yield from islice(items, 1)
            except Invalid:  # The service's pages are smaller.
                items = listing(collection)
            yield from items

    dataset.prepare(sync=sync)
    return Comparison(dataset, every(client.references), every(client.labels), sync)


def sync_dataset(
    client: Client, collection: str, comparison: Comparison, progress: Progress = lambda _: None
) -> ImportResult:
    """Make the collection equal to the dataset, sending only the files that it lacks, and deleting last.

    Every step may be repeated, so after an interruption a new comparison goes on where this one stopped.
    """
    dataset, kept = comparison.dataset, Counter[str]()
    result = ImportResult(
        skipped=dataset.skipped, warnings=dataset.warnings, edited_labels=len(comparison.labels)
    )

    def changed() -> Iterator[Sample]:
        for done, (sample, verdict) in enumerate(comparison.verdicts(result), 1):
            if verdict.action in ("keep", "skip"):
                result.skipped += verdict.skipped
                result.existing += verdict.action == "keep"
                kept.update(sample.annotation.all_labels if verdict.action == "keep" else ())
            else:
                yield replace(sample, stored=verdict.id) if verdict.action == "edit" else sample
            progress(done)

    _declare(client, collection, dataset, comparison.labels, result)
    _teach(client, collection, dataset, changed(), result, lambda _: None, kept)

    def delete_reference(id: str) -> None:
        with suppress(NotFound):
            client.delete_reference(collection, id)

    def delete_label(id: str) -> None:
        with suppress(NotFound):
            if not client.label(collection, id).references:
                client.delete_label(collection, id)

    result.deleted = len(list(in_order(delete_reference, comparison.departed.values(), 4)))
    list(in_order(delete_label, comparison.departed_labels, 4))
    return result


def _declare(
    client: Client, collection: str, dataset: Dataset, labels: list[LabelRecord], result: ImportResult
) -> None:
    """Send labels by themselves, and wait for them."""
    for start in range(0, len(labels), _PART_LABELS):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            some = labels[start : start + _PART_LABELS]
            archive.writestr(manifest.NAME, manifest.write([], labels=some, decisive=dataset.decisive))
        result.warnings += _outcome(client, _send(client, collection, file), lambda _: None).warnings


def _teach(
    client: Client,
    collection: str,
    dataset: Dataset,
    samples: Iterable[Sample],
    result: ImportResult,
    progress: Progress,
    labels: Counter[str] | None = None,
) -> None:
    running: deque[_Part] = deque()
    counted, done = Counter[str]() if labels is None else labels, 0

    def finish() -> None:
        nonlocal done
        part = running[0]
        outcome = _outcome(client, part.job, lambda share: progress(done + share * len(part.samples)))
        running.popleft()
        done += len(part.samples)
        for count in "imported", "existing", "replaced", "edited", "more_skipped":
            setattr(result, count, getattr(result, count) + getattr(outcome, count))
        result.warnings += outcome.warnings
        for each in outcome.skipped:
            sample = part.samples.get(each.path)
            result.skipped.append(skip(sample.path, each.cause, each.line or sample.line) if sample else each)
        counted.update(outcome.labels)

    try:
        for some in _divide(dataset, samples):
            for part in _start(client, collection, dataset, some, result.skipped):
                running.append(part)
                if len(running) > 1:  # one part is sent while the one before it is taught
                    finish()
        while running:
            finish()
    except BaseException:
        with suppress(InsigniaError):
            for part in running:
                client.cancel_job(part.job)
        raise
    result.skipped.sort(key=lambda each: each.line or 0)
    result.labels = commonest(counted)


def _send(client: Client, collection: str, archive: IO[bytes]) -> Job:
    """A key may have only so many jobs under way, so this waits while others of its own run."""
    while True:
        archive.seek(0)
        try:
            return client.import_archive(collection, archive)
        except InsigniaError as error:
            if error.status != HTTPStatus.TOO_MANY_REQUESTS:
                raise
            time.sleep(1)


def _outcome(client: Client, job: Job, progress: Callable[[float], object]) -> ImportResult:
    """A part of which every file was skipped has failed, and the other parts go on."""
    try:
        job = client.wait(job, on_progress=lambda now: progress(now.progress))
    except JobFailed:
        job = client.job(job)
        if job.status != "failed" or not job.result or job.result["remaining"]:
            raise
    return ImportResult.model_validate(job.result)


def suggest_settings(dataset: Dataset) -> CollectionSettings:
    """Those of the collection that it was exported from; else the defaults for its kind of file."""
    if dataset.settings:
        return dataset.settings
    balance = 0
    for sample in dataset.samples[:: len(dataset.samples) // 20 + 1]:
        with suppress(Invalid):
            start = dataset.tree.read(sample.path, media.SIGNATURE_BYTES)
            balance += media.is_sound(start) - media.is_image(start)
    return CollectionSettings(features="audio" if balance > 0 else "sift")


def export(client: Client, collection: str, target: Path, progress: Progress = lambda _: None) -> int:
    """Write the originals and their list to a new folder or zip, whole or not at all. Gives their number.

    Learned references are left out, since they would come back as the user's own.
    """
    about = client.collection(collection)
    settings = CollectionSettings.model_validate(
        about.model_dump(include=set(CollectionSettings.model_fields), exclude_defaults=True)
    )
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise Conflict(f"{target} exists already. Name a new folder or zip.")

    def fetch(reference: Reference) -> tuple[Reference, bytes | None]:
        try:
            return reference, client.reference_file(collection, reference.id)
        except NotFound:  # deleted meanwhile
            return reference, None

    samples: list[Sample] = []
    with _writer(target) as write:
        for reference, data in in_order(fetch, client.references(collection, learned=False), 4):
            if data is not None:
                samples.append(_exported(reference, len(samples) + 1))
                write(samples[-1].path, data)
                progress(len(samples))
        labels = (
            LabelRecord(name=label.name, external_id=label.external_id, metadata=label.metadata or None)
            for label in client.labels(collection)
            if label.metadata or label.external_id
        )
        write(manifest.NAME, manifest.write(samples, settings, labels))
    return len(samples)


def in_order(work: Callable[[Item], Value], items: Iterable[Item], threads: int) -> Iterator[Value]:
    """`map` in threads. Unlike an executor's own, it runs only a little ahead of its consumer."""
    pending: deque[Future[Value]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _divide(dataset: Dataset, samples: Iterable[Sample]) -> Iterator[list[Sample]]:
    part: list[Sample] = []
    size = 0
    for sample in samples:
        part.append(sample)
        size += 0 if sample.stored else dataset.size(sample)
        if len(part) >= _PART_FILES or size >= _PART_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part


def _start(
    client: Client, collection: str, dataset: Dataset, samples: list[Sample], skipped: list[Skipped]
) -> Iterator[_Part]:
    """Send the samples as one archive, or as several where the service finds that one too large."""
    packed: dict[str, Sample] = {}
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w") as archive:
            for sample in samples:
                path = _safe_path(len(packed) + 1, sample.name)
                try:
                    if not sample.stored:
                        archive.writestr(path, _read(dataset, sample))
                    packed[path] = sample
                except Invalid as error:
                    skipped.append(sample.skip(error.detail))
            listed = (replace(sample, path=path, filename=sample.name) for path, sample in packed.items())
            labels = dataset.labels_of(packed.values()).values()
            archive.writestr(manifest.NAME, manifest.write(listed, None, labels, dataset.decisive))
        try:
            parts = [_Part(_send(client, collection, file), packed)] if packed else []
        except TooLarge as error:
            parts, rest = [], list(packed.values())
            if len(rest) == 1:
                skipped.append(rest[0].skip(error.detail))
            else:
                for half in rest[: len(rest) // 2], rest[len(rest) // 2 :]:
                    yield from _start(client, collection, dataset, half, skipped)
    yield from parts


def _read(dataset: Dataset, sample: Sample) -> bytes:
    if dataset.size(sample) > _SUSPICIOUS and not media.media_type(
        dataset.tree.read(sample.path, media.SIGNATURE_BYTES)
    ):
        raise Invalid("The file is neither an image nor a sound.")
    return dataset.read(sample)


def _safe_path(number: int, name: str) -> str:
    """Unique, recognisable, and valid on every system, whatever the name holds."""
    return f"files/{number:06}-" + re.sub(r"[^A-Za-z0-9._-]+", "_", name)[-100:].rstrip(".")


def _exported(reference: Reference, number: int) -> Sample:
    name = reference.filename or "upload"
    name += "" if "." in name else mimetypes.guess_extension(reference.media_type) or ""
    size = (reference.width, reference.height) if reference.boxes and reference.height else None
    return Sample(_safe_path(number, name), reference.annotation, filename=reference.filename, size=size)


@contextmanager
def _writer(target: Path) -> Iterator[Callable[[str, bytes], object]]:
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as scratch:
        draft = Path(scratch, "draft")
        if target.suffix.lower() == ".zip" and not target.is_dir():
            with zipfile.ZipFile(draft, "w") as archive:
                yield archive.writestr
            draft.rename(target)
        else:
            (draft / "files").mkdir(parents=True)
            yield lambda path, data: (draft / path).write_bytes(data)
            target.mkdir(exist_ok=True)
            for name in ("files", manifest.NAME):  # into the folder, as a shell may be standing in it
                (draft / name).rename(target / name)
