"""Recognising."""

from fastapi import APIRouter, Response

from insignia.models import Recognition, SearchResult
from service.backend import Backend, Call
from service.dispatch.tasks import Recognize, Search
from service.openapi import binary
from service.routes.parameters import (
    COLLECTION,
    FILE_BODY,
    QUERY_OPTIONS,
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
async def recognize(call: Backend, name: Name, options: Recognizing) -> Response:
    """Find known things in an image or a sound. With `Accept: image/png`, the reply is the result drawn."""
    data = await read_file(call, QUERY_OPTIONS)
    recognition = await call.run(Recognize(collection=name, options=options), data)
    _record(call, recognition.timings_ms)
    if not prefers(call, "image/png"):
        return Response(recognition.model_dump_json(), media_type="application/json")
    from insignia.drawing import render

    picture = await call.paint(lambda: render(data, recognition, call.settings.max_pixels))
    return Response(picture, media_type="image/png")


@router.post(COLLECTION + "/search", openapi_extra=FILE_BODY)
async def search(call: Backend, name: Name, options: Searching) -> SearchResult:
    """Every reference that the file shows or is a part of. References are not rivals here."""
    data = await read_file(call, QUERY_OPTIONS)
    result = await call.run(Search(collection=name, options=options), data)
    _record(call, result.timings_ms)
    return result


def _record(call: Call, timings_ms: dict[str, float]) -> None:
    for stage, milliseconds in timings_ms.items():
        call.services.metrics.stages.labels(stage).observe(milliseconds / 1000)
