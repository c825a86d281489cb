"""The short, idempotent tasks that need the engine. They travel as JSON, and their file beside them."""

from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, Field

from index_store.write.undo_log import current_action, recording
from insignia.models import (
    Annotation,
    Atom,
    EditedReference,
    Page,
    Recognition,
    RecognizeOptions,
    SearchResult,
    Taught,
)
from insignia.models.actions import Undone
from insignia.models.references import LabelRecord

if TYPE_CHECKING:
    from worker.engine import Engine

Result = TypeVar("Result", bound=BaseModel)


class Task(BaseModel, Generic[Result]):
    returns: ClassVar[type[Any]]

    def run(self, engine: "Engine", data: bytes) -> Result:
        raise NotImplementedError


class Recognize(Task[Recognition]):
    returns = Recognition
    collection: str
    options: RecognizeOptions
    without: list[str] = []

    def run(self, engine: "Engine", data: bytes) -> Recognition:
        return engine.recognize(self.collection, data, self.options, self.without)


class Search(Task[SearchResult]):
    returns = SearchResult
    collection: str
    options: RecognizeOptions

    def run(self, engine: "Engine", data: bytes) -> SearchResult:
        return engine.search(self.collection, data, self.options)


class TeachResult(BaseModel):
    taught: Taught
    created: bool


class Teach(Task[TeachResult]):
    returns = TeachResult
    collection: str
    annotation: Annotation
    filename: str | None
    create: bool = True
    label: LabelRecord | None = None
    action: str | None = Field(default_factory=lambda: current_action.get())

    def run(self, engine: "Engine", data: bytes) -> TeachResult:
        with recording(self.action):
            taught, created = engine.teach(
                self.collection, data, self.annotation, self.filename, self.create, self.label
            )
        return TeachResult(taught=taught, created=created)


class Edit(Task[EditedReference]):
    returns = EditedReference
    collection: str
    reference: str
    annotation: Annotation
    expected: Annotation | None = None
    action: str | None = Field(default_factory=lambda: current_action.get())

    def run(self, engine: "Engine", data: bytes) -> EditedReference:
        with recording(self.action):
            return engine.edit(self.collection, self.reference, self.annotation, self.expected)


class Undo(Task[Undone]):
    returns = Undone
    collection: str
    action: str
    reference: str | None
    force: bool

    def run(self, engine: "Engine", data: bytes) -> Undone:
        return engine.undo(self.collection, self.action, self.reference, self.force)


class FindAtoms(Task[Page[Atom]]):
    returns = Page[Atom]
    collection: str
    label: str
    limit: int

    def run(self, engine: "Engine", data: bytes) -> Page[Atom]:
        return Page[Atom](items=engine.atoms(self.collection, self.label, self.limit))


class Done(BaseModel):
    pass


class InstallDemo(Task[Done]):
    returns = Done

    def run(self, engine: "Engine", data: bytes) -> Done:
        from service import demo

        demo.install(engine)
        return Done()


TASKS: dict[str, type[Task[Any]]] = {
    task.__name__: task for task in (Recognize, Search, Teach, Edit, Undo, FindAtoms, InstallDemo)
}
