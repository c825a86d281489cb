"""Recognising, and finding the source of a picture."""

from insignia import uploads
from insignia.models import (
    Detail,
    Method,
    SearchResult,
)
from insignia.protocol import Protocol, Steps, call
from insignia.result import Result
from insignia.routes.arguments import (
    Filters,
    Labels,
    Region,
    in_collection,
    recognition_params,
)
from insignia.uploads import Upload


class RecognitionRoutes(Protocol):
    @call
    def recognize(
        self,
        collection: str,
        file: Upload,
        *,
        threshold: float | None = None,
        limit: int | None = None,
        label: Labels = (),
        saliency: bool = True,
        method: Method = "auto",
        explain: bool = False,
        detail: Detail = "fine",
        region: Region | None = None,
        filter: Filters = (),
        metadata: bool = False,
        history: bool = True,
    ) -> Steps[Result]:
        """Find known things in an image or a sound. By default: 10 labels, at the collection's threshold.

        With `history=False` the query is not kept, even if the collection has a history.
        """
        data, _ = uploads.read(file)
        params = recognition_params(
            threshold=threshold,
            limit=limit,
            label=label,
            saliency=saliency,
            method=method,
            explain=explain,
            detail=detail,
            region=region,
            filter=filter,
            metadata=metadata,
            history=None if history else False,
        )
        path = in_collection(collection, "recognize")
        result = yield from self._fetch(Result, "POST", path, params=params, content=data)
        result._query = data
        return result

    @call
    def search(
        self,
        collection: str,
        file: Upload,
        *,
        threshold: float | None = None,
        limit: int | None = None,
        label: Labels = (),
        detail: Detail = "fine",
        region: Region | None = None,
        filter: Filters = (),
        metadata: bool = False,
        copies: bool = False,
    ) -> Steps[SearchResult]:
        """Every reference that the file shows or is a part of, best first."""
        data, _ = uploads.read(file)
        params = recognition_params(
            threshold=threshold,
            limit=limit,
            label=label,
            detail=detail,
            region=region,
            filter=filter,
            metadata=metadata,
        )
        params |= {"copies": True} if copies else {}
        path = in_collection(collection, "search")
        return (yield from self._fetch(SearchResult, "POST", path, params=params, content=data))
