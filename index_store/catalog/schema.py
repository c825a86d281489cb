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

REVISION = "0002"

metadata = MetaData()


def _key(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _counters(*names: str) -> list[Column[Any]]:
    return [Column(name, BigInteger, nullable=False, default=0) for name in names]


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
    Column("name", Text),  # null once its last reference has gone
    Column("folded", Text),
    Column("merged_into", BigInteger),
    *_counters("reference_count", "version"),
    Column("metadata", JSON(none_as_null=True)),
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
    Column("due", Double, nullable=False, server_default="0"),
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
    _flag("superseded"),  # its collection was deleted, and another now has the name
    Index("jobs_by_status", "status", "number"),
    Index("jobs_by_collection", "collection", "number"),
    sqlite_autoincrement=True,
)

# Results that are too long for a job's own row, such as a scan's.
job_results = Table("job_results", metadata, _key("job", Text), _key("key", Text), *_required(JSON, "body"))
