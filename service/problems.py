"""Every failure as an RFC 9457 problem document."""

import errno
import math
import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import compile_path

from insignia.errors import DiskFull, InsigniaError
from insignia.models import Problem

MEDIA_TYPE = "application/problem+json"
CLIENT_GONE = 499  # as nginx logs it; nobody receives it
ONE_FILE = (
    "Send a multipart form with exactly one file, in the field `file`. With curl, write -F file=@photo.jpg."
)

# pydantic's findings in plain words, by their type. They are filled from the finding's context.
_PLAIN = {
    "missing": "it is missing",
    "extra_forbidden": "there is no such field",
    "greater_than": "give a number above {gt:g}",
    "greater_than_equal": "give {ge:g} or more",
    "less_than_equal": "give {le:,.0f} or less",
    "literal_error": "give {expected}",
    "too_short": "give at least {min_length}",
    "too_long": "give at most {max_length}",
    "string_too_long": "use at most {max_length} characters",
    "value_error": "{error}",
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float", "int_parsing_size"), "give a whole number"),
    **dict.fromkeys(("float_parsing", "float_type", "finite_number"), "give a number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "give true or false"),
    **dict.fromkeys(("string_type", "string_unicode"), "give a text"),
    **dict.fromkeys(("list_type", "tuple_type"), "give a list, in [ ]"),
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), "give a JSON object, in {{ }}"),
}

log = structlog.get_logger(__name__)


class Refused(InsigniaError):
    """A refusal with any status. `retry_after` is in seconds."""

    def __init__(self, status: int, detail: str, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.status, self.retry_after = status, retry_after


def refusal(error: BaseException) -> InsigniaError:
    """What to tell the client about an exception. One that nobody foresaw is logged."""
    if isinstance(error, InsigniaError):
        return error
    if isinstance(error, RequestValidationError):
        return Refused(422, explain(error.errors()))
    if isinstance(error, ClientDisconnect):
        return Refused(CLIENT_GONE, "The client hung up.")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFull("The server's disk is full, and nothing was changed. Free some space, then retry.")
    if isinstance(error, MemoryError):
        return Refused(503, "The server ran out of memory. Retry later, or send a smaller file.")
    if isinstance(error, HTTPException):
        # FastAPI wraps whatever interrupts its reading of a body.
        if isinstance(error.__cause__, InsigniaError | OSError | ClientDisconnect):
            return refusal(error.__cause__)
        remedy = " Send a well-formed body; /docs shows examples." if error.status_code == 400 else ""
        return Refused(error.status_code, f"{error.detail.rstrip('.')}.{remedy}")
    log.error("unexpected error", exc_info=error)
    return InsigniaError("The server failed unexpectedly. Its log has the cause, under this request_id.")


def explain(errors: Sequence[Mapping[str, Any]], field: str = "") -> str:
    """pydantic's findings as a sentence or a few."""
    sentences = []
    for error in errors[:5]:
        if isinstance(error.get("input"), bytes):
            return "The body is not marked as JSON. Send it with the header Content-Type: application/json."
        if isinstance(error.get("input"), UploadFile):
            name = error["loc"][1]
            return f"{name}: send it as text, not as a file. With curl, write -F '{name}=<path'."
        if error["type"] == "json_invalid":
            return f"{field or 'The body'} is not valid JSON: {error['ctx']['error']}."
        if error["type"] == "missing" and error["loc"] == ("body",):
            return "The body is empty. Send a JSON object; /docs shows examples."
        path = [part for part in (field, *error["loc"]) if part not in ("", "body", "query", "path")]
        message = _PLAIN.get(error["type"], "it is not valid").format_map(error.get("ctx", {}))
        place = ".".join(str(part)[:60] for part in path)
        sentences.append(f"{place}: {message}." if place else f"{message[0].upper()}{message[1:]}.")
    return " ".join(sentences)


def response(error: BaseException) -> Response:
    refused = refusal(error)
    status = refused.status
    problem = Problem(
        title="Client Closed Request" if status == CLIENT_GONE else HTTPStatus(status).phrase,
        status=status,
        detail=refused.detail.encode(errors="backslashreplace").decode(),
        request_id=structlog.contextvars.get_contextvars().get("request_id"),
    )
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if status in (429, 503):
        headers["Retry-After"] = str(math.ceil(getattr(refused, "retry_after", None) or 1))
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.detail == "Not Found":
        return response(Refused(404, "There is no such route. /docs lists them all."))
    if isinstance(error, HTTPException) and error.status_code == 405:
        allowed = _methods(request) or (error.headers or {}).get("Allow", "GET")
        reply = response(Refused(405, f"This route does not take {request.method}. Use {allowed}."))
        reply.headers["Allow"] = allowed
        return reply
    return response(error)


def _methods(request: Request) -> str:
    """Starlette names only the methods of the first route that has this path."""
    for template, operations in request.app.openapi()["paths"].items():
        if re.match(compile_path(template)[0], request.scope["path"]):
            return ", ".join(sorted(operations)).upper()
    return ""
