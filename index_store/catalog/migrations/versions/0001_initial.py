"""The first catalog."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "channels",
        sa.Column("collection", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text, autoincrement=False, nullable=False),
        sa.Column("codebook", sa.Text, nullable=False),
        sa.Column("descriptors", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("collection", "name"),
    )
    op.create_table(
        "collections",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=True),
        sa.Column("salt", sa.Text, nullable=False),
        sa.Column("features", sa.Text, nullable=False),
        sa.Column("encoding", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("files_version", sa.BigInteger, nullable=False),
        sa.Column("edits", sa.BigInteger, nullable=False),
        sa.Column("reference_count", sa.BigInteger, nullable=False),
        sa.Column("label_count", sa.BigInteger, nullable=False),
        sa.Column("last_reference", sa.BigInteger, nullable=False),
        sa.Column("last_label", sa.BigInteger, nullable=False),
        sa.Column("label_set_count", sa.BigInteger, nullable=False),
        sa.Column("regions_reserved", sa.BigInteger, nullable=False),
        sa.Column("region_limit", sa.BigInteger, nullable=False),
        sa.Column("regions_unsaved", sa.BigInteger, nullable=False),
        sa.Column("region_file", sa.Text, nullable=True),
        sa.Column("region_file_version", sa.BigInteger, nullable=False),
        sa.Column("region_file_length", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "files",
        sa.Column("path", sa.Text, autoincrement=False, nullable=False),
        sa.Column("collection", sa.BigInteger, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("checksum", sa.BigInteger, nullable=False),
        sa.Column("modified", sa.BigInteger, nullable=False),
        sa.Column("verified", sa.Double, nullable=False),
        sa.Column("damage", sa.Text, nullable=True),
        sa.PrimaryKeyConstraint("path"),
    )
    op.create_index("files_by_collection", "files", ["collection"], unique=False)
    op.create_table(
        "garbage",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "jobs",
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("collection", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("parameters", sa.JSON, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("input", sa.Text, nullable=True),
        sa.Column("message", sa.Text, nullable=True),
        sa.Column("error", sa.Text, nullable=True),
        sa.Column("owner", sa.Text, nullable=True),
        sa.Column("lease", sa.Text, nullable=True),
        sa.Column("state", sa.JSON, nullable=True),
        sa.Column("result", sa.JSON, nullable=True),
        sa.Column("started", sa.Double, nullable=True),
        sa.Column("finished", sa.Double, nullable=True),
        sa.Column("lease_ends", sa.Double, nullable=True),
        sa.Column("attempts", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_by_collection", "jobs", ["collection", "number"], unique=False)
    op.create_index("jobs_by_status", "jobs", ["status", "number"], unique=False)
    op.create_table(
        "label_sets",
        sa.Column("collection", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("members", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("collection", "id"),
    )
    op.create_index("label_sets_by_members", "label_sets", ["collection", "members"], unique=True)
    op.create_table(
        "labels",
        sa.Column("collection", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text, nullable=True),
        sa.Column("folded", sa.Text, nullable=True),
        sa.Column("merged_into", sa.BigInteger, nullable=True),
        sa.Column("reference_count", sa.BigInteger, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("collection", "id"),
    )
    op.create_index("labels_by_name", "labels", ["collection", "folded", "name"], unique=True)
    op.create_index("labels_by_version", "labels", ["collection", "version"], unique=False)
    op.create_table(
        "models",
        sa.Column("collection", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("pruned", sa.Boolean, nullable=False),
        sa.Column("top1", sa.Double, nullable=True),
        sa.Column("edits", sa.BigInteger, nullable=False),
        sa.Column("region_limit", sa.BigInteger, nullable=False),
        sa.Column("meta", sa.JSON, nullable=False),
        sa.Column("label_ids", sa.JSON, nullable=False),
        sa.Column("arrays", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("collection"),
    )
    op.create_table(
        "ref_labels",
        sa.Column("collection", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("label", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("reference", sa.BigInteger, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("collection", "label", "reference"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "refs",
        sa.Column("collection", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("original", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("media_type", sa.Text, nullable=False),
        sa.Column("filename", sa.Text, nullable=True),
        sa.Column("width", sa.Double, nullable=False),
        sa.Column("height", sa.Double, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("background", sa.Boolean, nullable=False),
        sa.Column("first_region", sa.BigInteger, nullable=False),
        sa.Column("region_count", sa.BigInteger, nullable=False),
        sa.Column("annotation", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("collection", "id"),
    )
    op.create_index("refs_by_background", "refs", ["collection", "background", "id"], unique=False)
    op.create_index("refs_by_original", "refs", ["original", "collection", "digest"], unique=False)
    op.create_table(
        "regions",
        sa.Column("collection", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("reference", sa.BigInteger, nullable=False),
        sa.Column("label_set", sa.BigInteger, nullable=False),
        sa.Column("descriptors", sa.BigInteger, nullable=False),
        sa.Column("alive", sa.Boolean, nullable=False),
        sa.Column("x", sa.Double, nullable=False),
        sa.Column("y", sa.Double, nullable=False),
        sa.Column("width", sa.Double, nullable=False),
        sa.Column("height", sa.Double, nullable=False),
        sa.Column("counts", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("collection", "id"),
        sqlite_with_rowid=False,
    )
    op.create_index("regions_by_version", "regions", ["collection", "version"], unique=False)
    op.create_table(
        "segments",
        sa.Column("path", sa.Text, autoincrement=False, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("collection", sa.BigInteger, nullable=False),
        sa.Column("descriptors", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("path"),
    )
    op.create_index("segments_by_collection", "segments", ["collection"], unique=False)
    op.create_table(
        "sketches",
        sa.Column("collection", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("region", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("collection", "region"),
    )
    op.create_table(
        "tail",
        sa.Column("collection", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("region", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("channel", sa.Text, autoincrement=False, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("descriptors", sa.BigInteger, nullable=False),
        sa.Column("checksum", sa.BigInteger, nullable=False),
        sa.Column("entries", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("collection", "region", "channel"),
    )
    op.create_index("tail_by_version", "tail", ["collection", "version", "descriptors"], unique=False)
