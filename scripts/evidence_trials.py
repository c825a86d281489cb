"""What `fit_evidence` teaches and asks: references, and pictures made from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from insignia import datasets
from insignia.models import Annotation
from scripts import made_up

Photo = tuple[bytes, Annotation]
# The sources of trials that are made up: for the weights against look-alikes, and for no others.
REWORDED, SHARED, SNAPSHOTS = MADE_UP = "reworded", "shared", "snapshots"
_ALSO_MARKS = {"Adidas", "Nike", "Puma"}  # logos that are no strangers to the marks


@dataclass(frozen=True)
class Trial:
    source: str  # the set whose references are taught
    taught: list[Photo]
    asked: list[Photo]
    weight: float = 1


def photos(listing: Path) -> list[Photo]:
    with datasets.read(listing) as dataset:
        return [(dataset.read(sample), sample.annotation) for sample in dataset.samples]


def shown(photo: Photo) -> set[str]:
    return set(photo[1].all_labels)


def _made(pixels: made_up.Array, label: str) -> Photo:
    return made_up.encode(pixels), Annotation(labels=[label])


def _look_alikes(marks: list[Photo], pictures: list[Photo], rng: np.random.Generator) -> Iterator[Trial]:
    """Things that share a frame, a banner, a watermark or a button's style. One or three are taught."""

    def any_of(photos: list[Photo]) -> made_up.Array:
        return made_up.decode(photos[rng.integers(len(photos))][0])

    for n, kind in enumerate([made_up.framed, made_up.bannered, made_up.watermarked, None] * 14):
        design, count = kind(any_of(marks), rng) if kind else None, 1 + 2 * (n // 4 % 2)
        things = [design(any_of(pictures)) for _ in range(6)] if design else made_up.buttons(rng, 6)
        asked = [
            _made(
                (made_up.in_hand if rng.random() < (0.65 if design else 0.3) else made_up.on_screen)(
                    things[i], any_of(pictures), rng
                ),
                str(i),
            )
            for i in [0, 0, 0, count - 1, 3, 4, 5, 5]
        ]
        yield Trial(SHARED if design else REWORDED, [_made(things[i], str(i)) for i in range(count)], asked)


def _snapshots(things: list[Photo], grounds: list[Photo], rng: np.random.Generator) -> Iterator[Trial]:
    """A thing is taught from a whole photo, and then seen on other ground. That is no look-alike."""

    def shot(number: int) -> Photo:
        thing, ground = things[number][0], grounds[rng.integers(len(grounds))][0]
        return _made(made_up.in_hand(made_up.decode(thing), made_up.decode(ground), rng), str(number))

    for numbers in rng.integers(len(things), size=(8, 3)):
        yield Trial(SNAPSHOTS, list(map(shot, numbers)), list(map(shot, [*numbers] * 3)))


def trials(data: Path) -> Iterator[Trial]:
    """Many references a label, one, and a collection's very first."""
    logos, cartons, buildings, marks, packs, scenes, flowers = (
        photos(data / name / "reference.csv")
        for name in ("logos", "products", "buildings", "marks", "shelves", "scenes", "flowers")
    )
    catalogue, rng = photos(data / "products" / "catalogue.csv"), np.random.default_rng(0)
    lone = list({min(shown(photo)): photo for photo in logos}.values())
    others = [photo for photo in logos if not shown(photo) & _ALSO_MARKS]
    yield Trial("logos", logos, logos[::2] + scenes[::30] + buildings)
    yield Trial("logos", lone, [photo for photo in logos[1::3] if photo not in lone])
    yield Trial("products", catalogue, cartons[::3] + logos[::15])
    yield Trial(
        "buildings",
        buildings,
        scenes[3::15]
        + flowers[::30]
        + [
            (made_up.encode(made_up.glimpse(made_up.decode(data), rng)), said) for data, said in buildings * 4
        ],
    )
    yield Trial(
        "marks",
        marks,
        [
            (made_up.encode(made_up.printed(made_up.decode(mark), made_up.decode(scene), rng)), said)
            for (mark, said), (scene, _) in zip(marks * 16, others[::3], strict=False)
        ]
        + others[1::4],
    )
    yield Trial("shelves", packs, packs[::2], weight=0.3)  # look-alikes that were never taught
    for source, first in [
        *(("logos", photo) for photo in lone[::2]),
        *(("products", photo) for photo in catalogue[::4]),
    ]:
        same = [photo for photo in logos + cartons if shown(photo) == shown(first) and photo != first]
        strangers = [logos[i] for i in rng.choice(len(logos), 4)] + [
            scenes[i] for i in rng.choice(len(scenes), 1)
        ]
        yield Trial(source, [first], same[:3] + [photo for photo in strangers if photo != first])
    yield from _look_alikes(catalogue + lone, logos + buildings + flowers[::4], rng)
    yield from _snapshots(catalogue + flowers[::20] + buildings, logos + buildings, rng)


def held_out(data: Path) -> Iterator[Trial]:
    """The sets' own queries, for judging weights. Nothing is fitted on these."""
    strangers = photos(data / "unrelated" / "query.csv")
    for name in ("marks/reference", "logos/reference", "products/catalogue", "buildings/reference"):
        listing = data / f"{name}.csv"
        asked = photos(listing.with_name("query.csv"))
        own_strangers = not all(map(shown, asked))
        yield Trial(listing.parent.name, photos(listing), asked + ([] if own_strangers else strangers))
