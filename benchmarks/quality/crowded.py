"""Crowded photos whose truth is exact: mosaics, a composed shelf, icons on a screen, and near copies.

make bench-crowded DATA=path/to/data ARGS="--only shelf icons"
"""

import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.arguments import argument_parser
from index_store.store import Store
from insignia import metrics
from insignia.errors import Invalid
from insignia.models import Annotation, LabelledBox, Recognition, RecognizeOptions
from scripts.made_up import Array, decode, encode, sized
from scripts.trials import Photo, photos
from worker import pipeline
from worker.options import Options
from worker.teaching import reference

Ask = Callable[[bytes], Recognition]
_CELL, _COLUMNS, _ROWS = 500, 8, 6


def taught(store: Store, name: str, references: Iterable[Photo]) -> Ask:
    store.collections.create(name, "sift", "snn")
    for data, annotation in references:
        with suppress(Invalid):
            store.adder.add(name, [reference.describe(store, Options(), name, data, annotation)])
    return _asker(store, name)


def _asker(store: Store, name: str) -> Ask:
    store.settle(name)
    request = RecognizeOptions(limit=100, saliency=False)
    return lambda data: pipeline.recognize(store.snapshot(name), data, request, Options())


def _fitted(pixels: Array, width: float, height: float, most: float = np.inf) -> Array:
    zoom = min(width / pixels.shape[1], height / pixels.shape[0], most)
    return sized(pixels, round(pixels.shape[1] * zoom), round(pixels.shape[0] * zoom))


def mosaics(store: Store, data: Path, rng: np.random.Generator) -> str:
    ask = taught(store, "mosaics", photos(data / "logos" / "reference.csv"))
    queries = photos(data / "logos" / "query.csv") + photos(data / "unrelated" / "query.csv")[::4]
    counts = np.zeros((2, 2), int)  # alone and tiled; right and wrong
    for numbers in rng.permutation(len(queries))[: 4 * _COLUMNS * _ROWS].reshape(4, -1):
        mosaic, alone = np.full((_ROWS * _CELL, _COLUMNS * _CELL, 3), 128, np.float32), []
        for cell, number in enumerate(numbers):
            pixels = _fitted(decode(queries[number][0]), _CELL, _CELL, 1)
            mosaic[cell // _COLUMNS * _CELL :, cell % _COLUMNS * _CELL :][
                : len(pixels), : pixels.shape[1]
            ] = pixels
            alone.append({result.label for result in ask(encode(pixels)).labels})
        tiled: list[set[str]] = [set() for _ in numbers]
        for result in ask(encode(mosaic)).labels:
            for box in result.boxes:
                column, row = int(box.x + box.width / 2) // _CELL, int(box.y + box.height / 2) // _CELL
                tiled[row * _COLUMNS + column].add(result.label)
        for way, answers in enumerate([alone, tiled]):
            for number, labels in zip(numbers, answers, strict=True):
                truth = set(queries[number][1].all_labels)
                counts[way] += bool(labels & truth), bool(labels - truth)
    (right, wrong), (right_tiled, wrong_tiled) = counts
    return f"cells right {right_tiled}, alone {right}; wrong {wrong_tiled}, alone {wrong}"


def _judged(ask: Ask, pixels: Array, boxes: list[LabelledBox]) -> str:
    found = metrics.box_figures([metrics.Detections.of(Annotation(boxes=boxes), ask(encode(pixels)))])
    return f"{len(boxes)} boxes, recall {found.recall:.3f}, precision {found.precision or 0:.3f}"


def shelf(store: Store, data: Path, rng: np.random.Generator) -> str:
    packs = photos(data / "products" / "catalogue.csv")
    scene, boxes = np.full((3000, 4000, 3), 70, np.float32), []
    for row, column in product(range(6), range(25)):
        file, said = packs[rng.integers(len(packs))]
        pack = decode(file)
        x, y, width, height = cv2.boundingRect((pack.min(axis=2) < 243).astype(np.uint8))
        pack = _fitted(pack[y : y + height, x : x + width], 150, 440)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * pack.shape[1::-1]
        slanted = np.add(corners, (5, 480 - len(pack))) + rng.uniform(-5, 5, (4, 2))
        homography = cv2.getPerspectiveTransform(corners.astype(np.float32), slanted.astype(np.float32))
        cell = np.full((500, 160, 3), 70, np.float32)
        cv2.warpPerspective(pack, homography, (160, 500), cell, borderMode=cv2.BORDER_TRANSPARENT)
        shade = rng.uniform(0.65, 1) * np.linspace(rng.uniform(0.7, 1), 1, 500)[:, None, None]
        scene[500 * row :, 160 * column :][:500, :160] = (
            cv2.GaussianBlur(cell, (0, 0), rng.uniform(0.4, 1.2)) * shade
        )
        (x0, y0), (across, down) = (
            np.add(slanted.min(axis=0), (160 * column, 500 * row)),
            np.ptp(slanted, axis=0),
        )
        boxes.append(LabelledBox(label=said.all_labels[0], x=x0, y=y0, width=across, height=down))
    return _judged(taught(store, "shelf", packs), scene + rng.normal(0, 2, (3000, 4000, 1)), boxes)


def icons(store: Store, data: Path, rng: np.random.Generator) -> str:
    """Each brand's squarest crop, 48 pixels long, among lines of text."""
    crops: dict[str, list[Array]] = {}
    for file, said in photos(data / "logos" / "reference.csv"):
        for box in said.boxes[:1]:
            if box.label and min(box.width, box.height) >= 64:
                crop = decode(file)[int(box.y) :, int(box.x) :][: int(box.height), : int(box.width)]
                crops.setdefault(box.label, []).append(crop)
    marks = {
        name: min(own, key=lambda crop: abs(np.log(len(crop) / crop.shape[1]))) for name, own in crops.items()
    }
    screen, boxes = np.full((2160, 3840, 3), 245, np.uint8), []
    for y in range(30, 2160, 36):
        words = "".join(rng.choice(list("abcdefghiklmnoprstuw    "), 400))
        cv2.putText(screen, words, (10, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (40, 40, 40), 1, cv2.LINE_AA)
    for cell, (name, mark) in zip(rng.permutation(60), marks.items(), strict=False):
        icon, (x, y) = (
            _fitted(mark, 48, 48),
            np.array([cell % 10 * 380, cell // 10 * 350]) + rng.integers(20, 280, 2),
        )
        screen[y - 12 : y + 60, x - 12 : x + 60] = 245
        screen[y:, x:][: len(icon), : icon.shape[1]] = icon
        boxes.append(LabelledBox(label=name, x=x, y=y, width=icon.shape[1], height=len(icon)))
    references = [(encode(mark), Annotation(labels=[name])) for name, mark in marks.items()]
    return _judged(taught(store, "icons", references), screen.astype(np.float32), boxes)


def near_copies(store: Store, data: Path, rng: np.random.Generator) -> str:
    """One pack's studio image, and 2,000 references of it: 40 slightly changed copies, 50 times each."""
    packs = photos(data / "products" / "catalogue.csv")
    file, said = packs[rng.integers(len(packs))]
    queries = [file for file, own in photos(data / "products" / "reference.csv") if own.labels == said.labels]
    ask, pixels = taught(store, "copies", packs), decode(file)

    def found() -> int:
        return sum(any(one.label in said.labels for one in ask(query).labels) for query in queries)

    before = found()
    for _ in range(40):
        copy = _fitted(pixels, *np.array(pixels.shape[1::-1]) * rng.uniform(0.8, 1)) * rng.uniform(0.9, 1)
        new = reference.describe(store, Options(), "copies", encode(copy), said)
        store.adder.add("copies", [replace(new, data=new.data + bytes([n])) for n in range(50)])
    ask = _asker(store, "copies")
    return f"of {len(queries)} photos, {before} found with one reference and {found()} with 2,000 more"


def main() -> None:
    trials = {trial.__name__: trial for trial in (mosaics, shelf, icons, near_copies)}
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=trials, default=trials)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        for name in arguments.only:
            print(
                f"{name}: {trials[name](store, arguments.data, np.random.default_rng(arguments.seed))}",
                flush=True,
            )


if __name__ == "__main__":
    main()
