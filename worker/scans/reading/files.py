"""A zip's stored scan: a row for each file, which holds its answer."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from insignia import outputs
from insignia.errors import Invalid
from insignia.models import LabelResult, Recognition
from insignia.models.scans import Detection, FileTotals, LabelInFiles, ScannedFile
from worker.scans import rows
from worker.scans.reading.stored import Position, StoredScan, table

COLUMNS = (*outputs.COLUMNS[:15], "error", *outputs.COLUMNS[15:], "archive", "found_as", "scan_edits")


class StoredFiles(StoredScan[FileTotals]):
    _totals_type = FileTotals

    def files(self, first: int = 0) -> Iterator[ScannedFile]:
        """With the edits applied."""
        edited = {each.file for each in self.edits.detections.values()}
        return (self._applied(file) if file.number in edited else file for file in self._answers(first))

    def json(self, after: str | None, limit: int, metadata: bool) -> dict[str, Any]:
        """A page. Without `metadata`, that of the references is left out, whatever the scan was asked for."""
        if after and not (after.isascii() and after.isdecimal() and len(after) <= len(rows.file(0))):
            raise Invalid("cursor: pass the `next` of the page before, unchanged.")
        files = list(islice(self.files(int(after) + 1 if after else 0), limit + 1))
        for match in (m for file in files for label in file.labels for m in label.matches if not metadata):
            match.metadata = None
        return self.totals.model_dump(mode="json") | {
            "items": [file.model_dump(mode="json", exclude_unset=True) for file in files[:limit]],
            "next": rows.file(files[limit - 1].number) if len(files) > limit else None,
        }

    def csv(self) -> Iterator[str]:
        """The table of `insignia recognize --csv`, with columns for errors and edits."""
        scan = {"archive": outputs.inert(self.name), "scan_edits": self.totals.edited}
        given = {(each.file, each.label, each.box and each.box.x, each.start): each for each in self.edited()}

        def cells(file: ScannedFile) -> Iterator[dict[str, Any]]:
            labels = [label.label for label in file.labels for _ in _places(label)]
            answer = Recognition.model_construct(**dict(file))
            for row, label in zip(outputs.rows(file.path, answer), labels or [""], strict=True):
                edit = given.get((file.number, label, row.get("x"), row.get("start")))
                texts = {"error": file.error or "", "found_as": edit.found_as if edit else label}
                yield row | scan | {name: outputs.inert(text) for name, text in texts.items()}

        return table(COLUMNS, (row for file in self.files() for row in cells(file)))

    def _answers(self, first: int) -> Iterator[ScannedFile]:
        """As the scan gave them."""
        for key, body in self._rows("", rows.file(first - 1) if first else ""):
            yield ScannedFile.model_validate(body | {"number": int(key)})

    def _found(self, first: Position) -> Iterator[Detection]:
        for file in self._answers(first[0]):
            yield from islice(_detections(file), first[1] if file.number == first[0] else 0, None)

    def _applied(self, file: ScannedFile) -> ScannedFile:
        own = {label.label: label for label in file.labels}
        shown: dict[str, LabelResult] = {}
        now = (self.edits.detections.get(each.id, each) for each in _detections(file))
        touched = {
            n for e in self.edits.detections.values() if e.file == file.number for n in (e.label, e.found_as)
        }
        for each in sorted(now, key=lambda each: -each.score):
            if each.label is None or each.label not in touched:
                continue
            if each.label not in shown:
                matches = own[each.label].matches if each.label in own else []
                names: dict[str, Any] = self._known(each.label).model_dump() | {"score": each.score}
                shown[each.label] = LabelResult(
                    **names, boxes=[], segments=[], saliency=None, matches=matches
                )
            shown[each.label].boxes += [each.box] if each.box else []
            shown[each.label].segments += [each.segment] if each.segment else []
        labels = [*(label for label in file.labels if label.label not in touched), *shown.values()]
        return file.model_copy(update={"labels": sorted(labels, key=lambda label: -label.score)})

    def _total_again(self, before: Detection, after: Detection) -> None:
        """Only the one file is read, unless a label may have lost its best score."""
        if before.label == after.label:
            return
        now = {label.label: label for label in next(self.files(after.file or 0)).labels}
        totals = {each.label: each for each in self.totals.labels}
        if after.label:
            new = LabelInFiles(**self._known(after.label).model_dump(), files=0, boxes=0)
            total = totals.setdefault(after.label, new)
            total.files += len(_places(now[after.label])) == 1
            total.boxes += after.box is not None
            total.score = max(total.score, now[after.label].score)
        if before.label:
            total = totals[before.label]
            total.files -= before.label not in now
            total.boxes -= before.box is not None
            if total.files and before.score >= total.score - 1e-3:
                scores = (x.score for file in self.files() for x in file.labels if x.label == before.label)
                total.score = max(scores)
        kept = (each for each in totals.values() if each.files)
        self.totals.labels = sorted(kept, key=lambda each: (-each.files, each.label))


def _places(label: LabelResult) -> list[dict[str, Any]]:
    """A label with no box and no segment is one detection, of the whole file."""
    boxes = [{"box": box, "score": box.score} for box in label.boxes]
    return boxes + [dict(segment) for segment in label.segments] or [{"score": label.score}]


def _detections(file: ScannedFile) -> Iterator[Detection]:
    places = ((label.label, place) for label in file.labels for place in _places(label))
    for at, (label, place) in enumerate(places):
        yield Detection(
            id=f"{file.number}-{at}", label=label, found_as=label, file=file.number, path=file.path, **place
        )
