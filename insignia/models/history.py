"""The history of a collection's queries, their review, and the counts of usage."""

from datetime import date, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from insignia.models.common import Input, LabelName, Page
from insignia.models.recognition import Filter, LabelResult, Recognition
from insignia.models.references import LabelledBox

QueryStatus = Literal["recognized", "doubtful", "unrecognized", "reviewed"]


class Review(Input):
    """What a query really shows, as for a reference."""

    labels: list[LabelName] = Field(default=[], description="Shown somewhere in it.")
    boxes: list[LabelledBox] = Field(default=[], description="Teach only these regions.")
    background: bool = Field(default=False, description="It shows no label.")
    metadata: dict[str, Any] | None = Field(
        default=None, description="For the reference. By default, what passes the query's filter."
    )
    teach: bool = Field(default=True, description="False keeps it only as a test.")

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        named = [*self.labels, *(box.label for box in self.boxes)]
        if any(named) if self.background else not (named and all(named)):
            raise ValueError(
                "say what it shows: send labels, boxes with a label each, or else background=true"
            )
        return self


class PastQuery(BaseModel):
    id: str
    time: datetime
    key: str | None = Field(description="The id of the key that asked; null where the service had none.")
    status: QueryStatus
    labels: list[str] = Field(description="Those of its answer or, once it is reviewed, of its review.")
    guess: LabelResult | None = Field(default=None, description="Its best label, even below the threshold.")
    width: int | None = None
    height: int | None = None
    box: LabelledBox | None = Field(default=None, description="Where it shows what its group has in common.")
    review: Review | None = None
    reference: str | None = Field(default=None, description="The one that its review taught.")


class QueryDetail(PastQuery):
    answer: Recognition = Field(description="As it was given, without saliency maps and matches.")
    filter: Filter = {}
    region: tuple[float, float, float, float] | None = None
    testable: bool = Field(
        description="It is reviewed, and no label of it rests only on what was taught from it or its group."
    )


class QueryGroup(BaseModel):
    """Photos of one thing."""

    size: int
    queries: list[PastQuery] = Field(description="The newest 100.")


class QueryGroups(Page[QueryGroup]):
    waiting: int = Field(description="Doubtful and unrecognised queries, in all groups together.")
    ungrouped: int = Field(description="Those that a `group` job has yet to compare with the others.")


class Usage(BaseModel):
    day: date = Field(description="In UTC.")
    collection: str
    key: str | None = Field(description="Its id; null where the service had none.")
    key_name: str | None = Field(default=None, description="While the key is stored.")
    requests: int = Field(description="Recognitions and searches that were answered.")
    recognized: int = Field(description="Those whose best score reached the collection's threshold.")
