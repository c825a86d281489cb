"""`insignia scan`, and what `insignia recognize` does with videos."""

import csv
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from insignia import media, video
from insignia.errors import FILE_REFUSALS, InsigniaError, JobFailed
from insignia.models import Job
from insignia.models.scans import FileTotals, Timeline, VideoScan, clock
from service.cli import query, remote
from service.cli.remote import URL, CollectionName, Key, Url, say

if TYPE_CHECKING:
    from insignia.client import Client

_OUTPUT = "Output"
_SEGMENTS_SHOWN = 4
_VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".ts", ".m4v")

Report = Annotated[
    Path | None,
    typer.Option(help="Write a video's report, as HTML.", dir_okay=False, rich_help_panel=_OUTPUT),
]


@dataclass(frozen=True)
class Outputs:
    """`draw` is a video's name, or else a folder."""

    as_json: bool
    csv: Path | None
    draw: Path | None
    report: Path | None

    @property
    def draws_one(self) -> bool:
        return bool(self.draw and self.draw.suffix.lower() in _VIDEO_SUFFIXES and not self.draw.is_dir())

    @property
    def need_tracks(self) -> bool:
        return bool(self.as_json or self.draw or self.report)

    def drawn(self, source: Path) -> Path | None:
        return self.draw if self.draws_one or not self.draw else self.draw / f"{source.stem}.mp4"

    def check(self, files: list[Path]) -> None:
        """Before the scan, which may take long."""
        if len(files) > 1 and (self.report or self.draws_one):
            raise typer.BadParameter("--report is for one video, and for several --draw names a folder")
        targets = [each for each in (self.csv, self.report, *map(self.drawn, files)) if each]
        resolved = {each.resolve() for each in targets}
        if len(resolved) < len(targets) or resolved & {each.resolve() for each in files}:
            raise typer.BadParameter("the results would overwrite an input, or each other. Name other files")
        if self.draw or self.report:
            video.require()
            from insignia.video.drawing import CODECS

            if self.draw and self.draws_one and self.draw.suffix.lower() not in CODECS:
                raise typer.BadParameter(f"--draw writes one of {', '.join(CODECS)}")
        for target in targets:
            target.parent.mkdir(parents=True, exist_ok=True)


def scan(
    collection: CollectionName,
    file: Annotated[Path, typer.Argument(help="A video, or a zip of photos.", exists=True, dir_okay=False)],
    threshold: query.Threshold = None,
    limit: query.Limit = 10,
    label: query.Label = None,
    detail: query.Detail = "fine",
    region: query.Region = None,
    filter: query.Filter = None,
    metadata: query.Metadata = False,
    method: remote.MethodOption = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.", rich_help_panel=_OUTPUT)] = False,
    csv: Annotated[
        Path | None, typer.Option(help="Write a CSV.", dir_okay=False, rich_help_panel=_OUTPUT)
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(help="Write the video with outlines.", rich_help_panel=_OUTPUT)
    ] = None,
    report: Report = None,
    zip_encoding: remote.ZipEncoding = None,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Total each label in a video or a zip of photos, as one job on the service."""
    asked: dict[str, Any] = {"threshold": threshold, "limit": limit, "label": label or (), "method": method}
    asked |= {"detail": detail, "region": region, "filter": filter or (), "metadata": metadata}
    outputs = Outputs(as_json, csv, draw, report)
    if (_media_type(file) or "").startswith(("video/", "audio/")):
        return scan_files(collection, [file], asked, outputs, url, api_key)
    if draw or report:
        raise typer.BadParameter("--draw and --report are for a video. `insignia recognize` draws photos")
    with remote.connected(url, api_key) as client:
        outputs.check([file])
        client.collection(collection)
        job = _run(client, collection, file, {**asked, "zip_encoding": zip_encoding or "utf-8"})
        totals = FileTotals.model_validate(job.result)
        for each in client.scanned_files(job) if as_json or totals.failed else ():
            if each.error:
                remote.note(f"skipped {each.path}: {each.error}")
            elif as_json:
                print(json.dumps(each.model_dump(mode="json", exclude_none=True)), flush=True)
        if csv:
            csv.write_bytes(client.scan_csv(job))
    if not as_json:
        say(f"{file}: {remote.count(totals.files, 'file')}{'' if totals.labels else ', nothing recognised'}")
        counted = [(f"{each.score:.2f}", each.label, each.files, each.boxes) for each in totals.labels]
        remote.table([("score", "label", "files", "boxes"), *counted] if counted else [], "  ")
    query.note_truncation(str(file), totals.truncated)
    return remote.finish(totals.files, totals.failed)


def are_videos(files: list[Path]) -> bool:
    """Some phones' m4a files start exactly as videos do."""
    return all(
        (_media_type(path) or "").startswith("video/") and path.suffix.lower() != ".m4a" for path in files
    )


def scan_files(
    collection: str,
    files: list[Path],
    asked: Mapping[str, Any],
    outputs: Outputs,
    url: str,
    api_key: str | None,
) -> None:
    """`asked` holds the options of `Client.scan`."""
    done = 0
    with remote.connected(url, api_key) as client, ExitStack() as stack:
        outputs.check(files)
        client.collection(collection)
        table = stack.enter_context(_table(outputs.csv)) if outputs.csv else None
        for path in files:
            try:
                found = client.scan_results(_run(client, collection, path, asked), tracks=outputs.need_tracks)
            except (*FILE_REFUSALS, JobFailed) as refusal:
                remote.note(f"skipped {path}: {refusal.detail}")
                continue
            done += 1
            _show(path, found, outputs.as_json)
            if table:
                table.writerows(_segments(path, found))
            _write(path, found, outputs)
    remote.finish(done, len(files) - done)


def _media_type(path: Path) -> str | None:
    """None for a pipe, which could not be read again."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return media.media_type(file.read(media.SIGNATURE_BYTES))
    return None


def _run(client: "Client", collection: str, path: Path, asked: Mapping[str, Any]) -> Job:
    with remote.progress("Scanning") as show:
        show(0, "sending")
        job = client.scan(collection, path, **asked)
        try:
            return client.wait(job, on_progress=lambda now: show(now.progress, now.message or now.status))
        except KeyboardInterrupt:
            with suppress(InsigniaError):
                client.cancel_job(job)
            raise


def _show(path: Path, found: VideoScan, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"path": str(path), **found.model_dump(mode="json")}), flush=True)
    elif not found.labels:
        say(f"{path}: nothing recognised in {clock(found.duration, 1)}")
    else:
        say(f"{path}: {clock(found.duration, 1)}")
        remote.table([("score", "label", "seconds", "share", "when"), *map(_row, found.labels)], "  ")
    for warning in found.warnings:
        remote.note(f"warning {path}: {warning}")
    query.note_truncation(str(path), found.truncated)


def _row(label: Timeline) -> tuple[str, ...]:
    when = [f"{clock(each.start, 1)}-{clock(each.end, 1)}" for each in label.segments[:_SEGMENTS_SHOWN]]
    when += [f"and {more} more"] if (more := len(label.segments) - _SEGMENTS_SHOWN) > 0 else []
    share = "-" if label.share is None else f"{label.share:.2%}"
    return f"{label.score:.2f}", label.label, f"{label.seconds:.2f}", share, ", ".join(when)


@contextmanager
def _table(target: Path) -> Iterator[Any]:
    from insignia.video.table import COLUMNS

    with target.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerow(("path", *COLUMNS))
        yield table


def _segments(path: Path, found: VideoScan) -> Iterator[tuple[object, ...]]:
    from insignia.outputs import inert
    from insignia.video.table import row

    for label in found.labels:
        yield from ((inert(str(path)), *row(label.label, each)) for each in label.segments)


def _write(path: Path, found: VideoScan, outputs: Outputs) -> None:
    if outputs.report:
        from insignia.video import report

        outputs.report.write_text(report.render(path, found), encoding="utf-8")
    if target := outputs.drawn(path):
        from insignia.video import drawing

        with remote.progress("Drawing", found.duration) as show:
            drawing.draw(path, found, target, show)


def register(app: typer.Typer) -> None:
    remote.add(
        app,
        "scan",
        scan,
        "logos match.mp4 --report exposure.html --draw drawn.mp4",
        "logos photos.zip --csv found.csv",
    )
