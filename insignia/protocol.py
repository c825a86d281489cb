"""Calls written once, without I/O, for both the blocking and the async client.

A call is a generator. It yields a request and is sent the response, or yields a number of seconds to sleep.
"""

import functools
import itertools
import random
import typing
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from insignia import errors
from insignia.models import Page, Problem

P = ParamSpec("P")
T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)
Steps = Generator[httpx.Request | float, Any, T]

_LONGEST_PAUSE = 30.0
_ERRORS = {
    kind.status: kind
    for kind in (
        errors.NotFound,
        errors.Conflict,
        errors.TooLarge,
        errors.UnsupportedMedia,
        errors.Invalid,
        errors.Unavailable,
        errors.DiskFull,
    )
}


class Pages(typing.Protocol[T]):
    def __call__(self, cursor: str | None, /) -> Steps[Page[T]]: ...


class Blocking:
    """Marks a client whose calls give their values."""


class Awaited:
    """Marks a client whose calls are awaited."""


class _Method:
    def __init__(self, steps: Callable[..., Any]) -> None:
        self.steps = steps

    def _bind(self, client: Any, driver: str) -> Any:
        if client is None:
            return self.steps

        @functools.wraps(self.steps.__get__(client))
        def method(*args: Any, **kwargs: Any) -> Any:
            return getattr(client, driver)(self.steps(client, *args, **kwargs))

        return method


class call(_Method, Generic[P, T]):
    """Makes a method that gives its value on a Client, and is awaited on an AsyncClient."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        super().__init__(steps)

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaited, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._bind(client, "_run")


class listing(_Method, Generic[P, T]):
    """Makes a method that iterates over all pages: with `for` on a Client, else with `async for`."""

    def __init__(self, pages: Callable[Concatenate[Any, P], Pages[T]]) -> None:
        super().__init__(pages)

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: Awaited, owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._bind(client, "_iterate")


class Protocol:
    """Requests, retries and errors."""

    _http: httpx.Client | httpx.AsyncClient
    retries: int

    @property
    def url(self) -> str:
        """The service's address, without any password in it."""
        return str(self._http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def _send(
        self, method: str, path: str, *, retry: bool = True, params: Any = None, **body: Any
    ) -> Steps[httpx.Response]:
        given = {name: value for name, value in (params or {}).items() if value is not None}
        request = self._http.build_request(method, path, params=given, **body)
        for attempt in itertools.count():
            response: httpx.Response = yield request
            if response.status_code not in (429, 503) or not retry or attempt >= self.retries:
                break
            yield _pause(response, attempt)
        if not response.is_success:
            raise self._refusal(response)
        return response

    def _fetch(self, model: type[Model], method: str, path: str, **details: Any) -> Steps[Model]:
        response = yield from self._send(method, path, **details)
        try:
            return model.model_validate_json(response.content)
        except ValidationError:
            raise errors.InsigniaError(
                f"The reply from {self.url} is not Insignia's. Check the URL."
            ) from None

    def _download(self, method: str, path: str, **details: Any) -> Steps[bytes]:
        return (yield from self._send(method, path, **details)).content

    def _pages(self, page: type[Page[T]], path: str, **params: Any) -> Pages[T]:
        return lambda cursor: self._fetch(page, "GET", path, params={**params, "cursor": cursor})

    def _refusal(self, response: httpx.Response) -> errors.InsigniaError:
        try:
            detail = Problem.model_validate_json(response.content).detail
        except ValidationError:  # a proxy answered, or another program
            detail = f"{self.url} answered {response.status_code} {response.reason_phrase}. Check the URL."
        error = _ERRORS.get(response.status_code, errors.InsigniaError)(detail)
        error.status = response.status_code
        return error

    def _unreachable(self, error: httpx.RequestError) -> errors.Unreachable:
        return errors.Unreachable(
            f"No answer from {self.url} ({str(error).rstrip('.') or type(error).__name__}). "
            "Start the service with `insignia serve`, or check the URL."
        )


def route(*parts: str) -> str:
    """A path under /v1 in which each part stays one segment, whatever it holds."""
    if not all(parts):
        raise errors.Invalid("A name or an id is empty.")
    return "/v1/" + "/".join(quote(part, safe="", errors="replace").replace(".", "%2E") for part in parts)


def _pause(response: httpx.Response, attempt: int) -> float:
    """At least what Retry-After asks, more each time, and spread so that clients do not return together."""
    asked = response.headers.get("Retry-After", "")
    least = float(asked) if asked.isdecimal() else 1.0
    return min(least * 1.5 ** min(attempt, 20) * random.uniform(1, 1.3), _LONGEST_PAUSE)
