"""Undo: writes that carry the same `action` are taken back together."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import StringConstraints

from index_store.write.undo_log import current_action
from insignia.errors import NotFound
from insignia.models import Page
from insignia.models.actions import Action, Undone
from service.backend import Backend
from service.dispatch.tasks import Undo
from service.routes.parameters import COLLECTION, Name, Paging

_ACTION_ID = r"^[A-Za-z0-9_-]{1,64}$"
_ActionId = Annotated[str, StringConstraints(pattern=_ACTION_ID)]

router = APIRouter(tags=["references"])


async def _undoable(
    action: Annotated[
        str | None,
        Query(pattern=_ACTION_ID, description="An id of your choice, by which this can be undone for a day."),
    ] = None,
) -> None:
    # Each request runs in a context of its own, so this ends with the request.
    current_action.set(action)


Undoable = Depends(_undoable)


@router.get(COLLECTION + "/actions")
def list_actions(
    call: Backend,
    name: Name,
    page: Paging,
    id: Annotated[list[_ActionId], Query(max_length=100, description="Only these.")] = [],  # noqa: B006
    reference: Annotated[str | None, Query(description="Only those that touched this reference.")] = None,
) -> Page[Action]:
    """What can still be undone, newest first."""
    return call.store.actions.page(name, ids=id, reference=reference, after=page.after, limit=page.limit)


@router.delete(COLLECTION + "/actions/{id}")
async def undo_action(
    call: Backend,
    name: Name,
    id: Annotated[str, Path(pattern=_ACTION_ID)],
    reference: Annotated[str | None, Query(description="Undo only what it did to this reference.")] = None,
    force: Annotated[bool, Query(description="Even if a reference was changed since. Else a 409.")] = False,
) -> Undone:
    """Bring the references back to what they were before the action: all of them, or none."""
    if not await run_in_threadpool(call.store.actions.exists, name, id, reference):
        raise NotFound(
            "There is nothing to undo: this action changed nothing, is undone, or is over a day old."
        )
    return await call.run(Undo(collection=name, action=id, reference=reference, force=force))
