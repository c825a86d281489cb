"""Parameters and bodies that several routes take."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from starlette.datastructures import FormData, UploadFile

from insignia.errors import Invalid
from service.admission import is_form
from service.backend import Backend, Call
from service.openapi import binary
from service.problems import ONE_FILE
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


async def read_file(call: Call, query_options: Iterable[str] = ()) -> bytes:
    """The form's `file`, or else the whole body, whatever type it claims."""
    request = call.request
    if not is_form(request.headers):
        return checked(call, await request.body())
    async with request.form() as form:
        for option in form.keys() & query_options:
            raise Invalid(f"{option}: it is a query parameter, not a form field. Put ?{option}= in the URL.")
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
