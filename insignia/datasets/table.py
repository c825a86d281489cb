"""Lists with the columns path,label,x,y,width,height, as spreadsheets save them and people type them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from insignia.datasets.samples import MISSING, Gatherer, Listing, Rectangle, printable, several, skip
from insignia.errors import Invalid

_NAMES = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image"),
    "label": ("label", "class", "category"),
    "x": ("x", "left", "xmin", "x1"),
    "y": ("y", "top", "ymin", "y1"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "right": ("right", "xmax", "x2"),
    "bottom": ("bottom", "ymax", "y2"),
    "external_id": ("externalid",),
    "metadata": ("metadata",),
    "label_external_id": ("labelexternalid",),
    "label_metadata": ("labelmetadata",),
    "image_width": ("imagewidth",),
    "image_height": ("imageheight",),
}
_IMAGE_SIZE = ("image_width", "image_height")
# Corners first: lists that have them give the image's own size as width and height.
_BOXES = (("x", "y", "right", "bottom"), ("x", "y", "width", "height"))
_METADATA_KEY = re.compile(r"(?i)(label[ _-]?)?metadata[.:]\s*(.+)", re.DOTALL)
_LONGEST_TITLE = 100  # lines above the header
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \xa0\u202f\u2019])\d{3}(?:\1\d{3})*(?!\1)([.,]\d+)?")


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    cells: list[str]
    written: tuple[str, ...] = ()

    def column(self, name: str) -> int | None:
        return next((self.cells.index(each) for each in _NAMES[name] if each in self.cells), None)


def find_header(text: str, labelled: bool = True) -> Header | None:
    for number, line in zip(range(1, _LONGEST_TITLE), io.StringIO(text, newline=""), strict=False):
        for delimiter in ",;\t|":
            row = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            header = Header(number, delimiter, _plain(row), tuple(cell.strip() for cell in row))
            if header.column("path") is not None and not (labelled and _label_column(header) is None):
                return header
    return None


def read(text: str, name: str, find: Callable[[str], str | None], labelled: bool = True) -> Listing:
    """`find` gives the file that a path cell means. A bad row is skipped, and named by its line."""
    if not (header := find_header(text, labelled)):
        needed = "the columns path and label" if labelled else "the column path"
        raise Invalid(
            f"{printable(name)} has no header row that names {needed}. "
            "Above its rows, put a line such as: path,label,x,y,width,height"
        )
    if {"annotationid", "leadtime"} <= set(header.cells) and '"original_width"' in text.replace('""', '"'):
        raise Invalid(
            f"{printable(name)} is Label Studio's CSV, with boxes as JSON in a cell. Export as JSON."
        )
    columns, gatherer, incomplete = _Columns(header, name), Gatherer(), False
    at = columns.box.values()
    cells = (_cell(row, each) for _, row in _rows(text, header) if row for each in at) if at else ()
    decimal = _decimal_marks(header, cells)
    for line, row in _rows(text, header):
        written, path = _cell(row or [], columns.path), None
        is_parted = row is not None and not any(row[len(header.cells) :])
        try:
            if row is None:
                raise ValueError("a quotation mark opens a cell and nothing closes it")
            if not is_parted:
                raise ValueError(
                    f"the row has more cells than the header. "
                    f"Put quotes around a cell that holds {header.delimiter!r}"
                )
            if not written:
                raise ValueError("the row has no path")
            path = find(written)
            columns.add(gatherer, row, path, line, decimal)
        except ValueError as error:
            gatherer.skipped.append(skip(path or written or name, error, line))
            # Where the cells have slipped, any of them may be the id. A row that is cut short has lost it.
            id, label = (_cell(row or [], each) for each in (columns.id, columns.label))
            gatherer.note_failure([id, label] if is_parted else row or (), None if id else path)
            incomplete |= row is None or len(row) <= (columns.id or 0)
    listing = gatherer.listing()
    listing.incomplete = incomplete
    listing.has_label_metadata = columns.label_metadata is not None or bool(columns.label_keys)
    used = columns.used()
    if ignored := [cell for at, cell in enumerate(header.written) if cell and at not in used]:
        listing.warnings.append(
            f"These columns of {printable(name)} were ignored: {several(ignored, 20)}. "
            f"To keep one, name it as metadata, such as metadata.{printable(ignored[0][:60])}."
        )
    if unlabelled := [
        e.path for e in listing.samples if e.annotation.external_id and e.annotation.background
    ]:
        listing.warnings.append(
            f"These have an external id and an empty label, and so are counter-examples: "
            f"{several(unlabelled)}. In a list with no label column, the id is the label."
        )
    return listing


class _Columns:
    """The position of each column that is read, or None where the list lacks it."""

    def __init__(self, header: Header, name: str) -> None:
        self.delimiter = header.delimiter
        self.path, self.label = header.column("path") or 0, _label_column(header)
        self.box = _box_columns(header, name)
        self.size = [header.column(side) for side in (_BOXES[1][2:] if "right" in self.box else _IMAGE_SIZE)]
        self.id, self.metadata = header.column("external_id"), header.column("metadata")
        self.label_id, self.label_metadata = map(header.column, ("label_external_id", "label_metadata"))
        keys = {at: key for at, cell in enumerate(header.written) if (key := _METADATA_KEY.fullmatch(cell))}
        self.keys = {at: key[2] for at, key in keys.items() if not key[1]}
        self.label_keys = {at: key[2] for at, key in keys.items() if key[1]}
        for names in self.keys.values(), self.label_keys.values():
            if twice := [key for key, count in Counter(names).items() if count > 1]:
                raise Invalid(
                    f"{printable(name)}: two columns are the metadata {several(twice)}. Remove one."
                )
        if self.label_id is not None and header.column("label") is None:
            raise Invalid(f"{printable(name)} has label_external_id but no label. Add the labels' names.")

    def used(self) -> set[int | None]:
        single = self.path, self.label, self.id, self.metadata, self.label_id, self.label_metadata
        return {*single, *self.box.values(), *self.size, *self.keys, *self.label_keys}

    def add(self, gatherer: Gatherer, row: list[str], path: str | None, line: int, decimal: set[str]) -> None:
        """Raises ValueError for a bad row. What it says of its label counts even if its file is missing."""
        label, id = _cell(row, self.label), _cell(row, self.id)
        label_id, whole = _cell(row, self.label_id), _cell(row, self.label_metadata)
        if (fields := _keyed(row, self.label_keys)) or label_id or whole:
            gatherer.add_label(label, label_id, _metadata(whole, "label_metadata") if whole else None, fields)
        if not path:
            raise ValueError(MISSING.removesuffix("."))
        if self.label is not None and self.label >= len(row):
            raise ValueError(
                f"the row has no label cell. For a counter-example, end it with {self.delimiter!r}"
            )
        if self.id is not None and self.label == self.id and not id:
            raise ValueError("the row has no external id, which is the label in a list without labels")
        box = _box({column: _cell(row, at) for column, at in self.box.items()}, decimal)
        metadata = _metadata(_cell(row, self.metadata), "metadata") | _keyed(row, self.keys)
        gatherer.add(path, label, box, line, external_id=id, metadata=metadata)
        if box:
            gatherer.declare_size(path, *(_cell(row, at) for at in self.size))


def _label_column(header: Header) -> int | None:
    return header.column("external_id") if (at := header.column("label")) is None else at


def _cell(row: list[str], at: int | None) -> str:
    return row[at] if at is not None and at < len(row) else ""


def _keyed(row: list[str], keys: dict[int, str]) -> dict[str, Any]:
    return {key: cell for at, key in keys.items() if (cell := _cell(row, at))}


def _metadata(cell: str, column: str) -> dict[str, Any]:
    try:
        if isinstance(metadata := json.loads(cell) if cell else {}, dict):
            return metadata
    except (ValueError, RecursionError):
        pass
    raise ValueError(
        f'its {column} is not a JSON object, such as {{"price": 3}}. For text, name the column {column}.NAME'
    )


def _plain(row: list[str]) -> list[str]:
    """Header cells without case, spaces, punctuation or a unit of pixels."""
    return [re.sub(r"[(\[](px|pixels)[)\]]|[\W_]", "", cell.casefold()) for cell in row]


def _box_columns(header: Header, name: str) -> dict[str, int]:
    found = {column: at for column in _NAMES if (at := header.column(column)) is not None}
    for column, at in found.items():
        if header.cells.count(header.cells[at]) > 1:
            raise Invalid(
                f"{printable(name)}, line {header.line}: two columns are named {column}. Remove one."
            )
    for columns in _BOXES:
        if all(column in found for column in columns):
            return {column: found[column] for column in columns}
    if found.keys() & {*_BOXES[0], *_BOXES[1]}:
        missing = ", ".join(column for column in _BOXES[1] if column not in found)
        raise Invalid(
            f"{printable(name)}, line {header.line}: the header has some columns of a box, "
            f"but not {missing}. Give all of x, y, width and height, or none."
        )
    return {}


def _rows(text: str, header: Header) -> Iterator[tuple[int, list[str] | None]]:
    """Each row with its line; None for one whose open quote would swallow the rows below it."""
    lines = io.StringIO(text, newline="").readlines()

    def parse(start: int, strict: bool) -> tuple[list[str], int]:
        rest = (lines[i] for i in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=header.delimiter, skipinitialspace=True, strict=strict)
        return [cell.strip() for cell in next(reader)], reader.line_num

    at = header.line
    while at < len(lines):
        try:
            row, length = parse(at, strict=False)
            if length > 1 or (at + 1 == len(lines) and lines[at].count('"') == 1):
                parse(at, strict=True)
        except csv.Error:
            yield at + 1, None
            length = 1
        else:
            # Lists that were joined repeat their header.
            if any(row) and not (_plain(row[:1]) == header.cells[:1] and _plain(row) == header.cells):
                yield at + 1, row
        at += length


def _decimal_marks(header: Header, cells: Iterable[str]) -> set[str]:
    """The marks that this list is known to use before decimals. Only they settle a value such as 1,234."""
    shown = {mark for cell in cells if not _GROUPED.fullmatch(cell) for mark in ".," if mark in cell}
    return shown or (set() if header.delimiter == ";" else {"."})


def _box(cells: dict[str, str], decimal: set[str]) -> Rectangle | None:
    if not any(cells.values()):
        return None
    x, y, third, fourth = (_number(column, cell, decimal) for column, cell in cells.items())
    return (x, y, third - x, fourth - y) if "right" in cells else (x, y, third, fourth)


def _number(column: str, cell: str, decimal: set[str]) -> float:
    if not cell:
        raise ValueError(f"the box has no {column}. Fill in all four of its cells, or none")
    text = cell.replace("\u2212", "-").removesuffix("px").strip()
    if grouped := _GROUPED.fullmatch(text):
        mark, fraction = grouped.groups()
        if fraction or mark not in ".," or text.count(mark) > 1:
            text = text.replace(mark, "")
        elif mark not in decimal:
            raise ValueError(
                f"the box's {column} is {cell}, in which {mark!r} may mark thousands or decimals. "
                "Save numbers without thousands separators, and with one or two decimals"
            )
    if not _NUMBER.fullmatch(text := text.replace(",", ".")):
        raise ValueError(f"the box's {column} is {cell[:40]!r}, which is not a number of pixels")
    return float(text)
