"""The catalog's tables. A change here needs a migration and a new `REVISION`.

References, regions, labels and label sets are numbered within their collection, and a number is never
used twice. `version` is the collection's version at a row's last change: readers follow it.
`files_version` is its version when a file last came, went or was found damaged.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

REVISION = "0003"

metadata = MetaData()


def _key(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _counters(*names: str) -> list[Column[Any]]:
    return [Column(name, BigInteger, nullable=False, default=0) for name in names]


def _zero(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default="0")


def _flag(name: str) -> Column[Any]:
    return Column(name, Boolean, nullable=False, server_default=false())


# One row, made with the catalog. A copy of a store gets its own.
identity = Table("identity", metadata, _key("id", Text))

collections = Table(
    "collections",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, unique=True),  # null once deleted, while its rows are purged
    *_required(Text, "salt", "features", "encoding"),
    *_required(Double, "created"),
    *_counters("version", "files_version", "edits", "reference_count", "label_count"),
    *_counters("last_reference", "last_label", "label_set_count"),
    *_counters("regions_reserved", "region_limit", "regions_unsaved"),
    Column("region_file", Text),
    *_counters("region_file_version", "region_file_length"),
    Column("threshold", Double),
    _flag("network"),
    _flag("stale_sketches"),  # its templates were drawn before colour profiles were applied
    Column("era", Text),  # the life of the database server in which it last changed
    _zero("history_days", Integer),
    _zero("history_bytes", BigInteger),
    Column("public_filters", JSON(none_as_null=True)),
    sqlite_autoincrement=True,
)

channels = Table(
    "channels",
    metadata,
    _key("collection"),
    _key("name", Text),
    *_required(Text, "codebook"),
    *_counters("descriptors"),  # live ones
)

labels = Table(
    "labels",
    metadata,
    _key("collection"),
    _key("id"),
    Column("name", Text),  # null once it is gone
    Column("folded", Text),  # see `lookups.folded`
    Column("merged_into", BigInteger),
    *_counters("reference_count", "version"),
    Column("metadata", JSON(none_as_null=True)),
    Column("external_id", Text),
    Index("labels_by_external_id", "collection", "external_id", unique=True),
    Index("labels_by_name", "collection", "folded", "name", unique=True),
    Index("labels_by_version", "collection", "version"),
)

label_sets = Table(
    "label_sets",
    metadata,
    _key("collection"),
    _key("id"),
    *_required(Text, "members"),
    Index("label_sets_by_members", "collection", "members", unique=True),  # a hash in PostgreSQL
)

references = Table(
    "refs",
    metadata,
    _key("collection"),
    _key("id"),
    *_required(Text, "original", "digest", "media_type"),  # `original` names the content, by its hash
    Column("file", Text, nullable=False, server_default=""),  # where that content lies
    Column("external_id", Text),
    Column("filename", Text),
    Column("source", Text),  # the list and the path that it was imported from, until the user edits it
    *_required(Double, "width", "height", "created"),
    *_required(Boolean, "background"),
    *_counters("first_region", "region_count"),
    *_required(JSON, "annotation"),  # with label ids in place of names
    Index("refs_by_original", "original", "collection", "digest"),
    Index("refs_by_background", "collection", "background", "id"),
    Index("refs_by_external_id", "collection", "external_id", unique=True),
    Index("refs_by_file", "file"),
)

# The index of references' metadata: see `insignia.filters.pairs`.
reference_metadata = Table(
    "ref_metadata",
    metadata,
    _key("collection"),
    _key("key", Text),
    _key("value", Text),
    _key("reference"),
    sqlite_with_rowid=False,
)

reference_labels = Table(
    "ref_labels", metadata, _key("collection"), _key("label"), _key("reference"), sqlite_with_rowid=False
)

# The references that a job cut from unlabelled photos. Each has one region, and shows the same thing as
# `parent_region` of the user's own reference `parent`. `photo` is the hash of what it was cut from.
learned = Table(
    "learned",
    metadata,
    _key("collection"),
    _key("reference"),
    *_counters("version", "region", "parent", "parent_region"),
    *_required(Text, "job", "photo"),
    *_required(Double, "score"),
    *_required(LargeBinary, "fingerprint"),
    Index("learned_by_version", "collection", "version"),
    Index("learned_by_parent", "collection", "parent"),
)

# Learned references that the user deleted, and that are never learned again.
struck = Table(
    "struck",
    metadata,
    _key("collection"),
    _key("reference"),
    *_required(Text, "photo"),
    *_required(LargeBinary, "fingerprint"),
)

regions = Table(
    "regions",
    metadata,
    _key("collection"),
    _key("id"),
    *_counters("version", "reference", "label_set", "descriptors"),
    *_required(Boolean, "alive"),
    *_required(Double, "x", "y", "width", "height"),
    *_required(JSON, "counts"),  # descriptors by channel
    Index("regions_by_version", "collection", "version"),
    sqlite_with_rowid=False,
)

# Each region's small picture, for alignment. Format 0001 named them sketches.
templates = Table("sketches", metadata, _key("collection"), _key("region"), *_required(LargeBinary, "data"))

embeddings = Table(
    "embeddings",
    metadata,
    _key("collection"),
    _key("region"),
    *_required(Text, "model"),
    *_counters("version"),
    *_required(LargeBinary, "data"),
    Index("embeddings_by_version", "collection", "version"),
)

# The descriptors of live regions that are in no segment yet.
write_buffer = Table(
    "tail",  # A released format has this name.
    metadata,
    _key("collection"),
    _key("region"),
    _key("channel", Text),
    *_counters("version", "descriptors", "checksum"),
    *_required(LargeBinary, "entries"),
    Index("tail_by_version", "collection", "version", "descriptors"),
)

segments = Table(
    "segments",
    metadata,
    _key("path", Text),
    *_required(Text, "channel"),
    *_counters("collection", "descriptors"),  # dead ones too
    Column("sources", JSON),  # the files that it was merged from, which can stand in while it is fetched
    Index("segments_by_collection", "collection"),
)


models = Table(
    "models",
    metadata,
    _key("collection"),
    *_required(Text, "path"),
    *_required(Double, "created"),
    *_required(Boolean, "pruned"),
    Column("top1", Double),
    *_counters("edits", "region_limit"),
    *_required(JSON, "meta", "label_ids", "arrays"),
)

# Every file but the originals, whose name is their checksum. Collection 0 has the inputs of jobs,
# and the codebooks that collections share.
files = Table(
    "files",
    metadata,
    _key("path", Text),
    *_counters("collection", "size", "checksum", "modified"),
    *_required(Double, "verified"),
    Column("damage", Text),
    Index("files_by_collection", "collection"),
    Index("files_by_checksum", "checksum"),
)

# Files to remove when they are `due`, unless they are in use by then. A `pending` one is being uploaded.
garbage = Table(
    "garbage",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    *_required(Text, "path"),
    _zero("due", Double),
    _flag("pending"),
    Index("garbage_by_path", "path"),
)

# Work that one host does at a time.
leases = Table("leases", metadata, _key("name", Text), *_required(Text, "token"), *_required(Double, "ends"))

keys = Table(
    "keys",
    metadata,
    _key("id", Text),
    Column("hash", Text, nullable=False, unique=True),
    *_required(Text, "name", "role"),
    *_required(JSON, "collections"),
    *_required(Double, "created"),
    Column("expires", Double),
    Column("per_minute", Integer),
    Column("last_used", Double),
    _zero("minute_ends", Double),
    _zero("minute_count", Integer),
)

jobs = Table(
    "jobs",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    *_required(Text, "kind", "collection", "status"),
    *_required(JSON, "parameters"),
    *_required(Double, "progress", "created"),
    *(Column(name, Text) for name in ("input", "message", "error", "owner", "lease")),
    *(Column(name, JSON) for name in ("state", "result")),
    *(Column(name, Double) for name in ("started", "finished", "lease_ends")),
    *_counters("attempts"),
    _flag("superseded"),  # its collection was deleted
    Column("key", Text, nullable=False, server_default=""),  # the id of the key that started it
    _zero("turn", Double),  # when a worker last took it up
    Index("jobs_by_key", "key", "turn"),
    Index("jobs_by_status", "status", "number"),
    Index("jobs_by_collection", "collection", "number"),
    sqlite_autoincrement=True,
)

# Results that are too long for a job's own row, such as a scan's.
job_results = Table("job_results", metadata, _key("job", Text), _key("key", Text), *_required(JSON, "body"))

# A collection's history. `file` is an original, and `size` is what the row counts against the limit in bytes.
queries = Table(
    "queries",
    metadata,
    _key("collection"),
    _key("id", Text),  # in the order of time
    *_required(Double, "time"),
    *_required(Text, "key", "status", "file", "media_type"),
    *_counters("size"),
    *_required(JSON, "answer"),
    Column("review", JSON(none_as_null=True)),
    Column("reference", Text),  # that was taught from it
    Column("group_id", Text),  # shared by the photos of one thing; null until it has been compared
    Column("box", JSON(none_as_null=True)),  # where it shows that thing
    Column("features", LargeBinary),  # what grouping compares
    Index("queries_by_status", "collection", "status", "id"),
    Index("queries_by_file", "file"),
)

# It outlives its collection, so it has that collection's name as well as its id.
usage = Table(
    "usage",
    metadata,
    _key("day", Text),
    _key("name", Text),
    _key("key", Text),
    _key("collection"),
    *_counters("requests", "recognized"),
)

# What the references were before an action changed them, which is what undoing it brings back.
undo_log = Table(
    "undo_log",
    metadata,
    _key("collection"),
    _key("action", Text),
    _key("reference"),
    *_counters("version"),
    *_required(Double, "created"),
    Column("before", JSON(none_as_null=True)),  # its row and its labels' names; null if the action made it
    Column("file", Text),  # where its original lay, which is kept for as long as this row
    Column("after", Text),  # what the action left of it; null if it deleted it
    Index("undo_log_by_file", "file"),
    Index("undo_log_by_created", "created"),
)
