"""A nightly sync beside the first import, its memory as files grow, and syncs that are killed.

make bench-sync DATA=path/to/data

The pictures are small crops of photos. That is the hard case: they are the quickest to teach.
"""

import csv
import random
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.arguments import argument_parser
from benchmarks.speed import timing
from insignia import Client, images
from tests.live import INSIGNIA, Server

COLUMNS = "path", "label", "external_id", "label_external_id", "label_metadata.price", "metadata.shop"
SIDE = 96  # of a picture, in pixels
SMALL_ROWS = 100  # of the lists that are killed, or have large files


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the command's peak


class Catalogue:
    """A list and its pictures, with a label for every two rows."""

    def __init__(self, folder: Path, photos: list[bytes], rows: int, padding: int = 0) -> None:
        self.folder, self.path, self.padding = folder, folder / "list.csv", padding
        self.photos = [images.decode(photo).image for photo in photos]
        self.random, self.made = random.Random(rows), 0
        folder.mkdir()
        self.rows = [self.new_row() for _ in range(rows)]
        self.save()

    def picture(self) -> str:
        while True:
            photo = self.random.choice(self.photos)
            side = self.random.randint(min(photo.size) // 3, min(photo.size))
            x, y = (self.random.randint(0, length - side) for length in photo.size)
            crop = photo.resize((SIDE, SIDE), box=(x, y, x + side, y + side), reducing_gap=2)
            if crop.entropy() > 8.5:  # A plain one would be refused.
                break
        self.made += 1
        with (self.folder / f"{self.made}.jpg").open("wb") as file:
            crop.save(file, "JPEG")
            file.write(bytes(self.padding))
        return f"{self.made}.jpg"

    def new_row(self) -> list[str]:
        path, thing = self.picture(), self.made // 2
        return [path, f"Thing {thing}", f"sku-{self.made}", f"id-{thing}", "1", "north"]

    def change(self, share: float) -> None:
        """In equal parts: new rows, new pictures, metadata, labels' names, labels' metadata, deleted rows."""
        chosen = self.random.sample(self.rows, round(share * len(self.rows)))
        renamed, repriced = ({row[3] for row in chosen[kind::6]} for kind in (3, 4))
        self.rows += [self.new_row() for _ in chosen[0::6]]
        for row in chosen[1::6]:
            row[0] = self.picture()
        for row in chosen[2::6]:
            row[5] += "-east"
        gone = {row[2] for row in chosen[5::6]}
        self.rows = [row for row in self.rows if row[2] not in gone]
        labels: dict[str, list[str]] = {}
        for row in self.rows:
            now = [row[1] + "+" * (row[3] in renamed), row[4] + "0" * (row[3] in repriced)]
            row[1], row[4] = labels.setdefault(row[3], now)
        self.save()

    def save(self) -> None:
        for name in {file.name for file in self.folder.iterdir()} - {row[0] for row in self.rows}:
            (self.folder / name).unlink()
        with self.path.open("w", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *self.rows])


def start(server: Server, collection: str, catalogue: Catalogue, *flags: str) -> subprocess.Popen[bytes]:
    command = [*INSIGNIA, "import", collection, str(catalogue.path), "--url", server.url, *flags]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def run(server: Server, collection: str, catalogue: Catalogue, *flags: str) -> Run:
    began, peak = time.perf_counter(), 0
    process = start(server, collection, catalogue, *flags)
    # The kernel's own figure for a child would start from this process's memory.
    watched = psutil.Process(process.pid)
    while process.poll() is None:
        time.sleep(0.02)
        with suppress(psutil.Error):
            peak = max(peak, watched.memory_info().rss)
    assert process.returncode in (0, 3), "the import failed"
    return Run(time.perf_counter() - began, peak / 1e6)


def contents(client: Client, collection: str) -> tuple[dict[str | None, Any], list[Any]]:
    references = client.references(collection)
    return (
        {each.external_id: each.model_dump(exclude={"id", "created_at"}) for each in references},
        [each.model_dump(exclude={"id", "sample"}) for each in client.labels(collection)],
    )


def nightly(server: Server, client: Client, catalogue: Catalogue) -> float:
    first = run(server, "nightly", catalogue)
    catalogue.change(0.01)
    sync = run(server, "nightly", catalogue, "--sync")
    rows = {row[2]: (row[0], [row[1]], {"shop": row[5]}) for row in catalogue.rows}
    for each in client.references("nightly", page_size=1000):
        assert rows.pop(str(each.external_id)) == (each.filename, each.labels, each.metadata)
    for name, (seconds, megabytes) in ("import", first), ("sync", sync):
        print(f"{name} of {len(catalogue.rows):,} rows: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
    print(f"rows that could not be taught: {len(rows)}", flush=True)
    return sync.seconds / first.seconds


def equal_after_kills(server: Server, client: Client, catalogue: Catalogue, kills: int) -> int:
    """Each round kills the command, or the whole service, at another point of a sync, and runs it again."""
    run(server, "killed", catalogue)
    catalogue.change(0.3)
    seconds, equal = run(server, "killed", catalogue, "--sync").seconds, 0
    for number in range(kills):
        catalogue.change(0.3)
        process = start(server, "killed", catalogue, "--sync")
        time.sleep(seconds * (0.3 + 0.7 * (number + 0.5) / kills))  # The first part only starts Python.
        process.kill()
        process.wait()
        if number % 2:
            children = psutil.Process(server.process.pid).children(recursive=True)
            server.kill()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            server.start()
            server.wait()
        run(server, "killed", catalogue, "--sync")
        run(server, f"fresh-{number}", catalogue)
        equal += contents(client, "killed") == contents(client, f"fresh-{number}")
    return equal


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="0 leaves the timing and the memory out")
    parser.add_argument("--kills", type=int, default=10)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    photos, figures = timing.files(arguments.data / "logos/query.csv")[:200], {}
    with (
        tempfile.TemporaryDirectory(dir=arguments.cache) as scratch,
        Server(Path(scratch, "data")) as server,
        Client(server.wait().url) as client,
    ):
        if arguments.rows:
            peaks = []
            for name, padding in ("small", 0), ("large", 5 * 10**6):
                catalogue = Catalogue(Path(scratch, name), photos, SMALL_ROWS, padding)
                peaks.append(run(server, name, catalogue, "--sync").megabytes)
            print(f"peak MB with files of 4 kB and of 5 MB: {peaks[0]:.0f} and {peaks[1]:.0f}", flush=True)
            figures["memory_large_over_small"] = peaks[1] / peaks[0]
            catalogue = Catalogue(Path(scratch, "nightly"), photos, arguments.rows)
            figures["sync_over_import"] = nightly(server, client, catalogue)
        if arguments.kills:
            catalogue = Catalogue(Path(scratch, "killed"), photos, SMALL_ROWS)
            figures["equal_after_kills"] = (
                equal_after_kills(server, client, catalogue, arguments.kills) / arguments.kills
            )
    print(*(f"{name}={value:.3f}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
