"""Scans of videos, beside asking about each frame alone: what they find, their speed and their memory.

make bench-video DATA=folder ARGS="broadcast made brief hd uhd long"

DATA holds broadcast/ (clip.mp4, reference.csv, and query.csv with a `frame` column), logos/ and unrelated/.
"""

import csv
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.arguments import argument_parser
from benchmarks.quality import video_making as making
from benchmarks.speed.timing import teach
from index_store.store import Store
from insignia.models import RecognizeOptions
from insignia.models.scans import VideoScan
from insignia.video import frames
from service.runtime import keep_freed_memory
from worker import budget, pipeline
from worker.jobs.runner import run_next
from worker.options import Options
from worker.scans.batch import in_order
from worker.scans.reading.videos import StoredVideo
from worker.warm_up import warm_up

REQUEST, OPTIONS = RecognizeOptions(saliency=False), Options()
MADE_SIZE, HD_SIZE, SMALL_SIZE = (640, 480), (1920, 1080), (256, 144)
BROADCAST_CUT = 75  # the first frame of its second shot

Pairs = set[tuple[str, int]]  # a label, and the number of a frame


@dataclass(frozen=True)
class Cost:
    seconds: float
    core_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.core_seconds:.1f} s of CPU)"

    def over(self, other: "Cost") -> str:
        ratios = self.seconds / other.seconds, self.core_seconds / other.core_seconds
        return "{:.1f} times ({:.1f} by CPU)".format(*ratios)


@dataclass(frozen=True)
class Bench:
    data: Path
    cache: Path
    shots: int
    every: int
    seed: int

    def store(self, name: str) -> Path:
        folder = self.cache / f"video-store-{name}"
        if not (taught := folder.with_suffix(".taught")).exists():
            folder.mkdir(parents=True, exist_ok=True)
            teach(folder, name, self.data / name / "reference.csv")
            taught.touch()
        return folder


def prepare(store: Store, name: str) -> None:
    """As a worker is when it has run for a while."""
    cv2.setNumThreads(1)
    keep_freed_memory(budget.cpu_count())
    warm_up(OPTIONS)
    pipeline.recognize_picture(store.snapshot(name), np.zeros((64, 64, 3), np.uint8), REQUEST, OPTIONS)


def run_scan(store: Store, name: str, clip: Path) -> tuple[str, Cost]:
    """The whole job, up to its stored results."""
    with clip.open("rb") as file:
        job = store.jobs.create("scan", name, {"request": REQUEST.model_dump(), "archive": False}, file)
    start, used = time.perf_counter(), time.process_time()
    run_next(store, OPTIONS)
    cost = Cost(time.perf_counter() - start, time.process_time() - used)
    assert store.jobs.get(job.id).status == "succeeded", store.jobs.get(job.id).error
    return job.id, cost


def scan(store: Store, name: str, clip: Path) -> tuple[VideoScan, Cost]:
    id, cost = run_scan(store, name, clip)
    text = StoredVideo(store, store.jobs.get(id)).json()
    return VideoScan.model_validate_json("".join(text)), cost


def ask_each(store: Store, name: str, clip: Path, every: int = 1) -> tuple[Pairs, Cost]:
    """On all cores. With `every`, only those frames are asked, and the cost of asking is scaled up."""
    snapshot = store.snapshot(name)

    def ask(frame: frames.Frame) -> list[str]:
        return [
            each.label for each in pipeline.recognize_picture(snapshot, frame.rgb(), REQUEST, OPTIONS).labels
        ]

    def timed(work: bool) -> tuple[list[list[str]], Cost]:
        start, used = time.perf_counter(), time.process_time()
        with clip.open("rb") as file, frames.opened(file) as video, threadpool_limits(1):
            chosen = islice(video.frames(), 0, None, every)
            found = in_order(ask if work else lambda _: [], chosen, budget.cpu_count())
            return [labels for _, labels in found], Cost(
                time.perf_counter() - start, time.process_time() - used
            )

    (_, decoding), (answers, both) = timed(False), timed(True)
    cost = Cost(
        decoding.seconds + every * (both.seconds - decoding.seconds),
        decoding.core_seconds + every * (both.core_seconds - decoding.core_seconds),
    )
    return {(label, every * at) for at, labels in enumerate(answers) for label in labels}, cost


def pairs(found: VideoScan, rate: float) -> Pairs:
    return {
        (label.label, number)
        for label in found.labels
        for segment in label.segments
        for number in range(round(segment.start * rate), round(segment.end * rate))
    }


def show_speed(own: Cost, each: Cost) -> None:
    print(f"  scan {own}, every frame {each}: {each.over(own)} as fast")


def broadcast(bench: Bench) -> None:
    folder = bench.data / "broadcast"
    with (folder / "query.csv").open() as file:
        truth = {(row["label"], int(row["frame"])) for row in csv.DictReader(file) if row["label"]}
    with Store(bench.store("broadcast")) as store:
        prepare(store, "broadcast")
        alone, each = ask_each(store, "broadcast", folder / "clip.mp4")
        found, own = scan(store, "broadcast", folder / "clip.mp4")
    scanned, cut = pairs(found, 30), (BROADCAST_CUT - 0.5) / 30
    across = sum(t.boxes[0].time < cut < t.boxes[-1].time for label in found.labels for t in label.tracks)
    print(f"broadcast: {len(truth)} pairs of label and frame")
    for who, given in ("the scan", scanned), ("each frame alone", alone):
        print(f"  {who} finds {len(given & truth)}, and {len(given - truth)} that have no box")
    print(f"  cuts at {found.cuts}; {across} tracks across the cut")
    show_speed(own, each)


def made_video(bench: Bench) -> tuple[Path, Pairs, list[int]]:
    """Shots of 1 to 4 seconds, of which every fourth shows a stranger. Gives its truth and its cuts too."""
    random, strangers = np.random.default_rng(bench.seed), bench.shots // 4
    photos = making.photos(bench.data / "logos/query.csv", bench.shots - strangers, random)
    for at, stranger in enumerate(making.photos(bench.data / "unrelated/query.csv", strangers, random)):
        photos.insert(4 * at + 2, stranger)
    lengths = random.integers(making.RATE, 4 * making.RATE, len(photos)).tolist()
    ends = np.cumsum(lengths).tolist()
    truth = {
        (box.label or "", number)
        for photo, length, end in zip(photos, lengths, ends, strict=True)
        for box in photo.boxes
        for number in range(end - length, end)
    }
    if not (clip := bench.cache / f"made-{bench.shots}-{bench.seed}.mp4").exists():
        shots = (
            making.shot(photo, MADE_SIZE, length, random)
            for photo, length in zip(photos, lengths, strict=True)
        )
        making.write(clip, (frame for shot in shots for frame in shot), MADE_SIZE)
    return clip, truth, ends[:-1]


def show_made(scanned: Pairs, alone: Pairs, truth: Pairs, cuts: list[int], every: int) -> None:
    right, sampled = alone & truth, {pair for pair in truth if not pair[1] % every}
    print(f"  of {len(right)} pairs that frames alone find, it has {len(scanned & right) / len(right):.3f}")
    print(f"  recall: scan {len(scanned & truth) / len(truth):.3f}, alone {len(right) / len(sampled):.3f}")
    print(f"  precision: scan {len(scanned & truth) / len(scanned):.3f}, alone {len(right) / len(alone):.3f}")
    shot = np.searchsorted(cuts, np.arange(max(number for _, number in truth | scanned) + 1), "right")
    found = {(label, shot[number]) for label, number in scanned & truth}
    due = Counter(label for label, number in truth if (label, shot[number]) in found)
    given = Counter(label for label, _ in scanned)
    errors = {label: given[label] / count - 1 for label, count in due.items()}
    off = {label: f"{error:+.0%}" for label, error in errors.items() if abs(error) > 0.05}
    print(f"  seconds within 5%, in shots where found: {len(due) - len(off)} of {len(due)} labels", off)


def made(bench: Bench) -> None:
    clip, truth, cuts = made_video(bench)
    with Store(bench.store("logos")) as store:
        prepare(store, "logos")
        alone, each = ask_each(store, "logos", clip, bench.every)
        found, own = scan(store, "logos", clip)
    seen = {round(cut * making.RATE) for cut in found.cuts}
    right = len(seen & set(cuts))
    print(f"made: {found.duration:.0f} s; {right} of {len(cuts)} cuts, and {len(seen) - right} false ones")
    show_made(pairs(found, making.RATE), alone, truth, cuts, bench.every)
    show_speed(own, each)


def brief(bench: Bench) -> None:
    """A photo of a logo is laid over the broadcast's first shot ten times, for eight frames each."""
    with (bench.data / "broadcast/clip.mp4").open("rb") as file, frames.opened(file) as video:
        shot = [each.rgb() for each in islice(video.frames(), BROADCAST_CUT)]
    ground, random = (shot + shot[::-1]) * 2, np.random.default_rng(bench.seed)
    height, width = ground[0].shape[:2]
    pictures, truth = [each.copy() for each in ground], set()
    for turn, photo in enumerate(making.photos(bench.data / "logos/reference.csv", 10, random)):
        box = photo.boxes[0]
        mark = photo.pixels[int(box.y) : int(box.y + box.height), int(box.x) : int(box.x + box.width)]
        scale = 160 / max(mark.shape)
        small = cv2.resize(mark, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        x, y, start = random.integers((width - 160, height - 160, 15)).tolist()
        for number in range(29 * turn + start, 29 * turn + start + 8):
            pictures[number][y : y + len(small), x : x + small.shape[1]] = small
            truth.add((box.label or "", number))
    making.write(clip := bench.cache / "brief.mp4", pictures, (width, height))
    with Store(bench.store("logos")) as store:
        prepare(store, "logos")
        found = pairs(scan(store, "logos", clip)[0], making.RATE)
    found = {pair for pair in found if pair[0] in {label for label, _ in truth}}
    print(f"brief: {len(found & truth)} of {len(truth)} frames, and {len(found - truth)} too many")


def hd(bench: Bench) -> None:
    def enlarged() -> Iterator[frames.Pixels]:
        with (bench.data / "broadcast/clip.mp4").open("rb") as file, frames.opened(file) as video:
            for frame in video.frames():
                yield np.asarray(cv2.resize(frame.rgb(), HD_SIZE, interpolation=cv2.INTER_CUBIC), np.uint8)

    def sharp() -> Iterator[frames.Pixels]:
        random = np.random.default_rng(bench.seed)
        photos = making.photos(bench.data / "logos/query.csv", 15, random)
        return making.shot(making.wall(photos, 5, (427, 400)), HD_SIZE, 100, random)

    for name, title, pictures in (
        ("broadcast", "broadcast, enlarged", enlarged),
        ("logos", "15 photos", sharp),
    ):
        if not (clip := bench.cache / f"hd-{name}.mp4").exists():
            making.write(once := bench.cache / "once.mp4", pictures(), HD_SIZE)
            making.repeat(once, clip, 3)
        with Store(bench.store(name)) as store:
            prepare(store, name)
            found, cost = scan(store, name, clip)
        print(f"1080p at 25 fps, {title}: {cost}, {found.duration / cost.seconds:.2f} times real time")


def _scan_and_measure(folder: Path, clip: Path) -> tuple[Cost, float]:
    with Store(folder) as store:
        prepare(store, "broadcast")
        _, cost = run_scan(store, "broadcast", clip)
    # ru_maxrss would count the parent's peak too.
    return cost, int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def uhd(bench: Bench) -> None:
    """4K at 60 frames a second and 10 bits, in HLG as a phone records it."""
    if not (clip := bench.cache / "uhd.mp4").exists():
        with (bench.data / "broadcast/clip.mp4").open("rb") as file, frames.opened(file) as video:
            making.write_uhd(
                once := bench.cache / "once.mp4", (each.rgb() for each in islice(video.frames(), 60))
            )
        making.repeat(once, clip, 7)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        cost, peak = fresh.submit(_scan_and_measure, bench.store("broadcast"), clip).result()
    print(f"7 seconds of 4K: {cost}, peak memory {peak:.0f} MiB")


def long(bench: Bench) -> None:
    """A small video at 5 fps, to be cheap: each minute has the broadcast's frames, and then a still of it."""
    if not (minute := bench.cache / "minute.mp4").exists():
        with (bench.data / "broadcast/clip.mp4").open("rb") as file, frames.opened(file) as video:
            small = [
                cv2.resize(each.rgb(), SMALL_SIZE, interpolation=cv2.INTER_AREA) for each in video.frames()
            ]
        moving = [np.asarray(each, np.uint8) for each in small[::3]]
        making.write(minute, moving + [moving[7]] * (300 - len(moving)), SMALL_SIZE, 5)
    costs = []
    for minutes in 6, 60:
        making.repeat(minute, clip := bench.cache / f"minutes-{minutes}.mp4", minutes)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            cost, peak = fresh.submit(_scan_and_measure, bench.store("broadcast"), clip).result()
        costs.append(cost)
        print(f"{minutes} minutes: {cost}, peak memory {peak:.0f} MiB")
    print(f"  the hour takes {costs[1].over(costs[0])} as long")


def main() -> None:
    tests = {test.__name__: test for test in (broadcast, made, brief, hd, uhd, long)}
    parser = argument_parser(__doc__)
    parser.add_argument("tests", nargs="+", choices=list(tests))
    parser.add_argument("--shots", type=int, default=60, help="in the made video")
    parser.add_argument("--every", type=int, default=5, help="of its frames, ask each this many alone")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    given.cache.mkdir(parents=True, exist_ok=True)
    for name in given.tests:
        tests[name](Bench(given.data, given.cache, given.shots, given.every, given.seed))


if __name__ == "__main__":
    main()
