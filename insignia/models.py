"""What travels over HTTP: shared by the service, its workers and the client."""

import operator
import re
import unicodedata
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_serializer, model_validator

MAX_LABEL_LENGTH = 200
DEFAULT_THRESHOLD = 0.5

FeatureScheme = Literal["sift", "dense-sift", "color-sift", "deep", "audio"]
Encoding = Literal["snn", "bow", "lsc", "vlad", "fisher", "bossanova", "bossanova+fisher", "rbm"]
Method = Literal["auto", "vote", "snn"]
Detail = Literal["fine", "coarse"]
Truncation = Literal["labels", "places", "resolution", "references", "network"]
Role = Literal["recognize", "read", "write"]
JobKind = Literal["import", "train", "prune", "embed", "scan"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Corners = Annotated[list[tuple[float, float]], Field(min_length=4, max_length=4)]
Filter = dict[str, list[str]]  # metadata: one of a key's values must hold, for every key
Item = TypeVar("Item")


def clean_label(text: str) -> str:
    """The label as it is stored: trimmed and NFC-normalised. Raises ValueError if it cannot be one."""
    return _clean(text, "a label")


def clean_external_id(text: str) -> str:
    """Like a label, since it may serve as one."""
    return _clean(text, "an external id")


def _clean(text: str, what: str) -> str:
    name = unicodedata.normalize("NFC", text.strip())
    if not 1 <= len(name) <= MAX_LABEL_LENGTH:
        raise ValueError(f"{what} has 1 to {MAX_LABEL_LENGTH} characters, and this one has {len(name)}")
    if any(character == "\0" or unicodedata.category(character) == "Cs" for character in name):
        raise ValueError(f"{what} is Unicode text, without NUL characters or lone surrogates")
    return name


def _absent(value: object) -> bool:
    """For optional fields of inputs, which are left out where unused: older programs refuse fields that
    they do not know, and the store finds a repeated annotation by its digest."""
    return value is None


LabelName = Annotated[str, AfterValidator(clean_label)]
ExternalId = Annotated[str, AfterValidator(clean_external_id)]


class Input(BaseModel):
    """Sent by a client: a misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(
        default=None, description="Pass as `cursor` for the next page; null on the last."
    )


class Problem(BaseModel):
    """An error, as RFC 9457 lays it out."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause and the remedy.")
    request_id: str | None = None


# Teaching


class LabelledBox(Input):
    """A region in pixels of the image as a viewer shows it."""

    label: LabelName | None = Field(default=None, description="Left out only in a counter-example.")
    x: float
    y: float
    width: float = Field(gt=0)
    height: float = Field(gt=0)
    polygon: Corners | None = Field(
        default=None,
        exclude_if=_absent,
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
    metadata: dict[str, Any] = {}
    external_id: ExternalId | None = Field(
        default=None, exclude_if=_absent, description="The user's own id. By itself, it is the label too."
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
    media_type: str
    width: float = Field(description="Pixels; for a sound, seconds.")
    height: float = Field(description="Pixels; for a sound, 0.")
    descriptors: int
    created_at: datetime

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
    external_id: ExternalId | None = None


class Label(BaseModel):
    id: str
    name: str
    references: int
    sample: str | None = Field(default=None, description="The id of one of its references, for a thumbnail.")
    sample_box: LabelledBox | None = Field(default=None, description="Where the sample shows it, if boxed.")
    metadata: dict[str, Any] = Field(default={}, description="Handed back whenever the label is recognised.")

    @field_serializer("sample_box")
    def _upright(self, box: LabelledBox | None) -> LabelledBox | None:
        return box and box.upright()


class LabelEdit(Input):
    """What is left out stays."""

    name: LabelName | None = Field(default=None, description="The name of another label merges the two.")
    metadata: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.name is None and self.metadata is None:
            raise ValueError("say what to change: send name or metadata")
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


# Recognising


class RecognizeOptions(Input):
    threshold: float = Field(default=DEFAULT_THRESHOLD, ge=0, le=1)
    limit: int = Field(default=10, ge=1)
    labels: list[LabelName] = []
    saliency: bool = True
    method: Method = "auto"
    explain: bool = False
    detail: Detail = "fine"
    region: tuple[float, float, float, float] | None = Field(
        default=None, description="Search only here: x, y, width, height."
    )
    filter: Filter = {}
    metadata: bool = False


class Box(BaseModel):
    x: float
    y: float
    width: float
    height: float
    score: float
    polygon: list[tuple[float, float]] | None = Field(
        default=None, description="The tilted outline, if known."
    )
    mirrored: bool = Field(default=False, description="The thing is seen flipped.")


class Segment(BaseModel):
    """A stretch of a recording, in seconds."""

    start: float
    end: float
    score: float


class Match(BaseModel):
    reference: str
    external_id: str | None = None
    metadata: dict[str, Any] | None = Field(default=None, description="The reference's, with `metadata`.")
    inliers: int
    pairs: list[tuple[float, float, float, float]] | None = Field(
        default=None, description="With `explain`: query x, query y, reference x, reference y."
    )


class LabelResult(BaseModel):
    label: str
    score: float = Field(description="The label's own confidence, 0 to 1.")
    metadata: dict[str, Any] = Field(default={}, description="The label's own.")
    boxes: list[Box] = []
    segments: list[Segment] = []
    saliency: str | None = Field(
        default=None, description="A greyscale PNG over the whole query, as a data URL."
    )
    matches: list[Match] = []


class Recognition(BaseModel):
    width: int | None = None
    height: int | None = None
    duration: float | None = Field(default=None, description="Seconds, for a sound.")
    method: str
    labels: list[LabelResult] = Field(description="Best first.")
    truncated: list[Truncation] = Field(default=[], description="What a limit left out, if anything.")
    timings_ms: dict[str, float] = {}


class FoundReference(BaseModel):
    id: str
    external_id: str | None = None
    labels: list[str] = []
    score: float
    boxes: list[Box] = Field(default=[], description="Where the query shows it.")
    segments: list[Segment] = []
    metadata: dict[str, Any] | None = Field(default=None, description="With `metadata`.")


class SearchResult(BaseModel):
    width: int | None = None
    height: int | None = None
    duration: float | None = Field(default=None, description="Seconds, for a sound.")
    references: list[FoundReference] = Field(description="Best first.")
    truncated: list[Truncation] = Field(default=[], description="What a limit left out, if anything.")
    timings_ms: dict[str, float] = {}


# Collections and jobs


class LabelFigures(BaseModel):
    label: str
    references: int
    precision: float
    recall: float


class Confusion(BaseModel):
    label: str
    mistaken_for: str
    count: int


class TrainResult(BaseModel):
    """Cross-validated figures of a classifier."""

    model_config = ConfigDict(extra="allow")

    top1: float | None = None
    labels: list[LabelFigures] = []
    confusions: list[Confusion] = []
    voted_labels: int = Field(
        default=0, description="Labels with too few references to train, which stay on voting."
    )
    mirror: bool = Field(default=False, description="The references were also learnt flipped.")
    cross_validated: bool = Field(
        default=True, description="False where these files also chose what pruning kept: they are too high."
    )


class PruneRound(BaseModel):
    atoms: int
    descriptors: int
    top1: float | None = None


class PruneResult(BaseModel):
    model_config = ConfigDict(extra="allow")

    rounds: list[PruneRound] = []
    held_out: int = Field(
        default=0, description="Files that had no say in the selection, on which `top1` is measured."
    )


class Skipped(BaseModel):
    path: str
    line: int | None = None
    cause: str


class ImportResult(BaseModel):
    model_config = ConfigDict(extra="allow")

    imported: int = 0
    existing: int = 0
    replaced: int = Field(default=0, description="Of the imported, those whose external id was in use.")
    skipped: list[Skipped] = []
    labels: dict[str, int] = Field(default={}, description="Files of each of the 100 labels with the most.")
    remaining: int = Field(default=0, description="Files not reached: while it runs, or if it was stopped.")
    warnings: list[str] = Field(default=[], description="Files that the list leaves out; ignored columns.")


class TrainedModel(BaseModel):
    trained_at: datetime
    changes: int = Field(description="References taught, edited or deleted since training.")
    figures: TrainResult | None = None
    pruned: bool = False


class CollectionSettings(Input):
    features: FeatureScheme = "sift"
    encoding: Encoding = "snn"
    threshold: float | None = Field(default=None, ge=0, le=1, exclude_if=_absent)
    network: bool | None = Field(default=None, exclude_if=_absent)


class CollectionEdit(Input):
    """What is left out stays."""

    threshold: float | None = Field(default=None, ge=0, le=1)
    network: bool | None = None


class Collection(BaseModel):
    name: str
    features: str
    encoding: str
    references: int
    labels: int
    descriptors: int
    index_bytes: int
    created_at: datetime
    model: TrainedModel | None = None
    threshold: float = Field(default=DEFAULT_THRESHOLD, description="For requests that name none.")
    network: bool = Field(default=False, description="The neural network gives a second opinion.")


class TrainOptions(Input):
    mirror: bool = Field(default=False, description="Also learn each reference flipped left to right.")


class PruneOptions(Input):
    """How much to keep: give one of the two."""

    atoms: int | None = Field(default=None, ge=1, le=2**53)
    descriptors: int | None = Field(default=None, ge=1, le=2**53)

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.atoms is None) == (self.descriptors is None):
            raise ValueError("say how much to keep: send either atoms or descriptors")
        return self


class Job(BaseModel):
    id: str
    kind: str = Field(description="import, train, prune, embed or scan.")
    collection: str
    filename: str | None = Field(default=None, description="Of the upload of an import or a scan.")
    status: JobStatus
    progress: float = Field(description="0 to 1.")
    message: str | None = Field(default=None, description="What it is doing now.")
    result: dict[str, Any] | None = Field(
        default=None, description="What it did, such as an ImportResult, TrainResult or PruneResult."
    )
    error: str | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None


class EditedCollection(Collection):
    job: Job | None = Field(default=None, description="The job that embeds the references, if one began.")


# Keys


def _pattern(text: str) -> str:
    """Few stars, since the time to match grows with the power of their number."""
    if not re.fullmatch(r"[\w.*-]{1,64}", text := text.strip()) or text.count("*") > 2:
        raise ValueError(
            f"{text[:80]!r} names no collections: use 1 to 64 letters, digits, '_', '-' or '.', "
            "and up to two '*' for any text"
        )
    return text


class KeySettings(Input):
    name: Annotated[str, AfterValidator(lambda text: _clean(text, "a name"))]
    role: Role
    collections: list[Annotated[str, AfterValidator(_pattern)]] = Field(
        min_length=1, max_length=100, description="Names, or patterns in which `*` stands for any text."
    )


class Key(BaseModel):
    id: str
    name: str
    role: Role
    collections: list[str]
    created_at: datetime


class NewKey(Key):
    key: str = Field(description="The secret. It is never shown again.")


class Access(BaseModel):
    """What the caller may do."""

    role: Role | Literal["admin"]
    keyed: bool = Field(description="Whether the service asks for keys at all.")
    collections: list[str] = Field(default=["*"], description="Names and patterns.")
    name: str | None = Field(default=None, description="Of the key, if it was made with `POST /v1/keys`.")


class Health(BaseModel):
    status: str
    version: str
