"""What a recognition or a search is asked, and what it answers."""

from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from insignia.models.common import DEFAULT_THRESHOLD, Input, LabelName, absent

Method = Literal["auto", "vote", "snn"]
Detail = Literal["fine", "coarse"]
Truncation = Literal["labels", "places", "resolution", "references", "network", "frames", "pages"]
Filter = dict[str, list[str]]  # metadata: one of a key's values must hold, for every key


class RecognizeOptions(Input):
    threshold: float = Field(default=DEFAULT_THRESHOLD, ge=0, le=1)
    limit: int = Field(default=10, ge=1)
    labels: list[LabelName] = Field(default=[], description="Look only for these.")
    saliency: bool = True
    method: Method = "auto"
    explain: bool = False
    detail: Detail = "fine"
    region: tuple[float, float, float, float] | None = Field(
        default=None, description="Search only here: x, y, width, height."
    )
    filter: Filter = Field(default={}, description="Only references with this metadata take part.")
    guess_from: float | None = Field(
        default=None, exclude_if=absent, description="The lowest score of a guess, where one is wanted."
    )
    copies: bool = Field(default=False, description="Of a search: compare the whole pictures too.")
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
    external_id: str | None = Field(default=None, description="The label's own.")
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
    query_id: str | None = Field(default=None, description="Its entry in the history, if one is kept.")
    # The best label where none passed the threshold. It goes from the worker to the history, and no further.
    guess: SkipJsonSchema[LabelResult | None] = Field(default=None, exclude_if=absent)
    truncated: list[Truncation] = Field(default=[], description="What a limit left out, if anything.")
    timings_ms: dict[str, float] = {}


class FoundReference(BaseModel):
    id: str
    external_id: str | None = None
    labels: list[str] = []
    score: float
    is_copy: bool | None = Field(
        default=None, description="With `copies`: the two files are one picture, edited or cropped."
    )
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
