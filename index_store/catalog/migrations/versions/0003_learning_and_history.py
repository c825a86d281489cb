"""Learned references, the history, usage, undoing, labels' own ids, keys' limits and jobs' turns."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from insignia.filters import pairs
from insignia.models.common import appearance

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_learning()
    _add_history()
    _add_undo_log()
    _add_columns()
    _fold_labels()
    _fold_filter_keys()
    _drop_stray_jobs()


def _key(name: str, kind: Any = sa.BigInteger) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _zero(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default="0")


def _paged() -> sa.Text:
    """Lists are paged in the order of code points, whatever the database's locale."""
    return sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _add_learning() -> None:
    def origin() -> list[sa.Column[Any]]:
        return [*_required(sa.Text, "photo"), *_required(sa.LargeBinary, "fingerprint")]

    op.create_table(
        "learned",
        _key("collection"),
        _key("reference"),
        *_required(sa.BigInteger, "version", "region", "parent", "parent_region"),
        *_required(sa.Text, "job"),
        *_required(sa.Double, "score"),
        *origin(),
    )
    op.create_index("learned_by_version", "learned", ["collection", "version"])
    op.create_index("learned_by_parent", "learned", ["collection", "parent"])
    op.create_table("struck", _key("collection"), _key("reference"), *origin())


def _add_history() -> None:
    op.create_table(
        "queries",
        _key("collection"),
        _key("id", _paged()),
        *_required(sa.Double, "time"),
        *_required(sa.Text, "key", "status", "file", "media_type"),
        *_required(sa.BigInteger, "size"),
        *_required(sa.JSON, "answer"),
        sa.Column("review", sa.JSON),
        sa.Column("reference", sa.Text),
        sa.Column("group_id", sa.Text),
        sa.Column("box", sa.JSON),
        sa.Column("features", sa.LargeBinary),
    )
    op.create_index("queries_by_status", "queries", ["collection", "status", "id"])
    op.create_index("queries_by_file", "queries", ["file"])
    op.create_table(
        "usage",
        *(_key(name, _paged()) for name in ("day", "name", "key")),
        _key("collection"),
        *_required(sa.BigInteger, "requests", "recognized"),
    )


def _add_undo_log() -> None:
    op.create_table(
        "undo_log",
        _key("collection"),
        _key("action", sa.Text),
        _key("reference"),
        *_required(sa.BigInteger, "version"),
        *_required(sa.Double, "created"),
        sa.Column("before", sa.JSON),
        sa.Column("file", sa.Text),
        sa.Column("after", sa.Text),
    )
    op.create_index("undo_log_by_file", "undo_log", ["file"])
    op.create_index("undo_log_by_created", "undo_log", ["created"])


def _add_columns() -> None:
    added: dict[str, list[sa.Column[Any]]] = {
        "collections": [
            sa.Column("era", sa.Text),
            _zero("history_days", sa.Integer),
            _zero("history_bytes", sa.BigInteger),
            sa.Column("public_filters", sa.JSON),
        ],
        "refs": [sa.Column("source", sa.Text)],
        "labels": [sa.Column("external_id", sa.Text)],
        "keys": [
            sa.Column("expires", sa.Double),
            sa.Column("per_minute", sa.Integer),
            sa.Column("last_used", sa.Double),
            _zero("minute_ends", sa.Double),
            _zero("minute_count", sa.Integer),
        ],
        "jobs": [sa.Column("key", sa.Text, nullable=False, server_default=""), _zero("turn", sa.Double)],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)
    op.create_index("labels_by_external_id", "labels", ["collection", "external_id"], unique=True)
    op.create_index("jobs_by_key", "jobs", ["key", "turn"])


def _fold_labels() -> None:
    """Names that look the same now fold the same. They stay two labels."""
    db = op.get_bind()
    labels = sa.table("labels", *map(sa.column, ("collection", "id", "name", "folded")))
    for row in db.execute(sa.select(labels).where(labels.c.name.is_not(None))).all():
        if (folded := appearance(row.name).casefold()) != row.folded:
            own = labels.c.collection == row.collection, labels.c.id == row.id
            db.execute(sa.update(labels).where(*own).values(folded=folded))


def _fold_filter_keys() -> None:
    """A filter's key now matches in any letter case."""
    db = op.get_bind()
    refs = sa.table("refs", sa.column("collection"), sa.column("id"), sa.column("annotation", sa.JSON))
    index = sa.table("ref_metadata", *map(sa.column, ("collection", "key", "value", "reference")))
    db.execute(sa.delete(index))
    for some in db.execute(sa.select(refs)).partitions(1000):
        rows = [
            {"collection": row.collection, "key": key, "value": value, "reference": row.id}
            for row in some
            for key, value in pairs(row.annotation["metadata"])
        ]
        if rows:
            db.execute(sa.insert(index), rows)


def _drop_stray_jobs() -> None:
    """Those of deleted collections, which whoever takes the name next must not read."""
    stray = "superseded OR collection NOT IN (SELECT name FROM collections WHERE name IS NOT NULL)"
    op.execute(f"DELETE FROM job_results WHERE job IN (SELECT id FROM jobs WHERE {stray})")
    op.execute(f"DELETE FROM jobs WHERE {stray}")
