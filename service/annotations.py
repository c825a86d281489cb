"""Annotations from a teaching form or an edit, checked against the limits before any work is queued."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from insignia.errors import Invalid
from insignia.models import Annotation, LabelledBox, ReferenceEdit
from insignia.models.references import LabelRecord
from service.problems import explain
from service.settings import Settings
from worker.limits import check_annotation, check_metadata

_BOXES = TypeAdapter(list[LabelledBox])
_METADATA = TypeAdapter(dict[str, Any])
_LABEL_KEY = "label_metadata."
_UNNAMED = "?"
Value = TypeVar("Value")


def from_form(
    settings: Settings,
    labels: list[str],
    boxes: str | None,
    background: bool,
    metadata: str | None,
    external_id: str | None,
) -> Annotation:
    return _checked(
        settings,
        [label for label in labels if label],  # an HTML form sends the inputs that were left empty
        _parse(_BOXES, "boxes", boxes or "[]"),
        background,
        _parse(_METADATA, "metadata", metadata or "{}"),
        external_id or None,
    )


def label_fields(external_id: str, metadata: str, form: Mapping[str, object]) -> LabelRecord:
    """What a form says of its label, whose name is not known yet."""
    fields = {name: value for name, value in form.items() if name.startswith(_LABEL_KEY)}
    for name, value in fields.items():
        if name == _LABEL_KEY or not isinstance(value, str):
            raise Invalid(f"{name[:80]}: send text under a key's name, such as label_metadata.price=2.50.")
    try:
        return LabelRecord(
            name=_UNNAMED,
            external_id=external_id or None,
            metadata=_parse(_METADATA, "label_metadata", metadata) if metadata else None,
            fields={name.removeprefix(_LABEL_KEY): value for name, value in fields.items() if value},
        )
    except ValidationError as error:
        raise Invalid("label_" + explain(error.errors())) from None


def label_record(settings: Settings, annotation: Annotation, said: LabelRecord) -> LabelRecord | None:
    """`said` under the name of the annotation's label, or None if it says nothing."""
    if said == LabelRecord(name=_UNNAMED):
        return None
    if (count := len(annotation.all_labels)) != 1:
        raise Invalid(
            f"label_external_id and label_metadata are of one label, and this reference has {count}. "
            "Leave them out, and set them with PATCH .../labels/{id}."
        )
    check_metadata(settings.options, said.metadata_over(None))
    return said.model_copy(update={"name": annotation.all_labels[0]})


def edited(settings: Settings, old: Annotation, edit: ReferenceEdit) -> Annotation:
    """What the edit leaves out stays, as far as it agrees with what the edit says."""
    metadata = old.metadata if edit.metadata is None else edit.metadata
    labels, boxes, background = _shows(old, edit)
    external_id = edit.external_id if "external_id" in edit.model_fields_set else old.external_id
    if not (labels or boxes or background):  # as in teaching, the external id would become the label
        raise Invalid("say what the file shows: send labels, boxes or background=true")
    return _checked(settings, labels, boxes, background, metadata, external_id)


def _shows(old: Annotation, edit: ReferenceEdit) -> tuple[list[str], list[LabelledBox], bool]:
    """The labels of the whole image, the boxes, and whether it is a counter-example."""
    if edit.labels is not None and edit.whole_labels is not None:
        raise Invalid("Send either labels or whole_labels, not both.")
    if (edit.labels, edit.whole_labels, edit.boxes) == (None,) * 3 and edit.background in (
        None,
        old.background,
    ):
        return old.labels, old.boxes, old.background
    names_labels = bool(edit.labels or edit.whole_labels) or any(box.label for box in edit.boxes or ())
    background = old.background and not names_labels if edit.background is None else edit.background
    sent = None if edit.boxes is None else _with_polygons(edit.boxes, old.boxes)
    if edit.whole_labels is not None:
        kept = old.boxes if background == old.background else []
        return edit.whole_labels, kept if sent is None else sent, background
    if edit.labels is not None:
        labels = edit.labels
    elif background:
        labels = []
    else:
        labels = old.all_labels if edit.boxes == [] else old.labels
    if sent is not None:
        boxes = sent
    else:
        boxes = _boxes_under(old.boxes, labels) if edit.labels is not None or background else old.boxes
    # `labels` names the boxes' labels too. One stays on the whole image as well only if it was on both.
    both = {box.label for box in old.boxes}.intersection(old.labels)
    if len(old.all_labels) == len(labels) == 1 and both:  # relabelled
        both.update(labels)
    boxed = {box.label for box in boxes} - both
    return [name for name in labels if name not in boxed], boxes, background


def _with_polygons(boxes: list[LabelledBox], old: list[LabelledBox]) -> list[LabelledBox]:
    """A box that has not moved keeps its polygon, unless the edit names one, or null."""
    polygons = {(box.x, box.y, box.width, box.height): box.polygon for box in old}
    return [
        box
        if "polygon" in box.model_fields_set
        else box.model_copy(update={"polygon": polygons.get((box.x, box.y, box.width, box.height))})
        for box in boxes
    ]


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
    external_id: str | None,
) -> Annotation:
    check_annotation(settings.options, len(labels), len(boxes), metadata)
    try:
        return Annotation(
            labels=labels, boxes=boxes, background=background, metadata=metadata, external_id=external_id
        )
    except ValidationError as error:
        raise Invalid(explain(error.errors())) from None
