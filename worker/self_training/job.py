"""The learn job: recognise, teach the sure finds, and go round again while that finds more."""

import hashlib
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from index_store.store import Store
from insignia import video
from insignia.datasets import Archive
from insignia.datasets.samples import several
from insignia.errors import Invalid
from insignia.models import Skipped
from insignia.models.learning import LearnResult
from worker import budget
from worker.jobs.runner import RunningJob
from worker.options import Options
from worker.scans.batch import in_order
from worker.self_training import keeping, photos
from worker.self_training.finding import Find, Finder
from worker.self_training.parameters import PARAMETERS as P
from worker.self_training.photos import Photos

if TYPE_CHECKING:
    from worker.self_training.video import Video

_MOST_SKIPPED = 100
_STORED_AT_ONCE = 64


class _Checkpoint(BaseModel):
    """All before `position` is settled in the last of `rounds`. `gained_at` is where a find was last kept."""

    rounds: list[int] = [0]
    position: float = 0
    gained_at: float = 0
    photos: int = 0
    looks: int = 0
    failed: int = 0
    skipped: list[Skipped] = []
    alone_until: int = 0
    fatal: list[int] = []
    held_back: list[str] = []


def run(store: Store, options: Options, job: RunningJob) -> dict[str, Any]:
    job.report(0, "Reading the photos")
    with ExitStack() as stack, threadpool_limits(1):
        source, digest = _open(store, options, job, stack)
        if earlier := _repeated(store, job.collection, digest):
            warning = (
                "Neither these photos nor the collection have changed since they were last learned from."
            )
            result = LearnResult(photos=earlier["photos"], warnings=[warning])
        else:
            result = _Learning(store, options, job, source).run()
    return result.model_dump() | {"source": digest, "edition": store.snapshot(job.collection).edition}


def _open(store: Store, options: Options, job: RunningJob, stack: ExitStack) -> tuple["Photos | Video", str]:
    """What to learn from, and a hash of it."""
    if job.input is None:
        history = photos.of_history(store, job.collection)
        return history, hashlib.sha256(" ".join(history.names).encode()).hexdigest()
    with job.input.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if job.parameters["source"] == "video":
        video.require()
        from worker.self_training.video import Video

        return Video(job.input, digest, job.parameters["filename"] or "video"), digest
    limits = options.max_archive_entries, options.max_unpacked_bytes
    archive = stack.enter_context(closing(Archive(job.input, job.parameters["zip_encoding"], *limits)))
    return photos.of_archive(archive, options), digest


def _repeated(store: Store, collection: str, digest: str) -> dict[str, Any] | None:
    """The result of a job that had the same photos, and left the collection as it is now.

    Without this, the rounds that the limit has cut off would be made up for by running it again.
    """
    edition = store.snapshot(collection).edition
    results = (each.result or {} for each in store.jobs.page(collection=collection, kind="learn").items)
    return next((r for r in results if (r.get("source"), r.get("edition")) == (digest, edition)), None)


class _Learning:
    def __init__(self, store: Store, options: Options, job: RunningJob, source: "Photos | Video") -> None:
        self.store, self.options, self.job, self.source = store, options, job, source
        self.state = _Checkpoint.model_validate(job.state or {})
        self.finder = Finder(store, options, store.snapshot(job.collection))
        self.cores = budget.cpu_count()
        self.share = 0.0

    def run(self) -> LearnResult:
        state = self.state
        if isinstance(self.source, Photos):
            self._recover(self.source)
        self._round()
        if state.failed and not state.photos:
            raise Invalid(f"No file could be read. {state.skipped[0].path}: {state.skipped[0].cause}")
        while state.rounds[-1] and len(state.rounds) < P.max_rounds:
            state.rounds.append(0)
            state.position = 0
            self._round()
        return self._result()

    def _recover(self, source: Photos) -> None:
        """If a worker died and a photo was the cause, going singly over those that were in hand finds it."""
        state = self.state
        if self.job.attempt > 1 and state.position >= state.alone_until:
            state.alone_until = int(state.position) + P.batch_size
            self._report(save=True)
        elif self.job.attempt > 2:
            state.fatal.append(int(state.position))
        source.alone_until, source.fatal = state.alone_until, state.fatal

    def _round(self) -> None:
        state, finds, is_first = self.state, list[Find](), len(self.state.rounds) == 1
        position = state.position
        with closing(self.source.look(self.finder, state.position, self.cores)) as looking:
            for seen in looking:
                finds += seen.finds
                state.looks += 1
                position, self.share = seen.position, seen.share
                if is_first:
                    state.photos, state.failed = (
                        state.photos + (not seen.skipped),
                        state.failed + bool(seen.skipped),
                    )
                    state.skipped += [seen.skipped] if seen.skipped and state.failed <= _MOST_SKIPPED else []
                self._report()
                if seen.ends_batch:
                    self._settle(finds, position)
                    finds = []
                    # The rest was looked at in the round before, with all that is known now.
                    if not (is_first or state.rounds[-1]) and position >= state.gained_at:
                        return
        self._settle(finds, position)

    def _settle(self, finds: list[Find], position: float) -> None:
        """Teach what a batch found. After a crash before the checkpoint, the finds are known already."""
        store, name, state = self.store, self.job.collection, self.state
        snapshot = store.snapshot(name)
        kept = keeping.novel(store, snapshot, finds)
        describe = partial(keeping.describe, store, self.options, snapshot, self.job.id)
        for start in range(0, len(kept), _STORED_AT_ONCE):
            described = []
            with closing(in_order(describe, kept[start : start + _STORED_AT_ONCE], self.cores)) as batch:
                for _, new in batch:
                    described += [new] if new else []
                    self._report()
            store.adder.add(name, described)
        if (gain := store.learned.counts(name, self.job.id).total() - sum(state.rounds)) > 0:
            state.rounds[-1] += gain
            state.gained_at = position
        state.held_back = sorted(self.finder.held_back.union(state.held_back))
        state.position, self.finder.snapshot = position, store.snapshot(name)
        self._report(save=True)

    def _result(self) -> LearnResult:
        state, labels = self.state, self.store.learned.counts(self.job.collection, self.job.id)
        warnings = []
        if full := sum(count >= P.max_per_label for count in keeping.counts(self.finder.snapshot).values()):
            warnings.append(f"Labels that have the most learned references, {P.max_per_label}: {full:,}.")
        if state.held_back:
            warnings.append(
                f"Found, but not learned, since they have look-alikes: {several(state.held_back)}. "
                "A photo of one would draw those of the others. Teach them photos with labels."
            )
        if state.failed > len(state.skipped):
            warnings.append(f"{state.failed - len(state.skipped):,} more files were skipped.")
        return LearnResult(
            learned=labels.total(),
            labels=dict(labels.most_common()),
            photos=state.photos,
            rounds=state.rounds,
            looks=state.looks,
            skipped=state.skipped,
            warnings=warnings,
        )

    def _report(self, *, save: bool = False) -> None:
        """What is saved is also the result of a job that is cancelled."""
        state, number = self.state, len(self.state.rounds)
        message = f"Round {number} of at most {P.max_rounds}: {sum(state.rounds):,} learned"
        checkpoint, result = (state.model_dump(), self._result().model_dump()) if save else (None, None)
        self.job.report((number - 1 + self.share) / P.max_rounds, message, checkpoint, result=result)
