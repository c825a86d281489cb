"""What callers hand to the client's methods, as the paths, queries and bodies of requests."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from insignia import filters
from insignia.errors import Invalid
from insignia.models import Job, LabelledBox
from insignia.protocol import route

Labels = str | Iterable[str]
Boxes = Iterable[LabelledBox | Mapping[str, Any]]
Region = Sequence[float] | str  # x, y, width, height
Filters = Mapping[str, Any] | str | Iterable[str]  # {"shop": ["north", "west"]}, or "shop:north"


def in_collection(collection: str, *parts: str) -> str:
    return route("collections", collection, *parts)


def job_route(job: Job | str, *parts: str) -> str:
    return route("jobs", job if isinstance(job, str) else job.id, *parts)


def label_list(labels: Labels) -> list[str]:
    return [labels] if isinstance(labels, str) else list(labels)


def box_list(boxes: Boxes) -> list[dict[str, Any]]:
    return [box.model_dump() if isinstance(box, LabelledBox) else dict(box) for box in boxes]


def filter_terms(filter: Filters) -> list[str]:
    if not isinstance(filter, Mapping):
        return label_list(filter)
    terms = []
    for key, held in filter.items():
        values = json.loads(as_json(list(held) if isinstance(held, set | frozenset) else held))
        # With no term at all, the filter would let everything through.
        if values == [] or ":" in key:
            raise Invalid(f"filter: the key {key!r} needs at least one value, and a name without a colon.")
        terms += [
            f"{key}:{filters.text(each)}" for each in (values if isinstance(values, list) else [values])
        ]
    return terms


def recognition_params(
    *, label: Labels = (), region: Region | None = None, filter: Filters = (), **plain: Any
) -> dict[str, Any]:
    """The query of a recognition, a search or a scan."""
    if not (region is None or isinstance(region, str)):
        region = ",".join(str(float(number)) for number in region)
    return {**plain, "label": label_list(label), "region": region, "filter": filter_terms(filter)}


def printable(filename: str) -> str:
    return "".join(character for character in filename if character.isprintable()) or "upload"


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def as_json(value: Any) -> str:
    """Coordinates often come as numpy's numbers, which `json` does not know."""
    return json.dumps(value, default=lambda other: other.tolist() if hasattr(other, "tolist") else str(other))
