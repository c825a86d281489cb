"""Long jobs: their options, their state and their results."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from insignia.models.common import Input

JobKind = Literal["import", "train", "prune", "embed", "group", "learn", "scan"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Unannotated = Literal["skip", "background"]


class Job(BaseModel):
    id: str
    kind: str = Field(description="import, train, prune, embed, group, learn or scan.")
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


class TrainOptions(Input):
    mirror: bool = Field(default=False, description="Also learn each reference flipped left to right.")


class LabelFigures(BaseModel):
    label: str
    references: int
    precision: float
    recall: float


class Confusion(BaseModel):
    label: str
    mistaken_for: str
    count: int


class MethodFigures(BaseModel):
    """Of references that were asked about with their own file left out, at the collection's threshold."""

    asked: int
    top1: float | None = Field(description="Null with one label, which is always the best.")
    recall: float
    precision: float | None = Field(description="Null if no answer passed the threshold.")


class TrainResult(BaseModel):
    """Figures on held-out references. `top1`, `labels` and `confusions` are those of `auto`."""

    model_config = ConfigDict(extra="allow")

    used: bool = Field(default=True, description="False if voting alone did better, so `auto` votes.")
    auto: MethodFigures | None = Field(default=None, description="With the model.")
    vote: MethodFigures | None = Field(default=None, description="Without it.")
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


class PruneOptions(Input):
    """How much to keep: give one of the two."""

    atoms: int | None = Field(default=None, ge=1, le=2**53)
    descriptors: int | None = Field(default=None, ge=1, le=2**53)

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.atoms is None) == (self.descriptors is None):
            raise ValueError("say how much to keep: send either atoms or descriptors")
        return self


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


class ArchivePaths(Input):
    paths: list[str] = Field(description="Of an archive's files.", examples=[["Acme/1.jpg"]])


class FolderLabel(BaseModel):
    name: str
    files: int


class FolderLabels(BaseModel):
    labels: list[FolderLabel] = Field(description="With most files first.")
    background: int = Field(description="Files that would be counter-examples.")
    unlabelled: int = Field(description="Files that would be skipped.")


class ImportResult(BaseModel):
    model_config = ConfigDict(extra="allow")

    dry_run: bool = Field(default=False, description="Nothing was changed: the counts say what would be.")
    imported: int = 0
    existing: int = 0
    replaced: int = Field(default=0, description="Of the imported, those that took an older one's place.")
    edited: int = Field(default=0, description="Of the replaced, those whose file was the same.")
    deleted: int = Field(default=0, description="By a sync: references whose external id the list lacks.")
    edited_labels: int = Field(default=0, description="By a sync: those with a new name, id or metadata.")
    changes: dict[str, list[str]] = Field(
        default={}, description="Of a dry run: the first to `add`, `change`, `delete` and `rename`."
    )
    skipped: list[Skipped] = []
    more_skipped: int = Field(default=0, description="Those that were skipped beyond the ones named.")
    labels: dict[str, int] = Field(default={}, description="Files of each of the 100 labels with the most.")
    remaining: int = Field(default=0, description="Files not reached: while it runs, or if it was stopped.")
    warnings: list[str] = Field(default=[], description="Files that the list leaves out; ignored columns.")

    def shorten(self, most: int) -> Self:
        """Name only so many of the skipped, and count the others."""
        self.more_skipped += len(self.skipped[most:])
        self.skipped = self.skipped[:most]
        return self
