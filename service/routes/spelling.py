"""Refuses a field that its route does not have. Ignored, a misspelt filter would search everything."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import get_args

from fastapi import Request, params
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from insignia.errors import Invalid
from insignia.models import Input
from service.middleware.admission import is_form
from service.routes.parameters import FILE_BODY

_FAMILIES = ("label_metadata",)  # Each of these also stands for the fields `label_metadata.NAME`.


@dataclass(frozen=True)
class _Fields:
    query: tuple[str, ...]
    form: tuple[str, ...]
    json: tuple[str, ...]


_known: dict[str, _Fields] = {}


async def check(request: Request) -> None:
    """A dependency of every route. It reads the names from the route's own declaration."""
    route: APIRoute = request.scope["route"]
    fields = _known.get(route.unique_id) or _known.setdefault(route.unique_id, _fields(route))
    for name in request.query_params:
        if name not in fields.query:
            if name in fields.form:
                raise Invalid(
                    f"{name}: it is a form field, not a query parameter. With curl, send it with -F."
                )
            raise _unknown(name, "query parameter", fields.query)
    # Where the file may be the raw body, only a multipart body is a form, whatever type another claims.
    if fields.form and is_form(request.headers):
        for name in await request.form():
            family = name.partition(".")[0]
            if (family if family in _FAMILIES else name) not in fields.form:
                if name in fields.query:
                    raise Invalid(
                        f"{name}: it is a query parameter, not a form field. Put ?{name}= in the URL."
                    )
                raise _unknown(name, "form field", fields.form)
    if (
        fields.json
        and request.headers.get("content-type", "").startswith("application/json")
        and await request.body()
    ):
        sent = await request.json()
        for name in sent if isinstance(sent, dict) else ():
            if name not in fields.json:
                raise _unknown(name, "field", fields.json)


def _unknown(name: str, kind: str, known: Iterable[str]) -> Invalid:
    name, names = name[:60], sorted(known)
    if nearest := get_close_matches(name.casefold(), names, 1):
        advice = f"Did you mean {nearest[0]}?"
    else:
        advice = f"This route has: {', '.join(names)}." if names else "This route has none."
    return Invalid(f"{name}: there is no such {kind}. {advice}")


def _fields(route: APIRoute) -> _Fields:
    parts = list(_with_dependencies(route.dependant))
    query = {field.alias for part in parts for field in part.query_params}
    body = [field for part in parts for field in part.body_params]
    form = {field.alias for field in body if isinstance(field.field_info, params.Form)}
    # An optional body is a union of its model and None.
    types = [
        each
        for field in body
        for each in (field.field_info.annotation, *get_args(field.field_info.annotation))
    ]
    json = [
        name
        for each in types
        if isinstance(each, type) and issubclass(each, Input)
        for name in each.model_fields
    ]
    return _Fields(tuple(query), ("file",) if route.openapi_extra == FILE_BODY else tuple(form), tuple(json))


def _with_dependencies(dependant: Dependant) -> Iterator[Dependant]:
    yield dependant
    for each in dependant.dependencies:
        yield from _with_dependencies(each)
