"""Keys for others: each has a role and a set of collections."""

from fastapi import APIRouter, Response

from index_store.resources.keys import Keys
from insignia.models import Access, Key, KeySettings, NewKey, Page
from service.access import caller
from service.backend import Backend, Call
from service.problems import Refused
from service.routes.parameters import Id, Paging

router = APIRouter(tags=["keys"])


@router.get("/v1/access")
async def show_access(call: Backend) -> Access:
    """What the key that asks may do."""
    who = caller(call.request)
    keyed = call.settings.api_key is not None
    return Access(role=who.role, keyed=keyed, collections=list(who.patterns or ["*"]), name=who.name)


@router.post("/v1/keys", status_code=201)
def create_key(call: Backend, response: Response, settings: KeySettings) -> NewKey:
    """The reply is the only place where the key is ever shown."""
    response.headers["Cache-Control"] = "no-store"
    return _keys(call).create(settings)


@router.get("/v1/keys")
def list_keys(call: Backend, page: Paging) -> Page[Key]:
    call.services.recorder.flush()
    return _keys(call).page(page.after, page.limit)


@router.delete("/v1/keys/{id}", status_code=204)
def delete_key(call: Backend, id: Id) -> None:
    """The key's next request is refused, on every host."""
    _keys(call).delete(id)


def _keys(call: Call) -> Keys:
    if not call.settings.api_key:
        raise Refused(
            403, "This service lets everyone in, so keys would guard nothing. Start it with --api-key."
        )
    return call.store.keys
