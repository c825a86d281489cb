"""What every reader gives: files with their annotations, and what it had to skip."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from insignia.errors import Invalid
from insignia.models import (
    Annotation,
    CollectionSettings,
    LabelledBox,
    LabelRecord,
    Skipped,
    clean_external_id,
    clean_label,
)
from insignia.models.common import appearance

Rectangle = tuple[float, float, float, float]  # x, y, width, height
Corners = list[tuple[float, float]]

MISSING = "There is no such file. A path starts from the list's own folder."


@dataclass(frozen=True, slots=True)
class Sample:
    """A file and what it shows. `line` is its first row in a CSV; `filename` its name, if not the path's.

    Boxes are in pixels of an image of `size`, where the list gives one, or in shares if they are `relative`:
    `boxes.in_pixels` brings them to the file's own. `box_lines` has the row of each.
    Those of an early export are `as_drawn`: for an SVG or a PDF, in the pixels that it is drawn with.
    `source` names the list and the path in it, by which a row with no external id is known again.
    `stored` is the id of a reference that has the file already, which then is not sent.
    """

    path: str
    annotation: Annotation
    line: int | None = None
    filename: str | None = None
    size: tuple[float, float] | None = None
    relative: bool = False
    box_lines: tuple[int | None, ...] = ()
    as_drawn: bool = False
    source: str | None = None
    stored: str | None = None
    unannotated: bool = False

    @property
    def name(self) -> str:
        return "".join(filter(str.isprintable, self.filename or self.path.rpartition("/")[2]))[-255:]

    def skip(self, cause: str) -> Skipped:
        return skip(self.path, cause, self.line)


@dataclass
class Listing:
    """`settings` are those of an exported collection, and the two kinds of `ids` a COCO file's own.

    `failed` holds the external ids and the labels of skipped rows, which a sync leaves as they are. It
    deletes nothing if the list is `incomplete`: then there are rows whose ids could not even be read.
    A list that is `decisive` overrules what the collection says of its labels.
    """

    samples: list[Sample] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    settings: CollectionSettings | None = None
    image_ids: dict[str, int | str] = field(default_factory=dict)
    category_ids: dict[str, int | str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    labels: dict[str, LabelRecord] = field(default_factory=dict)  # by the appearance of their names
    has_label_metadata: bool = False
    failed: set[str] = field(default_factory=set)
    incomplete: bool = False
    decisive: bool = False

    def extend(self, other: Self) -> None:
        """Add another list. Of two that disagree about a file, the first counts."""
        said = {sample.path: sample.annotation for sample in self.samples}
        owners = {sample.annotation.external_id: sample.path for sample in self.samples}
        for sample in other.samples:
            id, earlier = sample.annotation.external_id, said.get(sample.path)
            if earlier == sample.annotation:
                continue
            if earlier or (id and id in owners):
                subject = "this file" if earlier else f"the external id {id!r}"
                self.skipped.append(sample.skip(f"An earlier list says something else of {subject}."))
                self.failed.update(filter(None, [id]))
            else:
                self.samples.append(sample)
        self.skipped += other.skipped
        self.warnings += [each for each in other.warnings if each not in self.warnings]
        self.labels = other.labels | self.labels
        self.failed |= other.failed
        self.has_label_metadata |= other.has_label_metadata
        self.incomplete |= other.incomplete

    def labels_of(self, samples: Iterable[Sample]) -> dict[str, LabelRecord]:
        names = (label for sample in samples for label in sample.annotation.all_labels) if self.labels else ()
        return {key: self.labels[key] for key in map(appearance, names) if key in self.labels}


class _Row(NamedTuple):
    label: str | None
    box: LabelledBox | None
    line: int | None


@dataclass(slots=True)
class _Reference:
    rows: list[_Row] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)


class Gatherer:
    """Gathers rows, one for each box or label, into one sample for each file and external id."""

    def __init__(self) -> None:
        self.skipped: list[Skipped] = []
        self.relative: set[str] = set()  # the files whose boxes are in shares
        self._files: dict[str, dict[str | None, _Reference]] = {}
        self._sizes: dict[str, tuple[float, float]] = {}
        self._empty: dict[str, None] = {}
        self._owners: dict[str, str] = {}  # of each external id
        self._labels: dict[str, LabelRecord] = {}
        self._label_owners: dict[str, str] = {}
        self._failed: set[str] = set()
        self._failed_files: set[str] = set()

    def add(
        self,
        path: str,
        label: str,
        box: Rectangle | None = None,
        line: int | None = None,
        *,
        polygon: Corners | None = None,
        external_id: str = "",
        metadata: dict[str, Any] | None = None,
    ) -> None:
        """An empty label marks a counter-example. Raises ValueError for a bad row, and keeps none of it."""
        name = clean_label(label) if label.strip() else None
        if box and not (all(map(math.isfinite, box)) and min(box[2:]) > 0):
            raise ValueError("a box needs finite numbers, and a width and a height greater than 0")
        region = box and LabelledBox(
            label=name, x=box[0], y=box[1], width=box[2], height=box[3], polygon=polygon
        )
        self._reference(path, external_id, metadata or {}).rows.append(_Row(name, region, line))

    def add_empty(self, path: str) -> None:
        """A file in which nothing is marked. Tools write the same for one that nobody has looked at yet."""
        self._empty[path] = None

    def add_label(self, name: str, id: str, metadata: dict[str, Any] | None, fields: dict[str, Any]) -> None:
        """What a row says of its label, which one row may say for all. Raises ValueError as `add` does."""
        if not name:
            raise ValueError("the row has a label's id or metadata, but no label")
        key = appearance(name := clean_label(name))
        known = self._labels.get(key) or LabelRecord(name=name)
        external_id = clean_external_id(id) if id else known.external_id
        if known.external_id not in (None, external_id):
            raise ValueError(f"an earlier row gives the label {name!r} the id {known.external_id!r}")
        if external_id and self._label_owners.get(external_id, key) != key:
            raise ValueError(f"an earlier row gives the id {id!r} to {self._label_owners[external_id]!r}")
        _require_agreement(known.metadata_over({}), (metadata or {}) | fields, "label")
        if metadata is not None:
            known.metadata = (known.metadata or {}) | metadata
        known.external_id, known.fields = external_id, known.fields | fields
        self._labels[key] = known
        self._label_owners |= {external_id: key} if external_id else {}

    def note_failure(self, names: Iterable[str], path: str | None) -> None:
        """The texts that may be a skipped row's id or label, and its file if it has no id of its own."""
        self._failed.update(unicodedata.normalize("NFC", name) for name in names if name)
        self._failed_files.update(filter(None, [path]))

    def declare_size(self, path: str, width: object, height: object) -> None:
        """Of the image that the boxes were drawn on. Tools that do not know it write 0, or nothing."""
        with suppress(ValueError):
            if min(size := (number(width, "width"), number(height, "height"))) >= 1:
                self._sizes[path] = size

    def _reference(self, path: str, external_id: str, metadata: dict[str, Any]) -> _Reference:
        """A row without an id belongs with the file's first, so the id need be written only once."""
        references = self._files.get(path, {})
        id = clean_external_id(external_id) if external_id else next(iter(references), None)
        if id and self._owners.get(id, path) != path:
            raise ValueError(f"the external id {id!r} is that of {self._owners[id]} already")
        reference = references.get(id) or references.get(None) or _Reference()
        _require_agreement(reference.metadata, metadata, "file")
        reference.metadata |= metadata
        if id:
            references.pop(None, None)
            self._owners[id] = path
        references[id] = reference
        self._files[path] = references
        return reference

    def listing(self) -> Listing:
        samples = [self._sample(path, *each) for path, file in self._files.items() for each in file.items()]
        samples += [
            Sample(path, Annotation(background=True), unannotated=True)
            for path in self._empty
            if path not in self._files
        ]
        self._failed.update(id for path in self._failed_files for id in self._files.get(path, ()) if id)
        listing = Listing(samples, sorted(self.skipped, key=lambda each: each.line or 0))
        listing.labels, listing.failed = self._labels, self._failed
        listing.labels = listing.labels_of(samples)
        return listing

    def _sample(self, path: str, external_id: str | None, reference: _Reference) -> Sample:
        if labelled := [row for row in reference.rows if row.label]:
            cause = "This row has no label, but other rows give the file one. Fill it in, or remove it."
            self.skipped += [skip(path, cause, row.line) for row in reference.rows if not row.label]
        kept = labelled or reference.rows
        boxed: dict[tuple[object, ...], tuple[LabelledBox, int | None]] = {}
        for label, box, line in kept:
            if box:
                boxed.setdefault((label, box.x, box.y, box.width, box.height), (box, line))
        annotation = Annotation(
            labels=[row.label for row in kept if row.label and not row.box],
            boxes=[box for box, _ in boxed.values()],
            background=not labelled,
            metadata=reference.metadata,
            external_id=external_id,
        )
        lines = tuple(line for _, line in boxed.values())
        return Sample(
            path, annotation, kept[0].line, None, self._sizes.get(path), path in self.relative, lines
        )


def _require_agreement(earlier: dict[str, Any], metadata: dict[str, Any], subject: str) -> None:
    if clash := [key for key, value in metadata.items() if earlier.get(key, value) != value]:
        raise ValueError(
            f"an earlier row gives this {subject} another value of the metadata {clash[0][:60]!r}"
        )


def number(value: Any, what: str) -> float:
    """As programs write one, also those that follow their machine's decimal comma."""
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(found := float(value.replace(",", ".") if isinstance(value, str) else value)):
            return found
    raise ValueError(
        f"{what} is missing" if value is None else f"{what} is {str(value)[:40]!r}, not a number"
    )


def commonest(labels: Counter[str]) -> dict[str, int]:
    """As many as an import's result names."""
    return dict(labels.most_common(100))


def several(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(printable(name[:200]) for name in names[:most]) + more


def skip(path: str, cause: str | ValueError, line: int | None = None) -> Skipped:
    text = cause if isinstance(cause, str) else explain(cause)
    return Skipped(path=printable(path[:500]), line=line, cause=printable(text))


def explain(error: ValueError) -> str:
    """A bad value as one sentence."""
    if not isinstance(error, ValidationError):
        return f"{str(error)[0].upper()}{str(error)[1:]}."
    first = error.errors()[0]
    place = ".".join(str(part)[:60] for part in first["loc"])
    return f"{place}: {first['msg'].removeprefix('Value error, ')}.".removeprefix(": ")


def printable(text: str) -> str:
    """With control characters and undecodable bytes escaped, so that it is safe in JSON and on a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\u200c\u200d\xa0\u3000" else ascii(c)[1:-1] for c in text)


def decode_text(data: bytes, name: str, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise wrong_encoding(name, encoding) from None
    if "\0" in text:
        raise wrong_encoding(name, encoding)
    return text.removeprefix("\ufeff")


class WrongEncoding(Invalid):
    def __init__(self, detail: str, option: str = "encoding") -> None:
        super().__init__(detail)
        self.option = option


def wrong_encoding(what: str, encoding: str, examples: str = "cp1252 or utf-16") -> Invalid:
    return WrongEncoding(
        f"{printable(what)} is not {encoding.upper()} text. Save it as UTF-8, "
        f"or name the list's encoding (`encoding`), such as {examples}."
    )
