"""`insignia backup`, `restore`, `check`, `reindex` and `migrate`. They work on the store, not over HTTP."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from insignia.errors import InsigniaError
from service.settings import CacheBytes, CatalogUrl, FilesUrl, Settings
from worker.options import Options

if TYPE_CHECKING:
    from index_store.admin.backup import Copy
    from index_store.store import Store

Data = Annotated[Path, typer.Option(help="The data folder; with the two URLs, a cache.", file_okay=False)]


def backup(
    destination: Annotated[Path, typer.Argument(help="A new or empty folder.", file_okay=False)],
    data: Data = Settings.data,
    catalog_url: CatalogUrl = None,
    files_url: FilesUrl = None,
    cache_bytes: CacheBytes = None,
) -> None:
    """Copy the store to a folder, verifying every file. The service may go on running."""
    from index_store.admin.backup import copy_store, export_store

    with _plain_errors(), _progress("Copying") as progress:
        if catalog_url or files_url:
            with _opened(data, catalog_url, files_url, cache_bytes) as store:
                copy = export_store(store, destination, progress)
        else:
            copy = copy_store(data, destination, progress)
    _show(copy, "Backed up", files_url or data, destination)


def restore(
    backup: Annotated[Path, typer.Argument(help="A folder that `backup` made.", file_okay=False)],
    data: Annotated[
        Path, typer.Option(help="A new or empty data folder; with the two URLs, a cache.", file_okay=False)
    ] = Settings.data,
    keep_keys: Annotated[
        bool, typer.Option("--keep-keys", help="Let its keys work, even those ended since the backup.")
    ] = False,
    catalog_url: CatalogUrl = None,
    files_url: FilesUrl = None,
    cache_bytes: CacheBytes = None,
) -> None:
    """Fill an empty store of either layout from a backup, verifying every file."""
    from index_store.admin.backup import copy_store, import_store

    with _plain_errors(), _progress("Copying") as progress:
        if catalog_url or files_url:
            with _opened(data, catalog_url, files_url, cache_bytes, create=True) as store:
                copy = import_store(backup, store, progress, end_keys=not keep_keys)
        else:
            copy = copy_store(backup, data, progress, end_keys=not keep_keys)
    _show(copy, "Restored", backup, files_url or data)


def check(
    data: Data = Settings.data,
    remove_orphans: Annotated[
        bool, typer.Option("--remove-orphans", help="Delete the files that the catalog does not know.")
    ] = False,
    catalog_url: CatalogUrl = None,
    files_url: FilesUrl = None,
    cache_bytes: CacheBytes = None,
) -> None:
    """Verify checksums and counters, and look for orphans. Exits with 1 unless all is well."""
    from index_store.admin import checking
    from index_store.catalog import sqlite

    where, read_only = files_url or data, False
    if not (catalog_url or files_url or remove_orphans):
        with _plain_errors():  # an earlier release's backup must stay one that it can restore
            read_only = not (sqlite.is_current(data) and os.access(data, os.W_OK))
    with _opened(data, catalog_url, files_url, cache_bytes, frozen=read_only) as store:
        with _progress("Checking") as progress:
            report = checking.check(store, progress)
        for problem in report.problems:
            print(problem)
        for orphan in report.orphans:
            print(f"{orphan}: an orphan{', removed' if remove_orphans else '. --remove-orphans deletes it'}.")
        if remove_orphans:
            checking.remove_orphans(store, report)
    if not report.clean:
        sys.exit(
            f"insignia: {where} is not clean. Faults: {len(report.problems)}. Orphans: {len(report.orphans)}."
        )
    print(f"{where} is clean: checked the catalog and {report.files:,} files.")


def reindex(
    collections: Annotated[list[str] | None, typer.Argument(help="All of them if left out.")] = None,
    data: Data = Settings.data,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Go on past references whose file is damaged.")
    ] = False,
    deep_model: Annotated[str, typer.Option(help="The same as the service's.")] = Options.deep_model,
    catalog_url: CatalogUrl = None,
    files_url: FilesUrl = None,
    cache_bytes: CacheBytes = None,
) -> None:
    """Rebuild indexes and templates from the originals. The service may go on. This undoes pruning."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    unreadable = []
    with _opened(data, catalog_url, files_url, cache_bytes) as store:
        chosen = (
            [store.collections.get(name) for name in collections] if collections else store.collections.page()
        )
        from worker.jobs import reindexing

        for name in (collection.name for collection in chosen):
            with _progress(name) as progress:
                options = Options(deep_model=deep_model)
                outcome = reindexing.reindex(store, options, name, progress, skip_unreadable=skip_unreadable)
                store.settle(name)
            unreadable += outcome.unreadable
            done = outcome.references - len(outcome.unreadable)
            print(f"{name}: {done:,} references, {store.collections.get(name).descriptors:,} descriptors.")
    if unreadable:
        sys.exit("\n".join(f"insignia: left out {cause}" for cause in unreadable))


def migrate(
    data: Data = Settings.data,
    catalog_url: CatalogUrl = None,
    files_url: FilesUrl = None,
    cache_bytes: CacheBytes = None,
) -> None:
    """Create the store, or bring it to this version's format. Starting the service does so too."""
    from index_store.catalog.schema import REVISION

    with _opened(data, catalog_url, files_url, cache_bytes, create=True) as store:
        next(store.files.stored(), None)  # a store opens without its bucket, but this must not pass
    print(f"{files_url or data} has format {REVISION}.")


def register(app: typer.Typer) -> None:
    examples: dict[Callable[..., None], str] = {
        backup: "insignia backup /mnt/backups/monday --data /srv/insignia",
        restore: "insignia restore /mnt/backups/monday --data /srv/insignia",
        check: "insignia check --data /srv/insignia",
        reindex: "insignia reindex logos --data /srv/insignia",
        migrate: "insignia migrate --catalog-url postgresql://db/insignia --files-url s3://bucket/insignia",
    }
    for command, example in examples.items():
        app.command(epilog=f"Example:\n\n{example}", rich_help_panel="The store")(command)


def _show(copy: "Copy", done: str, source: Path | str, target: Path | str) -> None:
    print(f"{done} the catalog and {copy.files:,} files ({copy.size / 1e6:,.1f} MB) to {target}.")
    if copy.ended_keys:
        print(
            f"These keys were ended, since a backup cannot tell which were ended after it: "
            f"{', '.join(copy.ended_keys)}. Make new ones, or restore with --keep-keys."
        )
    if copy.problems:
        print(*copy.problems, sep="\n")
        sys.exit(
            f"insignia: the files above are damaged in {source}, and so in the copy. Run `insignia check`."
        )


@contextmanager
def _opened(
    data: Path,
    catalog_url: str | None,
    files_url: str | None,
    cache_bytes: int | None,
    *,
    create: bool = False,  # or a mistyped place would become a new, clean store
    frozen: bool = False,
) -> Iterator["Store"]:
    from index_store.store import Store

    with (
        _plain_errors(),
        Store(data, catalog_url, files_url, cache_bytes, create=create, frozen=frozen) as store,
    ):
        yield store


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InsigniaError(f"Cannot use {error.filename or 'a file'}: {error.strerror}.") from None


@contextmanager
def _progress(title: str) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share: bar.update(task, completed=share)
