"""External ids, metadata, keys, embeddings and scans, and what several hosts need to share a store."""

import uuid
from typing import Any

import sqlalchemy as sa
from alembic import op

from index_store.catalog.figures import relabelled
from insignia.filters import pairs

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_tables()
    _add_columns()
    _fill()
    _number_figures()
    if op.get_bind().dialect.name == "postgresql":
        _suit_postgresql()


def _key(name: str, kind: Any = sa.BigInteger) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _add_tables() -> None:
    identity = op.create_table("identity", _key("id", sa.Text))
    op.bulk_insert(identity, [{"id": uuid.uuid4().hex}])
    op.create_table(
        "ref_metadata",
        _key("collection"),
        _key("key", sa.Text),
        _key("value", sa.Text),
        _key("reference"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "embeddings",
        _key("collection"),
        _key("region"),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_index("embeddings_by_version", "embeddings", ["collection", "version"])
    op.create_table(
        "keys",
        _key("id", sa.Text),
        sa.Column("hash", sa.Text, nullable=False, unique=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("collections", sa.JSON, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
    )
    op.create_table(
        "job_results", _key("job", sa.Text), _key("key", sa.Text), sa.Column("body", sa.JSON, nullable=False)
    )
    op.create_table(
        "leases",
        _key("name", sa.Text),
        sa.Column("token", sa.Text, nullable=False),
        sa.Column("ends", sa.Double, nullable=False),
    )


def _add_columns() -> None:
    def flag(name: str) -> sa.Column[bool]:
        return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())

    op.add_column("collections", sa.Column("threshold", sa.Double))
    op.add_column("collections", flag("network"))
    op.add_column("collections", flag("stale_sketches"))
    op.add_column("labels", sa.Column("metadata", sa.JSON))
    op.add_column("refs", sa.Column("external_id", sa.Text))
    op.add_column("refs", sa.Column("file", sa.Text, nullable=False, server_default=""))
    op.add_column("segments", sa.Column("sources", sa.JSON))
    op.add_column("garbage", sa.Column("due", sa.Double, nullable=False, server_default="0"))
    op.add_column("garbage", flag("pending"))
    op.add_column("jobs", flag("superseded"))
    op.execute("UPDATE collections SET stale_sketches = true WHERE reference_count > 0")
    op.execute("UPDATE refs SET file = original")
    op.create_index("refs_by_external_id", "refs", ["collection", "external_id"], unique=True)
    op.create_index("refs_by_file", "refs", ["file"])
    op.create_index("garbage_by_path", "garbage", ["path"])
    op.create_index("files_by_checksum", "files", ["checksum"])


def _fill() -> None:
    db = op.get_bind()
    op.execute(
        "UPDATE jobs SET superseded = true "
        "WHERE created < (SELECT created FROM collections WHERE name = jobs.collection)"
    )
    refs = sa.table("refs", sa.column("collection"), sa.column("id"), sa.column("annotation", sa.JSON))
    index = sa.table("ref_metadata", *map(sa.column, ("collection", "key", "value", "reference")))
    for some in db.execute(sa.select(refs)).partitions(1000):
        rows = [
            {"collection": row.collection, "key": key, "value": value, "reference": row.id}
            for row in some
            for key, value in pairs(row.annotation["metadata"])
        ]
        if rows:
            db.execute(sa.insert(index), rows)


def _number_figures() -> None:
    """Figures named their labels, and so did not follow a renaming."""
    db = op.get_bind()
    models = sa.table("models", sa.column("collection"), sa.column("meta", sa.JSON))
    labels = sa.table("labels", *map(sa.column, ("collection", "id", "name")))

    def numbered(collection: int, figures: dict[str, Any]) -> dict[str, Any]:
        query = sa.select(labels.c.name, labels.c.id).where(labels.c.collection == collection)
        ids = {row.name: row.id for row in db.execute(query)}
        return relabelled(figures, lambda name: ids.get(name, name))

    for collection, meta in db.execute(sa.select(models)).all():
        if meta.get("figures"):
            meta["figures"] = numbered(collection, meta["figures"])
            db.execute(sa.update(models).where(models.c.collection == collection).values(meta=meta))


def _suit_postgresql() -> None:
    # Lists are paged in the order of code points, whatever the database's locale.
    paged = ("collections", "name"), ("labels", "name"), ("labels", "folded"), ("job_results", "key")
    for table, column in paged:
        op.alter_column(table, column, type_=sa.Text(collation="C"))
    op.alter_column("garbage", "id", type_=sa.BigInteger)
    op.execute("ALTER SEQUENCE garbage_id_seq AS bigint")
    # An entry of a B-tree holds at most 2,700 bytes, and an image may have any number of labels.
    op.drop_index("label_sets_by_members")
    op.create_index("label_sets_by_members", "label_sets", ["members"], postgresql_using="hash")
