"""Undoing writes that were sent with an `action`."""

from insignia.models import Page
from insignia.models.actions import Action, Undone
from insignia.protocol import Pages, Protocol, Steps, call, listing
from insignia.routes.arguments import in_collection


class ActionRoutes(Protocol):
    @listing
    def actions(
        self, collection: str, *, reference: str | None = None, page_size: int | None = None
    ) -> Pages[Action]:
        """What can still be undone, newest first."""
        path = in_collection(collection, "actions")
        return self._pages(Page[Action], path, reference=reference, limit=page_size)

    @call
    def undo(
        self, collection: str, action: str, *, reference: str | None = None, force: bool = False
    ) -> Steps[Undone]:
        """Take back all that was taught, edited or deleted under `action`, or only its part in `reference`.

        It is refused if one of those references was changed since, unless `force` gives that change up.
        """
        path = in_collection(collection, "actions", action)
        return self._fetch(Undone, "DELETE", path, params={"reference": reference, "force": force})
