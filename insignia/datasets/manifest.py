"""insignia.json: the list of an export, which holds all that a collection knows of each reference."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from insignia.datasets.samples import Listing, Sample, skip
from insignia.models import Annotation, CollectionSettings, LabelName

NAME = "insignia.json"

_Side = Annotated[float, Field(ge=1)]
_OWN = ("size", "relative", "box_lines")


class _Entry(Annotation):
    """All but the first two are for the parts of a large import, whose lists were read by the client."""

    path: str
    filename: str | None = None
    size: tuple[_Side, _Side] | None = None
    relative: bool = False
    box_lines: tuple[int | None, ...] = ()


class _File(BaseModel):
    insignia: Literal[1]  # the format's version
    collection: CollectionSettings | None = None
    labels: dict[LabelName, dict[str, Any]] = {}  # their metadata
    references: list[dict[str, Any]]


def write(
    samples: Iterable[Sample],
    settings: CollectionSettings | None = None,
    labels: Mapping[str, dict[str, Any]] | None = None,
) -> bytes:
    """One reference a line, so that it reads and compares well."""
    entries = (
        {"path": sample.path, "filename": sample.name, **sample.annotation.model_dump(exclude_defaults=True)}
        | {name: value for name in _OWN if sample.annotation.boxes and (value := getattr(sample, name))}
        for sample in samples
    )
    lines = ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)
    collection = settings.model_dump_json() if settings else "null"
    about = f'"labels": {json.dumps(labels, ensure_ascii=False)}, ' if labels else ""
    text = f'{{"insignia": 1, "collection": {collection}, {about}"references": [\n{lines}\n]}}\n'
    return text.encode(errors="backslashreplace")  # which is also JSON's escape for a lone surrogate


def read(document: Any, name: str, find: Callable[[str], str | None]) -> Listing:
    file = _File.model_validate(document)
    listing = Listing(settings=file.collection, label_metadata=file.labels)
    for fields in file.references:
        try:
            entry = _Entry.model_validate(fields)
            if not (path := find(entry.path)):
                raise ValueError("there is no such file")
            annotation = Annotation(**{field: getattr(entry, field) for field in Annotation.model_fields})
            if entry.box_lines and len(entry.box_lines) != len(entry.boxes):
                raise ValueError("box_lines has one number for each box")
            own = {name: getattr(entry, name) for name in _OWN}
            listing.samples.append(Sample(path, annotation, filename=entry.filename, **own))
        except ValueError as error:
            listing.skipped.append(skip(str(fields.get("path", name)), error))
    return listing
