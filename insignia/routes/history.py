"""A collection's past queries and their review, and the counts of usage."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from insignia.models import Detail, Job, Method, Page, PastQuery, QueryDetail, QueryGroup, QueryStatus, Usage
from insignia.protocol import Pages, Protocol, Steps, call, listing, route
from insignia.result import Result
from insignia.routes.arguments import Boxes, Labels, as_json, box_list, in_collection, label_list


class HistoryRoutes(Protocol):
    @listing
    def queries(
        self, collection: str, *, status: QueryStatus | None = None, page_size: int | None = None
    ) -> Pages[PastQuery]:
        """Newest first. They are kept after `edit_collection(collection, history_days=30)`."""
        path = in_collection(collection, "queries")
        return self._pages(Page[PastQuery], path, status=status, limit=page_size)

    @call
    def query(self, collection: str, id: str) -> Steps[QueryDetail]:
        return self._fetch(QueryDetail, "GET", in_collection(collection, "queries", id))

    @call
    def query_file(self, collection: str, id: str) -> Steps[bytes]:
        """The bytes that were sent."""
        return self._download("GET", in_collection(collection, "queries", id, "file"))

    @call
    def query_thumbnail(self, collection: str, id: str, size: int = 256) -> Steps[bytes]:
        path = in_collection(collection, "queries", id, "thumbnail")
        return self._download("GET", path, params={"size": size})

    @call
    def delete_query(self, collection: str, id: str) -> Steps[None]:
        """Forget it, with its file. What was taught from it stays."""
        yield from self._send("DELETE", in_collection(collection, "queries", id))

    @call
    def review(
        self,
        collection: str,
        id: str,
        label: Labels = (),
        *,
        boxes: Boxes = (),
        background: bool = False,
        metadata: Mapping[str, Any] | None = None,
        teach: bool = True,
    ) -> Steps[QueryDetail]:
        """Say what a query shows, as for `teach`. With `teach=False`, it is only kept as a test."""
        review = {
            "labels": label_list(label),
            "boxes": box_list(boxes),
            "background": background,
            "metadata": None if metadata is None else dict(metadata),
            "teach": teach,
        }
        path, headers = (
            in_collection(collection, "queries", id, "review"),
            {"Content-Type": "application/json"},
        )
        return self._fetch(QueryDetail, "POST", path, content=as_json(review), headers=headers)

    @call
    def undo_review(self, collection: str, id: str) -> Steps[QueryDetail]:
        """Take a review back, with the reference that it taught."""
        return self._fetch(QueryDetail, "DELETE", in_collection(collection, "queries", id, "review"))

    @call
    def recognize_query(
        self,
        collection: str,
        id: str,
        *,
        threshold: float = 0,
        limit: int | None = None,
        saliency: bool = False,
        method: Method = "auto",
        detail: Detail = "fine",
    ) -> Steps[Result]:
        """Ask a query again as a test: without the references that were taught from it, or from its group."""
        params = {
            "threshold": threshold,
            "limit": limit,
            "saliency": saliency,
            "method": method,
            "detail": detail,
        }
        result = yield from self._fetch(
            Result, "GET", in_collection(collection, "queries", id, "recognition"), params=params
        )
        result._query = yield from self._download("GET", in_collection(collection, "queries", id, "file"))
        return result

    @call
    def group_queries(self, collection: str) -> Steps[Job]:
        """Start the job that puts new doubtful and unrecognised photos of one thing into one group."""
        return self._fetch(Job, "POST", in_collection(collection, "groups"))

    @listing
    def groups(self, collection: str) -> Pages[QueryGroup]:
        """The doubtful and unrecognised queries, the largest group first."""
        return self._pages(Page[QueryGroup], in_collection(collection, "groups"))

    @listing
    def usage(
        self, collection: str | None = None, *, key: str | None = None, since: date | str | None = None
    ) -> Pages[Usage]:
        """Requests by day, collection and key's id, the earliest first."""
        return self._pages(Page[Usage], route("usage"), collection=collection, key=key, since=since)
