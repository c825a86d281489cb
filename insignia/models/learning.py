"""Learning from photos that have no labels."""

from pydantic import BaseModel, ConfigDict, Field

from insignia.models.jobs import Skipped
from insignia.models.references import Reference


class LearnResult(BaseModel):
    model_config = ConfigDict(extra="allow")

    learned: int = Field(default=0, description="References that this job added.")
    labels: dict[str, int] = Field(default={}, description="How many of them each label got.")
    photos: int = Field(default=0, description="Photos, or frames of a video, that were looked at.")
    rounds: list[int] = Field(default=[], description="References that each round added.")
    looks: int = Field(default=0, description="Recognitions in all rounds together.")
    skipped: list[Skipped] = Field(default=[], description="The first 100 files that could not be read.")
    warnings: list[str] = []


class LearnedLabel(BaseModel):
    label: str
    references: list[Reference] = Field(description="Least sure first.")


class Unlearned(BaseModel):
    removed: int = Field(description="Learned references that are gone.")
