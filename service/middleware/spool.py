"""Bounds the disk that arriving archives take, and refuses one that its key has no room for."""

from collections import Counter

from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from index_store.errors import OverQuota
from index_store.resources.jobs import Quota
from service.middleware.admission import caller_of
from service.settings import ServeSettings


def quota_of(scope: Scope, settings: ServeSettings) -> Quota:
    return Quota(caller_of(scope), settings.max_jobs, settings.max_job_bytes)


class Spool:
    """It counts for itself, since a Kubernetes volume that is too full evicts the pod and reports nothing."""

    def __init__(self, app: ASGIApp, settings: ServeSettings) -> None:
        self.app = app
        self.settings = settings
        self.held = Counter[str]()  # bytes, by key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope.get("archive"):
            return await self.app(scope, receive, send)
        quota, received = quota_of(scope, self.settings), 0
        # Only what has arrived is held, or a stalled upload would keep room that it never uses.
        announced = int(Headers(scope=scope).get("content-length", 0))
        self._require_room(quota.key, announced, 0)
        await run_in_threadpool(scope["state"]["services"].store.jobs.require_room, quota, announced)

        async def receive_within_limits() -> Message:
            nonlocal received
            message = await receive()
            if size := len(message.get("body", b"")):
                self._require_room(quota.key, size, received)
                self.held[quota.key] += size
                received += size
            return message

        try:
            await self.app(scope, receive_within_limits, send)
        finally:
            self.held -= Counter({quota.key: received})

    def _require_room(self, key: str, size: int, received: int) -> None:
        """A key may fill half. An upload that is alone may be as large as any."""
        most = self.settings.max_spool_bytes
        for held, limit in ((self.held.total(), most), (self.held[key], most // 2)):
            if held > received and held + size > limit:
                raise OverQuota(
                    "Too many archives are arriving at once. Send one at a time, or raise --max-spool-bytes."
                )
