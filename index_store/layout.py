"""The two layouts of a store: SQLite and a folder for one host, or PostgreSQL and S3 for many."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from index_store.catalog import sqlite
from index_store.catalog.connections import Catalog
from index_store.errors import explained
from index_store.files import folder
from index_store.files.file_store import FileStore
from insignia.errors import Invalid

Layout = tuple[Catalog, FileStore]


@contextmanager
def local(root: Path, *, create: bool = True) -> Iterator[Layout]:
    if not create:
        sqlite.require_catalog(root)
    with explained():
        root.mkdir(parents=True, exist_ok=True)
    with (
        closing(sqlite.SqliteCatalog(root)) as catalog,
        closing(catalog.even_if_full(lambda: folder.Folder(root, catalog))) as files,
    ):
        yield catalog, files


@contextmanager
def frozen(root: Path) -> Iterator[Layout]:
    """A folder as it is now, of any format. It is only read: the catalog is a passing copy."""
    sqlite.require_catalog(root)
    with folder.pinned(root), tempfile.TemporaryDirectory(prefix="insignia-") as name:
        scratch = Path(name)
        sqlite.copy_catalog(root, scratch / sqlite.FILE_NAME)
        with (
            closing(sqlite.SqliteCatalog(scratch)) as catalog,
            closing(folder.Folder(root, catalog, scratch)) as files,
        ):
            yield catalog, files


@contextmanager
def cluster(
    root: Path,
    catalog_url: str | None,
    files_url: str | None,
    cache_bytes: int | None,
    *,
    create: bool = True,
) -> Iterator[Layout]:
    """`root` is only this host's cache."""
    if not (catalog_url and files_url):
        raise Invalid("--catalog-url and --files-url go together: give both, or neither.")
    try:
        from index_store.catalog.postgres import PostgresCatalog
        from index_store.files.bucket import Bucket
    except ModuleNotFoundError as error:
        raise Invalid(
            f"--catalog-url and --files-url need {error.name}. Install `insignia[cluster]`."
        ) from None
    with ExitStack() as held:
        catalog = held.enter_context(closing(PostgresCatalog(catalog_url, create=create)))
        with explained():
            root.mkdir(parents=True, exist_ok=True)
        yield catalog, held.enter_context(closing(Bucket(files_url, catalog, root, cache_bytes)))
