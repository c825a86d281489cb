"""`insignia backup`, `restore`, `check` and `reindex`. They work on the data folder, not over HTTP."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from insignia.errors import InsigniaError
from service.settings import Settings
from worker.options import Options

if TYPE_CHECKING:
    from index_store.store import Store

Data = Annotated[Path, typer.Option(help="The data folder.", file_okay=False)]


def backup(
    destination: Annotated[Path, typer.Argument(help="A new or empty folder.", file_okay=False)],
    data: Data = Settings.data,
) -> None:
    """Copy the data folder, verifying every file. The service may go on running."""
    _copy(data, destination, "Backed up")


def restore(
    backup: Annotated[Path, typer.Argument(help="A folder that `backup` made.", file_okay=False)],
    data: Annotated[Path, typer.Option(help="A new or empty data folder.", file_okay=False)] = Settings.data,
) -> None:
    """Make a data folder from a backup, verifying every file. Start the service afterwards."""
    _copy(backup, data, "Restored")


def check(
    data: Data = Settings.data,
    remove_orphans: Annotated[
        bool, typer.Option("--remove-orphans", help="Delete the files that the catalog does not know.")
    ] = False,
) -> None:
    """Verify checksums and counters, and look for orphans. Exits with 1 unless all is well."""
    from index_store.admin import checking

    with _opened(data) as store:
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
            f"insignia: {data} is not clean. Faults: {len(report.problems)}. Orphans: {len(report.orphans)}."
        )
    print(f"{data} is clean: checked the catalog and {report.files:,} files.")


def reindex(
    collections: Annotated[list[str] | None, typer.Argument(help="All of them if left out.")] = None,
    data: Data = Settings.data,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Go on past references whose file is damaged.")
    ] = False,
    deep_model: Annotated[str, typer.Option(help="The same as the service's.")] = Options.deep_model,
) -> None:
    """Rebuild indexes from the originals. The service may go on running. This undoes pruning."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    unreadable = []
    with _opened(data) as store:
        chosen = [store.collection(name) for name in collections] if collections else store.collections()
        from worker.jobs import reindexing

        for name in (collection.name for collection in chosen):
            with _progress(name) as progress:
                options = Options(deep_model=deep_model)
                outcome = reindexing.reindex(store, options, name, progress, skip_unreadable=skip_unreadable)
                store.settle(name)
            unreadable += outcome.unreadable
            done = outcome.references - len(outcome.unreadable)
            print(f"{name}: {done:,} references, {store.collection(name).descriptors:,} descriptors.")
    if unreadable:
        sys.exit("\n".join(f"insignia: left out {cause}" for cause in unreadable))


def register(app: typer.Typer) -> None:
    examples: dict[Callable[..., None], str] = {
        backup: "insignia backup /mnt/backups/monday --data /srv/insignia",
        restore: "insignia restore /mnt/backups/monday --data /srv/insignia",
        check: "insignia check --data /srv/insignia",
        reindex: "insignia reindex logos --data /srv/insignia",
    }
    for command, example in examples.items():
        app.command(epilog=f"Example:\n\n{example}", rich_help_panel="The data folder")(command)


def _copy(source: Path, target: Path, done: str) -> None:
    from index_store.admin.backup import copy_store

    with _plain_errors(), _progress("Copying") as progress:
        copy = copy_store(source, target, progress)
    print(f"{done} the catalog and {copy.files:,} files ({copy.size / 1e6:,.1f} MB) to {target}.")
    if copy.problems:
        print(*copy.problems, sep="\n")
        sys.exit(
            f"insignia: the files above are damaged in {source}, and so in the copy. Run `insignia check`."
        )


@contextmanager
def _opened(data: Path) -> Iterator["Store"]:
    from index_store.catalog.connections import require_catalog
    from index_store.store import Store

    with _plain_errors():
        require_catalog(data)  # a mistyped path must not become a new, clean store
        with Store(data) as store:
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
