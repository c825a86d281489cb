"""The import job: every core describes an archive's files, and they are stored a batch at a time."""

import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from index_store.records import NewReference, Outcome
from index_store.store import Store
from insignia import datasets
from insignia.datasets import Archive, Dataset, Sample, boxes
from insignia.datasets.samples import commonest, several
from insignia.errors import FILE_REFUSALS, Invalid
from insignia.models import Annotation, ImportResult, Reference, Skipped
from worker import budget, features, limits
from worker.jobs.runner import RunningJob
from worker.options import Options
from worker.teaching import reference

# A batch ends at the first of these. Large ones make few segments, and short ones lose little in a crash.
_BATCH_FILES, _BATCH_BYTES, _BATCH_SECONDS = 256, 64 * 2**20, 5
_AHEAD_FILES, _AHEAD_BYTES = 8, 16 * 2**20  # for each core, which keeps it busy while a batch is stored
_LIST_BYTES = 256 * 2**20
_MOST_SKIPPED_MEANWHILE = 1000
_FATAL = "Workers died on this file twice. It may be damaged, or need more memory than they have."


class _Described(NamedTuple):
    """A file that is kept has what is `said` of it, less its `bad_boxes`, and is `new` or taught already."""

    new: NewReference | None = None
    cause: str | None = None
    bad_boxes: Sequence[Skipped] = ()
    said: Annotation | None = None


class _Checkpoint(BaseModel):
    """The first `done` samples are settled. Those before `alone_until` are taken one at a time."""

    done: int = 0
    imported: int = 0
    existing: int = 0
    replaced: int = 0
    duplicates: int = 0
    labels: Counter[str] = Counter()
    bad_boxes: list[Skipped] = []
    skipped: dict[str, list[int]] = {}  # positions by cause, as thousands of files may share one
    alone_until: int = 0


def run(store: Store, options: Options, job: RunningJob) -> dict[str, Any]:
    assert job.input
    features.scheme(
        store.collections.features(job.collection), options
    )  # a missing extra is not each file's fault
    job.report(0, "Reading the archive")
    encoding, label = job.parameters.get("encoding", "utf-8"), job.parameters.get("label")
    names = job.parameters.get("zip_encoding") or encoding
    archive = Archive(job.input, names, options.max_archive_entries, options.max_unpacked_bytes)
    with datasets.read_tree(archive, encoding, label, None, _LIST_BYTES) as dataset, threadpool_limits(1):
        if not (dataset.samples or dataset.skipped):
            raise Invalid("The archive has no files. Zip a folder for each label, or files with their list.")
        if job.parameters.get("dry_run"):
            return dataset.preview().model_dump()
        result = _Import(store, options, job, dataset).run()
    if not (result.imported or result.existing):
        job.report(1, result=result.model_dump())
        first = result.skipped[0]
        raise Invalid(f"Nothing was taught; {len(result.skipped):,} skipped. {first.path}: {first.cause}")
    return result.model_dump()


class _Import:
    def __init__(self, store: Store, options: Options, job: RunningJob, dataset: Dataset) -> None:
        self.store, self.options, self.job, self.dataset = store, options, job, dataset
        self.samples = dataset.samples
        self.state = _Checkpoint.model_validate(job.state or {})
        self.cores = budget.cpu_count()
        self.save_by = 0.0

    def run(self) -> ImportResult:
        state = self.state
        self.job.report(
            state.done / max(len(self.samples), 1), result=self._result(_MOST_SKIPPED_MEANWHILE).model_dump()
        )
        if self.job.attempt > 1:
            self._recover()
        while state.done < state.alone_until:
            self._settle([self._prepare(self.samples[state.done])()])
        with closing(self._described(state.done)) as described:
            for batch in self._batches(described):
                self._settle(batch)
        self._set_label_metadata()
        return self._result()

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
        store, options, name, said = self.store, self.options, self.job.collection, sample.annotation
        try:
            limits.check_annotation(options, len(said.labels), len(said.boxes), said.metadata)
            if self.dataset.size(sample) > options.max_bytes:
                raise limits.too_large("file", options.max_bytes, "--max-bytes")
            data = self.dataset.read(sample)
        except FILE_REFUSALS as refusal:
            refused = _Described(cause=refusal.detail)
            return lambda: refused

        def describe() -> _Described:
            try:
                said, bad = boxes.teachable(sample, data, options.max_pixels)
                if not said:
                    return _Described(bad_boxes=bad)
                new = None
                if not store.adder.is_taught(name, data, said):
                    new = reference.describe(store, options, name, data, said, sample.name or None)
                return _Described(new, bad_boxes=bad, said=said)
            except FILE_REFUSALS as refusal:
                return _Described(cause=refusal.detail)

        return describe

    def _described(self, start: int) -> Generator[_Described, None, None]:
        """In the samples' order, with a bounded number of files in memory."""
        pending: deque[tuple[Future[_Described], int]] = deque()
        held = 0
        pool = ThreadPoolExecutor(self.cores, "import")
        try:
            for sample in self.samples[start:]:
                size = min(self.dataset.size(sample), self.options.max_bytes)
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
        state = self.state
        new = [each.new for each in batch if each.new]
        added = self.store.adder.add(self.job.collection, new) if new else []
        stored = sum(outcome != Outcome.EXISTING for _, outcome in added)
        state.imported += stored
        state.existing += sum(bool(each.said) for each in batch) - stored
        state.replaced += sum(outcome == Outcome.REPLACED for _, outcome in added)
        for each, (taught, outcome) in zip(new, added, strict=True):
            state.duplicates += outcome == Outcome.CREATED and self._is_duplicate(taught, each.data)
        for position, file in enumerate(batch, state.done):
            state.labels.update(file.said.all_labels if file.said else ())
            state.bad_boxes += file.bad_boxes
            if file.cause:
                state.skipped.setdefault(file.cause, []).append(position)
        state.done += len(batch)
        # A batch that stored nothing is quick to do again, and a long list of skips is slow to save.
        self._report(save=bool(new) or state.done <= state.alone_until or time.monotonic() > self.save_by)

    def _is_duplicate(self, new: Reference, data: bytes) -> bool:
        """Two products may share a picture, so those with external ids of their own are none."""
        return any(
            other.id != new.id
            and (set(other.labels), other.boxes) == (set(new.labels), new.boxes)
            and not (other.external_id and new.external_id)
            for other in self.store.references.same_file(self.job.collection, data)
        )

    def _set_label_metadata(self) -> None:
        wanted, after = self.dataset.label_metadata, None
        while wanted:
            page = self.store.labels.page(self.job.collection, after=after, limit=1000)
            for label in page.items:
                if (metadata := wanted.get(label.name, label.metadata)) != label.metadata:
                    try:
                        limits.check_metadata(self.options, metadata)
                        self.store.labels.edit(self.job.collection, label.id, metadata=metadata)
                    except FILE_REFUSALS as refusal:
                        self.dataset.warnings.append(f"The label {several([label.name])}: {refusal.detail}")
            self._report(save=False)
            if not (after := page.next):
                return

    def _result(self, most_skipped: int | None = None) -> ImportResult:
        state, warnings = self.state, list(self.dataset.warnings)
        causes = sorted((at, cause) for cause, positions in state.skipped.items() for at in positions)
        skipped = self.dataset.skipped[:most_skipped] + state.bad_boxes[:most_skipped]
        skipped += [self.samples[at].skip(cause) for at, cause in causes[:most_skipped]]
        if unnamed := len(self.dataset.skipped) + len(state.bad_boxes) + len(causes) - len(skipped):
            warnings.append(f"{unnamed:,} more were skipped. An import that runs to its end names them all.")
        if state.duplicates:
            warnings.append(
                f"Duplicates: {state.duplicates:,} of the files were there with the same labels already, "
                "and both are kept. To change metadata, always import with an external_id."
            )
        return ImportResult(
            imported=state.imported,
            existing=state.existing,
            replaced=state.replaced,
            skipped=sorted(skipped, key=lambda each: each.line or 0),
            labels=commonest(state.labels),
            remaining=len(self.samples) - state.done,
            warnings=warnings,
        )

    def _report(self, *, save: bool) -> None:
        """What is saved is also the result of a job that is cancelled."""
        done, total = self.state.done, len(self.samples)
        state = result = None
        if save:
            self.save_by = time.monotonic() + _BATCH_SECONDS
            state, result = self.state.model_dump(), self._result(_MOST_SKIPPED_MEANWHILE).model_dump()
        self.job.report(done / max(total, 1), f"{done:,} of {total:,} files", state, result=result)
