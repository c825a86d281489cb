"""Pictures for people to look at: thumbnails, previews of formats that browsers cannot show, demo photos."""

import io
import math
import sys
from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse
from PIL import Image

from insignia import images, media
from insignia.errors import Invalid, NotFound
from insignia.models import Page
from service.backend import Backend
from service.openapi import binary
from service.routes.parameters import FILE_BODY, Id, Name, read_file
from service.routes.references import REFERENCES
from service.settings import ServeSettings

PREVIEW_SIDE = 1600
_ACCEPTED = sys.maxsize  # pixels: a stored file is not refused under a limit that was lowered since
_JPEG: dict[int | str, dict[str, Any]] = {200: {"content": binary("image/jpeg")}}

router = APIRouter(tags=["pictures"], default_response_class=Response)


@router.get(REFERENCES + "/{id}/thumbnail", responses=_JPEG)
async def show_thumbnail(
    call: Backend,
    name: Name,
    id: Id,
    size: Annotated[int, Query(ge=16, le=4096, description="The longest side.")] = 256,
    box: Annotated[str | None, Query(description="Crop to `x,y,width,height`.")] = None,
) -> Response:
    """The reference as an upright JPEG."""

    def paint() -> Response:
        reference, data = call.store.references.get(name, id), call.store.references.original(name, id)
        if not box or not media.is_image(data):
            return jpeg(images.decode(data, _ACCEPTED, size).image, size)
        left, top, right, bottom = _corners(box, reference.width, reference.height)
        zoom = max(reference.width, reference.height) / max(right - left, bottom - top, 0.01)
        picture = images.decode(data, _ACCEPTED, math.ceil(size * zoom))
        scale = picture.image.width / picture.width
        crop = int(left * scale), int(top * scale), math.ceil(right * scale), math.ceil(bottom * scale)
        return jpeg(picture.image.crop(crop), size)

    return await call.paint(paint)


@router.post("/v1/preview", responses=_JPEG, openapi_extra=FILE_BODY)
async def preview(
    call: Backend,
    size: Annotated[int, Query(ge=16, le=4096, description="The longest side.")] = PREVIEW_SIDE,
) -> Response:
    """Any image as an upright JPEG. `X-Image-Width` and `X-Image-Height` give its full size."""
    data = await read_file(call)

    def paint() -> Response:
        picture = images.decode(data, call.settings.max_pixels, size)
        response = jpeg(picture.image, size)
        response.headers["X-Image-Width"] = f"{picture.width:.10g}"
        response.headers["X-Image-Height"] = f"{picture.height:.10g}"
        return response

    return await call.paint(paint)


@router.get("/v1/demo", response_class=JSONResponse)
def list_demo_photos(call: Backend) -> Page[str]:
    """Names of photos to try on the collection `demo`. There are none without `--demo`."""
    return Page(items=list(demo_samples(call.settings)))


@router.get("/v1/demo/unlabelled.zip", responses={200: {"content": binary("application/zip")}})
def show_demo_archive(call: Backend) -> Response:
    """Photos for the collection `demo` to learn from."""
    if not call.settings.demo:
        raise NotFound("There are no demo photos without --demo.")
    from service import demo

    return Response(demo.unlabelled(), media_type="application/zip")


@router.get("/v1/demo/{name}", responses={200: {"content": binary("image/*")}})
def show_demo_photo(call: Backend, name: str) -> Response:
    data = demo_samples(call.settings).get(name)
    if data is None:
        raise NotFound("There is no such demo photo. With --demo, GET /v1/demo lists them.")
    return Response(data, media_type=media.media_type(data))


def demo_samples(settings: ServeSettings) -> dict[str, bytes]:
    return _samples() if settings.demo else {}


@cache
def _samples() -> dict[str, bytes]:
    from service import demo

    return demo.samples()


def _corners(box: str, width: float, height: float) -> tuple[float, float, float, float]:
    """The part of `x,y,width,height` that lies in the image."""
    try:
        x, y, across, down = map(float, box.split(","))
        if not math.isfinite(x + y + across + down):
            raise ValueError
    except ValueError:
        raise Invalid("box: give four numbers, as x,y,width,height.") from None
    left, top, right, bottom = max(0, x), max(0, y), min(width, x + across), min(height, y + down)
    if left >= right or top >= bottom:
        raise Invalid(f"box: it lies outside the image, which has {width:g} x {height:g} pixels.")
    return left, top, right, bottom


def jpeg(image: Image.Image, side: int) -> Response:
    image.thumbnail((side, side))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=85)
    return Response(encoded.getvalue(), media_type="image/jpeg")
