"""Keys, health and the rest of the service itself."""

from collections.abc import Iterable
from datetime import date

from insignia import uploads
from insignia.models import (
    Access,
    Health,
    Key,
    NewKey,
    Page,
    Role,
)
from insignia.protocol import Pages, Protocol, Steps, call, listing, route
from insignia.routes.arguments import (
    given,
    label_list,
)
from insignia.uploads import Upload


class ServiceRoutes(Protocol):
    @call
    def create_key(
        self,
        name: str,
        role: Role,
        collections: str | Iterable[str],
        *,
        expires: date | str | None = None,
        per_minute: int | None = None,
    ) -> Steps[NewKey]:
        """A key for these collections, by name or by a pattern such as `acme-*`. It is shown only now.

        `expires` is a date or a time, in UTC unless it has a zone.
        """
        settings = {"name": name, "role": role, "collections": label_list(collections)}
        limits = {"expires": None if expires is None else str(expires), "per_minute": per_minute}
        return self._fetch(NewKey, "POST", route("keys"), json=settings | given(limits))

    @listing
    def keys(self) -> Pages[Key]:
        return self._pages(Page[Key], route("keys"))

    @call
    def delete_key(self, id: str) -> Steps[None]:
        yield from self._send("DELETE", route("keys", id))

    @call
    def access(self) -> Steps[Access]:
        """What this client's key may do."""
        return self._fetch(Access, "GET", route("access"))

    @call
    def health(self) -> Steps[Health]:
        return self._fetch(Health, "GET", "/healthz")

    @call
    def ready(self) -> Steps[Health]:
        """Raises Unavailable, with the reason, unless the service can answer at full speed now."""
        return self._fetch(Health, "GET", "/readyz", retry=False)

    @call
    def metrics(self) -> Steps[str]:
        """In Prometheus's text format."""
        return (yield from self._send("GET", "/metrics")).text

    @call
    def preview(self, file: Upload) -> Steps[bytes]:
        """Any image that the service reads, as an upright JPEG."""
        return (yield from self._download("POST", route("preview"), content=uploads.read(file)[0]))

    @listing
    def demo_photos(self) -> Pages[str]:
        """Names of photos to try on the collection `demo`."""
        return self._pages(Page[str], route("demo"))

    @call
    def demo_photo(self, name: str) -> Steps[bytes]:
        return self._download("GET", route("demo", name))

    @call
    def demo_unlabelled(self) -> Steps[bytes]:
        """A zip of photos for the collection `demo` to learn from."""
        return self._download("GET", route("demo", "unlabelled.zip"))
