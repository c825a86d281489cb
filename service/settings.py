"""Every setting of `insignia serve` and `insignia worker`. A field is a flag and an INSIGNIA_ variable."""

import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import typer
from pydantic import ByteSize, TypeAdapter

from worker.options import Options

_ESCAPE = "its password needs escaping: write @ as %40, / as %2F, ? as %3F and # as %23"


def variable(name: str) -> str:
    return "INSIGNIA_" + name.strip("-").replace("-", "_").upper()


def _size(text: str) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(text))
    except ValueError:
        raise typer.BadParameter("give bytes, or a size such as 64MiB") from None


def _key(text: str) -> str:
    if not text or not all("!" <= character <= "~" for character in text):
        raise typer.BadParameter("a key is one or more printable ASCII characters, without spaces")
    return text


def _url(text: str, example: str, *schemes: str, several: bool = False) -> str:
    """A URL that a library would split elsewhere puts part of its password in that library's errors."""
    if not text.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        raise typer.BadParameter(f"give a URL such as {example}")
    try:
        parts = urlsplit(_unbracketed(text))
        hosts = parts.netloc.rpartition("@")[2]
        ports = [urlsplit(f"//{host}").port for host in (hosts.split(",") if several else [hosts])]
        if 0 in ports or (parts.netloc and "@" in parts.path + parts.fragment):
            raise ValueError
    except ValueError:
        raise typer.BadParameter(f"its port is no number, or {_ESCAPE}") from None
    return text


def _unbracketed(url: str) -> str:
    """With a name for each IPv6 address, of which `urlsplit` takes only one."""
    return re.sub(r"\[[\w:.%]+\]", "host", url)


def _redis_url(text: str) -> str:
    return _url(text, "redis://localhost:6379", "redis", "rediss", "unix")


def _catalog_url(text: str) -> str:
    schemes = "postgresql", "postgres", "postgresql+psycopg"
    _url(text, "postgresql://user:password@host/database", *schemes, several=True)
    if urlsplit(_unbracketed(text)).netloc.count("@") > 1:
        raise typer.BadParameter(_ESCAPE)
    return text


def _files_url(text: str) -> str:
    if "@" in text:
        raise typer.BadParameter("credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    return _url(text, "s3://bucket/prefix", "s3")


def _root_path(text: str) -> str:
    path = "/" + text.strip("/")
    if not re.fullmatch(r"[\w.~/-]+", path, re.ASCII) or path.split("/")[1] in ("v1", "docs", "console"):
        raise typer.BadParameter(
            "give a path such as /vision, which starts with none of /v1, /docs and /console"
        )
    return path.rstrip("/")


def _pattern(text: str) -> str:
    if not re.fullmatch(r"[\w.*-]+", text):
        raise typer.BadParameter("give one collection's name, or a pattern such as 'acme-*'")
    return text


def _option(panel: str, text: str, **details: Any) -> Any:
    return typer.Option(help=text, rich_help_panel=panel, **details)


def _count(text: str) -> Any:
    return _option("Limits", text, min=1, metavar="N")


def _bytes(text: str) -> Any:
    return _option("Limits", text, parser=_size, metavar="SIZE")


# The storage commands take these too.
CatalogUrl = Annotated[
    str | None,
    _option("Several hosts", "PostgreSQL, in place of SQLite.", parser=_catalog_url, metavar="URL"),
]
FilesUrl = Annotated[
    str | None,
    _option("Several hosts", "S3, for the files. --data is then a cache.", parser=_files_url, metavar="URL"),
]
CacheBytes = Annotated[
    int | None, _option("Several hosts", "The most that the cache keeps.", parser=_size, metavar="SIZE")
]


@dataclass(frozen=True)
class Settings:
    """What the API and the workers have in common."""

    data: Annotated[Path, _option("Options", "The folder that holds everything.", file_okay=False)] = Path(
        "data"
    )
    redis_url: Annotated[
        str | None, _option("Options", "The queue between API and workers.", parser=_redis_url, metavar="URL")
    ] = field(default=None, repr=False)
    catalog_url: CatalogUrl = field(default=None, repr=False)
    files_url: FilesUrl = field(default=None, repr=False)
    cache_bytes: CacheBytes = None
    search_quality: Annotated[
        float, _option("Recognition", "Search effort: more finds more, less is faster.", min=0.01, max=100)
    ] = Options.search_quality
    deep_model: Annotated[str, _option("Recognition", "Hub name or folder of the deep features' model.")] = (
        Options.deep_model
    )
    network_model: Annotated[
        str, _option("Recognition", "Hub name or folder of the SigLIP model that gives a second opinion.")
    ] = Options.network_model
    network_crops: Annotated[
        int, _option("Recognition", "Most crops of one photo that the network judges.", min=0)
    ] = Options.network_crops
    job_niceness: Annotated[
        int, _option("Recognition", "How far long jobs give way to requests.", min=0, max=19)
    ] = 10
    max_bytes: Annotated[int, _bytes("Largest image or sound file.")] = Options.max_bytes
    max_pixels: Annotated[int, _count("Most pixels in an image.")] = Options.max_pixels
    max_decoding_bytes: Annotated[int, _bytes("Most memory for decoding images, in one process.")] = 2**30
    filter_cache_bytes: Annotated[int, _bytes("Memory that each process keeps for filters' sub-indexes.")] = (
        Options.filter_cache_bytes
    )
    max_search_pixels: Annotated[int, _count("Most pixels that detail=fine searches.")] = (
        Options.max_search_pixels
    )
    max_places: Annotated[int, _count("Most places verified in one picture.")] = Options.max_places
    max_seconds: Annotated[float, _count("Longest recording.")] = Options.max_seconds
    max_video_seconds: Annotated[float, _count("Longest video that is scanned.")] = Options.max_video_seconds
    max_video_pixels: Annotated[int, _count("Most pixels in a video's frame.")] = Options.max_video_pixels
    max_boxes: Annotated[int, _count("Most boxes, and most labels, on a reference.")] = Options.max_boxes
    max_metadata_bytes: Annotated[int, _bytes("Largest metadata, as JSON.")] = Options.max_metadata_bytes
    max_archive_entries: Annotated[int, _count("Most files in an archive.")] = Options.max_archive_entries
    max_unpacked_bytes: Annotated[int, _bytes("Largest archive, unpacked.")] = Options.max_unpacked_bytes
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], _option("Logs", "The least that is logged.")
    ] = "info"
    log_format: Annotated[
        Literal["auto", "json", "text"], _option("Logs", "auto is text on a terminal, and JSON elsewhere.")
    ] = "auto"

    @property
    def options(self) -> Options:
        shared = {each.name for each in fields(Options)} & {each.name for each in fields(self)}
        return Options(**{name: getattr(self, name) for name in shared})

    def environment(self) -> dict[str, str]:
        """The common settings as variables, for a child process."""
        values = {each.name: getattr(self, each.name) for each in fields(Settings)}
        return {variable(name): str(value) for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class ServeSettings(Settings):
    host: Annotated[str, _option("Options", "The address to listen on.")] = "127.0.0.1"
    port: Annotated[int, _option("Options", "The port to listen on.", min=1, max=65535)] = 8000
    root_path: Annotated[
        str | None,
        _option("Options", "The path under which a proxy serves the API.", parser=_root_path, metavar="PATH"),
    ] = None
    demo: Annotated[bool, _option("Options", "Teach a small collection named demo.")] = False
    threads: Annotated[
        int | None,
        _option("Recognition", "Requests worked on at once, without Redis.", min=1, show_default="cores"),
    ] = None
    api_key: Annotated[
        str | None, _option("Access", "The key that may do everything.", parser=_key, metavar="KEY")
    ] = field(default=None, repr=False)
    recognize_key: Annotated[
        str | None, _option("Access", "A second key, which can only recognise.", parser=_key, metavar="KEY")
    ] = field(default=None, repr=False)
    allowed_host: Annotated[
        list[str] | None, _option("Access", "A host name to answer to when there is no key. Repeatable.")
    ] = None
    allowed_origin: Annotated[
        list[str] | None, _option("Access", "A site whose pages may call the API (CORS). Repeatable.")
    ] = None
    max_archive_bytes: Annotated[int, _bytes("Largest archive or video, as uploaded.")] = 8 * 2**30
    max_jobs: Annotated[int, _count("Most unfinished jobs of one key; the next gets a 429.")] = 100
    max_job_bytes: Annotated[int, _bytes("Most that the uploads of one key's unfinished jobs hold.")] = 2**35
    max_spool_bytes: Annotated[int, _bytes("Most disk that arriving archives take, in one process.")] = 2**34
    max_history_bytes: Annotated[int, _bytes("Largest history of one collection.")] = 2**30
    max_page_size: Annotated[int, _count("Most items in a page of a list.")] = 1000
    max_queue: Annotated[int, _count("Most uploads under way or waiting; the next gets a 503.")] = 100
    max_queue_bytes: Annotated[int, _bytes("Most memory that those uploads may hold.")] = 512 * 2**20
    request_timeout: Annotated[
        float, _option("Limits", "Seconds within which a request is answered.", min=0.001)
    ] = 60

    @property
    def url(self) -> str:
        """Where a client on this machine finds the service."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


@dataclass(frozen=True)
class WorkerSettings(Settings):
    role: Annotated[
        Literal["all", "requests", "jobs"],
        _option("Options", "requests: recognising and teaching. jobs: imports, training and merges."),
    ] = "all"
    only_collection: Annotated[
        list[str] | None,
        _option(
            "Options",
            "Work only for this collection, or pattern. Repeatable.",
            parser=_pattern,
            metavar="NAME",
        ),
    ] = None
    alive_file: Annotated[
        Path | None, _option("Options", "A file to touch each second while healthy, for a health check.")
    ] = None
