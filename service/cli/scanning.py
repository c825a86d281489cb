"""`insignia scan` and `insignia report`, and what `insignia recognize` does with videos."""

import csv
import io
import json
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from insignia import media, video
from insignia.errors import FILE_REFUSALS, InsigniaError, JobFailed
from insignia.models import Job, clean_label
from insignia.models.scans import Detection, FileTotals, Timeline, VideoScan, clock
from service.cli import query, remote
from service.cli.remote import URL, CollectionName, Key, Url, say

if TYPE_CHECKING:
    from insignia.client import Client

_OUTPUT = "Output"
_SEGMENTS_SHOWN = 4
_MOST_REPORTED = 100
_VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".ts", ".m4v")

Limit = Annotated[
    int | None,
    typer.Option(help="Most labels for a file or a frame.", min=1, show_default="10; in a scan, all"),
]
Report = Annotated[
    Path | None,
    typer.Option(help="Write a report of it all, as HTML.", dir_okay=False, rich_help_panel=_OUTPUT),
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
        return bool(self.as_json or self.draw)

    def drawn(self, source: Path) -> Path | None:
        return self.draw if self.draws_one or not self.draw else self.draw / f"{source.stem}.mp4"

    def check(self, files: list[Path]) -> None:
        """Before the scan, which may take long."""
        if len(files) > 1 and self.draws_one:
            raise typer.BadParameter("for several videos, --draw names a folder")
        if self.report and len(files) > _MOST_REPORTED:
            raise typer.BadParameter(f"a report sums at most {_MOST_REPORTED} scans")
        targets = [each for each in (self.csv, self.report, *map(self.drawn, files)) if each]
        resolved = {each.resolve() for each in targets}
        if len(resolved) < len(targets) or resolved & {each.resolve() for each in files}:
            raise typer.BadParameter("the results would overwrite an input, or each other. Name other files")
        if self.draw:
            video.require()
            from insignia.video.drawing import CODECS

            if self.draws_one and self.draw.suffix.lower() not in CODECS:
                raise typer.BadParameter(f"--draw writes one of {', '.join(CODECS)}")
        for target in targets:
            target.parent.mkdir(parents=True, exist_ok=True)


def scan(
    collection: CollectionName,
    files: Annotated[list[Path], typer.Argument(help="Videos, or zips or folders of photos.", exists=True)],
    threshold: query.Threshold = None,
    limit: Limit = None,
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
    """Total each label in videos, or in zips or folders of photos. Each is one job on the service."""
    asked: dict[str, Any] = {"threshold": threshold, "limit": limit, "label": label or (), "method": method}
    asked |= {"detail": detail, "region": region, "filter": filter or (), "metadata": metadata}
    asked["zip_encoding"] = zip_encoding or "utf-8"
    are_timed = {(_media_type(path) or "").startswith(("video/", "audio/")) for path in files}
    if draw and False in are_timed:
        raise typer.BadParameter("--draw is for videos. `insignia recognize` draws photos")
    if csv and len(are_timed) > 1:
        raise typer.BadParameter("the tables of videos and of photos differ, so one --csv cannot hold both")
    scan_files(collection, files, asked, Outputs(as_json, csv, draw, report), url, api_key)


def report(
    jobs: Annotated[list[str], typer.Argument(help="The ids of scans, as `insignia jobs` lists them.")],
    html: Annotated[Path | None, typer.Option(help="Write their report.", dir_okay=False)] = None,
    csv: Annotated[Path | None, typer.Option(help="Write their CSV.", dir_okay=False)] = None,
    title: Annotated[str | None, typer.Option(help="The report's.")] = None,
    strike: Annotated[list[str] | None, typer.Option(help="Strike out this detection.", metavar="ID")] = None,
    relabel: Annotated[
        list[str] | None, typer.Option(help="Relabel a detection.", metavar="ID=LABEL")
    ] = None,
    restore: Annotated[
        list[str] | None, typer.Option(help="Take back a detection's edit.", metavar="ID")
    ] = None,
    as_json: remote.Json = False,
    url: Url = URL,
    api_key: Key = None,
) -> None:
    """Edit a finished scan by hand, or write the report of one or several. By itself, list the detections."""
    edits: dict[str, str | None] = dict.fromkeys(strike or ())
    try:
        edits |= {id: clean_label(label) for id, label in (each.split("=", 1) for each in relabel or ())}
    except ValueError:
        raise typer.BadParameter("--relabel takes a detection's id and a label, as in 1-4=Acme") from None
    if (edits or restore or not (html or csv)) and len(jobs) > 1:
        raise typer.BadParameter("detections belong to one scan. For several, give only --html or --csv")
    with remote.connected(url, api_key) as client:
        changed = [client.edit_detection(jobs[0], *each) for each in edits.items()]
        changed += [client.restore_detection(jobs[0], id) for id in restore or ()]
        if changed or not (html or csv):
            header = "id", "score", "label", "found as", "where"
            remote.listing(changed or client.detections(jobs[0]), as_json, header, _detection)
        if html:
            html.write_text(client.scan_report(jobs, title=title), encoding="utf-8")
        if csv:
            if len({(client.job(job).result or {}).get("medium") for job in jobs} - {None}) > 1:
                remote.fail("The tables of videos and of photos differ, so one --csv cannot hold both.")
            with _table(csv) as add:
                for job in jobs:
                    add(client.scan_csv(job), None)


def _detection(each: Detection) -> tuple[str, ...]:
    where = query.places([each.box] if each.box else [], [each.segment] if each.segment else [])
    label, found_as = each.label or "(struck out)", each.found_as * (each.found_as != each.label)
    return each.id, f"{each.score:.2f}", label, found_as, f"{each.path or ''} {where}".strip()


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
    jobs, done, skipped = [], 0, 0
    with remote.connected(url, api_key) as client, ExitStack() as stack:
        outputs.check(files)
        client.collection(collection)
        add = stack.enter_context(_table(outputs.csv)) if outputs.csv else None
        for path in files:
            try:
                with _packed(path) as upload:
                    jobs.append(job := _run(client, collection, upload, asked))
            except (*FILE_REFUSALS, JobFailed) as refusal:
                remote.note(f"skipped {path}: {refusal.detail}")
                skipped += 1
                continue
            if is_video := bool(job.result and job.result["medium"] == "video"):
                found = client.scan_results(job, tracks=outputs.need_tracks)
                _show(path, found, outputs.as_json)
                _draw(path, found, outputs)
                done += 1
            else:
                totals = _show_files(client, job, path, outputs.as_json)
                done, skipped = done + totals.files, skipped + totals.failed
            if add:
                add(client.scan_csv(job), path if is_video else None)
            if outputs.report:
                remote.note(f"To edit what was found in {path}: insignia report {job.id}")
        if outputs.report and jobs:
            outputs.report.write_text(client.scan_report(jobs), encoding="utf-8")
    remote.finish(done, skipped)


@contextmanager
def _packed(path: Path) -> Iterator[Path]:
    """A folder as a zip. Pictures are compressed already."""
    if not path.is_dir():
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, f"{path.resolve().name}.zip")
        with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:
            for file in filter(Path.is_file, path.rglob("*")):
                archive.write(file, str(file.relative_to(path)).encode(errors="backslashreplace").decode())
        yield target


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


def _show_files(client: "Client", job: Job, path: Path, as_json: bool) -> FileTotals:
    totals = FileTotals.model_validate(job.result)
    for each in client.scanned_files(job) if as_json or totals.failed else ():
        if each.error:
            remote.note(f"skipped {each.path}: {each.error}")
        elif as_json:
            print(json.dumps(each.model_dump(mode="json", exclude_none=True)), flush=True)
    if not as_json:
        say(f"{path}: {remote.count(totals.files, 'file')}{'' if totals.labels else ', nothing recognised'}")
        counted = [(f"{each.score:.2f}", each.label, each.files, each.boxes) for each in totals.labels]
        remote.table([("score", "label", "files", "boxes"), *counted] if counted else [], "  ")
    query.note_truncation(str(path), totals.truncated)
    return totals


@contextmanager
def _table(target: Path) -> Iterator[Callable[[bytes, Path | None], None]]:
    """Gives what adds a scan's CSV to the file. A video's path replaces its bare name."""
    from insignia.outputs import inert

    def add(table: bytes, path: Path | None) -> None:
        rows = csv.DictReader(io.StringIO(table.decode("utf-8-sig"), newline=""))
        writer = csv.DictWriter(file, list(dict.fromkeys(["path", *(rows.fieldnames or ())])))
        if not file.tell():
            writer.writeheader()
        writer.writerows(row | {"path": inert(str(path))} if path else row for row in rows)

    with target.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        yield add


def _draw(path: Path, found: VideoScan, outputs: Outputs) -> None:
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
        "range north/ south.zip --csv found.csv --report audit.html",
    )
    remote.add(
        app, "report", report, "JOB", "JOB --strike 2-14 --html exposure.html", "JOB JOB --html all.html"
    )
