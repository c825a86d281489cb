"""Embeddings for regions that were taught without one, or with that of another model."""

from collections.abc import Iterable, Mapping

from sqlalchemy import exists, func, select

from index_store.catalog import lookups
from index_store.catalog.schema import collections, embeddings, regions
from index_store.write.writer import Writer


class Embeddings:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog = writer, writer.catalog

    def missing(self, collection: str | int, model: str) -> list[int]:
        """The ids of the live regions that have no embedding of this model, oldest first."""
        has_one = exists().where(
            embeddings.c.collection == regions.c.collection,
            embeddings.c.region == regions.c.id,
            embeddings.c.model == model,
        )
        with self._catalog.read() as db:
            owner = lookups.collection(db, collection).id
            query = select(regions.c.id).where(regions.c.collection == owner, regions.c.alive, ~has_one)
            return list(db.scalars(query.order_by(regions.c.id)))

    def lacking(self, patterns: Iterable[str] | None = None) -> dict[str, int]:
        """For each collection that uses the network, the newest live region with no embedding at all."""
        has_one = exists().where(
            embeddings.c.collection == regions.c.collection, embeddings.c.region == regions.c.id
        )
        newest = select(func.max(regions.c.id)).where(
            regions.c.collection == collections.c.id, regions.c.alive, ~has_one
        )
        query = select(collections.c.name, newest.scalar_subquery()).where(
            collections.c.network, *lookups.named(collections.c.name, patterns)
        )
        with self._catalog.connect() as db:
            return {name: region for name, region in db.execute(query) if name and region is not None}

    def add(self, collection: str | int, model: str, data: Mapping[int, bytes]) -> int:
        """By region, in place of any earlier ones. Returns how many of the regions still exist."""
        with self._writer.change(collection) as change:
            query = select(regions.c.id).where(regions.c.collection == change.id, regions.c.alive)
            ids = [row.id for row in lookups.among(change.db, query, regions.c.id, data)]
            change.delete(embeddings, ({"region": id} for id in ids))
            shared = {"model": model, "version": change.version}
            change.insert(embeddings, (shared | {"region": id, "data": data[id]} for id in ids))
        return len(ids)
