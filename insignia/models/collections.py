"""Collections and their settings."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from insignia.models.common import DEFAULT_THRESHOLD, Input, absent
from insignia.models.jobs import Job, TrainResult

FeatureScheme = Literal["sift", "dense-sift", "color-sift", "deep", "audio"]
Encoding = Literal["snn", "bow", "lsc", "vlad", "fisher", "bossanova", "bossanova+fisher", "rbm"]


FEWEST_FILES = 3  # to train a label: with fewer, too little is left when one is held out


class TrainedModel(BaseModel):
    trained_at: datetime
    changes: int = Field(description="References taught, edited or deleted since training.")
    figures: TrainResult | None = None
    pruned: bool = False
    used: bool = Field(default=True, description="Whether `auto` uses it. False if voting did better.")


class CollectionSettings(Input):
    features: FeatureScheme = "sift"
    encoding: Encoding = "snn"
    threshold: float | None = Field(default=None, ge=0, le=1, exclude_if=absent)
    network: bool | None = Field(default=None, exclude_if=absent)


class CollectionEdit(Input):
    """What is left out stays."""

    threshold: float | None = Field(default=None, ge=0, le=1)
    network: bool | None = None
    history_days: int | None = Field(default=None, ge=0, le=3650)
    public_filters: list[Annotated[str, Field(min_length=1, max_length=200)]] | None = Field(
        default=None, max_length=100
    )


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
    trainable: bool | None = Field(
        default=None, description="A label has enough different files to train on. Null in a list."
    )
    threshold: float = Field(default=DEFAULT_THRESHOLD, description="For requests that name none.")
    network: bool = Field(default=False, description="The neural network gives a second opinion.")
    history_days: int = Field(default=0, description="For how long queries are kept. 0 keeps none.")
    history_bytes: int = Field(default=0, description="What the kept queries take.")
    public_filters: list[str] = Field(
        default=[], description="The metadata keys on which a `recognize` key may filter."
    )


class EditedCollection(Collection):
    job: Job | None = Field(default=None, description="The job that embeds the references, if one began.")
