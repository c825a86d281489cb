"""Keys for others: each has a role and a set of collections."""

from fastapi import APIRouter

from insignia.models import Access
from service.access import caller
from service.backend import Backend

router = APIRouter(tags=["keys"])


@router.get("/v1/access")
async def show_access(call: Backend) -> Access:
    """What the key that asks may do."""
    who = caller(call.request)
    keyed = call.settings.api_key is not None
    return Access(role=who.role, keyed=keyed, collections=list(who.patterns or ["*"]), name=who.name)
