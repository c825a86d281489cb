"""The blocking and the async client. Their methods are those of `insignia.routes.Routes`."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self, cast

import httpx

from insignia.errors import Invalid
from insignia.protocol import Awaited, Blocking, Pages, Steps, T
from insignia.routes import Routes

DEFAULT_URL = "http://127.0.0.1:8000"


class _Connection(Routes):
    _http_class: type[httpx.Client] | type[httpx.AsyncClient]

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 120,
        retries: int = 5,
        **httpx_options: Any,
    ) -> None:
        """`url` and `api_key` default to INSIGNIA_URL and INSIGNIA_API_KEY. `retries` is for 429 and 503."""
        url = url or os.environ.get("INSIGNIA_URL") or DEFAULT_URL
        api_key = (api_key or os.environ.get("INSIGNIA_API_KEY") or "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise Invalid("A key has only printable ASCII characters. Check how it was copied.")
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise Invalid(f"The URL is not valid ({error}). Give one such as {DEFAULT_URL}.") from None
        self.retries = retries
        patience = httpx.Timeout(timeout, connect=min(timeout, 10), pool=None)
        self._http = self._http_class(base_url=address, timeout=patience, **httpx_options)
        if api_key:
            self._http.headers["Authorization"] = f"Bearer {api_key}"


class Client(_Connection, Blocking):
    """Talks to a running service. Threads may share one.

    >>> client = Client("http://127.0.0.1:8000")
    >>> client.teach("logos", "acme.png", label="Acme")
    >>> client.recognize("logos", "street.jpg").best.label
    'Acme'
    """

    _http_class = httpx.Client
    _http: httpx.Client

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                act: Any = self._http.send if isinstance(step, httpx.Request) else time.sleep
                step = steps.send(act(step))
        except StopIteration as end:
            return cast(T, end.value)
        except httpx.RequestError as error:
            raise self._unreachable(error) from error
        finally:
            steps.close()

    def _iterate(self, pages: Pages[T]) -> Iterator[T]:
        page = self._run(pages(None))
        yield from page.items
        while page.next:
            page = self._run(pages(page.next))
            yield from page.items


class AsyncClient(_Connection, Awaited):
    """`Client` for asyncio: await its calls, and go through its listings with `async for`."""

    _http_class = httpx.AsyncClient
    _http: httpx.AsyncClient

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _run(self, steps: Steps[T]) -> T:
        try:
            # The first step reads the file or encodes the image, which would hold up the event loop.
            step = await asyncio.to_thread(next, steps)
            while True:
                act: Any = self._http.send if isinstance(step, httpx.Request) else asyncio.sleep
                step = steps.send(await act(step))
        except StopIteration as end:
            return cast(T, end.value)
        except httpx.RequestError as error:
            steps.close()
            raise self._unreachable(error) from error

    async def _iterate(self, pages: Pages[T]) -> AsyncIterator[T]:
        cursor = None
        while True:
            page = await self._run(pages(cursor))
            for item in page.items:
                yield item
            if not (cursor := page.next):
                return
