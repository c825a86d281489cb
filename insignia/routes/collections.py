"""Collections and their labels."""

from collections.abc import Iterable, Mapping
from typing import Any

from insignia.models import (
    Atom,
    Collection,
    EditedCollection,
    EditedLabel,
    Encoding,
    FeatureScheme,
    Label,
    Page,
)
from insignia.protocol import Pages, Protocol, Steps, call, listing, route
from insignia.routes.arguments import (
    as_json,
    given,
    in_collection,
    label_list,
)


class CollectionRoutes(Protocol):
    @call
    def create_collection(
        self,
        collection: str,
        features: FeatureScheme = "sift",
        encoding: Encoding = "snn",
        *,
        threshold: float | None = None,
        network: bool | None = None,
    ) -> Steps[Collection]:
        """Needed only for other settings than the defaults: teaching creates a collection too."""
        settings = {"features": features, "encoding": encoding, "threshold": threshold, "network": network}
        return self._fetch(Collection, "PUT", in_collection(collection), json=given(settings))

    @call
    def edit_collection(
        self,
        collection: str,
        *,
        threshold: float | None = None,
        network: bool | None = None,
        history_days: int | None = None,
        public_filters: str | Iterable[str] | None = None,
    ) -> Steps[EditedCollection]:
        """Change what is given. After `network=True`, `wait` for the reply's `job`, if it has one."""
        edit: dict[str, Any] = {"threshold": threshold, "network": network, "history_days": history_days}
        edit["public_filters"] = None if public_filters is None else label_list(public_filters)
        return self._fetch(EditedCollection, "PATCH", in_collection(collection), json=given(edit))

    @listing
    def collections(self) -> Pages[Collection]:
        return self._pages(Page[Collection], route("collections"))

    @call
    def collection(self, collection: str) -> Steps[Collection]:
        return self._fetch(Collection, "GET", in_collection(collection))

    @call
    def delete_collection(self, collection: str) -> Steps[None]:
        yield from self._send("DELETE", in_collection(collection))

    @listing
    def labels(
        self,
        collection: str,
        *,
        search: str | None = None,
        page_size: int | None = None,
        external_id: str | None = None,
    ) -> Pages[Label]:
        path = in_collection(collection, "labels")
        return self._pages(Page[Label], path, search=search, external_id=external_id, limit=page_size)

    @call
    def label(self, collection: str, id: str) -> Steps[Label]:
        return self._fetch(Label, "GET", in_collection(collection, "labels", id))

    @call
    def rename_label(self, collection: str, id: str, name: str) -> Steps[EditedLabel]:
        """Onto the name of another label, this merges the two."""
        return self._fetch(EditedLabel, "PATCH", in_collection(collection, "labels", id), json={"name": name})

    @call
    def edit_label(
        self,
        collection: str,
        id: str,
        *,
        name: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        external_id: str | None = None,
    ) -> Steps[EditedLabel]:
        """Change what is given. An empty `external_id` removes it."""
        edit = given({"name": name, "metadata": None if metadata is None else dict(metadata)})
        edit |= {} if external_id is None else {"external_id": external_id or None}
        path, headers = in_collection(collection, "labels", id), {"Content-Type": "application/json"}
        return self._fetch(EditedLabel, "PATCH", path, content=as_json(edit), headers=headers)

    @call
    def delete_label(self, collection: str, id: str) -> Steps[None]:
        """Remove a label, and the references that show no other."""
        yield from self._send("DELETE", in_collection(collection, "labels", id))

    @call
    def atoms(self, collection: str, id: str, limit: int | None = None) -> Steps[list[Atom]]:
        """The patches of a label that the trained classifier leans on most."""
        path = in_collection(collection, "labels", id, "atoms")
        return (yield from self._fetch(Page[Atom], "GET", path, params={"limit": limit})).items
