"""A collection's past queries and their review, and the counts of usage."""

import time
from contextlib import suppress
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.concurrency import run_in_threadpool

from insignia import images
from insignia.errors import NotFound
from insignia.models import (
    Annotation,
    Detail,
    Job,
    Method,
    Page,
    PastQuery,
    QueryDetail,
    QueryGroups,
    QueryStatus,
    Recognition,
    RecognizeOptions,
    Review,
    Usage,
)
from service import recorder
from service.access import caller
from service.backend import Backend, Call
from service.dispatch.tasks import Recognize, Teach
from service.openapi import binary
from service.routes import jobs, pictures
from service.routes.parameters import COLLECTION, Id, Name, Paging, stored_file
from worker.limits import check_annotation

QUERIES = COLLECTION + "/queries"


def _flush(call: Backend) -> None:
    call.services.recorder.flush()


def _find(call: Backend, name: Name, id: Id) -> QueryDetail:
    while recorder.may_be_waiting(id):
        with suppress(NotFound):
            return call.store.history.get(name, id)
        time.sleep(0.1)
    return call.store.history.get(name, id)


Found = Annotated[QueryDetail, Depends(_find)]

router = APIRouter(tags=["history"], dependencies=[Depends(_flush)])


@router.get(QUERIES)
def list_queries(
    call: Backend, name: Name, page: Paging, status: Annotated[QueryStatus | None, Query()] = None
) -> Page[PastQuery]:
    """Newest first. A collection keeps queries only if it has `history_days`."""
    return call.store.history.page(name, status=status, after=page.after, limit=page.limit)


@router.get(QUERIES + "/{id}")
def show_query(query: Found) -> QueryDetail:
    return query


@router.delete(QUERIES + "/{id}", status_code=204)
def delete_query(call: Backend, name: Name, query: Found) -> None:
    """Forget it, with its file. What was taught from it stays."""
    call.store.history.delete(name, query.id)


@router.get(
    QUERIES + "/{id}/file",
    response_class=Response,
    responses={200: {"content": binary("image/*", "audio/*", "application/pdf")}},
)
def download_query(call: Backend, name: Name, query: Found) -> Response:
    """The bytes that were sent."""
    return stored_file(*call.store.history.file(name, query.id), query.id)


@router.get(
    QUERIES + "/{id}/thumbnail", response_class=Response, responses={200: {"content": binary("image/jpeg")}}
)
async def show_query_thumbnail(
    call: Backend,
    name: Name,
    query: Found,
    size: Annotated[int, Query(ge=16, le=4096, description="The longest side.")] = 256,
) -> Response:
    """The query as an upright JPEG."""

    def paint() -> Response:
        data, _ = call.store.history.file(name, query.id)
        return pictures.jpeg(images.decode(data, call.settings.max_pixels, size).image, size)

    return await call.paint(paint)


@router.get(QUERIES + "/{id}/recognition")
async def recognize_query(
    call: Backend,
    name: Name,
    query: Found,
    threshold: Annotated[float, Query(ge=0, le=1)] = 0,
    limit: Annotated[int, Query(ge=1, le=10**6)] = 10,
    saliency: bool = False,
    method: Method = "auto",
    detail: Detail = "fine",
) -> Recognition:
    """Ask it again as a test: without the references that were taught from it, or from its group."""

    def load() -> tuple[bytes, list[str]]:
        data, _ = call.store.history.file(name, query.id)
        return data, call.store.history.taught_from(name, query.id) + call.store.learned.from_photo(
            name, data
        )

    data, without = await run_in_threadpool(load)
    options = RecognizeOptions(
        threshold=threshold,
        limit=limit,
        saliency=saliency,
        method=method,
        detail=detail,
        filter=query.filter,
        region=query.region,
    )
    return await call.run(Recognize(collection=name, options=options, without=without), data)


@router.post(QUERIES + "/{id}/review")
async def review_query(call: Backend, name: Name, query: Found, review: Review) -> QueryDetail:
    """Say what it shows, and teach that. It replaces an earlier review, and what that one taught."""
    # A correction that lacks this metadata would take no part in the requests that it is meant for.
    passing = {key: values[0] if len(values) == 1 else values for key, values in query.filter.items()}
    metadata = passing if review.metadata is None else review.metadata
    check_annotation(call.settings.options, len(review.labels), len(review.boxes), metadata)
    annotation = Annotation(
        labels=review.labels, boxes=review.boxes, background=review.background, metadata=metadata
    )
    reference = await _teach(call, name, query, annotation) if review.teach else None
    return await run_in_threadpool(_replace_review, call, name, query.id, review, reference)


@router.delete(QUERIES + "/{id}/review")
def undo_review(call: Backend, name: Name, query: Found) -> QueryDetail:
    """Take its review back, with the reference that it taught."""
    return _replace_review(call, name, query.id, None, None)


@router.get(COLLECTION + "/groups")
def list_groups(call: Backend, name: Name, page: Paging) -> QueryGroups:
    """The doubtful and unrecognised queries. Photos of one thing are a group, and the largest is first."""
    return call.store.history.groups(name, after=page.after, limit=page.limit)


@router.post(COLLECTION + "/groups", status_code=202)
def start_grouping(call: Backend, response: Response, name: Name) -> Job:
    """Compare the queries that are `ungrouped` with the others."""
    return jobs.start(call, response, "group", name, {"most_bytes": call.settings.max_history_bytes})


@router.get("/v1/usage")
def list_usage(
    call: Backend,
    page: Paging,
    collection: Annotated[str | None, Query(max_length=64)] = None,
    key: Annotated[str | None, Query(max_length=64, description="A key's id.")] = None,
    since: Annotated[date | None, Query(description="The first day, as year-month-day.")] = None,
) -> Page[Usage]:
    """Requests by day, collection and key, the earliest first. A key sees only its own collections'."""
    patterns = caller(call.request).patterns
    return call.store.usage.page(
        collection=collection, key=key, since=since, patterns=patterns, after=page.after, limit=page.limit
    )


async def _teach(call: Call, name: str, query: QueryDetail, annotation: Annotation) -> str | None:
    """The reference that now belongs to the review. One that the user had taught already does not."""
    data, _ = await run_in_threadpool(call.store.history.file, name, query.id)
    lesson = await call.run(Teach(collection=name, annotation=annotation, filename=None, create=False), data)
    return lesson.taught.id if lesson.created or lesson.taught.id == query.reference else None


def _replace_review(
    call: Call, name: str, id: str, review: Review | None, reference: str | None
) -> QueryDetail:
    earlier = call.store.history.set_review(name, id, review, reference)
    if earlier and earlier != reference:
        with suppress(NotFound):
            call.store.references.delete(name, earlier)
    return call.store.history.get(name, id)
