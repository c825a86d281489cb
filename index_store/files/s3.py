"""Objects under one prefix of an S3 bucket. The endpoint and the credentials come from `AWS_*` variables."""

import logging
import random
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from obstore import Bytes
from obstore.exceptions import BaseError
from obstore.store import S3Store

from index_store.errors import Outage
from insignia.errors import Invalid

PART_BYTES = 8 * 2**20
_AT_ONCE = 8  # calls of one transfer: a single stream from S3 is slow
BUSY_SECONDS = 20  # for which a call is repeated while S3 asks for patience
_PAGE = 1000  # names: the most that S3 lists at once

_BUSY = "SlowDown", "SlowDownRead", "SlowDownWrite", "RequestTimeout", "OperationAborted"
_NO_BUCKET = "The bucket of {} does not exist. Create it, or correct --files-url."
_EXPLANATIONS = {
    "NoSuchBucket": _NO_BUCKET,
    "AccessDenied AllAccessDisabled": "S3 refuses access to {}. Check the AWS_ variables and the policy.",
    "InvalidAccessKeyId SignatureDoesNotMatch InvalidToken InvalidTokenId": (
        "S3 refuses access to {}: the credentials are wrong. Check the AWS_ variables."
    ),
    "ExpiredToken TokenRefreshRequired": "The token for {} has expired. Renew the AWS_ variables.",
    "PermanentRedirect AuthorizationHeaderMalformed IllegalLocationConstraintException InvalidRegion": (
        "The bucket of {} lies in another region. Correct AWS_REGION."
    ),
    "RequestTimeTooSkewed": "S3 refuses access to {}, since this host's clock is wrong. Set it right.",
    " ".join(_BUSY): "S3 is too busy for {}. Retry later.",
}

T = TypeVar("T")

log = logging.getLogger(__name__)


class Objects:
    """A missing object raises FileNotFoundError, and every other failure `Outage`."""

    def __init__(self, url: str) -> None:
        if not re.fullmatch(r"s3://[\w.-]+(/[^@?#]*)?", url):
            raise Invalid("--files-url is not s3://bucket/prefix. Credentials go in the AWS_ variables.")
        self.url = url.rstrip("/")
        # Few retries: a request should get its 503 soon, and the background tries again by itself.
        pauses = {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=1), "base": 2}
        retries: Any = {"max_retries": 4, "retry_timeout": timedelta(seconds=10), "backoff": pauses}
        options: Any = {"allow_http": True, "timeout": timedelta(seconds=60)}
        self._client = self._call(
            lambda: S3Store.from_url(self.url, client_options=options, retry_config=retries)
        )

    def put(self, sources: Mapping[str, Path | bytes]) -> None:
        def put(name: str) -> None:
            source = sources[name]
            size = len(source) if isinstance(source, bytes) else source.stat().st_size
            part = max(PART_BYTES, -(-size // 10_000))  # the most parts that S3 takes
            try:
                self._call(lambda: self._client.put(name, source, chunk_size=part, max_concurrency=_AT_ONCE))
            except FileNotFoundError:  # A write can miss nothing but its bucket.
                raise Outage(_NO_BUCKET.format(self.url)) from None

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(put, sources))

    def blocks(self, name: str) -> Iterator[bytes]:
        """In order. The parts of a large object are fetched side by side, a few ahead."""

        def begin() -> tuple[int, Bytes | None]:
            reply = self._client.get(name)
            return reply.meta["size"], reply.bytes() if reply.meta["size"] <= PART_BYTES else None

        size, whole = self._call(begin)
        if whole is not None:
            yield _view(whole)
            return
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            ahead = deque[Future[Bytes]]()
            for start in range(0, size, PART_BYTES):
                part = partial(self._client.get_range, name, start=start, end=min(start + PART_BYTES, size))
                ahead.append(pool.submit(self._call, part))
                if len(ahead) == _AT_ONCE:
                    yield _view(ahead.popleft().result())
            while ahead:
                yield _view(ahead.popleft().result())

    def exists(self, name: str) -> bool:
        try:
            self._call(lambda: self._client.get(name))  # The reply to a HEAD has no error code.
        except FileNotFoundError:
            return False
        return True

    def names(self, folder: str) -> Iterator[str]:
        def page(after: str | None) -> list[str]:
            pages = iter(self._client.list(folder, offset=after, chunk_size=_PAGE))
            return [each["path"] for each in next(pages, [])]

        found = self._call(partial(page, None))
        while len(found) == _PAGE:
            yield from found
            found = self._call(partial(page, found[-1]))
        yield from found

    def delete(self, names: Iterable[str]) -> None:
        if names := list(names):
            self._call(lambda: self._client.delete(names))

    def _call(self, call: Callable[[], T]) -> T:
        """obstore's errors are classed by HTTP status, which tells too little. S3's code is in their text."""
        until, pause = time.monotonic() + BUSY_SECONDS, 0.25
        while True:
            try:
                return call()
            except (BaseError, FileNotFoundError) as error:
                text = str(error).partition("\n\nDebug source")[0]
                code = found[1] if (found := re.search(r"<Code>(\w+)</Code>", text)) else ""
                if isinstance(error, FileNotFoundError) and code in ("", "NoSuchKey", "NotFound"):
                    raise
                if code not in _BUSY or time.monotonic() + pause > until:
                    log.warning("a call to S3 failed: %s %s", code, text.partition("\n")[0])
                    raise Outage(_explanation(code, text).format(self.url)) from None
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, 4)


def _explanation(code: str, text: str) -> str:
    if "incorrectly configured region" in text:  # obstore drops the body of a redirect.
        code = "PermanentRedirect"
    elif not code and re.search("status code: 40[13]", text):
        code = "AccessDenied"
    for codes, explanation in _EXPLANATIONS.items():
        if code in codes.split():
            return explanation
    if code and re.search("status code: 4", text):
        return f"S3 refuses a call for {{}} with {code}. Check the bucket and the AWS_ variables."
    return "S3 does not answer for {}. The log has the cause. Retry later."


def _view(data: Bytes) -> bytes:
    """As good as bytes for hashing, joining and writing, without the copy."""
    return cast(bytes, memoryview(data))
