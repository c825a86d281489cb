"""What a caller may do: its role, its collections, and the least role that each route needs."""

import re
from dataclasses import dataclass
from typing import Literal

from starlette.requests import HTTPConnection

from insignia.filters import name_regex
from insignia.models import Job, Role
from service.problems import Refused

Rank = Role | Literal["admin"]
_RANKS: tuple[Rank, ...] = ("recognize", "read", "write", "admin")
_LIMITS = {
    "recognize": "can only recognise",
    "read": "can only read and recognise",
    "write": "is not the main one",
}
_NEEDS = {"read": "a key that may read", "write": "a key that may write", "admin": "the service's --api-key"}

# The first match counts. A route that none matches is the main key's alone.
_ROUTES: tuple[tuple[Rank, str], ...] = (
    ("recognize", r"POST /v1/collections/[^/]+/(recognize|search|scans)"),
    ("recognize", r"POST /v1/preview(/labels)?|GET /v1/access|GET /v1/(collections|demo)(/[^/]+)?"),
    ("recognize", r"(GET|DELETE) /v1/jobs/[^/]+(/results)?"),  # a scan's: see `Caller.check_job`
    ("read", r"GET /v1/collections/.+|GET /v1/(jobs|usage)|GET /metrics"),
    ("recognize", r"GET /v1/jobs/[^/]+/detections|GET /v1/report"),
    ("write", r"(PUT|DELETE) /v1/jobs/[^/]+/edits/[^/]+"),
    ("write", r"[A-Z]+ /v1/collections/.+"),
)
_COLLECTION = re.compile(r"/v1/collections/([^/]+)")


@dataclass(frozen=True)
class Caller:
    """`patterns` name its collections, and are None where it may use all. `name` is a stored key's."""

    id: str
    role: Rank
    patterns: tuple[str, ...] | None = None
    name: str | None = None

    def may(self, role: Rank) -> bool:
        return _RANKS.index(self.role) >= _RANKS.index(role)

    def require(self, role: Rank, action: str = "do this") -> None:
        if not self.may(role):
            raise Refused(403, f"This key {_LIMITS[self.role]}. To {action}, use {_NEEDS[role]}.")

    def sees(self, collection: str) -> bool:
        return self.patterns is None or bool(re.fullmatch(name_regex(self.patterns), collection))

    def check(self, method: str, path: str) -> None:
        """Looks at no data, so a refusal is the same whether or not what was asked for exists."""
        action = f"{method} {path}"
        self.require(next((role for role, route in _ROUTES if re.fullmatch(route, action)), "admin"))
        if self.patterns is None:
            return
        if path == "/metrics":
            raise Refused(403, "The metrics tell of all collections. Use a key for the collections '*'.")
        if (named := _COLLECTION.match(path)) and not self.sees(named[1][:65]):
            raise Refused(403, f"This key is only for these collections: {', '.join(self.patterns)}.")

    def check_job(self, method: str, job: Job | None) -> None:
        """Another's job is answered like one that is not there. Whoever may start a scan may follow it."""
        job = job if job and self.sees(job.collection) else None
        if not (job and job.kind == "scan"):
            self.require("read" if method == "GET" else "write", "reach a job that is not one of its scans")
        if job is None:
            raise Refused(404, "There is no such job. Finished jobs are kept for 30 days.")


ADMIN = Caller("main", "admin")
RECOGNIZER = Caller("recognize", "recognize")


def caller(request: HTTPConnection) -> Caller:
    """As the guard found it."""
    found: Caller = request.scope["access"]
    return found
