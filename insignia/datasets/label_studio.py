"""Label Studio's own JSON: a list of tasks, whose regions are in percent of the image."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, TypeAdapter

from insignia.datasets.boxes import around, pairs, turned
from insignia.datasets.samples import MISSING, Gatherer, Listing, explain, number, skip
from insignia.models import clean_label

_POINTS, _LABELS = TypeAdapter(list[tuple[float, float]]), TypeAdapter(list[str])


class _Result(BaseModel):
    type: str
    value: dict[str, Any] = {}
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool = False


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = []


def read(document: Any, find: Callable[[str], str | None]) -> Listing:
    """A task counts by its last annotation. One that was submitted empty is a counter-example."""
    gatherer = Gatherer()
    for task in TypeAdapter(list[_Task]).validate_python(document):
        written = str(task.data.get("image") or next(iter(task.data.values()), ""))
        submitted = [each for each in task.annotations if not each.was_cancelled]
        if not (path := find(written)) or not submitted:
            gatherer.skipped.append(skip(path or written, "Its task is not annotated." if path else MISSING))
            continue
        if not submitted[-1].result:
            gatherer.add_empty(path)
        for position, result in enumerate(submitted[-1].result, 1):
            try:
                _add(gatherer, path, result)
            except ValueError as error:
                gatherer.skipped.append(skip(path, f"Region {position}: {explain(error)}"))
    return gatherer.listing()


def _add(gatherer: Gatherer, path: str, result: _Result) -> None:
    value, box, polygon = result.value, None, None
    across, down = (result.original_width or 0) / 100, (result.original_height or 0) / 100
    if result.type == "rectanglelabels":
        x, y, width, height = (number(value.get(side), side) for side in ("x", "y", "width", "height"))
        degrees = number(value.get("rotation", 0), "rotation")
        box, polygon = turned((x * across, y * down, width * across, height * down), degrees, pivot=(0, 0))
    elif result.type == "polygonlabels":
        points = _POINTS.validate_python(value.get("points"))
        box = around(pairs([side for x, y in points for side in (x * across, y * down)]))
    elif result.type != "choices":
        raise ValueError(f"the type {result.type[:40]!r} is not read. Use rectangles, polygons or choices")
    if box:
        gatherer.declare_size(path, result.original_width, result.original_height)
    for label in _LABELS.validate_python(value.get(result.type) or [""]):
        gatherer.add(path, clean_label(label), box, polygon=polygon)
