"""Parameters and bodies that several routes take."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Path, Query, Request, Response
from starlette.datastructures import FormData, UploadFile

from index_store.resources.collections import Rules
from insignia import filters
from insignia.errors import Invalid
from insignia.models import Detail, Filter, LabelName, Method, RecognizeOptions
from service.access import caller
from service.backend import Backend, Call
from service.middleware.admission import is_form
from service.openapi import binary
from service.problems import ONE_FILE, Refused
from worker.limits import too_large

COLLECTION = "/v1/collections/{name}"
Name = Annotated[str, Path(description="The collection's name.", examples=["logos"])]
Id = Annotated[str, Path(max_length=64)]


@dataclass(frozen=True)
class PageRequest:
    after: str | None
    limit: int


async def _page(
    call: Backend,
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    limit: Annotated[int | None, Query(ge=1, description="Most items in the page; 100 if left out.")] = None,
) -> PageRequest:
    most = call.settings.max_page_size
    if limit is not None and limit > most:
        raise Invalid(f"limit: a page holds at most {most} items. Follow `next`, or raise --max-page-size.")
    return PageRequest(cursor or None, limit or min(100, most))


Paging = Annotated[PageRequest, Depends(_page)]
Create = Annotated[bool, Query(description="Make the collection if there is none; else that is a 404.")]


async def _filter(
    filter: Annotated[
        list[str],
        Query(
            description="`key:value`: only references whose metadata has this value. "
            "One of a key's values must hold, for every key."
        ),
    ] = [],  # noqa: B006
) -> Filter:
    return filters.parse(filter)


Filtering = Annotated[Filter, Depends(_filter)]


def _rules(call: Backend, name: Name) -> Rules:
    return call.store.collections.rules(name)


CollectionRules = Annotated[Rules, Depends(_rules)]


async def _looking(
    call: Backend,
    rules: CollectionRules,
    filter: Filtering,
    threshold: Annotated[
        float | None, Query(ge=0, le=1, description="The lowest score returned; by default the collection's.")
    ] = None,
    label: Annotated[list[LabelName], Query(description="Look only for these.")] = [],  # noqa: B006
    detail: Annotated[Detail, Query(description="`coarse` is one quick pass over a reduced copy.")] = "fine",
    region: Annotated[str | None, Query(description="Search only in `x,y,width,height`.")] = None,
    metadata: Annotated[
        bool, Query(description="Give the references' metadata. It needs a key that may read.")
    ] = False,
) -> RecognizeOptions:
    if metadata:
        caller(call.request).require("read", "see references' metadata")
    if not caller(call.request).may("read"):
        _require_public(filter, rules)
    return RecognizeOptions(
        threshold=rules.threshold if threshold is None else threshold,
        labels=label,
        detail=detail,
        region=_region(region) if region else None,
        filter=filter,
        metadata=metadata,
    )


def _require_public(filter: Filter, rules: Rules) -> None:
    """By trying one value after another, a key could read the metadata that it may not see."""
    public = set(map(filters.indexed_key, rules.public_filters))
    for key in filter:
        if filters.indexed_key(key) not in public:
            raise Refused(
                403,
                f"This key can only recognise, so it may not filter on {key[:60]!r}. "
                "Add that to the collection's public_filters, or use a key that may read.",
            )


def _region(text: str) -> tuple[float, float, float, float]:
    try:
        x, y, width, height = map(float, text.split(","))
    except ValueError:
        raise Invalid("region: give four numbers, as x,y,width,height.") from None
    if not (all(abs(each) < 2**31 for each in (x, y, width, height)) and width > 0 and height > 0):
        raise Invalid("region: give pixels as x,y,width,height, with a width and a height above 0.")
    return x, y, width, height


async def _recognizing(
    options: Annotated[RecognizeOptions, Depends(_looking)],
    limit: Annotated[int, Query(ge=1, le=10**6, description="Most labels returned.")] = 10,
    saliency: Annotated[bool, Query(description="Include the maps.")] = True,
    method: Annotated[Method, Query(description="`vote` needs no training; `snn` does.")] = "auto",
    explain: Annotated[bool, Query(description="Include each match's verified pairs of points.")] = False,
) -> RecognizeOptions:
    return options.model_copy(
        update={"limit": limit, "saliency": saliency, "method": method, "explain": explain}
    )


async def _searching(
    options: Annotated[RecognizeOptions, Depends(_looking)],
    limit: Annotated[int, Query(ge=1, le=10**6, description="Most references returned.")] = 1000,
    copies: Annotated[bool, Query(description="Say of each whether it is the same picture.")] = False,
) -> RecognizeOptions:
    return options.model_copy(update={"limit": limit, "saliency": False, "method": "vote", "copies": copies})


Recognizing = Annotated[RecognizeOptions, Depends(_recognizing)]
Searching = Annotated[RecognizeOptions, Depends(_searching)]


def prefers(call: Call, media_type: str) -> bool:
    """Whether this type is asked for by name, and ranked above JSON."""
    weights = {}
    for choice in call.request.headers.get("accept", "").lower().replace(" ", "").split(","):
        name, *parameters = choice.split(";")
        with suppress(ValueError):
            weights[name] = next((float(each[2:]) for each in parameters if each.startswith("q=")), 1)
    return weights.get(media_type, 0) > weights.get("application/json", 0)


def stored_file(data: bytes, media_type: str, name: str) -> Response:
    """An SVG or a PDF may hold scripts, which must not run as a page of this site."""
    how = "attachment" if media_type in ("image/svg+xml", "application/pdf") else "inline"
    headers = {
        "Content-Disposition": f"{how}; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return Response(data, headers=headers, media_type=media_type)


def filename(file: UploadFile) -> str | None:
    return "".join(filter(str.isprintable, file.filename or ""))[-255:] or None


# FastAPI cannot declare a body that is either a form or raw bytes.
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": {"type": "string", "format": "binary"}},
}
FILE_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"multipart/form-data": {"schema": _FORM}, **binary("application/octet-stream")},
    }
}


async def read_file(call: Call) -> bytes:
    """The form's `file`, or else the whole body, whatever type it claims."""
    request = call.request
    if not is_form(request.headers):
        return checked(call, await request.body())
    async with request.form() as form:
        return checked(call, await only_file(form).read())


def only_file(form: FormData) -> UploadFile:
    """FastAPI would take the last of several, and lose the others without a word."""
    files = form.getlist("file")
    if len(files) != 1 or not isinstance(files[0], UploadFile):
        raise Invalid(ONE_FILE)
    return files[0]


async def _one_file(request: Request) -> None:
    only_file(await request.form())


OneFile = Depends(_one_file)


def checked(call: Call, data: bytes) -> bytes:
    if not data:
        raise Invalid("The file is empty. Send the bytes of an image or a sound.")
    if len(data) > call.settings.max_bytes:
        raise too_large("file", call.settings.max_bytes, "--max-bytes")
    return data
