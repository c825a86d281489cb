"""Results of many files, written for other programs: a CSV, COCO results, or drawn images."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from insignia import drawing
from insignia.models import Box, Recognition
from insignia.result import Result

COLUMNS = (
    *("path", "label", "score", "x", "y", "width", "height", "start", "end"),
    *("image_width", "image_height", "share", "mirrored", "external_id", "truncated", "label_external_id"),
)

# A spreadsheet that splits on semicolons or tabs starts a cell after those too.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@＝＋－＠])")


class Writer(Protocol):
    def __call__(self, path: str, result: Result, /) -> None: ...


def inert(text: str) -> str:
    """With an apostrophe before whatever a spreadsheet would run as a formula."""
    return _FORMULA.sub(r"\1'", text)


def rows(path: str, result: Recognition) -> Iterator[dict[str, Any]]:
    """The cells of `COLUMNS` for each box or segment. A file with no label has a row with an empty label."""
    file = {"path": inert(path), "image_width": result.width, "image_height": result.height}
    file["truncated"] = " ".join(result.truncated)
    if not result.labels:
        yield file
    for label in result.labels:
        best = label.matches[0].external_id if label.matches else None
        cells = {**file, "label": inert(label.label), "score": label.score, "external_id": inert(best or "")}
        cells["label_external_id"] = inert(label.external_id or "")
        places = [_box_cells(box, result) for box in label.boxes] + [dict(each) for each in label.segments]
        yield from (cells | place for place in places or [{}])


def _box_cells(box: Box, result: Recognition) -> dict[str, Any]:
    share = box.width * box.height / ((result.width or 1) * (result.height or 1))
    return box.model_dump(exclude={"polygon"}) | {
        "share": f"{share:.6f}",
        "mirrored": json.dumps(box.mirrored),
    }


@contextmanager
def csv_writer(target: Path) -> Iterator[Writer]:
    # Without the byte-order mark, Excel does not read the file as UTF-8.
    with target.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        table = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
        table.writeheader()
        yield lambda path, result: table.writerows(rows(path, result))


@contextmanager
def coco_writer(
    target: Path, image_ids: Mapping[str, int | str], category_ids: Mapping[str, int | str]
) -> Iterator[Writer]:
    """A list of detections. Files and labels that have no id are numbered from 1, or on from the last id."""
    images, categories = _Numbering(image_ids), _Numbering(category_ids)
    detections: list[str] = []

    def write(path: str, result: Result) -> None:
        image = images[path]
        for label in result.labels:
            for box in label.boxes:
                ids = {"image_id": image, "category_id": categories[label.label]}
                found = {"bbox": [box.x, box.y, box.width, box.height], "score": box.score}
                detections.append(json.dumps({**ids, **found, "file_name": path, "category": label.label}))

    with target.open("w", encoding="ascii") as file:
        try:
            yield write
        finally:
            file.write("[\n" + ",\n".join(detections) + "\n]\n")


def picture_writer(folder: Path, inputs: Iterable[Path] = ()) -> Writer:
    """A PNG for each file, under its name. None overwrites another of this run, or one of the `inputs`."""
    folder.mkdir(parents=True, exist_ok=True)
    home = folder.resolve()
    taken = {path.name.casefold() for path in inputs if path.parent.resolve() == home}
    suffixes: dict[str, Iterator[int]] = {}

    def write(path: str, result: Result) -> None:
        stem = Path(path).stem
        name = f"{stem}.png"
        while name.casefold() in taken:
            name = f"{stem}-{next(suffixes.setdefault(stem.casefold(), count(2)))}.png"
        taken.add(name.casefold())
        (folder / name).write_bytes(drawing.png(result.draw()))

    return write


class _Numbering(dict[str, Any]):
    def __init__(self, known: Mapping[str, int | str]) -> None:
        super().__init__(known)
        self._free = count(max((id for id in known.values() if isinstance(id, int)), default=0) + 1)

    def __missing__(self, name: str) -> int:
        self[name] = id = next(self._free)
        return id
