"""Teaching: annotations, and the references and labels that they leave."""

import operator
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, field_serializer, model_validator

from insignia.models.common import (
    ExternalId,
    Input,
    LabelName,
    absent,
)

Corners = Annotated[list[tuple[float, float]], Field(min_length=4, max_length=4)]


class LabelledBox(Input):
    """A region in pixels of the image as a viewer shows it."""

    label: LabelName | None = Field(default=None, description="Left out only in a counter-example.")
    x: float
    y: float
    width: float = Field(gt=0)
    height: float = Field(gt=0)
    polygon: Corners | None = Field(
        default=None,
        exclude_if=absent,
        description="The thing's four corners, in the order in which a recognition gives them.",
    )

    def upright(self) -> Self:
        """Without its polygon."""
        return self.model_copy(update={"polygon": None})


class Annotation(Input):
    """What a reference shows."""

    labels: list[LabelName] = Field(default=[], description="Shown somewhere in the image.")
    boxes: list[LabelledBox] = Field(default=[], description="Learn only these regions.")
    background: bool = Field(default=False, description="A counter-example, which shows no label.")
    metadata: dict[str, Any] = Field(default={}, description="Filters read it.")
    external_id: ExternalId | None = Field(
        default=None, exclude_if=absent, description="The user's own id. By itself, it is the label too."
    )

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        self.labels = list(dict.fromkeys(self.labels))
        if self.external_id and not (self.labels or self.boxes or self.background):
            self.labels = [self.external_id]
        if self.background and self.all_labels:
            raise ValueError("a counter-example shows no label: send either background=true or labels")
        if not self.background and not (self.labels or self.boxes):
            raise ValueError(
                "say what the file shows: send label, boxes or background=true, or an external_id"
            )
        if not self.background and any(box.label is None for box in self.boxes):
            raise ValueError("each box needs a label, unless background=true marks it as a counter-example")
        return self

    @property
    def all_labels(self) -> list[str]:
        """The labels of the whole image and of its boxes, each once."""
        return list(dict.fromkeys([*self.labels, *(box.label for box in self.boxes if box.label)]))


class Taught(BaseModel):
    id: str
    external_id: str | None = None
    replaced: bool = Field(default=False, description="It took the place of one with this external id.")
    labels: list[str]
    descriptors: int
    warnings: list[str] = []
    keypoints: list[tuple[float, float, float]] = Field(
        default=[], description="A sample of x, y, size learnt."
    )


class Reference(BaseModel):
    id: str
    external_id: str | None = None
    labels: list[str] = Field(description="Every label that it shows, those of its boxes too.")
    whole_labels: list[str] = Field(default=[], description="Those that are taught on the whole image.")
    boxes: list[LabelledBox] = []
    polygons: list[Corners | None] = Field(default=[], description="Of each box, its polygon or null.")
    background: bool = False
    metadata: dict[str, Any] = {}
    filename: str | None = None
    source: str | None = Field(default=None, description="The list and the path that it was imported from.")
    sha256: str = Field(default="", description="Of its file.")
    media_type: str
    width: float = Field(description="Pixels; for a sound, seconds.")
    height: float = Field(description="Pixels; for a sound, 0.")
    descriptors: int
    created_at: datetime
    learned_by: str | None = Field(default=None, description="The job that cut it from an unlabelled photo.")
    learned_from: str | None = Field(default=None, description="Then: your reference whose thing it shows.")
    learned_score: float | None = Field(default=None, description="Then: how sure that job was.")

    # Older clients refuse a box with a field that they do not know, so polygons travel beside the boxes.
    @field_serializer("boxes")
    def _upright(self, boxes: list[LabelledBox]) -> list[LabelledBox]:
        return [box.upright() for box in boxes]

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for box, polygon in zip(self.boxes, self.polygons, strict=False):
            box.polygon = polygon
        self.polygons = [box.polygon for box in self.boxes]
        boxed = {box.label for box in self.boxes}
        self.whole_labels = self.whole_labels or [label for label in self.labels if label not in boxed]
        return self

    @property
    def annotation(self) -> Annotation:
        """What teaches this reference again."""
        return Annotation(
            labels=self.whole_labels,
            boxes=self.boxes,
            background=self.background,
            metadata=self.metadata,
            external_id=self.external_id,
        )


class EditedReference(Reference):
    warnings: list[str] = Field(
        default=[], exclude_if=operator.not_, description="As teaching gives them, if any."
    )


class ReferenceEdit(Input):
    """Any of `labels`, `boxes` and `background` says anew what the reference shows."""

    labels: list[LabelName] | None = Field(default=None, description="Every label, as a reference has them.")
    whole_labels: list[LabelName] | None = Field(
        default=None, description="In place of `labels`: exactly those to teach on the whole image."
    )
    boxes: list[LabelledBox] | None = None
    background: bool | None = None
    metadata: dict[str, Any] | None = None
    external_id: ExternalId | None = Field(default=None, exclude_if=absent, description="Null removes it.")


class Label(BaseModel):
    id: str
    name: str
    external_id: str | None = None
    references: int
    sample: str | None = Field(default=None, description="The id of one of its references, for a thumbnail.")
    sample_box: LabelledBox | None = Field(default=None, description="Where the sample shows it, if boxed.")
    metadata: dict[str, Any] = Field(default={}, description="Handed back whenever the label is recognised.")

    @field_serializer("sample_box")
    def _upright(self, box: LabelledBox | None) -> LabelledBox | None:
        return box and box.upright()


class EditedLabel(Label):
    warnings: list[str] = Field(
        default=[], exclude_if=operator.not_, description="What a merge could not keep, if anything."
    )


class LabelRecord(Input):
    """What teaching or a list says of a label. A known `external_id` under another name renames it."""

    name: LabelName
    external_id: ExternalId | None = None
    metadata: dict[str, Any] | None = Field(default=None, description="In place of all that it has.")
    fields: dict[str, Any] = Field(default={}, description="Keys of its metadata to set. The others stay.")
    renames: bool = Field(default=True, exclude_if=bool, description="False for a name looked up by the id.")

    def metadata_over(self, stored: dict[str, Any] | None) -> dict[str, Any]:
        return ((stored or {}) if self.metadata is None else self.metadata) | self.fields


class LabelEdit(Input):
    """What is left out stays."""

    name: LabelName | None = Field(default=None, description="The name of another label merges the two.")
    metadata: dict[str, Any] | None = None
    external_id: ExternalId | None = Field(default=None, exclude_if=absent, description="Null removes it.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.name is None and self.metadata is None and "external_id" not in self.model_fields_set:
            raise ValueError("say what to change: send name, metadata or external_id")
        return self


class Atom(BaseModel):
    """A patch of a reference that the classifier leans on."""

    reference: str
    x: float
    y: float
    width: float
    height: float
    weight: float
    image: str = Field(description="The patch, as a data URL.")
