"""Recognising."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Response

from index_store.resources.collections import Rules
from insignia.models import FoundReference, LabelResult, Recognition, SearchResult
from service.backend import Backend, Call
from service.dispatch.tasks import Recognize, Search
from service.middleware.admission import caller_of
from service.openapi import binary
from service.recorder import DOUBTFUL
from service.routes.parameters import (
    COLLECTION,
    FILE_BODY,
    CollectionRules,
    Name,
    Recognizing,
    Searching,
    prefers,
    read_file,
)

router = APIRouter(tags=["recognise"])


@router.post(
    COLLECTION + "/recognize",
    response_model=Recognition,
    responses={200: {"content": binary("image/png")}},
    openapi_extra=FILE_BODY,
)
async def recognize(
    call: Backend,
    name: Name,
    rules: CollectionRules,
    options: Recognizing,
    history: Annotated[bool, Query(description="False keeps it out of the collection's history.")] = True,
) -> Response:
    """Find known things in an image or a sound. With `Accept: image/png`, the reply is the result drawn."""
    data, kept = await read_file(call), history and rules.history_days > 0
    options.guess_from = DOUBTFUL if kept else None
    recognition = await call.run(Recognize(collection=name, options=options), data)
    _record(call, rules, recognition.labels, recognition.timings_ms)
    if kept:
        key = caller_of(call.request.scope)
        recognition.query_id = call.services.recorder.keep(rules, key, data, options, recognition)
        recognition.guess = None
    if not prefers(call, "image/png"):
        return Response(recognition.model_dump_json(), media_type="application/json")
    from insignia.drawing import render

    picture = await call.paint(lambda: render(data, recognition, call.settings.max_pixels))
    return Response(picture, media_type="image/png")


@router.post(COLLECTION + "/search", openapi_extra=FILE_BODY)
async def search(call: Backend, name: Name, rules: CollectionRules, options: Searching) -> SearchResult:
    """Every reference that the file shows or is a part of. References are not rivals here."""
    data = await read_file(call)
    result = await call.run(Search(collection=name, options=options), data)
    _record(call, rules, result.references, result.timings_ms)
    return result


def _record(
    call: Call, rules: Rules, found: Sequence[LabelResult | FoundReference], timings_ms: dict[str, float]
) -> None:
    recognized = any(each.score >= rules.threshold for each in found)
    call.services.recorder.count(rules, caller_of(call.request.scope), recognized)
    for stage, milliseconds in timings_ms.items():
        call.services.metrics.stages.labels(stage).observe(milliseconds / 1000)
