"""Who may ask: keys, or without them, a check that no other site's page is asking."""

import ipaddress
import re
from datetime import UTC, datetime
from secrets import compare_digest

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from index_store.resources import keys
from index_store.store import Store
from insignia.errors import NotFound
from insignia.models import Job
from service.access import ADMIN, RECOGNIZER, Caller
from service.problems import Refused
from service.rates import Rates
from service.recorder import Recorder
from service.settings import ServeSettings

HEALTH = ("/healthz", "/readyz")
_PUBLIC = re.compile(r"/|/docs|/openapi\.json|/(console|docs)/.*")
_ASK = "Ask whoever runs the service for another."
_JOB = re.compile(r"/v1/jobs/([^/]+)")


def needs_key(path: str) -> bool:
    return path not in HEALTH and not _PUBLIC.fullmatch(path)


class Guard:
    """Runs before any of a body is read. It leaves the scope's "access", and a key's id as its "caller"."""

    def __init__(self, app: ASGIApp, settings: ServeSettings) -> None:
        self.app = app
        self.settings = settings
        self.hosts = {"localhost", settings.host.lower(), *map(str.lower, settings.allowed_host or ())}
        self.rates = Rates()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in HEALTH:
            headers = Headers(scope=scope)
            if not self.settings.api_key:
                self._check_host(headers)
                self._check_origin(headers)
                scope["access"] = ADMIN
            elif needs_key(scope["path"]):
                services = scope["state"]["services"]
                caller = await self._identify(headers, services.store, services.recorder)
                caller.check(scope["method"], scope["path"])
                if caller is not ADMIN and (named := _JOB.match(scope["path"])):
                    caller.check_job(scope["method"], await run_in_threadpool(_job, services.store, named[1]))
                scope["access"], scope["caller"] = caller, caller.id
        await self.app(scope, receive, send)

    async def _identify(self, headers: Headers, store: Store, recorder: Recorder) -> Caller:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refused(401, "This service needs a key. Send it as the header Authorization: Bearer KEY.")
        if _is(given, self.settings.api_key):
            return ADMIN
        if _is(given, self.settings.recognize_key):
            return RECOGNIZER
        secret, stored = given.strip(), store.keys
        if not (secret.startswith(keys.PREFIX) and (key := await run_in_threadpool(stored.find, secret))):
            raise Refused(401, f"The key is wrong, or it was ended. {_ASK}")
        if key.expires and key.expires <= datetime.now(UTC):
            raise Refused(401, f"The key expired: it ended on {key.expires:%Y-%m-%d at %H:%M} UTC. {_ASK}")
        recorder.note_use(key.id)
        if key.per_minute:
            await self.rates.admit(stored, key.id, key.per_minute)
        return Caller(key.id, key.role, None if "*" in key.collections else tuple(key.collections), key.name)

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
            # A proxy may have rewritten Host. No page can set the other two headers without CORS's leave.
            hosts = {headers.get(name, "").lower() for name in ("host", "x-forwarded-host")} - {""}
            own = (
                headers.get("sec-fetch-site") == "same-origin" or origin.partition("://")[2].lower() in hosts
            )
            allowed = own or not {origin, "*"}.isdisjoint(self.settings.allowed_origin or ())
        if not allowed:
            raise Refused(
                403,
                "A service without a key refuses requests from other sites' pages. "
                "Name this Origin with --allowed-origin.",
            )


def _job(store: Store, id: str) -> Job | None:
    try:
        return store.jobs.get(id) if id.isalnum() else None
    except NotFound:
        return None


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is(given: str, key: str | None) -> bool:
    return key is not None and compare_digest(given.strip().encode(), key.encode())
