"""What `fit_scorer` teaches and asks: references, and pictures made from them. No query has a say."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator, default_rng

from insignia import datasets
from insignia.models import Annotation, LabelledBox
from scripts import made_up
from scripts.made_up import Array, decode, decode_clear

Photo = tuple[bytes, Annotation]
MADE_UP = "made up"
_ALSO_MARKS = {"adidas", "nike", "puma"}  # logos that are no strangers to the marks


@dataclass(frozen=True)
class Trial:
    source: str  # the set whose references are taught
    taught: Sequence[Photo]
    asked: Sequence[Photo]
    network: int = 0  # so many of the first that are asked are also put to the network, which is slow
    trained: bool = False
    weight: float = 1


@cache
def photos(listing: Path) -> list[Photo]:
    """With labels in lower case, so that the sets agree on a brand's name."""
    with datasets.read(listing) as dataset:
        return [(dataset.read(sample), _lower(sample.annotation)) for sample in dataset.samples]


def _lower(said: Annotation) -> Annotation:
    boxes = [box.model_copy(update={"label": box.label and box.label.lower()}) for box in said.boxes]
    return said.model_copy(update={"labels": [label.lower() for label in said.labels], "boxes": boxes})


def shown(photo: Photo) -> set[str]:
    return set(photo[1].all_labels)


def first(photos: Sequence[Photo], count: int, but_every: int = 10**9) -> list[Photo]:
    """So many photos of each label. With `but_every`, some labels are left out to be strangers."""
    by_label: dict[str, list[Photo]] = {}
    for photo in photos:
        by_label.setdefault(min(shown(photo)), []).append(photo)
    return [
        photo
        for n, label in enumerate(sorted(by_label), 1)
        if n % but_every
        for photo in by_label[label][:count]
    ]


def some_brands(brands: Sequence[Photo], logos: Sequence[Photo], every: int) -> list[Photo]:
    """Those that the logos show, and a sample of all."""
    names = set().union(*map(shown, logos))
    return [photo for photo in brands if shown(photo) & names] + list(brands[::every])


def _made(pixels: Array, label: str) -> Photo:
    return made_up.encode(pixels), Annotation(labels=[label])


def _any(photos: Sequence[Photo], rng: Generator) -> Array:
    return decode(photos[int(rng.integers(len(photos)))][0])


def _shuffled(photos: Sequence[Photo], seed: int = 0) -> list[Photo]:
    return [photos[i] for i in default_rng(seed).permutation(len(photos))]


def _derived(photos: Sequence[Photo], count: int, make: Callable[[bytes, Generator], Array]) -> list[Photo]:
    rng, chosen = default_rng(count), _shuffled([*photos] * (count // len(photos) + 1))[:count]
    return [_made(make(photo[0], rng), min(shown(photo))) for photo in chosen]


class Sets:
    """Each public method gives the trials of one kind."""

    def __init__(self, data: Path) -> None:
        names = "logos", "products", "buildings", "marks", "shelves", "signs", "brands", "scenes", "flowers"
        self._own = {name: photos(data / name / "reference.csv") for name in names}
        self._catalogue = photos(data / "products" / "catalogue.csv")
        self._lone = first(self._own["logos"], 1)
        self._logos = _shuffled([photo for photo in self._own["logos"] if photo not in self._lone])
        self._strangers = _shuffled(self._own["scenes"][::12] + self._own["flowers"][::20])
        self._grounds = [photo for photo in self._logos if not shown(photo) & _ALSO_MARKS]

    def _printed(self, data: bytes, rng: Generator) -> Array:
        return made_up.printed(decode_clear(data), _any(self._grounds, rng), rng)

    def _in_hand(self, data: bytes, rng: Generator) -> Array:
        return made_up.in_hand(decode(data), _any(self._grounds, rng), rng)

    def _outdoors(self, data: bytes, rng: Generator) -> Array:
        return made_up.outdoors(decode_clear(data), _any(self._own["buildings"] + self._strangers, rng), rng)

    def logos(self) -> Iterator[Trial]:
        strangers = self._strangers[:25] + self._own["buildings"][:10]
        yield Trial("logos", first(self._lone, 1, 4), self._logos[:200] + strangers, network=130)
        yield Trial(
            "logos", first(self._logos[200:], 4, 5), self._logos[40:200] + strangers, 50, trained=True
        )
        yield Trial("logos", first(self._logos[170:], 20, 7), self._logos[:170] + strangers, trained=True)

    def strangers(self) -> Iterator[Trial]:
        """Large and busy photos, in which chance finds the most."""
        rng, scenes = default_rng(7), self._own["scenes"]
        mosaics = [
            _made(
                np.vstack(
                    [
                        np.hstack([made_up.sized(_any(scenes, rng), 250, 250) for _ in range(4)])
                        for _ in range(3)
                    ]
                ),
                "mosaic",
            )
            for _ in range(30)
        ]
        asked = mosaics + self._own["buildings"][10:] + self._own["flowers"][5::20]
        yield Trial("logos", first(self._logos[170:], 20, 7), asked, trained=True, weight=3)
        yield Trial("brands", self._own["brands"], asked[::2])

    def library(self) -> Iterator[Trial]:
        """The network's lead shrinks as labels are added."""
        asked = self._logos[:130] + self._strangers[:20]
        yield Trial("brands", some_brands(self._own["brands"], self._lone, 8), asked, network=len(asked))

    def cartons(self) -> Iterator[Trial]:
        cartons = _shuffled(self._own["products"])
        yield Trial("products", self._catalogue, cartons[:330] + self._logos[:20], network=90)
        yield Trial("products", self._catalogue[::2], cartons[:90] + cartons[330:450], network=90, weight=1.2)
        # A carton's photos were taken moments apart, so for another day's it is put before another shelf.
        taught = first(cartons[130:], 10, 8)
        known = set().union(*map(shown, taught))
        shelves = [photo for photo in cartons if not shown(photo) & known]
        moved = _derived(
            cartons[:130], 260, lambda data, rng: made_up.transplanted(decode(data), _any(shelves, rng), rng)
        )
        yield Trial("products", taught, moved + cartons[:80] + self._strangers[:25], trained=True, weight=1.3)

    def buildings(self) -> Iterator[Trial]:
        own = self._own["buildings"]
        glimpses = _derived(own, 180, lambda data, rng: made_up.glimpse(decode(data), rng))
        yield Trial("buildings", first(own, 1, 3), glimpses + own[2::3] + self._strangers[:40], network=30)
        for n, taught in enumerate(own[::2]):
            same = [photo for photo in glimpses if shown(photo) == shown(taught)]
            others = [photo for photo in _shuffled(own + glimpses[:10], n) if shown(photo) != shown(taught)]
            yield Trial("buildings", [taught], same[:5] + others[:7], weight=1.5)

    def marks(self) -> Iterator[Trial]:
        own = self._own["marks"]
        yield Trial("marks", own, _derived(own, 140, self._printed) + self._grounds[:50], network=30)
        plain = sorted(self._own["brands"], key=lambda photo: len(photo[0]))[300:1900:100]
        yield Trial("brands", plain[:12], _derived(plain, 150, self._printed))

    def brands(self) -> Iterator[Trial]:
        own = self._own["brands"]
        yield Trial(
            "brands", some_brands(own, self._lone, 40), self._logos[:170] + self._strangers[:10], network=130
        )
        yield Trial("brands", own, self._logos[170:430] + self._strangers[:30])

    def signs(self) -> Iterator[Trial]:
        own, rng = self._own["signs"], default_rng(1)
        yield Trial("signs", own, _derived(own, 450, self._outdoors), network=30, weight=0.6)
        yield Trial("signs", own[::2], _derived(own, 300, self._outdoors), weight=0.6)
        for start in range(5):
            icons = [decode_clear(data) for data, _ in self._own["brands"][start::100][:32]]
            boards = [
                (made_up.encode_clear(board), Annotation(labels=[str(n)]))
                for n, board in enumerate(made_up.signboards(icons, rng))
            ]
            yield Trial(MADE_UP, boards[:24], _derived(boards, 120 + start, self._outdoors), weight=0.6)

    def shelves(self) -> Iterator[Trial]:
        own, rng, asked = _shuffled(self._own["shelves"]), default_rng(2), []
        packs = [decode(data) for data, _ in own]
        for _ in range(14):
            pixels, places = made_up.shelf(packs, rng)
            boxes = [
                LabelledBox(label=min(shown(own[number])), x=x, y=y, width=width, height=height)
                for number, x, y, width, height in places
            ]
            asked.append((made_up.encode(pixels), Annotation(boxes=boxes)))
        yield Trial("shelves", own[:190], asked, weight=0.4)
        yield Trial("shelves", own[:190], own[190:], weight=0.5)

    def first_references(self) -> Iterator[Trial]:
        """Every collection begins with one."""
        kinds = (
            ("logos", self._lone[::2], self._logos),
            ("products", self._catalogue[::2], self._own["products"]),
        )
        for source, firsts, pool in kinds:
            for n, taught in enumerate(firsts):
                mixed = _shuffled([*pool, *self._catalogue * (10 * (source == "products"))], n)
                same = [photo for photo in mixed if shown(photo) == shown(taught) and photo != taught]
                others = [photo for photo in mixed if shown(photo) != shown(taught)]
                yield Trial(source, [taught], same[:4] + others[:7])

    def look_alikes(self) -> Iterator[Trial]:
        """Things that share a frame, a banner, a watermark or a typeface. One or three are taught."""
        rng, marks = default_rng(3), self._catalogue + self._lone
        pictures = self._logos + self._own["buildings"] + self._own["flowers"][::4]
        for n in range(48):
            kind, count = n % 6, 1 + 2 * (n // 6 % 2)
            if kind < 4:
                shared = (made_up.framed, made_up.bannered, made_up.watermarked)
                design = shared[kind](_any(marks, rng), rng) if kind < 3 else made_up.hung(rng)
                things = [design(_any(pictures, rng)) for _ in range(6)]
            else:
                things = (made_up.buttons if kind == 4 or n % 12 == 5 else made_up.pages)(rng, 6)
            asked = []
            for i in [0, 0, 0, count - 1, 3, 4, 5, 5]:
                how = rng.choice(3, p=(0.5, 0.3, 0.2) if kind < 4 else (0.3, 0.4, 0.3))
                seen = (made_up.in_hand, made_up.on_screen)[how % 2](things[i], _any(pictures, rng), rng)
                asked.append(_made(things[i] if how == 2 else seen, str(i)))
            yield Trial(MADE_UP, [_made(things[i], str(i)) for i in range(count)], asked, weight=2)

    def buttons(self) -> Iterator[Trial]:
        """One is taught, and others have one of its two words."""
        rng = default_rng(8)
        for _ in range(24):
            things = made_up.buttons(rng, 7)
            asked = [
                _made(made_up.on_screen(things[i], _any(self._strangers, rng), rng), str(i))
                for i in (0, 0, 1, 2, 4, 6)
            ]
            yield Trial(MADE_UP, [_made(things[0], "0")], asked, weight=3)

    def ranges(self) -> Iterator[Trial]:
        """Packs that differ only in their colour, or in one word, and are taught together."""
        rng = default_rng(6)
        for data, _ in self._catalogue[::8] + self._lone[::7] + self._own["brands"][::1100]:
            packs, count = made_up.flavours(decode(data), rng), int(rng.choice([4, 6]))
            asked = [
                _made(
                    (made_up.in_hand, made_up.on_screen)[n % 2](packs[i], _any(self._strangers, rng), rng),
                    str(i),
                )
                for n, i in enumerate(rng.integers(count, size=14))
            ]
            yield Trial(MADE_UP, [_made(packs[i], str(i)) for i in range(count)], asked)

    def snapshots(self) -> Iterator[Trial]:
        """A thing is taught from a whole photo, and then seen on other ground. That is no look-alike."""
        things, rng = self._catalogue + self._own["flowers"][::20] + self._own["buildings"], default_rng(4)
        for numbers in rng.integers(len(things), size=(8, 3)):
            shots = [_made(self._in_hand(things[number][0], rng), str(number)) for number in [*numbers] * 4]
            yield Trial(MADE_UP, shots[:3], shots[3:])

    def collages(self) -> Iterator[Trial]:
        """Several things in one photo, of any size, at any angle and on each other. Each counts."""
        rng, kinds = (
            default_rng(5),
            (self._catalogue[::5], self._own["shelves"][::40], self._own["flowers"][::99]),
        )
        things = [
            decode(data)
            for kind in (*kinds, self._own["signs"][::9], self._own["brands"][::400])
            for data, _ in kind
        ]
        for count in 4, 24:
            chosen, asked = rng.permutation(len(things))[: count + count // 2], []
            for _ in range(60):
                photo, boxes = made_up.sized(_any(self._strangers, rng), 640, 480), []
                for side in sorted(40 * 9 ** rng.random(4), reverse=True):
                    x, y, width, height = made_up.pasted(things[n := rng.choice(chosen)], photo, side, rng)
                    boxes.append(LabelledBox(label=str(n), x=x, y=y, width=width, height=height))
                asked.append((made_up.encode(photo), Annotation(boxes=boxes)))
            yield Trial(MADE_UP, [_made(things[n], str(n)) for n in chosen[:count]], asked)

    def copies(self) -> Iterator[Trial]:
        pictures = self._own["flowers"][::34] + self._own["scenes"][::75] + self._lone[:20]
        own = [(data, Annotation(labels=[str(n)])) for n, (data, _) in enumerate(_shuffled(pictures))]
        yield Trial(
            MADE_UP, own[:45], _derived(own, 120, lambda data, rng: made_up.edited(decode(data), rng))
        )


KINDS = [name for name in vars(Sets) if not name.startswith("_")]
