"""insignia.json: the list of an export, which holds all that a collection knows of each reference."""

import json
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, FailFast, Field

from insignia.datasets.samples import Listing, Sample, skip
from insignia.models import Annotation, CollectionSettings, LabelName, LabelRecord
from insignia.models.common import appearance

NAME = "insignia.json"

_Side = Annotated[float, Field(gt=0)]
_OWN = ("size", "relative", "box_lines", "as_drawn", "source", "stored")


class _Entry(Annotation):
    """The fields after `size` are for the parts of a large import, whose lists were read by the client."""

    path: str
    filename: str | None = None
    size: tuple[_Side, _Side] | None = None
    relative: bool = False
    box_lines: tuple[int | None, ...] = ()
    as_drawn: bool = False
    source: str | None = Field(default=None, max_length=1000, pattern=r"^[^\x00]*$")
    stored: str | None = Field(default=None, max_length=100)


class _File(BaseModel):
    insignia: Literal[1, 2]  # the format's version
    collection: CollectionSettings | None = None
    decisive: bool = False
    labels: Annotated[list[LabelRecord], Field(fail_fast=True)] | dict[LabelName, dict[str, Any]] = []
    references: Annotated[list[dict[str, Any]], FailFast()]


def write(
    samples: Iterable[Sample],
    settings: CollectionSettings | None = None,
    labels: Iterable[LabelRecord] = (),
    decisive: bool = False,
) -> bytes:
    """One label or reference a line, so that it reads and compares well."""

    def lines(entries: Iterable[dict[str, Any]]) -> str:
        return "[" + ",".join(f"\n{json.dumps(entry, ensure_ascii=False)}" for entry in entries) + "\n]"

    references = lines(
        {"path": sample.path, "filename": sample.name, **sample.annotation.model_dump(exclude_defaults=True)}
        | {name: value for name in _OWN if (value := getattr(sample, name))}
        for sample in samples
    )
    records = lines(label.model_dump(exclude_defaults=True) for label in labels)
    head = (
        f'"collection": {settings.model_dump_json() if settings else "null"}'
        + ', "decisive": true' * decisive
    )
    text = f'{{"insignia": 2, {head}, "labels": {records}, "references": {references}}}\n'
    return text.encode(errors="backslashreplace")  # which is also JSON's escape for a lone surrogate


def read(document: Any, name: str, find: Callable[[str], str | None]) -> Listing:
    file = _File.model_validate(document)
    labels = file.labels
    if isinstance(labels, dict):  # Version 1 has only their metadata.
        labels = [LabelRecord(name=label, metadata=metadata) for label, metadata in labels.items()]
    listing = Listing(settings=file.collection, decisive=file.decisive, has_label_metadata=True)
    listing.labels = {appearance(label.name): label for label in labels}
    for fields in file.references:
        try:
            entry = _Entry.model_validate(fields)
            if not (path := entry.path if entry.stored else find(entry.path)):
                raise ValueError("there is no such file")
            annotation = Annotation(**{field: getattr(entry, field) for field in Annotation.model_fields})
            if entry.box_lines and len(entry.box_lines) != len(entry.boxes):
                raise ValueError("box_lines has one number for each box")
            own = {name: getattr(entry, name) for name in _OWN}
            own["as_drawn"] |= file.insignia == 1
            listing.samples.append(Sample(path, annotation, filename=entry.filename, **own))
        except ValueError as error:
            listing.skipped.append(skip(str(fields.get("path", name)), error))
            listing.failed.add(str(fields.get("external_id")))
    return listing
