"""Recognising."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from insignia.models import LabelName, Method, Recognition, RecognizeOptions
from service.backend import Backend
from service.dispatch.tasks import Recognize
from service.openapi import binary
from service.routes.parameters import COLLECTION, FILE_BODY, Name, read_file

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
    threshold: Annotated[float, Query(ge=0, le=1, description="The lowest score returned.")] = 0.5,
    limit: Annotated[int, Query(ge=1, le=10**6, description="Most labels returned.")] = 10,
    label: Annotated[list[LabelName], Query(description="Look only for these.")] = [],  # noqa: B006
    saliency: Annotated[bool, Query(description="Include the maps.")] = True,
    method: Annotated[Method, Query(description="`vote` needs no training; `snn` does.")] = "auto",
    explain: Annotated[bool, Query(description="Include each match's verified pairs of points.")] = False,
) -> Response:
    """Find known things in an image or a sound. With `Accept: image/png`, the reply is the result drawn."""
    options = RecognizeOptions(
        threshold=threshold, limit=limit, labels=label, saliency=saliency, method=method, explain=explain
    )
    data = await read_file(call, ("threshold", "limit", "saliency", "method", "explain"))
    recognition = await call.run(Recognize(collection=name, options=options), data)
    for stage, milliseconds in recognition.timings_ms.items():
        call.services.metrics.stages.labels(stage).observe(milliseconds / 1000)
    if not _prefers_png(call.request.headers.get("accept", "")):
        return Response(recognition.model_dump_json(), media_type="application/json")
    from insignia.drawing import render

    picture = await call.paint(lambda: render(data, recognition, call.settings.max_pixels))
    return Response(picture, media_type="image/png")


def _prefers_png(accept: str) -> bool:
    """Whether PNG is asked for by name, and ranked above JSON."""
    weights = {}
    for choice in accept.lower().replace(" ", "").split(","):
        media_type, _, weight = choice.partition(";q=")
        try:
            weights[media_type] = float(weight or 1)
        except ValueError:
            continue
    return weights.get("image/png", 0) > weights.get("application/json", 0)
