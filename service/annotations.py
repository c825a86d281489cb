"""Annotations from a teaching form or an edit, checked against the limits before any work is queued."""

from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from insignia.errors import Invalid
from insignia.models import Annotation, LabelledBox, ReferenceEdit
from service.problems import explain
from service.settings import Settings
from worker.limits import check_annotation

_BOXES = TypeAdapter(list[LabelledBox])
_METADATA = TypeAdapter(dict[str, Any])
Value = TypeVar("Value")


def from_form(
    settings: Settings, labels: list[str], boxes: str | None, background: bool, metadata: str | None
) -> Annotation:
    return _checked(
        settings,
        [label for label in labels if label],  # an HTML form sends the inputs that were left empty
        _parse(_BOXES, "boxes", boxes or "[]"),
        background,
        _parse(_METADATA, "metadata", metadata or "{}"),
    )


def edited(settings: Settings, old: Annotation, edit: ReferenceEdit) -> Annotation:
    """What the edit leaves out stays, as far as it agrees with what the edit says."""
    metadata = old.metadata if edit.metadata is None else edit.metadata
    if edit.labels is None and edit.boxes is None and edit.background in (None, old.background):
        return _checked(settings, old.labels, old.boxes, old.background, metadata)
    names_labels = bool(edit.labels) or any(box.label for box in edit.boxes or ())
    background = old.background and not names_labels if edit.background is None else edit.background
    if edit.labels is not None:
        labels = edit.labels
    elif background:
        labels = []
    else:
        labels = old.all_labels if edit.boxes == [] else old.labels
    if edit.boxes is not None:
        boxes = edit.boxes
    else:
        boxes = _boxes_under(old.boxes, labels) if edit.labels is not None or background else old.boxes
    boxed = {box.label for box in boxes}
    return _checked(settings, [name for name in labels if name not in boxed], boxes, background, metadata)


def _boxes_under(boxes: list[LabelledBox], labels: list[str]) -> list[LabelledBox]:
    """The boxes of the labels that stay. If none stays, one new label (or none) takes them all over."""
    kept = [box for box in boxes if box.label in labels]
    if kept or len(labels) > 1:
        return kept
    return [box.model_copy(update={"label": labels[0] if labels else None}) for box in boxes]


def _parse(adapter: TypeAdapter[Value], field: str, text: str) -> Value:
    try:
        return adapter.validate_json(text.removeprefix("\ufeff"))  # as Notepad saves it
    except ValidationError as error:
        raise Invalid(explain(error.errors(), field)) from None


def _checked(
    settings: Settings,
    labels: list[str],
    boxes: list[LabelledBox],
    background: bool,
    metadata: dict[str, Any],
) -> Annotation:
    check_annotation(settings.options, len(labels), len(boxes), metadata)
    try:
        return Annotation(labels=labels, boxes=boxes, background=background, metadata=metadata)
    except ValidationError as error:
        raise Invalid(explain(error.errors())) from None
