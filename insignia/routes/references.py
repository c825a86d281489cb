"""Teaching, and the references that it leaves."""

from collections.abc import Mapping
from typing import Any

from insignia import uploads
from insignia.models import (
    EditedReference,
    LabelledBox,
    Page,
    Reference,
    Taught,
)
from insignia.protocol import Pages, Protocol, Steps, call, listing
from insignia.routes.arguments import (
    Boxes,
    Filters,
    Labels,
    as_json,
    box_list,
    filter_terms,
    given,
    in_collection,
    label_list,
    printable,
)
from insignia.uploads import Upload


class ReferenceRoutes(Protocol):
    @call
    def teach(
        self,
        collection: str,
        file: Upload,
        label: Labels = (),
        *,
        boxes: Boxes = (),
        background: bool = False,
        metadata: Mapping[str, Any] | None = None,
        filename: str | None = None,
        external_id: str | None = None,
        label_external_id: str | None = None,
        label_metadata: Mapping[str, Any] | None = None,
        create: bool = True,
        action: str | None = None,
    ) -> Steps[Taught]:
        """Teach a file as showing `label`, as showing `boxes`, or as a counter-example.

        It replaces the reference that has this `external_id`. With `create=False`, the collection must exist.
        A `label_external_id` that is known under another name renames its label.
        """
        data, name = uploads.read(file)
        form = {
            "label": label_list(label),
            "boxes": as_json(box_list(boxes)),
            "background": as_json(background),
            "metadata": as_json(dict(metadata or {})),
            "external_id": external_id,
            "label_external_id": label_external_id,
            "label_metadata": None if label_metadata is None else as_json(dict(label_metadata)),
        }
        files = {"file": (printable(filename or name or ""), data)}
        path, params = in_collection(collection, "references"), {"create": create, "action": action}
        return (yield from self._fetch(Taught, "POST", path, params=params, data=given(form), files=files))

    @listing
    def references(
        self,
        collection: str,
        *,
        label: str | None = None,
        background: bool | None = None,
        page_size: int | None = None,
        external_id: str | None = None,
        filter: Filters = (),
        learned: bool | None = None,
    ) -> Pages[Reference]:
        path = in_collection(collection, "references")
        wanted = {"label": label, "background": background, "external_id": external_id, "learned": learned}
        return self._pages(Page[Reference], path, **wanted, filter=filter_terms(filter), limit=page_size)

    @call
    def reference(self, collection: str, id: str) -> Steps[Reference]:
        return self._fetch(Reference, "GET", in_collection(collection, "references", id))

    @call
    def edit_reference(
        self,
        collection: str,
        id: str,
        *,
        label: Labels | None = None,
        boxes: Boxes | None = None,
        background: bool | None = None,
        metadata: Mapping[str, Any] | None = None,
        whole_labels: Labels | None = None,
        external_id: str | None = None,
        action: str | None = None,
    ) -> Steps[EditedReference]:
        """Change what is given, and keep the rest.

        `whole_labels` are those of the whole image alone. An empty `external_id` removes it.
        """
        edit: dict[str, Any] = {
            "labels": None if label is None else label_list(label),
            "boxes": None if boxes is None else box_list(boxes),
            "background": background,
            "metadata": None if metadata is None else dict(metadata),
            "whole_labels": None if whole_labels is None else label_list(whole_labels),
        }
        edit = given(edit) | ({} if external_id is None else {"external_id": external_id or None})
        path, headers = in_collection(collection, "references", id), {"Content-Type": "application/json"}
        params = {"action": action}
        return self._fetch(
            EditedReference, "PATCH", path, params=params, content=as_json(edit), headers=headers
        )

    @call
    def delete_reference(self, collection: str, id: str, *, action: str | None = None) -> Steps[None]:
        yield from self._send(
            "DELETE", in_collection(collection, "references", id), params={"action": action}
        )

    @call
    def reference_file(self, collection: str, id: str) -> Steps[bytes]:
        """The bytes that were taught."""
        return self._download("GET", in_collection(collection, "references", id, "file"))

    @call
    def thumbnail(
        self, collection: str, id: str, size: int = 256, box: LabelledBox | None = None
    ) -> Steps[bytes]:
        """A reference, or one box of it, as an upright JPEG."""
        crop = box and f"{box.x},{box.y},{box.width},{box.height}"
        path = in_collection(collection, "references", id, "thumbnail")
        return self._download("GET", path, params={"size": size, "box": crop})
