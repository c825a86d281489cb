"""Collections."""

from fastapi import APIRouter, Response

from index_store.resources.jobs import Quota
from insignia.errors import Invalid
from insignia.models import Collection, CollectionEdit, CollectionSettings, EditedCollection, Page
from service.access import caller
from service.backend import Backend, Call
from service.middleware.admission import caller_of
from service.routes.parameters import COLLECTION, Name, Paging
from worker import network
from worker.features import missing_extra

router = APIRouter(tags=["collections"])


@router.get("/v1/collections")
def list_collections(call: Backend, page: Paging) -> Page[Collection]:
    """Those that the key may use, by name."""
    rest = call.store.collections.page(page.after, page.limit + 1, caller(call.request).patterns)
    items = [_shown(call, each) for each in rest[: page.limit]]
    return Page(items=items, next=items[-1].name if len(rest) > len(items) else None)


@router.put(
    COLLECTION,
    status_code=201,
    responses={200: {"model": Collection, "description": "It exists already, with these settings."}},
)
def create_collection(
    call: Backend, response: Response, name: Name, settings: CollectionSettings | None = None
) -> Collection:
    """Needed only to choose features or an encoding: teaching creates a default collection."""
    settings = settings or CollectionSettings()
    if message := missing_extra(settings.features):
        raise Invalid(message)
    if settings.features == "audio" and settings.encoding != "snn":
        raise Invalid(f"The '{settings.encoding}' encoding is for images. Leave `encoding` out for sounds.")
    if settings.network:
        network.check(settings.features)
    collection, created = call.store.collections.create(name, **dict(settings))
    response.status_code = 201 if created else 200
    if created or (settings.threshold is None and settings.network is None):
        return collection
    return _configure(call, name, CollectionEdit(threshold=settings.threshold, network=settings.network))


@router.patch(COLLECTION)
def edit_collection(call: Backend, name: Name, edit: CollectionEdit) -> EditedCollection:
    """Set its default threshold, its neural network, its days of history or its public filters."""
    if edit.network:
        network.check(call.store.collections.features(name))
    return _configure(call, name, edit)


@router.get(COLLECTION)
def show_collection(call: Backend, name: Name) -> Collection:
    """The model's `figures` need a key that may read."""
    return _shown(call, call.store.collections.get(name))


@router.delete(COLLECTION, status_code=204)
def delete_collection(call: Backend, name: Name) -> None:
    """Remove the collection, with its references and their files."""
    call.store.collections.delete(name)


def _configure(call: Call, name: str, edit: CollectionEdit) -> EditedCollection:
    """The flag is set first: the job then finds every reference that was taught without an embedding."""
    collection = call.store.collections.configure(name, **dict(edit))
    quota = Quota(caller_of(call.request.scope))  # It takes its key's turns, and is never refused.
    job = (
        call.store.jobs.create("embed", name, {}, quota=quota)
        if edit.network and collection.references
        else None
    )
    return EditedCollection(**dict(collection), job=job)


def _shown(call: Call, collection: Collection) -> Collection:
    if collection.model and not caller(call.request).may("read"):
        collection.model.figures = None
    return collection
