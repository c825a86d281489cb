"""Label Studio's own JSON: a list of tasks, whose regions are in percent of the image."""

from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, FailFast, TypeAdapter

from insignia.datasets.boxes import around, pairs, turned
from insignia.datasets.finding import is_media_name
from insignia.datasets.samples import MISSING, Gatherer, Listing, explain, number, several, skip
from insignia.models import clean_label

_POINTS, _LABELS = TypeAdapter(list[tuple[float, float]]), TypeAdapter(list[str])
_REMARKS = ("relation", "textarea", "rating", "number", "datetime")


class _Result(BaseModel):
    """What one control of the form says. Those about one region share its `id`."""

    type: str
    id: Any = None
    to_name: str | None = None
    item_index: int | None = None
    value: dict[str, Any] = {}
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(BaseModel):
    result: Annotated[list[_Result], FailFast()] = []
    was_cancelled: bool = False


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: Annotated[list[_Annotation], FailFast()] = []


_TASKS: TypeAdapter[list[_Task]] = TypeAdapter(Annotated[list[_Task], FailFast()])


def read(document: Any, find: Callable[[str], str | None]) -> Listing:
    """A task counts by its last annotation."""
    gatherer = Gatherer()
    for task in _TASKS.validate_python(document):
        images = _images(task, find)
        submitted = [each for each in task.annotations if not each.was_cancelled]
        regions: dict[tuple[object, ...], list[_Result]] = defaultdict(list)
        for position, result in enumerate(submitted[-1].result if submitted else ()):
            if result.type not in _REMARKS:
                regions[str(result.id or position), result.to_name, result.item_index].append(result)
        unmarked = dict.fromkeys(images.values())
        for position, results in enumerate(regions.values(), 1):
            written = path = None
            try:
                unmarked.pop(written := _subject(images, results[0]), None)
                if not (path := find(written)):
                    raise ValueError(MISSING.removesuffix("."))
                _add(gatherer, path, results)
            except ValueError as error:
                shown = path or written or several(list(images.values()))
                gatherer.skipped.append(skip(shown, f"Region {position}: {explain(error)}"))
                unmarked = unmarked if written else {}
        for written in unmarked:
            if (path := find(written)) and submitted:
                gatherer.add_empty(path)
            else:
                gatherer.skipped.append(
                    skip(path or written, "Its task is not annotated." if path else MISSING)
                )
    return gatherer.listing()


def _images(task: _Task, find: Callable[[str], str | None]) -> dict[tuple[str, int | None], str]:
    """The task's files, by their field and by their position where that holds a list."""
    texts = {
        (name, at if isinstance(held, list) else None): text
        for name, held in task.data.items()
        for at, text in enumerate(held if isinstance(held, list) else [held])
        if isinstance(text, str)
    }
    named = {key: text for key, text in texts.items() if is_media_name(text.partition("?")[0]) or find(text)}
    return named or {("", None): str(task.data.get("image") or next(iter(texts.values()), ""))}


def _subject(images: dict[tuple[str, int | None], str], result: _Result) -> str:
    """A result names the form's tag, which mostly has the name of the field that it shows."""
    fitting = [key for key in images if key[1] in (None, result.item_index)]
    written = {images[key] for key in [key for key in fitting if key[0] == result.to_name] or fitting}
    if len(written or images) != 1:
        raise ValueError(
            f"the task has several images, and none in a field named {result.to_name!r:.40}. "
            "Name each Image tag as its field"
        )
    return next(iter(written or images.values()))


def _add(gatherer: Gatherer, path: str, results: list[_Result]) -> None:
    """A choice about a region is its label only if it has no other."""
    shape = next((each for each in results if each.type != "choices"), results[0])
    value, box, polygon = shape.value, None, None
    across, down = (shape.original_width or 0) / 100, (shape.original_height or 0) / 100
    if shape.type in ("rectanglelabels", "rectangle", "labels", "choices") and "height" in value:
        x, y, width, height = (number(value.get(side), side) for side in ("x", "y", "width", "height"))
        degrees = number(value.get("rotation", 0), "rotation")
        box, polygon = turned((x * across, y * down, width * across, height * down), degrees, pivot=(0, 0))
    elif shape.type in ("polygonlabels", "polygon", "labels", "choices") and "points" in value:
        points = _POINTS.validate_python(value["points"])
        box = around(pairs([side for x, y in points for side in (x * across, y * down)]))
    elif shape.type != "choices" or value.keys() - {"choices"}:
        raise ValueError(f"the type {shape.type[:40]!r} is not read. Use rectangles, polygons or choices")
    if box:
        gatherer.declare_size(path, shape.original_width, shape.original_height)

    def names(kind: str) -> list[str]:
        lists = (each.value.get(each.type) or [] for each in results if each.type.endswith(kind))
        return [name for listed in lists for name in _LABELS.validate_python(listed)]

    for label in names("labels") or names("choices") or [""]:
        gatherer.add(path, clean_label(label), box, polygon=polygon)
