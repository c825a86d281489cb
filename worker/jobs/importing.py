"""The import job: every core describes an archive's files, and they are stored a batch at a time."""

import hashlib
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from index_store.records import NewReference, Outcome
from index_store.store import Store
from insignia import datasets, images, media
from insignia.datasets import Archive, Dataset, Limits, Sample, boxes
from insignia.datasets.comparison import Comparison, marks, mends
from insignia.datasets.samples import commonest, several
from insignia.errors import FILE_REFUSALS, Conflict, Invalid, NotFound
from insignia.models import Annotation, ImportResult, Page, Reference, Skipped
from insignia.models.common import appearance
from worker import budget, features, limits
from worker.jobs.runner import RunningJob
from worker.options import Options
from worker.teaching import reference

Item = TypeVar("Item")

# A batch ends at the first of these. Large ones make few segments, and short ones lose little in a crash.
_BATCH_FILES, _BATCH_BYTES, _BATCH_SECONDS = 256, 64 * 2**20, 5
_AHEAD_FILES, _AHEAD_BYTES = 8, 16 * 2**20  # for each core, which keeps it busy while a batch is stored
_ROWS_AT_ONCE = 1000  # of the catalog, that are read or changed in one transaction
_MOST_SKIPPED, _MOST_WARNINGS = 2000, 50  # that a result names
_FATAL = "Workers died on this file twice. It may be damaged, or need more memory than they have."
_NOTES = {
    "duplicate": "Duplicates: {count} of the files were there with the same labels already, and both are "
    "kept: {names}. To change metadata, always import with an external_id.",
    "other": "{count} of the files were there with other labels or boxes already, and both are kept: "
    "{names}. If the older reference is wrong, delete it. A row with an external_id replaces its own.",
    "frames": "{count} of the files have several frames, and only the first was taught: {names}.",
    "pages": "{count} of the files have several pages, and only the first was taught: {names}.",
}


class _Described(NamedTuple):
    """A file that is kept has what is `said` of it, less its `bad_boxes`. It is taught already, unless it is
    `new`, or has an `older` reference to change. With both, the new one takes the older one's place."""

    new: NewReference | None = None
    cause: str | None = None
    bad_boxes: Sequence[Skipped] = ()
    said: Annotation | None = None
    older: Reference | None = None
    notes: Sequence[str] = ()


class _Checkpoint(BaseModel):
    """The first `done` samples are settled. Those before `alone_until` are taken one at a time."""

    done: int = 0
    alone_until: int = 0
    result: ImportResult = ImportResult()
    labels: Counter[str] = Counter()
    notes: Counter[str] = Counter()
    noted: dict[str, list[str]] = {}  # the first files of each note


def run(store: Store, options: Options, job: RunningJob) -> dict[str, Any]:
    assert job.input
    features.scheme(
        store.collections.features(job.collection), options
    )  # A missing extra is no file's fault.
    job.report(0, "Reading the archive")
    asked = job.parameters
    encoding, sync = asked.get("encoding", "utf-8"), bool(asked.get("sync"))
    names = asked.get("zip_encoding") or encoding
    archive = Archive(job.input, names, options.max_archive_entries, options.max_unpacked_bytes)
    most = Limits.of_upload(job.input.stat().st_size)
    with (
        datasets.read_tree(archive, encoding, asked.get("label"), None, most) as dataset,
        threadpool_limits(1),
    ):
        dataset.prepare(asked.get("unannotated", "skip"), sync)
        if not (dataset.samples or dataset.skipped or dataset.labels):
            raise Invalid("The archive has no files. Zip a folder for each label, or files with their list.")
        _skip_oversized(dataset, options)
        comparison = _compare(store, options, job, dataset, sync) if sync or asked.get("dry_run") else None
        if comparison and asked.get("dry_run"):
            return _bounded(comparison.preview(lambda done: job.report(done / len(dataset.samples))))
        if comparison and not job.state:
            comparison.check_deletions(asked.get("max_deletions"))
        result = _Import(store, options, job, dataset, comparison).run()
    if result.skipped and not (result.imported or result.existing or result.deleted):
        job.report(1, result=_bounded(result))
        first, count = result.skipped[0], len(result.skipped) + result.more_skipped
        raise Invalid(f"Nothing was taught; {count:,} skipped. {first.path}: {first.cause}")
    return _bounded(result)


def _skip_oversized(dataset: Dataset, options: Options) -> None:
    """Before anything reads them."""

    def fits(sample: Sample) -> bool:
        said = sample.annotation
        try:
            limits.check_annotation(options, len(said.labels), len(said.boxes), said.metadata)
            if dataset.size(sample) > options.max_bytes:
                raise limits.too_large("file", options.max_bytes, "--max-bytes")
        except FILE_REFUSALS as refusal:
            dataset.skipped.append(sample.skip(refusal.detail))
            dataset.failed.update(filter(None, [said.external_id]))
            return False
        return True

    dataset.samples = list(filter(fits, dataset.samples))


def _compare(store: Store, options: Options, job: RunningJob, dataset: Dataset, sync: bool) -> Comparison:
    def every(page: Callable[..., Page[Item]]) -> Iterator[Item]:
        after = None
        while True:
            job.report(0, "Comparing with the collection")
            found = page(job.collection, after=after, limit=_ROWS_AT_ONCE)
            yield from found.items
            if not (after := found.next):
                return

    return Comparison(
        dataset, every(store.references.page), every(store.labels.page), sync, options.max_pixels
    )


def _bounded(result: ImportResult) -> dict[str, Any]:
    result.skipped.sort(key=lambda each: each.line or 0)
    if more := result.warnings[_MOST_WARNINGS:]:
        result.warnings[_MOST_WARNINGS:] = [f"There are {len(more):,} more warnings."]
    return result.shorten(_MOST_SKIPPED).model_dump()


def _chunks(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[at : at + _ROWS_AT_ONCE] for at in range(0, len(items), _ROWS_AT_ONCE))


class _Import:
    """With a `comparison` it is a sync."""

    def __init__(
        self, store: Store, options: Options, job: RunningJob, dataset: Dataset, comparison: Comparison | None
    ) -> None:
        self.store, self.options, self.job, self.dataset = store, options, job, dataset
        self.name, self.samples, self.comparison = job.collection, dataset.samples, comparison
        self.state = _Checkpoint.model_validate(job.state or {})
        self.refused_labels: dict[str, str] = {}  # their causes, by their appearance
        self.mended: dict[str, Sample] = {}  # by their references' ids
        self.cores = budget.cpu_count()
        self.save_by = 0.0

    def run(self) -> ImportResult:
        state = self.state
        self.job.report(state.done / max(len(self.samples), 1), result=_bounded(self._result()))
        self._declare_labels()
        if self.job.attempt > 1:
            self._recover()
        while state.done < state.alone_until:
            self._settle([self._prepare(self.samples[state.done])()])
        with closing(self._described(state.done)) as described:
            for batch in self._batches(described):
                self._settle(batch)
        if self.comparison:
            self._delete(self.comparison)
        return self._result()

    def _declare_labels(self) -> None:
        """First, so that the references of a renamed label are found unchanged."""
        records, refused = [], {}
        for record in self.comparison.labels if self.comparison else self.dataset.labels.values():
            try:
                limits.check_metadata(self.options, record.metadata_over({}))
                records.append(record)
            except FILE_REFUSALS as refusal:
                refused[record.name] = f"The label {several([record.name])}: {refusal.detail}"
        for some in _chunks(records):
            refused |= self.store.labels.declare(self.name, some, overrule=self.dataset.decisive)
            self._report(save=False)
        self.state.result.edited_labels += len(records) if self.comparison else 0
        self.refused_labels = {appearance(name): cause for name, cause in refused.items()}
        unshown = self.refused_labels.keys() - self.dataset.labels_of(self.samples)
        self.dataset.warnings += [self.refused_labels[name] for name in sorted(unshown)]

    def _delete(self, comparison: Comparison) -> None:
        for some in _chunks(list(comparison.departed.values())):
            self.store.references.delete_many(self.name, some)
            self.state.result.deleted += len(some)
            self._report(save=True)
        for id in comparison.departed_labels:
            with suppress(NotFound):
                if not self.store.labels.get(self.name, id).references:
                    self.store.labels.delete(self.name, id)
            self._report(save=False)

    def _recover(self) -> None:
        """A worker died. If a file was the cause, going singly over those in flight finds it."""
        state = self.state
        if state.done >= state.alone_until:
            in_flight = _BATCH_FILES + _AHEAD_FILES * self.cores
            state.alone_until = min(state.done + in_flight, len(self.samples))
            self._report(save=True)
        elif self.job.attempt > 2:
            self._settle([_Described(cause=_FATAL)])

    def _prepare(self, sample: Sample) -> Callable[[], _Described]:
        """Read a file, and give the rest of its work, which any thread may do."""
        try:
            for label in sample.annotation.all_labels if self.refused_labels else ():
                if cause := self.refused_labels.get(appearance(label)):
                    raise Invalid(cause)
            return partial(self._study, sample, self._read(sample))
        except FILE_REFUSALS as refusal:
            return partial(_Described, cause=refusal.detail)

    def _read(self, sample: Sample) -> bytes:
        if not sample.stored:
            return self.dataset.read(sample)
        try:
            # As plain bytes, since a list's boxes refer to the file's own size and not to the stored one.
            return bytes(self.store.references.original(self.name, sample.stored))
        except NotFound:
            raise Invalid("Its reference was deleted meanwhile. Import the list again.") from None

    def _study(self, sample: Sample, data: bytes) -> _Described:
        try:
            verdict = self.comparison.judge(sample, data) if self.comparison else None
            if verdict and verdict.action in ("keep", "skip"):
                said = sample.annotation if verdict.action == "keep" else None
                return _Described(bad_boxes=verdict.skipped, said=said)
            said, bad = boxes.teachable(sample, data, self.options.max_pixels)
            is_edit = sample.stored or verdict
            if not said or (not is_edit and self.store.adder.is_taught(self.name, data, said)):
                return _Described(bad_boxes=bad, said=said)
            older, notes = self._older(sample, data, said)
            if older and _places(older.annotation) == _places(said):
                return _Described(None, None, bad, said, older)
            new = self._describe(sample, data, said)
            if media.is_image(data) and new.media_type != "image/svg+xml":  # which would be drawn again
                notes += images.header(data, self.options.max_pixels).truncated
            return _Described(new, None, bad, said, older, notes)
        except FILE_REFUSALS as refusal:
            return _Described(cause=refusal.detail)

    def _describe(self, sample: Sample, data: bytes, said: Annotation) -> NewReference:
        new = reference.describe(self.store, self.options, self.name, data, said, sample.name or None)
        return replace(new, source=sample.source)

    def _older(self, sample: Sample, data: bytes, said: Annotation) -> tuple[Reference | None, list[str]]:
        """The row's own reference, if that has this very file. Or else the notes on others that have it."""
        references = self.store.references
        own = references.page(self.name, external_id=said.external_id).items if said.external_id else []
        if own:
            return own[0] if own[0].sha256 == hashlib.sha256(data).hexdigest() else None, []
        # Two products may share a picture, so those with external ids of their own are no duplicates.
        others = [
            other
            for other in references.same_file(self.name, data)
            if not (other.learned_by or (other.external_id and said.external_id))
        ]
        for other in others:
            if not other.external_id and mends(sample, said, other.source, marks(other.annotation)):
                # Several rows of one file, each with an id, must not all take the one reference.
                return other if self.mended.setdefault(other.id, sample) is sample else None, []
        alike = {(set(other.labels), other.boxes) == (set(said.all_labels), said.boxes) for other in others}
        return None, ["duplicate" if is_alike else "other" for is_alike in sorted(alike)]

    def _described(self, start: int) -> Generator[_Described, None, None]:
        """In the samples' order, with a bounded number of files in memory."""
        pending: deque[tuple[Future[_Described], int]] = deque()
        held = 0
        pool = ThreadPoolExecutor(self.cores, "import")
        try:
            for sample in self.samples[start:]:
                size = self.dataset.size(sample)
                pending.append((pool.submit(self._prepare(sample)), size))
                held += size
                while len(pending) >= _AHEAD_FILES * self.cores or (
                    len(pending) > self.cores and held > _AHEAD_BYTES * self.cores
                ):
                    future, size = pending.popleft()
                    held -= size
                    yield future.result()
            while pending:
                yield pending.popleft()[0].result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _batches(self, described: Iterator[_Described]) -> Iterator[list[_Described]]:
        seconds = 0.0
        while self.state.done < len(self.samples):
            batch: list[_Described] = []
            seconds = min(seconds + 1, _BATCH_SECONDS)  # progress counts what is stored, and should move soon
            size, ends = 0, time.monotonic() + seconds
            for each in described:
                batch.append(each)
                size += len(each.new.data) if each.new else 0
                self._report(save=False)
                if len(batch) >= _BATCH_FILES or size >= _BATCH_BYTES or time.monotonic() > ends:
                    break
            yield batch

    def _settle(self, batch: list[_Described]) -> None:
        """Store the next samples. A crash before the checkpoint only has them count as existing."""
        state, result = self.state, self.state.result
        files = list(zip(self.samples[state.done : state.done + len(batch)], batch, strict=True))
        files = self._edit(files)
        new = [file.new for _, file in files if file.new and not file.older]
        outcomes = [outcome for _, outcome in self.store.adder.add(self.name, new)] if new else []
        edited = sum(bool(file.older) for _, file in files)
        stored = edited + sum(map(bool, outcomes))
        result.imported += stored
        result.existing += sum(bool(file.said) for _, file in files) - stored
        result.replaced += edited + outcomes.count(Outcome.REPLACED)
        result.edited += edited
        for sample, file in files:
            state.labels.update(file.said.all_labels if file.said else ())
            result.skipped += [*file.bad_boxes, *([sample.skip(file.cause)] if file.cause else [])]
            state.notes.update(file.notes)
            for note in file.notes:
                state.noted[note] = [*state.noted.get(note, ()), sample.name][:5]
        result.shorten(_MOST_SKIPPED)
        state.done += len(batch)
        # A batch that stored nothing is quick to do again, and a long list of skips is slow to save.
        self._report(save=bool(stored) or state.done <= state.alone_until or time.monotonic() > self.save_by)

    def _edit(self, files: list[tuple[Sample, _Described]]) -> list[tuple[Sample, _Described]]:
        """Change the older references, with no describing where that can be. Gives how each fared."""
        plain = {
            file.older.id: (sample, file.said)
            for sample, file in files
            if file.older and file.said and not file.new
        }
        edits = {id: said for id, (_, said) in plain.items()}
        origins = {id: (sample.name or None, sample.source) for id, (sample, _) in plain.items()}
        try:
            left = set(self.store.references.amend(self.name, edits, origins) if edits else ())
        except (NotFound, Conflict):  # One was deleted or edited meanwhile, and going singly finds it.
            left = set(edits)

        def finish(sample: Sample, file: _Described) -> _Described:
            if file.older and file.said and (file.new or file.older.id in left):
                self._report(save=False)
                try:
                    new = file.new or self._describe(sample, self._read(sample), file.said)
                    self.store.adder.replace(self.name, file.older.id, new)
                except (NotFound, Conflict, *FILE_REFUSALS) as refusal:
                    return _Described(cause=refusal.detail)
            return file

        return [(sample, finish(sample, file)) for sample, file in files]

    def _result(self) -> ImportResult:
        state, listed = self.state, self.dataset.skipped
        notes = (
            _NOTES[note].format(
                count=f"{count:,}", names=several(state.noted[note]) + " and more" * (count > 5)
            )
            for note, count in state.notes.items()
        )
        return state.result.model_copy(
            update={
                "skipped": listed[:_MOST_SKIPPED] + state.result.skipped,
                "more_skipped": state.result.more_skipped + max(len(listed) - _MOST_SKIPPED, 0),
                "labels": commonest(state.labels),
                "remaining": len(self.samples) - state.done,
                "warnings": [*notes, *self.dataset.warnings],
            }
        )

    def _report(self, *, save: bool) -> None:
        """What is saved is also the result of a job that is cancelled."""
        done, total = self.state.done, len(self.samples)
        state = result = None
        if save:
            self.save_by = time.monotonic() + _BATCH_SECONDS
            state, result = self.state.model_dump(), _bounded(self._result())
        self.job.report(done / max(total, 1), f"{done:,} of {total:,} files", state, result=result)


def _places(said: Annotation) -> tuple[object, ...]:
    """Equal for annotations that have the same parts of the file described."""
    return said.background, sorted(
        (box.x, box.y, box.width, box.height, box.polygon or []) for box in said.boxes
    )
