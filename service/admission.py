"""Back-pressure and limits on bodies, applied while a body arrives and before anything parses it."""

import asyncio
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from insignia.errors import Invalid, TooLarge, Unavailable
from service.problems import ONE_FILE, Refused
from service.settings import ServeSettings
from worker.limits import too_large

_ARCHIVES = ("/imports", "/scans")
_FORMS = ("/references", *_ARCHIVES)
_UPLOADS = (*_FORMS, "/recognize", "/search", "/preview")
_BYTES_A_BOX = 4096  # a label of 200 escaped characters, and four numbers


@dataclass
class Load:
    """The uploads that are arriving, waiting or being worked on."""

    requests: int = 0
    bytes: int = 0


def is_form(headers: Headers) -> bool:
    return headers.get("content-type", "").lower().startswith("multipart/form-data")


class Admission:
    def __init__(self, app: ASGIApp, settings: ServeSettings, load: Load) -> None:
        self.app = app
        self.settings = settings
        self.load = load

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        settings, load, clock = self.settings, self.load, asyncio.get_running_loop().time
        upload = scope["method"] == "POST" and scope["path"].endswith(_UPLOADS)
        archive = upload and scope["path"].endswith(_ARCHIVES)
        limit, refusal = self._limit(upload, archive)
        headers = Headers(scope=scope)
        if int(headers.get("content-length", 0)) > limit:
            raise refusal
        if upload and scope["path"].endswith(_FORMS) and not is_form(headers):
            raise Invalid(ONE_FILE)
        if upload and load.requests >= settings.max_queue:
            raise Unavailable(
                f"The queue is full, with {load.requests} requests. Retry shortly, or add workers."
            )
        deadline = scope["deadline"] = clock() + settings.request_timeout
        received, held, arriving = 0, 0, True

        async def receive_within_limits() -> Message:
            nonlocal received, held, arriving
            if not arriving:
                return await receive()
            try:
                # An archive may take as long as it needs, so long as it keeps coming.
                async with asyncio.timeout_at(clock() + settings.request_timeout if archive else deadline):
                    message = await receive()
            except TimeoutError:
                raise Refused(
                    408, "The body arrived too slowly. Send it again, or raise --request-timeout."
                ) from None
            arriving = message.get("more_body", False)
            received += len(message.get("body", b""))
            if received > limit:
                raise refusal
            more = min(received, settings.max_bytes) - held  # the rest of an archive goes to a file
            held += more
            load.bytes += more
            if load.bytes > max(settings.max_queue_bytes, held):
                raise Unavailable("The queue's memory is full of other uploads. Retry shortly.")
            return message

        load.requests += upload
        try:
            await self.app(scope, receive_within_limits, send)
        finally:
            load.requests -= upload
            load.bytes -= held

    def _limit(self, upload: bool, archive: bool) -> tuple[int, TooLarge]:
        """The most that a body may hold: its file, and room for an annotation."""
        settings = self.settings
        annotation = settings.max_boxes * _BYTES_A_BOX + 6 * settings.max_metadata_bytes
        if archive:
            size, what, flag = settings.max_archive_bytes, "archive or video", "--max-archive-bytes"
        elif upload:
            size, what, flag = settings.max_bytes, "file", "--max-bytes"
        else:
            return annotation, too_large("body", annotation, "--max-boxes or --max-metadata-bytes")
        return size + annotation, too_large(what, size, flag)
