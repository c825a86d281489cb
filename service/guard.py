"""Who may ask: keys, or without them, a check that no other site's page is asking."""

import ipaddress
import re
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from service.problems import Refused
from service.settings import ServeSettings

HEALTH = ("/healthz", "/readyz")
_PUBLIC = re.compile(r"/|/docs|/openapi\.json|/(console|docs)/.*")
_RECOGNIZING = re.compile(
    r"POST /v1/(collections/[^/]+/recognize|preview)|GET /v1/(collections|demo)(/[^/]+)?"
)


def needs_key(path: str) -> bool:
    return path not in HEALTH and not _PUBLIC.fullmatch(path)


class Guard:
    """Runs before any of a body is read."""

    def __init__(self, app: ASGIApp, settings: ServeSettings) -> None:
        self.app = app
        self.settings = settings
        self.hosts = {"localhost", settings.host.lower(), *map(str.lower, settings.allowed_host or ())}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in HEALTH:
            headers = Headers(scope=scope)
            if not self.settings.api_key:
                self._check_host(headers)
                self._check_origin(headers)
            elif needs_key(scope["path"]):
                self._check_key(headers, f"{scope['method']} {scope['path']}")
        await self.app(scope, receive, send)

    def _check_key(self, headers: Headers, action: str) -> None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refused(401, "This service needs a key. Send it as the header Authorization: Bearer KEY.")
        if _is(given, self.settings.api_key):
            return
        if not _is(given, self.settings.recognize_key):
            raise Refused(401, "The key is wrong. Send the one that the service was started with.")
        if not _RECOGNIZING.fullmatch(action):
            raise Refused(403, "This key can only recognise. Use the service's --api-key.")

    def _check_host(self, headers: Headers) -> None:
        """Another site can point its own name at this machine (DNS rebinding), but not an address."""
        name = re.sub(r":\d*$", "", headers.get("host", "localhost")).strip("[]").lower()
        if name not in self.hosts and not is_address(name):
            raise Refused(
                403,
                "A service without a key answers only to localhost and to IP addresses. "
                "Start it with --api-key, or name this Host with --allowed-host.",
            )

    def _check_origin(self, headers: Headers) -> None:
        origin = headers.get("origin")
        if origin is None:
            # Browsers send no Origin for an <img> or a <script>. A followed link is harmless.
            foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
            allowed = not foreign or headers.get("sec-fetch-dest") == "document"
        else:
            own = origin.partition("://")[2].lower() == headers.get("host", "").lower()
            allowed = own or not {origin, "*"}.isdisjoint(self.settings.allowed_origin or ())
        if not allowed:
            raise Refused(
                403,
                "A service without a key refuses requests from other sites' pages. "
                "Name this Origin with --allowed-origin.",
            )


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is(given: str, key: str | None) -> bool:
    return key is not None and compare_digest(given.strip().encode(), key.encode())
