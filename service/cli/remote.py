"""What the commands that talk to a running service share: options, progress bars and exit codes."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeVar

import typer
from pydantic import BaseModel

from insignia.errors import InsigniaError, Unavailable
from insignia.models import Job, Method, Skipped

if TYPE_CHECKING:
    from insignia.client import Client

FAILED, PARTIAL, UNAVAILABLE = 1, 3, 4  # 2 is a mistake in the command line
Model = TypeVar("Model", bound=BaseModel)
URL = "http://127.0.0.1:8000"


def _text_encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except (LookupError, ValueError):
        raise typer.BadParameter(
            "name a text encoding, such as utf-8, utf-16 or cp1252. A collection's is --feature-encoding"
        ) from None
    return name


CollectionName = Annotated[str, typer.Argument(metavar="COLLECTION", help="The collection's name.")]
Url = Annotated[str, typer.Option(help="The running service.", rich_help_panel="Service")]
Key = Annotated[str | None, typer.Option(help="Its key, if it has one.", rich_help_panel="Service")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Wait = Annotated[bool, typer.Option(help="Follow the job to its end, or only print its id.")]
TextEncoding = Annotated[
    str, typer.Option(help="The text encoding of a list.", parser=_text_encoding, metavar="NAME")
]
ZipEncoding = Annotated[
    str | None,
    typer.Option(
        help="That of a zip's names, if it is not the list's.", parser=_text_encoding, metavar="NAME"
    ),
]
Images = Annotated[
    Path | None,
    typer.Option(help="Where a list's paths start, if not beside it.", exists=True, file_okay=False),
]
MethodOption = Annotated[Method, typer.Option(help="vote needs no training, snn does, auto takes the best.")]
Parallel = Annotated[int, typer.Option(help="Requests at once.", min=1, max=64, rich_help_panel="Service")]


def add(app: typer.Typer, name: str, command: Callable[..., None], *examples: str) -> None:
    epilog = "\n\n".join(["Examples:", *(f"insignia {name} {example}".strip() for example in examples)])
    app.command(name, epilog=epilog, rich_help_panel="A running service")(command)


@contextmanager
def connected(url: str, api_key: str | None) -> Iterator["Client"]:
    """A client. What goes wrong while it is in use ends the command with one line."""
    from insignia.client import Client

    try:
        with Client(url, api_key) as client:
            yield client
    except InsigniaError as error:
        if error.status == HTTPStatus.UNAUTHORIZED and not api_key:
            fail("This service needs a key. Give it with --api-key, or in INSIGNIA_API_KEY.")
        fail(error.detail, UNAVAILABLE if isinstance(error, Unavailable) else FAILED)
    except BrokenPipeError:
        raise  # typer ends quietly, as `| head` expects
    except OSError as error:
        fail(f"Cannot use {error.filename or 'a file'}: {error.strerror}.")


def fail(message: str, code: int = FAILED) -> NoReturn:
    note(f"insignia: {message}")
    raise typer.Exit(code)


def say(line: str = "", stream: Any = None) -> None:
    """Labels and file names come from others: none may send the terminal a control character."""
    from insignia.datasets.samples import printable

    stream = stream or sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def say_json(model: BaseModel) -> None:
    """In ASCII, which any terminal or pipe takes."""
    print(json.dumps(model.model_dump(mode="json")))


def note(line: str) -> None:
    say(line, sys.stderr)


def table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    from rich.cells import cell_len

    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        say(indent + "  ".join(padded).rstrip())


def listing(
    items: Iterable[Model], as_json: bool, header: Sequence[str], row: Callable[[Model], Sequence[object]]
) -> None:
    """A table, or a line of JSON for each."""
    if as_json:
        for item in items:
            say_json(item)
    else:
        table([header, *map(row, items)])


def follow(client: "Client", job: Job, title: str) -> Job:
    """The job once it has succeeded. Ctrl-C cancels it."""
    try:
        with progress(title) as show:
            return client.wait(job, on_progress=lambda now: show(now.progress, now.message or now.status))
    except KeyboardInterrupt:
        client.cancel_job(job)
        raise


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def show_skipped(skipped: Iterable[Skipped]) -> None:
    for each in skipped:
        note(f"skipped {f'line {each.line}, ' if each.line else ''}{each.path}: {each.cause}")


def finish(done: int, skipped: int) -> None:
    if skipped or not done:
        raise typer.Exit(PARTIAL if done else FAILED)


@contextmanager
def progress(title: str, total: float = 1) -> Iterator[Callable[..., None]]:
    """A bar on a terminal. Call what it gives with the amount done, and perhaps a message."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    console = Console(stderr=True)
    columns = Progress.get_default_columns()[1:]
    words = (TextColumn(f"{{task.{field}}}", markup=False) for field in ("description", "fields[message]"))
    options: dict[str, Any] = {"transient": True, "redirect_stdout": sys.stdout.isatty()}
    with Progress(
        next(words), *columns, next(words), console=console, disable=not console.is_terminal, **options
    ) as bar:
        task = bar.add_task(title, total=total, message="")
        yield lambda done, message="": bar.update(task, completed=done, message=message)
