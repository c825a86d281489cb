"""The import job: every core describes an archive's files, and they are stored a batch at a time."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any

from joblib import cpu_count
from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from index_store.records import NewReference
from index_store.store import Store
from insignia import datasets
from insignia.datasets import Archive, Dataset, Sample
from insignia.errors import FILE_REFUSALS, Invalid
from insignia.models import ImportResult
from worker import features, limits
from worker.jobs.runner import RunningJob
from worker.options import Options
from worker.teaching import reference

# What became of a file: described, None if it was taught before, or the cause for which it is skipped.
Outcome = NewReference | str | None

# A batch ends at the first of these. Large ones make few segments, and short ones lose little in a crash.
_BATCH_FILES, _BATCH_BYTES, _BATCH_SECONDS = 256, 64 * 2**20, 5
_AHEAD_FILES, _AHEAD_BYTES = 8, 16 * 2**20  # for each core, which keeps it busy while a batch is stored
_LIST_BYTES = 256 * 2**20
_FATAL = "Workers died on this file twice. It may be damaged, or need more memory than they have."


class _Checkpoint(BaseModel):
    """The first `done` samples are settled. Those before `alone_until` are taken one at a time."""

    done: int = 0
    imported: int = 0
    existing: int = 0
    skipped: dict[str, list[int]] = {}  # positions by cause, as thousands of files may share one
    alone_until: int = 0


def run(store: Store, options: Options, job: RunningJob) -> dict[str, Any]:
    assert job.input
    features.scheme(store.features(job.collection), options)  # a missing extra is not each file's fault
    job.report(0, "Reading the archive")
    encoding = job.parameters.get("encoding", "utf-8")
    archive = Archive(job.input, encoding, options.max_archive_entries, options.max_unpacked_bytes)
    with datasets.read_tree(archive, encoding, max_list_bytes=_LIST_BYTES) as dataset, threadpool_limits(1):
        if not (dataset.samples or dataset.skipped):
            raise Invalid("The archive has no files. Zip a folder for each label, or files with their list.")
        return _Import(store, options, job, dataset).run().model_dump()


class _Import:
    def __init__(self, store: Store, options: Options, job: RunningJob, dataset: Dataset) -> None:
        self.store, self.options, self.job, self.dataset = store, options, job, dataset
        self.samples = dataset.samples
        self.state = _Checkpoint.model_validate(job.state or {})
        self.cores = cpu_count()
        self.save_by = 0.0

    def run(self) -> ImportResult:
        state = self.state
        if self.job.attempt > 1:
            self._recover()
        while state.done < state.alone_until:
            self._settle([self._prepare(self.samples[state.done])()])
        with closing(self._outcomes(state.done)) as outcomes:
            for batch in self._batches(outcomes):
                self._settle(batch)
        causes = sorted((at, cause) for cause, positions in state.skipped.items() for at in positions)
        skipped = self.dataset.skipped + [self.samples[at].skip(cause) for at, cause in causes]
        skipped.sort(key=lambda each: each.line or 0)
        return ImportResult(imported=state.imported, existing=state.existing, skipped=skipped)

    def _recover(self) -> None:
        """A worker died. If a file was the cause, going singly over those in flight finds it."""
        state = self.state
        if state.done >= state.alone_until:
            in_flight = _BATCH_FILES + _AHEAD_FILES * self.cores
            state.alone_until = min(state.done + in_flight, len(self.samples))
            self._report(state.done, state.model_dump())
        elif self.job.attempt > 2:
            self._settle([_FATAL])

    def _prepare(self, sample: Sample) -> Callable[[], Outcome]:
        """Read a file, and give the rest of its work, which any thread may do."""
        store, options, name, said = self.store, self.options, self.job.collection, sample.annotation
        try:
            limits.check_annotation(options, len(said.labels), len(said.boxes), said.metadata)
            if self.dataset.size(sample) > options.max_bytes:
                raise limits.too_large("file", options.max_bytes, "--max-bytes")
            data = self.dataset.read(sample)
        except FILE_REFUSALS as refusal:
            cause = refusal.detail
            return lambda: cause

        def describe() -> Outcome:
            if store.is_taught(name, data, said):
                return None
            try:
                return reference.describe(store, options, name, data, said, sample.name or None)
            except FILE_REFUSALS as refusal:
                return refusal.detail

        return describe

    def _outcomes(self, start: int) -> Generator[Outcome, None, None]:
        """In the samples' order, with a bounded number of files in memory."""
        pending: deque[tuple[Future[Outcome], int]] = deque()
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

    def _batches(self, outcomes: Iterator[Outcome]) -> Iterator[list[Outcome]]:
        while self.state.done < len(self.samples):
            batch: list[Outcome] = []
            size, ends = 0, time.monotonic() + _BATCH_SECONDS
            for outcome in outcomes:
                batch.append(outcome)
                size += len(outcome.data) if isinstance(outcome, NewReference) else 0
                self._report(self.state.done + len(batch))
                if len(batch) >= _BATCH_FILES or size >= _BATCH_BYTES or time.monotonic() > ends:
                    break
            yield batch

    def _settle(self, batch: list[Outcome]) -> None:
        """Store the next samples' outcomes. A crash before the checkpoint only has them count as existing."""
        state = self.state
        new = [outcome for outcome in batch if isinstance(outcome, NewReference)]
        added = self.store.add_references(self.job.collection, new) if new else []
        created = sum(is_new for _, is_new in added)
        state.imported += created
        for position, outcome in enumerate(batch, state.done):
            if isinstance(outcome, str):
                state.skipped.setdefault(outcome, []).append(position)
        state.existing += sum(not isinstance(outcome, str) for outcome in batch) - created
        state.done += len(batch)
        # A batch that stored nothing is quick to do again, and a long list of skips is slow to save.
        worth_saving = new or state.done <= state.alone_until or time.monotonic() > self.save_by
        if worth_saving:
            self.save_by = time.monotonic() + _BATCH_SECONDS
        self._report(state.done, state.model_dump() if worth_saving else None)

    def _report(self, done: int, checkpoint: dict[str, Any] | None = None) -> None:
        total = len(self.samples)
        self.job.report(done / max(total, 1), f"{done:,} of {total:,} files", checkpoint)
