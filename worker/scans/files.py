"""A zip of photos or sounds: each is answered as if it had been sent alone."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image
from pydantic import BaseModel

from insignia import images
from insignia.datasets import Archive
from insignia.datasets.samples import printable
from insignia.errors import FILE_REFUSALS, Invalid
from insignia.models import Truncation
from insignia.models.scans import FileTotals, LabelInFiles, ScannedFile
from worker import limits
from worker.scans import rows
from worker.scans.batch import BatchRecognizer, in_order
from worker.scans.evidence import SIDE, Evidence
from worker.scans.progress import Progress

_UNSAVED = 200  # files since the last checkpoint, at most
_FATAL = "Workers died on this file twice. It may be damaged, or need more memory than they have."


class _State(BaseModel):
    """The first `done` files are answered. Those before `alone_until` are taken one at a time."""

    done: int = 0
    alone_until: int = 0
    failed: int = 0
    truncated: list[Truncation] = []
    labels: dict[str, LabelInFiles] = {}
    evidence: Evidence = Evidence()

    def count(self, file: ScannedFile) -> None:
        self.done += 1
        self.failed += file.error is not None
        self.truncated = sorted({*self.truncated, *file.truncated})
        for found in file.labels:
            own = found.model_dump(include={"label", "external_id", "metadata"})
            total = self.labels.setdefault(found.label, LabelInFiles(**own, score=0, files=0, boxes=0))
            total.score = max(total.score, found.score)
            total.files += 1
            total.boxes += len(found.boxes)

    def totals(self) -> FileTotals:
        labels = sorted(self.labels.values(), key=lambda each: (-each.files, each.label))
        return FileTotals(
            files=self.done - self.failed, failed=self.failed, truncated=self.truncated, labels=labels
        )


def scan(
    path: Path, encoding: str, recognizer: BatchRecognizer, progress: Progress, cores: int
) -> dict[str, Any]:
    options, state = recognizer.options, _State.model_validate(progress.state)
    with closing(Archive(path, encoding, options.max_archive_entries, options.max_unpacked_bytes)) as archive:
        entries = sorted(
            [
                *((name, "") for name in archive.names()),
                *((each.path, each.cause) for each in archive.skipped),
            ]
        )
        if not entries:
            raise Invalid("The archive has no files. Zip the photos, in any folders.")
        unsaved: dict[str, Any] = {}

        def enter(file: ScannedFile) -> None:
            unsaved[rows.file(state.done)] = file.model_dump(mode="json", exclude_unset=True)
            if file.width:
                picture = partial(_picture, archive, entries[state.done][0], options.max_pixels)
                unsaved.update(state.evidence.offer(state.done, file.labels, picture))
            state.count(file)
            progress.show(state.done / len(entries), f"{state.done:,} of {len(entries):,} files")
            if progress.is_due or len(unsaved) >= _UNSAVED or state.done <= state.alone_until:
                progress.save(state, unsaved)
                unsaved.clear()

        # A worker died. If a file was the cause, going singly over those that were in hand finds it.
        if progress.attempt > 1 and state.done >= state.alone_until:
            state.alone_until = min(state.done + _UNSAVED + cores + 2, len(entries))
            progress.save(state, {})
        elif progress.attempt > 2:
            enter(_answer(archive, recognizer, entries[state.done][0], _FATAL))
        while state.done < state.alone_until:
            enter(_answer(archive, recognizer, *entries[state.done]))
        with closing(
            in_order(lambda each: _answer(archive, recognizer, *each), entries[state.done :], cores)
        ) as rest:
            for _, file in rest:
                enter(file)
    return progress.finish(state.totals(), unsaved | state.evidence.index())


def _picture(archive: Archive, name: str, max_pixels: int) -> Image.Image:
    return images.decode(archive.read(name), max_pixels, SIDE).image


def _answer(archive: Archive, recognizer: BatchRecognizer, name: str, objection: str) -> ScannedFile:
    if objection:
        return ScannedFile(path=printable(name), error=objection)
    try:
        if (archive.size(name) or 0) > recognizer.options.max_bytes:
            raise limits.too_large("file", recognizer.options.max_bytes, "--max-bytes")
        found = recognizer.file(archive.read(name))
    except FILE_REFUSALS as refusal:
        return ScannedFile(path=printable(name), error=refusal.detail)
    return ScannedFile(path=printable(name), **found.model_dump(exclude={"timings_ms"}))
