"""What every reader gives: files with their annotations, and what it had to skip."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from insignia.errors import Invalid
from insignia.models import (
    Annotation,
    CollectionSettings,
    LabelledBox,
    Skipped,
    clean_external_id,
    clean_label,
)

Rectangle = tuple[float, float, float, float]  # x, y, width, height
Corners = list[tuple[float, float]]

MISSING = "There is no such file. A path starts from the list's own folder."


@dataclass(frozen=True, slots=True)
class Sample:
    """A file and what it shows. `line` is its first row in a CSV; `filename` its name, if not the path's.

    Boxes are in pixels of an image of `size`, where the list gives one, or in shares if they are `relative`:
    `boxes.in_pixels` brings them to the file's own. `box_lines` has the row of each.
    """

    path: str
    annotation: Annotation
    line: int | None = None
    filename: str | None = None
    size: tuple[float, float] | None = None
    relative: bool = False
    box_lines: tuple[int | None, ...] = ()

    @property
    def name(self) -> str:
        return "".join(filter(str.isprintable, self.filename or self.path.rpartition("/")[2]))[-255:]

    def skip(self, cause: str) -> Skipped:
        return skip(self.path, cause, self.line)


@dataclass
class Listing:
    """`settings` and `label_metadata` are those of an exported collection. `ids` are a COCO file's own."""

    samples: list[Sample] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    settings: CollectionSettings | None = None
    image_ids: dict[str, int | str] = field(default_factory=dict)
    category_ids: dict[str, int | str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    label_metadata: dict[str, dict[str, Any]] = field(default_factory=dict)

    def extend(self, other: Self) -> None:
        """Add another list. Of two that disagree about a file, the first counts."""
        said = {sample.path: sample.annotation for sample in self.samples}
        for sample in other.samples:
            if sample.path not in said:
                self.samples.append(sample)
            elif said[sample.path] != sample.annotation:
                self.skipped.append(sample.skip("An earlier list says something else of this file."))
        self.skipped += other.skipped
        self.warnings += [each for each in other.warnings if each not in self.warnings]
        self.label_metadata |= other.label_metadata


class _Row(NamedTuple):
    label: str | None
    box: LabelledBox | None
    line: int | None


@dataclass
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
        self._empty: list[str] = []
        self._owners: dict[str, str] = {}  # of each external id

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
        self.add(path, "")
        self._empty.append(path)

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
        if clash := [key for key, value in metadata.items() if reference.metadata.get(key, value) != value]:
            raise ValueError(
                f"an earlier row gives this file another value of the metadata {clash[0][:60]!r}"
            )
        reference.metadata |= metadata
        if id:
            references.pop(None, None)
            self._owners[id] = path
        references[id] = reference
        self._files[path] = references
        return reference

    def listing(self) -> Listing:
        samples = [self._sample(path, *each) for path, file in self._files.items() for each in file.items()]
        listing = Listing(samples, sorted(self.skipped, key=lambda each: each.line or 0))
        if self._empty:
            listing.warnings.append(
                f"Nothing is marked in these, so they count as showing no label: {several(self._empty)}."
            )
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
