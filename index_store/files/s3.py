"""Objects under one prefix of an S3 bucket. The endpoint and the credentials come from `AWS_*` variables."""

import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import cast

from obstore import Bytes
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from index_store.errors import Outage
from insignia.errors import Invalid

PART_BYTES = 8 * 2**20
_AT_ONCE = 8  # calls of one transfer: a single stream from S3 is slow

log = logging.getLogger(__name__)


class Objects:
    """A missing object raises FileNotFoundError, and every other failure `Outage`."""

    def __init__(self, url: str) -> None:
        if not re.fullmatch(r"s3://[\w.-]+(/[^@?#]*)?", url):
            raise Invalid("--files-url is not s3://bucket/prefix. Credentials go in the AWS_ variables.")
        self.url = url.rstrip("/")
        # Few retries: a request should get its 503 soon, and the background tries again by itself.
        with self._explained():
            self._client = S3Store.from_url(
                self.url,
                client_options={"allow_http": True, "timeout": timedelta(seconds=60)},
                retry_config={
                    "max_retries": 4,
                    "retry_timeout": timedelta(seconds=10),
                    "backoff": {
                        "init_backoff": timedelta(seconds=0.1),
                        "max_backoff": timedelta(seconds=1),
                        "base": 2,
                    },
                },
            )

    def put(self, sources: Mapping[str, Path | bytes]) -> None:
        def put(name: str) -> None:
            source = sources[name]
            size = len(source) if isinstance(source, bytes) else source.stat().st_size
            part = max(PART_BYTES, -(-size // 10_000))  # the most parts that S3 takes
            try:
                with self._explained():
                    self._client.put(name, source, chunk_size=part, max_concurrency=_AT_ONCE)
            except FileNotFoundError:
                raise self._no_bucket() from None

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(put, sources))

    def blocks(self, name: str) -> Iterator[bytes]:
        """In order. The parts of a large object are fetched side by side, a few ahead."""
        with self._explained():
            reply = self._client.get(name)
            if (size := reply.meta["size"]) <= PART_BYTES:
                yield _view(reply.bytes())
                return
            del reply
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                ahead = deque[Future[Bytes]]()
                for start in range(0, size, PART_BYTES):
                    end = min(start + PART_BYTES, size)
                    ahead.append(pool.submit(self._client.get_range, name, start=start, end=end))
                    if len(ahead) == _AT_ONCE:
                        yield _view(ahead.popleft().result())
                while ahead:
                    yield _view(ahead.popleft().result())

    def exists(self, name: str) -> bool:
        try:
            with self._explained():
                self._client.head(name)
        except FileNotFoundError:
            return False
        return True

    def names(self, folder: str) -> Iterator[str]:
        with self._explained():
            for page in self._client.list(folder, chunk_size=1000):
                yield from (each["path"] for each in page)

    def delete(self, names: Iterable[str]) -> None:
        if names := list(names):
            with self._explained():
                self._client.delete(names)

    def _no_bucket(self) -> Outage:
        return Outage(f"The bucket of {self.url} does not exist. Create it.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (PermissionDeniedError, UnauthenticatedError):
            raise Outage(
                f"S3 refuses access to {self.url}. Check the AWS_ variables and the policy."
            ) from None
        except BaseError as error:
            if "NoSuchBucket" in str(error):  # a listing's errors have no class of their own
                raise self._no_bucket() from None
            log.warning("a call to S3 failed: %s", str(error).partition("\n")[0])
            raise Outage(f"S3 does not answer for {self.url}. The log has the cause. Retry later.") from None


def _view(data: Bytes) -> bytes:
    """As good as bytes for hashing, joining and writing, without the copy."""
    return cast(bytes, memoryview(data))
