"""A dataset held against a collection: what an import would add and change, and what a sync would delete.

The client and the import job compare in this one way. Of each reference it keeps only a few digests.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from insignia import images
from insignia.datasets import Dataset, boxes
from insignia.datasets.samples import Sample, commonest, printable, several
from insignia.errors import FILE_REFUSALS, Conflict, Invalid
from insignia.models import Annotation, ImportResult, Label, LabelRecord, Reference, Skipped
from insignia.models.common import appearance

_FEW, _LARGE_SHARE = 3, 0.2  # A sync deletes so many, and this share besides, without asking.
_MOST_NAMED = 100  # of each kind of change, in a dry run


class Verdict(NamedTuple):
    """`edit` changes what the reference `id` says of its file, and `replace` changes the file."""

    action: Literal["add", "edit", "replace", "keep", "skip"]
    id: str | None = None
    skipped: tuple[Skipped, ...] = ()


class _Held(NamedTuple):
    id: str
    file: bytes
    says: bytes
    filename: str | None


class Comparison:
    """`dataset` is prepared. `labels` are its records that differ, and `departed` what a sync deletes.

    `departed_labels` go too once they have no references: the list gave them all that they hold.
    """

    def __init__(
        self,
        dataset: Dataset,
        references: Iterable[Reference],
        labels: Iterable[Label],
        sync: bool,
        max_pixels: int = images.MAX_PIXELS,
    ) -> None:
        self.dataset, self._sync, self._max_pixels = dataset, sync, max_pixels
        self.departed_labels: list[str] = []
        self._renames: dict[str, str] = {}  # to an empty name, for a label that must give up its own
        self.labels = self._compare_labels(labels) if dataset.labels else []
        self._by_id: dict[str, _Held] = {}
        self._by_file: dict[bytes, list[tuple[_Held, str | None, set[object]]]] = defaultdict(list)
        for reference in references:
            if not reference.learned_by:
                says = _digest(said := reference.annotation, lambda name: self._renames.get(name, name))
                held = _Held(reference.id, bytes.fromhex(reference.sha256), says, reference.filename)
                if reference.external_id:
                    self._by_id[reference.external_id] = held
                else:
                    self._by_file[held.file].append((held, reference.source, marks(said)))
        self.departed = self._departed() if sync else {}

    def _compare_labels(self, labels: Iterable[Label]) -> list[LabelRecord]:
        dataset, differing = self.dataset, dict(self.dataset.labels)
        by_id = {record.external_id: record for record in dataset.labels.values() if record.external_id}
        for label in labels:
            named, record = (
                dataset.labels.get(key := appearance(label.name)),
                by_id.get(label.external_id or ""),
            )
            if record and record is not named:
                self._renames[label.name] = record.name
            elif named and named.external_id in (None, label.external_id):
                wanted, stored = named.metadata_over(label.metadata), label.metadata
                if json.dumps(wanted, sort_keys=True) == json.dumps(stored, sort_keys=True):
                    differing.pop(key, None)
            elif by_id and label.external_id:
                self._renames |= {label.name: ""} if named else {}
                is_unsure = dataset.incomplete or label.name in dataset.failed
                if self._sync and not is_unsure and (dataset.has_label_metadata or not label.metadata):
                    self.departed_labels.append(label.id)
        return list(differing.values())

    def _departed(self) -> dict[str, str]:
        """The references' own ids, by their external ones."""
        dataset = self.dataset
        listed = {sample.annotation.external_id for sample in dataset.samples}
        if self._by_id and not any(listed):
            raise Invalid(
                "No row has both a file and an external_id, so a sync would delete every reference that has "
                "one. Nothing was changed. Check the list's header and its paths."
            )
        if unnamed := [sample.path for sample in dataset.samples if not sample.annotation.external_id]:
            dataset.warnings.append(
                f"These have no external_id, so no sync will delete them: {several(unnamed)}."
            )
        departed = {
            id: held.id for id, held in self._by_id.items() if id not in listed and id not in dataset.failed
        }
        if departed and dataset.incomplete:
            dataset.warnings.append(
                "Nothing is deleted, since the ids of some skipped rows could not be read. "
                f"Mend those, to delete {several(list(departed))}."
            )
            return {}
        return departed

    def deletions(self) -> str:
        return (
            f"The sync would delete {len(self.departed):,} of the {len(self._by_id):,} references with an "
            f"external id: {several(list(self.departed))}."
        )

    def check_deletions(self, most: int | None) -> None:
        """Refuse to delete more than `most`, or by default a large share: the list may be cut short."""
        if len(self.departed) > (_FEW + _LARGE_SHARE * len(self._by_id) if most is None else most):
            raise Conflict(
                f"{self.deletions()} Nothing was changed. If the list is whole, raise `max_deletions`."
            )

    def judge(self, sample: Sample, data: bytes) -> Verdict:
        """Raises what reading the file's size does."""
        said, bad = boxes.teachable(sample, data, self._max_pixels)
        external_id = sample.annotation.external_id or ""
        held = self._by_id.get(external_id)
        # A sync takes no box away because its row failed.
        if not said or (self._sync and held and (bad or external_id in self.dataset.failed)):
            return Verdict("skip", skipped=tuple(bad))
        file, says = hashlib.sha256(data).digest(), _digest(said)
        if held:
            same = held.says == says and (held.filename == sample.name or not self._sync)
            return Verdict(
                "replace" if held.file != file else "keep" if same else "edit", held.id, tuple(bad)
            )
        others = self._by_file.get(file, ())
        if any(other.says == says for other, _, _ in others):
            return Verdict("keep", skipped=tuple(bad))
        mended = (other.id for other, source, shown in others if mends(sample, said, source, shown))
        return Verdict("edit" if (id := next(mended, None)) else "add", id, tuple(bad))

    def verdicts(self, result: ImportResult) -> Iterator[tuple[Sample, Verdict]]:
        """Of every sample, reading one file at a time. Those that cannot be read join `result.skipped`."""
        for sample in self.dataset.samples:
            try:
                yield sample, self.judge(sample, self.dataset.read(sample))
            except FILE_REFUSALS as refusal:
                result.skipped.append(sample.skip(refusal.detail))

    def preview(self, progress: Callable[[int], object]) -> ImportResult:
        """The result of a dry run. It decodes no file, so one that teaching would refuse counts as added."""
        result = ImportResult(dry_run=True, skipped=self.dataset.skipped, warnings=self.dataset.warnings)
        names: dict[str, list[str]] = defaultdict(list)
        labels = Counter[str]()
        for done, (sample, verdict) in enumerate(self.verdicts(result), 1):
            names[verdict.action].append(sample.annotation.external_id or sample.path)
            labels.update(sample.annotation.all_labels if verdict.action != "skip" else ())
            result.skipped += verdict.skipped
            progress(done)
        changed = names["replace"] + names["edit"]
        result.imported, result.existing = len(names["add"]) + len(changed), len(names["keep"])
        result.replaced, result.edited, result.deleted = len(changed), len(names["edit"]), len(self.departed)
        result.labels, result.edited_labels = commonest(labels), len(self.labels)
        renames = [f"{old} to {new}" for old, new in self._renames.items() if new]
        changes = {"add": names["add"], "change": changed, "delete": list(self.departed), "rename": renames}
        result.changes = {
            kind: [printable(name[:500]) for name in some[:_MOST_NAMED]] for kind, some in changes.items()
        }
        return result


def marks(annotation: Annotation) -> set[object]:
    """Its labels and its places. The whole image is a place too."""
    places: list[object] = [(box.x, box.y, box.width, box.height) for box in annotation.boxes]
    return {*annotation.all_labels, *(places or [None])}


def mends(sample: Sample, said: Annotation, source: str | None, shown: set[object]) -> bool:
    """Whether a row is the mended form of an older reference to its file, which has no external id.

    That came from the same row of a list of the same name. With neither a label nor a place in common, it
    is rather another's work on the same photo: labelling tools give all their lists one name.
    """
    return bool(source and source == sample.source and shown & marks(said))


def _digest(said: Annotation, renamed: Callable[[str], str] = str) -> bytes:
    """Equal for annotations that say the same, in whatever order."""

    def name(label: str | None) -> str:
        return appearance(renamed(label)) if label else ""

    shapes = [(name(box.label), box.x, box.y, box.width, box.height, box.polygon or []) for box in said.boxes]
    whole = sorted(map(name, said.labels)), sorted(shapes), said.background, said.metadata, said.external_id
    return hashlib.blake2b(json.dumps(whole, sort_keys=True).encode(), digest_size=16).digest()
