"""Teaching, and the references that it leaves."""

from contextlib import suppress
from functools import partial
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, File, Form, Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool

from insignia.errors import Conflict, InsigniaError, NotFound
from insignia.models import EditedReference, ExternalId, LabelName, Page, Reference, ReferenceEdit, Taught
from service import annotations
from service.backend import Backend, Call
from service.dispatch.tasks import Edit, Teach
from service.openapi import binary
from service.routes.actions import Undoable
from service.routes.parameters import (
    COLLECTION,
    Create,
    Filtering,
    Id,
    Name,
    OneFile,
    Paging,
    checked,
    filename,
    stored_file,
)

REFERENCES = COLLECTION + "/references"
_BOXES = '[{"label": "Acme", "x": 210, "y": 96, "width": 180, "height": 75}]'

router = APIRouter(tags=["references"])


@router.post(
    REFERENCES,
    status_code=201,
    dependencies=[OneFile, Undoable],
    responses={200: {"model": Taught, "description": "Already taught, with the same annotation."}},
)
async def teach(
    call: Backend,
    response: Response,
    name: Name,
    file: Annotated[UploadFile, File(description="The image or the sound.")],
    label: Annotated[list[str], Form(description="It shows this somewhere.", examples=[["Acme"]])] = [],  # noqa: B006
    boxes: Annotated[str, Form(description=f"Learn only these regions. JSON: `{_BOXES}`")] = "",
    background: Annotated[bool, Form(description="A counter-example, which shows no label.")] = False,
    metadata: Annotated[str, Form(description="A JSON object, handed back with the reference.")] = "",
    external_id: Annotated[
        str,
        Form(description="Your own id. It replaces the reference that has it; alone, it is the label too."),
    ] = "",
    label_external_id: Annotated[
        str, Form(description="Your own id of the label. If it is known under another name, that is renamed.")
    ] = "",
    label_metadata: Annotated[
        str, Form(description="A JSON object, in place of the label's. `label_metadata.NAME` sets one key.")
    ] = "",
    create: Create = True,
) -> Taught:
    """Teach a reference, creating the collection if needed. The next request on any worker finds it."""
    said = annotations.label_fields(label_external_id, label_metadata, await call.request.form())
    if said.external_id and not (any(label) or boxes.strip("[] ") or background):
        label = [await run_in_threadpool(_name_of, call, name, said.external_id)]
        said.renames = False
    annotation = annotations.from_form(call.settings, label, boxes, background, metadata, external_id)
    record = annotations.label_record(call.settings, annotation, said)
    data = checked(call, await file.read())
    await file.close()  # or the request would hold the file twice while it waits
    lesson = await call.run(
        Teach(collection=name, annotation=annotation, filename=filename(file), create=create, label=record),
        data,
    )
    response.status_code = 201 if lesson.created else 200
    response.headers["Location"] = f"{REFERENCES.format(name=quote(name))}/{lesson.taught.id}"
    return lesson.taught


def _name_of(call: Call, collection: str, external_id: str) -> str:
    """The name of the label that has this id. A label that is new takes the id as its name."""
    with suppress(NotFound):
        for label in call.store.labels.page(collection, external_id=external_id).items:
            return label.name
    return external_id


@router.get(REFERENCES)
def list_references(
    call: Backend,
    name: Name,
    page: Paging,
    filter: Filtering,
    external_id: Annotated[ExternalId | None, Query(description="Only the one with this id.")] = None,
    label: Annotated[LabelName | None, Query(description="Only those that show this label.")] = None,
    background: Annotated[bool | None, Query(description="Only counter-examples, or none.")] = None,
    learned: Annotated[bool | None, Query(description="Only learned references, or none.")] = None,
) -> Page[Reference]:
    return call.store.references.page(
        name,
        label=label,
        background=background,
        external_id=external_id,
        learned=learned,
        filter=filter,
        after=page.after,
        limit=page.limit,
    )


@router.get(REFERENCES + "/{id}")
def show_reference(call: Backend, name: Name, id: Id) -> Reference:
    return call.store.references.get(name, id)


@router.patch(REFERENCES + "/{id}", dependencies=[Undoable])
async def edit_reference(call: Backend, name: Name, id: Id, edit: ReferenceEdit) -> EditedReference:
    """Change labels, boxes, metadata or the external id. The reference keeps its id."""
    references, apply = call.store.references, partial(annotations.edited, call.settings, edit=edit)
    while not (revised := await run_in_threadpool(references.revise, name, id, apply)):
        # Describing takes too long to hold a lock. If another write comes first, the edit is applied to that.
        old = await run_in_threadpool(references.annotation, name, id)
        try:
            return await call.run(Edit(collection=name, reference=id, annotation=apply(old), expected=old))
        except InsigniaError as refusal:  # Through Redis, only its status tells its kind.
            if (
                refusal.status != Conflict.status
                or await run_in_threadpool(references.annotation, name, id) == old
            ):
                raise
    return EditedReference(**dict(revised))


@router.delete(REFERENCES + "/{id}", status_code=204, dependencies=[Undoable])
def delete_reference(call: Backend, name: Name, id: Id) -> None:
    """The next request no longer finds it, and its file is gone. So is what was learned from it.

    A learned reference that is deleted is never learned again.
    """
    call.store.references.delete(name, id)


@router.get(
    REFERENCES + "/{id}/file",
    response_class=Response,
    responses={200: {"content": binary("image/*", "audio/*", "application/pdf")}},
)
def download_reference(call: Backend, name: Name, id: Id) -> Response:
    """The original bytes."""
    reference = call.store.references.get(name, id)
    return stored_file(
        call.store.references.original(name, id), reference.media_type, reference.filename or id
    )
