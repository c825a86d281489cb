"""Teaching, and the references that it leaves."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, File, Form, Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool

from insignia.models import EditedReference, ExternalId, LabelName, Page, Reference, ReferenceEdit, Taught
from service import annotations
from service.backend import Backend
from service.dispatch.tasks import Edit, Teach
from service.openapi import binary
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
)

REFERENCES = COLLECTION + "/references"
_FIELDS = ("file", "label", "boxes", "background", "metadata", "external_id")
_BOXES = '[{"label": "Acme", "x": 210, "y": 96, "width": 180, "height": 75}]'

router = APIRouter(tags=["references"])


@router.post(
    REFERENCES,
    status_code=201,
    dependencies=[OneFile],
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
    create: Create = True,
) -> Taught:
    """Teach a reference, creating the collection if needed. The next request on any worker finds it."""
    annotation = annotations.from_form(call.settings, label, boxes, background, metadata, external_id)
    data = checked(call, await file.read())
    await file.close()  # or the request would hold the file twice while it waits
    lesson = await call.run(
        Teach(collection=name, annotation=annotation, filename=filename(file), create=create), data
    )
    if unknown := sorted(field[:60] for field in (await call.request.form()).keys() - _FIELDS):
        lesson.taught.warnings.append(
            f"Ignored {', '.join(map(repr, unknown[:5]))}: the form's fields are {', '.join(_FIELDS)}."
        )
    response.status_code = 201 if lesson.created else 200
    response.headers["Location"] = f"{REFERENCES.format(name=quote(name))}/{lesson.taught.id}"
    return lesson.taught


@router.get(REFERENCES)
def list_references(
    call: Backend,
    name: Name,
    page: Paging,
    filter: Filtering,
    external_id: Annotated[ExternalId | None, Query(description="Only the one with this id.")] = None,
    label: Annotated[LabelName | None, Query(description="Only those that show this label.")] = None,
    background: Annotated[bool | None, Query(description="Only counter-examples, or none.")] = None,
) -> Page[Reference]:
    return call.store.references.page(
        name,
        label=label,
        background=background,
        external_id=external_id,
        filter=filter,
        after=page.after,
        limit=page.limit,
    )


@router.get(REFERENCES + "/{id}")
def show_reference(call: Backend, name: Name, id: Id) -> Reference:
    return call.store.references.get(name, id)


@router.patch(REFERENCES + "/{id}")
async def edit_reference(call: Backend, name: Name, id: Id, edit: ReferenceEdit) -> EditedReference:
    """Change labels, boxes, metadata or the external id. The reference keeps its id."""
    old = await run_in_threadpool(call.store.references.annotation, name, id)
    new = annotations.edited(call.settings, old, edit)
    if (new.labels, new.boxes, new.background) == (old.labels, old.boxes, old.background):
        stored = await run_in_threadpool(
            call.store.references.set_metadata, name, id, new.metadata, new.external_id
        )
        return EditedReference(**dict(stored))
    return await call.run(Edit(collection=name, reference=id, annotation=new))


@router.delete(REFERENCES + "/{id}", status_code=204)
def delete_reference(call: Backend, name: Name, id: Id) -> None:
    """The next request no longer finds it, and its file is gone."""
    call.store.references.delete(name, id)


@router.get(
    REFERENCES + "/{id}/file",
    response_class=Response,
    responses={200: {"content": binary("image/*", "audio/*", "application/pdf")}},
)
def download_reference(call: Backend, name: Name, id: Id) -> Response:
    """The original bytes."""
    reference = call.store.references.get(name, id)
    # An SVG or a PDF may hold scripts, which must not run as a page of this site.
    passive = reference.media_type not in ("image/svg+xml", "application/pdf")
    saved_as = quote(reference.filename or id, safe="")
    disposition = f"{'inline' if passive else 'attachment'}; filename*=UTF-8''{saved_as}"
    return Response(
        call.store.references.original(name, id),
        headers={
            "Content-Disposition": disposition,
            "Content-Security-Policy": "sandbox; default-src 'none'",
        },
        media_type=reference.media_type,
    )
