"""Labels. Routes name them by id, since a name may hold any character."""

from typing import Annotated

from fastapi import APIRouter, Query

from insignia.models import Atom, ExternalId, Label, LabelEdit, Page
from insignia.models.references import EditedLabel
from service.backend import Backend
from service.dispatch.tasks import FindAtoms
from service.routes.parameters import COLLECTION, Id, Name, Paging
from worker.limits import check_metadata

LABELS = COLLECTION + "/labels"

router = APIRouter(tags=["labels"])


@router.get(LABELS)
def list_labels(
    call: Backend,
    name: Name,
    page: Paging,
    search: Annotated[str | None, Query(max_length=200, description="Only names that hold this.")] = None,
    external_id: Annotated[ExternalId | None, Query(description="Only the one with this id.")] = None,
) -> Page[Label]:
    return call.store.labels.page(
        name, search=search or None, external_id=external_id, after=page.after, limit=page.limit
    )


@router.get(LABELS + "/{id}")
def show_label(call: Backend, name: Name, id: Id) -> Label:
    return call.store.labels.get(name, id)


@router.patch(LABELS + "/{id}")
def rename_label(call: Backend, name: Name, id: Id, edit: LabelEdit) -> EditedLabel:
    """Change a label's name, metadata or external id. Onto the name of another, this merges the two."""
    check_metadata(call.settings.options, edit.metadata or {})
    external_id = edit.external_id if "external_id" in edit.model_fields_set else ...
    return call.store.labels.edit(name, id, edit.name, edit.metadata, external_id)


@router.delete(LABELS + "/{id}", status_code=204)
def delete_label(call: Backend, name: Name, id: Id) -> None:
    """Remove a label, and the references that show no other."""
    call.store.labels.delete(name, id)


@router.get(LABELS + "/{id}/atoms")
async def list_atoms(
    call: Backend, name: Name, id: Id, limit: Annotated[int, Query(ge=1, le=100)] = 12
) -> Page[Atom]:
    """The patches that the trained classifier leans on most, strongest first."""
    return await call.run(FindAtoms(collection=name, label=id, limit=limit))
