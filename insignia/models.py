"""What travels over HTTP: shared by the service, its workers and the client."""

import unicodedata
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

MAX_LABEL_LENGTH = 200

FeatureScheme = Literal["sift", "dense-sift", "color-sift", "deep", "audio"]
Encoding = Literal["snn", "bow", "lsc", "vlad", "fisher", "bossanova", "bossanova+fisher", "rbm"]
Method = Literal["auto", "vote", "snn"]
JobKind = Literal["import", "train", "prune"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Item = TypeVar("Item")


def clean_label(text: str) -> str:
    """The label as it is stored: trimmed and NFC-normalised. Raises ValueError if it cannot be one."""
    label = unicodedata.normalize("NFC", text.strip())
    if not 1 <= len(label) <= MAX_LABEL_LENGTH:
        raise ValueError(f"a label has 1 to {MAX_LABEL_LENGTH} characters, and this one has {len(label)}")
    if any(character == "\0" or unicodedata.category(character) == "Cs" for character in label):
        raise ValueError("a label is Unicode text, without NUL characters or lone surrogates")
    return label


LabelName = Annotated[str, AfterValidator(clean_label)]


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


class Annotation(Input):
    """What a reference shows."""

    labels: list[LabelName] = Field(default=[], description="Shown somewhere in the image.")
    boxes: list[LabelledBox] = Field(default=[], description="Learn only these regions.")
    background: bool = Field(default=False, description="A counter-example, which shows no label.")
    metadata: dict[str, Any] = {}

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        self.labels = list(dict.fromkeys(self.labels))
        if self.background and self.all_labels:
            raise ValueError("a counter-example shows no label: send either background=true or labels")
        if not self.background and not (self.labels or self.boxes):
            raise ValueError("say what the file shows: send label, boxes or background=true")
        if not self.background and any(box.label is None for box in self.boxes):
            raise ValueError("each box needs a label, unless background=true marks it as a counter-example")
        return self

    @property
    def all_labels(self) -> list[str]:
        """The labels of the whole image and of its boxes, each once."""
        return list(dict.fromkeys([*self.labels, *(box.label for box in self.boxes if box.label)]))


class Taught(BaseModel):
    id: str
    labels: list[str]
    descriptors: int
    warnings: list[str] = []
    keypoints: list[tuple[float, float, float]] = Field(
        default=[], description="A sample of x, y, size learnt."
    )


class Reference(BaseModel):
    id: str
    labels: list[str] = Field(description="Every label that it shows, those of its boxes too.")
    boxes: list[LabelledBox] = []
    background: bool = False
    metadata: dict[str, Any] = {}
    filename: str | None = None
    media_type: str
    width: float = Field(description="Pixels; for a sound, seconds.")
    height: float = Field(description="Pixels; for a sound, 0.")
    descriptors: int
    created_at: datetime


class ReferenceEdit(Input):
    """Any of `labels`, `boxes` and `background` says anew what the reference shows."""

    labels: list[LabelName] | None = None
    boxes: list[LabelledBox] | None = None
    background: bool | None = None
    metadata: dict[str, Any] | None = None


class Label(BaseModel):
    id: str
    name: str
    references: int
    sample: str | None = Field(default=None, description="The id of one of its references, for a thumbnail.")
    sample_box: LabelledBox | None = Field(default=None, description="Where the sample shows it, if boxed.")


class LabelEdit(Input):
    name: LabelName = Field(description="The name of another label merges the two.")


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
    threshold: float = Field(default=0.5, ge=0, le=1)
    limit: int = Field(default=10, ge=1)
    labels: list[LabelName] = []
    saliency: bool = True
    method: Method = "auto"
    explain: bool = False


class Box(BaseModel):
    x: float
    y: float
    width: float
    height: float
    score: float
    polygon: list[tuple[float, float]] | None = Field(
        default=None, description="The tilted outline, if known."
    )


class Segment(BaseModel):
    """A stretch of a recording, in seconds."""

    start: float
    end: float
    score: float


class Match(BaseModel):
    reference: str
    inliers: int
    pairs: list[tuple[float, float, float, float]] | None = Field(
        default=None, description="With `explain`: query x, query y, reference x, reference y."
    )


class LabelResult(BaseModel):
    label: str
    score: float = Field(description="The label's own confidence, 0 to 1.")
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
    skipped: list[Skipped] = []


class TrainedModel(BaseModel):
    trained_at: datetime
    changes: int = Field(description="References taught, edited or deleted since training.")
    figures: TrainResult | None = None
    pruned: bool = False


class CollectionSettings(Input):
    features: FeatureScheme = "sift"
    encoding: Encoding = "snn"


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
    kind: str = Field(description="import, train or prune.")
    collection: str
    status: JobStatus
    progress: float = Field(description="0 to 1.")
    message: str | None = Field(default=None, description="What it is doing now.")
    result: dict[str, Any] | None = Field(
        default=None, description="An ImportResult, TrainResult or PruneResult."
    )
    error: str | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None


class Health(BaseModel):
    status: str
    version: str
