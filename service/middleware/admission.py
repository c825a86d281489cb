"""Back-pressure and limits on bodies, applied while a body arrives and before anything parses it."""

import asyncio
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from insignia.errors import Invalid, TooLarge, Unavailable
from service.load import Load, Ticket
from service.problems import ONE_FILE, Refused
from service.settings import ServeSettings
from worker.limits import too_large

_ARCHIVES = ("/imports", "/scans", "/learn")
_FORMS = ("/references", *_ARCHIVES)
_UPLOADS = (*_FORMS, "/recognize", "/search", "/preview")
_BYTES_A_BOX = 4096  # a label of 200 escaped characters, and its numbers


def is_form(headers: Headers) -> bool:
    return headers.get("content-type", "").lower().startswith("multipart/form-data")


def caller_of(scope: Scope) -> str:
    """Whose turn and share a request uses: its key's."""
    return str(scope.get("caller", ""))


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
        archive = scope["archive"] = upload and scope["path"].endswith(_ARCHIVES)
        limit, refusal = self._limit(upload, archive)
        headers = Headers(scope=scope)
        if int(headers.get("content-length", 0)) > limit:
            raise refusal
        has_body = int(headers.get("content-length", 0)) or "transfer-encoding" in headers
        from_history = scope["path"].endswith("/learn") and not has_body
        if upload and scope["path"].endswith(_FORMS) and not (is_form(headers) or from_history):
            raise Invalid(ONE_FILE)
        deadline = scope["deadline"] = clock() + settings.request_timeout
        ticket, received = Ticket(caller_of(scope), upload), 0

        async def receive_within_limits() -> Message:
            nonlocal received
            if not ticket.arriving:
                return await _listen(ticket, receive, None)
            # An archive may take as long as it needs, so long as it keeps coming.
            until = clock() + settings.request_timeout if archive else deadline
            message = await _listen(ticket, receive, until)
            ticket.arriving, ticket.heard = message.get("more_body", False), time.monotonic()
            received += len(message.get("body", b""))
            if received > limit:
                raise refusal
            load.grow(ticket, min(received, settings.max_bytes))  # the rest of an archive goes to a file
            while load.bytes > max(settings.max_queue_bytes, ticket.bytes):
                if not load.displace_for(ticket, lambda each: each.bytes):
                    raise Unavailable("The queue's memory is full of other uploads. Retry shortly.")
            return message

        load.enter(ticket)
        try:
            full = upload and load.requests > settings.max_queue
            if full and not load.displace_for(ticket, lambda each: each.upload):
                raise Unavailable(
                    f"The queue is full, with {settings.max_queue} requests. Retry shortly, or add workers."
                )
            await self.app(scope, receive_within_limits, send)
        finally:
            load.leave(ticket)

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


async def _listen(ticket: Ticket, receive: Receive, until: float | None) -> Message:
    """The client's next message. Only here is a displaced request ended, never in the middle of a write."""
    try:
        if not ticket.displaced:
            async with asyncio.timeout_at(until) as ticket.listening:
                message = await receive()
    except TimeoutError:
        if not ticket.displaced:
            raise Refused(
                408, "The body arrived too slowly. Send it again, or raise --request-timeout."
            ) from None
    finally:
        ticket.listening = None
    if ticket.displaced:
        raise Unavailable(
            "The queue is full, and this upload had stalled or its key held more than its share. "
            "Retry shortly, with fewer requests at once."
        )
    return message
