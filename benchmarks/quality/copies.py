"""Finding the source of an edited copy among 500 photos, beside a perceptual hash.

Each photo is taught whole, with no label. Edited copies of them are then searched for, and copies of
100 photos that were not. The hash is ImageHash's pHash, at the distance that suits it best on these queries.

make bench-copies DATA=path/to/data
"""

import io
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import imagehash
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from benchmarks.arguments import argument_parser
from index_store.store import Store
from insignia import datasets, duplicates
from insignia.errors import FILE_REFUSALS
from insignia.models import DEFAULT_THRESHOLD, Annotation, RecognizeOptions
from worker.engine import Engine
from worker.options import Options

COLLECTION = "photos"
# No two of these sets' photos should show the same thing, or a true find would count as wrong.
LISTS = ("flowers/reference.csv", "scenes/reference.csv")
SIDE = 640


def cropped(image: Image.Image, rng: random.Random) -> Image.Image:
    """To a third to two thirds of the area."""
    width, height = (round(side * rng.uniform(0.58, 0.82)) for side in image.size)
    x, y = rng.randrange(image.width - width), rng.randrange(image.height - height)
    return image.crop((x, y, x + width, y + height))


def mirrored(image: Image.Image, rng: random.Random) -> Image.Image:
    return ImageOps.mirror(image)


def recoloured(image: Image.Image, rng: random.Random) -> Image.Image:
    """Another hue, then other brightness and contrast."""
    hue, saturation, value = image.convert("HSV").split()
    turn = rng.randrange(20, 236)
    image = Image.merge("HSV", (hue.point(lambda h: (h + turn) % 256), saturation, value)).convert("RGB")
    image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.7, 1.3))
    return ImageEnhance.Contrast(image).enhance(rng.uniform(0.7, 1.3))


def captioned(image: Image.Image, rng: random.Random) -> Image.Image:
    """A band of text above the picture, and a line across it."""
    band = image.height // 6
    image = ImageOps.expand(image, (0, band, 0, 0), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(image.width / 11)
    for y, ink, rim in (
        (band / 2, "black", "white"),
        (image.height * rng.uniform(0.6, 0.9), "white", "black"),
    ):
        text = "".join(rng.choices("ABCDEFGHIKLMNOPRSTUW   ", k=15))
        draw.text((image.width / 2, y), text, ink, font, "mm", stroke_width=2, stroke_fill=rim)
    return image


def recompressed(image: Image.Image, rng: random.Random) -> Image.Image:
    """Smaller, at a JPEG quality of 15 to 40."""
    return Image.open(io.BytesIO(jpeg(ImageOps.scale(image, rng.uniform(0.5, 0.8)), rng.randint(15, 40))))


EDITS: list[Callable[[Image.Image, random.Random], Image.Image]] = [
    *(cropped, mirrored, recoloured, captioned, recompressed)
]


def jpeg(image: Image.Image, quality: int = 90) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def photos(data: Path, lists: list[str], count: int) -> list[Image.Image]:
    """As many of each list."""
    found = []
    for name in lists:
        with datasets.read(data / name) as dataset:
            for sample in random.Random(0).sample(dataset.samples, -(-count // len(lists))):
                found.append(Image.open(io.BytesIO(dataset.read(sample))).convert("RGB"))
                found[-1].thumbnail((SIDE, SIDE))
    random.Random(0).shuffle(found)
    return found[:count]


@dataclass(frozen=True)
class Trial:
    """`source` is (queries, photos), true where the query was made from the photo."""

    source: NDArray[np.bool_]
    edit: NDArray[np.intp]

    def figures(self, found: NDArray[np.bool_], edit: int | None = None) -> tuple[float, float]:
        """Recall and precision, over pairs of a query and a photo."""
        rows = np.ones(len(found), bool) if edit is None else self.edit == edit
        right = (found & self.source)[rows].sum()
        return right / self.source[rows].sum(), right / max(found[rows].sum(), 1)

    def f1(self, found: NDArray[np.bool_]) -> float:
        recall, precision = self.figures(found)
        return 2 * recall * precision / max(recall + precision, 1e-9)


def teach(engine: Engine, originals: list[Image.Image]) -> None:
    for number, image in enumerate(originals):
        try:
            engine.teach(COLLECTION, jpeg(image), Annotation(external_id=str(number)))
        except FILE_REFUSALS:  # its copies count as missed
            continue
    engine.store.settle()


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--photos", type=int, default=500)
    parser.add_argument("--edits", type=int, default=len(EDITS), help="kinds of edit for each photo")
    parser.add_argument("--lists", nargs="+", default=list(LISTS))
    arguments = parser.parse_args()
    count = arguments.photos
    images = photos(arguments.data, arguments.lists, count + count // 5)
    folder = (
        arguments.cache / f"store-copies-{count}-{'-'.join(Path(x).parent.name for x in arguments.lists)}"
    )
    if not folder.exists():
        shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
        with Store(partial) as store:
            teach(Engine(store, Options()), images[:count])
        partial.rename(folder)

    plan = np.array(
        [(n, (n + turn) % len(EDITS)) for n in range(len(images)) for turn in range(arguments.edits)]
    )
    trial = Trial(plan[:, :1] == np.arange(count), plan[:, 1])
    hashes = np.array([imagehash.phash(image).hash.ravel() for image in images[:count]])
    score, covering, distance = (np.zeros(trial.source.shape) for _ in range(3))
    with Store(folder) as store:
        engine, request = Engine(store, Options()), RecognizeOptions(limit=1000, saliency=False, copies=True)
        for row, (number, edit) in enumerate(plan.tolist()):
            data = jpeg(EDITS[edit](images[number], random.Random(f"{number} {edit}")))
            distance[row] = (imagehash.phash(Image.open(io.BytesIO(data))).hash.ravel() != hashes).sum(axis=1)
            result = engine.search(COLLECTION, data, request)
            for table, listed in (
                (score, result.references),
                (covering, [each for each in result.references if each.is_copy]),
            ):
                table[row, [int(each.external_id or "") for each in listed]] = [each.score for each in listed]

    best = max(range(33), key=lambda bits: trial.f1(distance <= bits))
    ways = {
        "search": score >= DEFAULT_THRESHOLD,
        "duplicates": covering >= duplicates.THRESHOLD,
        f"pHash, {best} bits": distance <= best,
    }
    print(f"{len(plan)} queries, {(plan[:, 0] >= count).sum()} of them of photos that were not taught")
    print("| recall / precision |", " | ".join(ways), "|")
    for edit, name in (*enumerate(each.__name__ for each in EDITS), (None, "all")):
        cells = ("{:.3f} / {:.3f}".format(*trial.figures(found, edit)) for found in ways.values())
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
