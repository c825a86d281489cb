"""insignia.json: the list of an export, which holds all that a collection knows of each reference."""

import json
from collections.abc import Callable, Iterable
from typing import Any, Literal

from pydantic import BaseModel

from insignia.datasets.samples import Listing, Sample, skip
from insignia.models import Annotation, CollectionSettings

NAME = "insignia.json"


class _Entry(Annotation):
    path: str
    filename: str | None = None


class _File(BaseModel):
    insignia: Literal[1]  # the format's version
    collection: CollectionSettings | None = None
    references: list[dict[str, Any]]


def write(samples: Iterable[Sample], settings: CollectionSettings | None = None) -> bytes:
    """One reference a line, so that it reads and compares well."""
    entries = (
        {"path": sample.path, "filename": sample.name, **sample.annotation.model_dump(exclude_defaults=True)}
        for sample in samples
    )
    lines = ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)
    collection = settings.model_dump_json() if settings else "null"
    text = f'{{"insignia": 1, "collection": {collection}, "references": [\n{lines}\n]}}\n'
    return text.encode(errors="backslashreplace")  # which is also JSON's escape for a lone surrogate


def read(document: Any, name: str, find: Callable[[str], str | None]) -> Listing:
    file = _File.model_validate(document)
    listing = Listing(settings=file.collection)
    for fields in file.references:
        try:
            entry = _Entry.model_validate(fields)
            if not (path := find(entry.path)):
                raise ValueError("there is no such file")
            annotation = Annotation(**{field: getattr(entry, field) for field in Annotation.model_fields})
            listing.samples.append(Sample(path, annotation, filename=entry.filename))
        except ValueError as error:
            listing.skipped.append(skip(str(fields.get("path", name)), error))
    return listing
