"""Fit the weights of `worker/evidence.py`, and print them.

    python scripts/fit_evidence.py DATA

DATA holds the sets of docs/accuracy.md. References are asked about other references, never about
themselves, and no query is read. It takes about five minutes.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from index_store.store import Store
from insignia import datasets
from insignia.errors import Invalid
from insignia.models import Annotation
from worker import features, strategies
from worker.observation import observe
from worker.options import Options
from worker.scoring import evidence, instances
from worker.scoring.evidence import Array, Contest, Weights
from worker.teaching import reference

OPTIONS = Options()
SCHEME = features.scheme("sift", OPTIONS)
Photo = tuple[bytes, Annotation]
_SIGHTINGS = 32  # kept of each query
_STRANGER_COST = 2.0  # of a label on a stranger, against a wrong label on a known photo
_RIDGE = 2e-3


@dataclass(frozen=True)
class Case:
    contest: Contest
    right: NDArray[np.bool_]  # for each sighting
    known: bool


def photos(listing: Path) -> list[Photo]:
    with datasets.read(listing) as dataset:
        return [(dataset.read(sample), sample.annotation) for sample in dataset.samples]


def shown(photo: Photo) -> set[str]:
    return {*photo[1].labels, *(box.label for box in photo[1].boxes if box.label)}


def ask(store: Store, taught: list[Photo], asked: list[Photo]) -> Iterator[Case]:
    """Teach a new collection, and look at each photo with its own regions left out."""
    name, regions = f"c{len(store.collections())}", dict[bytes, range]()
    store.create_collection(name, "sift", "snn")
    for data, annotation in taught:
        start = len(store.snapshot(name).regions)
        try:
            store.add_references(name, [reference.describe(store, OPTIONS, name, data, annotation)])
        except Invalid:
            continue
        regions[data] = range(start, len(store.snapshot(name).regions))
    store.settle(name)
    snapshot = store.snapshot(name)
    for photo in asked:
        signal = strategies.of(SCHEME).decode(photo[0], OPTIONS)
        observation = observe(snapshot, snapshot.regions.box, SCHEME, signal, exclude=regions.get(photo[0]))
        if seen := instances.look(snapshot, observation)[:_SIGHTINGS]:
            truth = set(filter(None, map(snapshot.label_id, shown(photo))))
            right = [not truth.isdisjoint(snapshot.labels_of(one.region)) for one in seen]
            yield Case(instances.contest(snapshot, signal, seen), np.array(right), bool(truth))


def glimpse(photo: Photo, rng: np.random.Generator) -> Photo:
    """A part of a photo, slanted, bent and badly lit. No set has references that are hard in those ways."""
    pixels = cv2.imdecode(np.frombuffer(photo[0], np.uint8), cv2.IMREAD_COLOR)
    height, width = pixels.shape[:2]
    v, u = np.mgrid[-0.5:0.5:480j, -0.5:0.5:640j]
    depth, zoom = 1 + rng.uniform(-0.9, 0.9) * u, rng.uniform(0.35, 0.9)
    x = rng.uniform(0.1, 0.9) + zoom * rng.uniform(1.5, 3) * u / depth
    y = rng.uniform(0.3, 0.7) + zoom * (v + rng.uniform(-0.6, 0.6) * u) / depth

    def smooth(cells: int, channels: int = 1) -> Array:
        return cv2.resize(
            rng.normal(size=(cells, cells, channels)), (640, 480), interpolation=cv2.INTER_CUBIC
        )

    places = np.dstack([(x + 0.025 * smooth(12)) * width, (y + 0.004 * smooth(12)) * height]).astype(
        np.float32
    )
    seen = cv2.remap(pixels, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) / 255
    light = np.exp(rng.uniform(-1.5, 0) + rng.uniform(0, 0.3) * smooth(2, 3) + 0.4 * smooth(20)[..., None])
    seen = 255 * seen ** rng.uniform(0.8, 1.6) * light + rng.normal(0, 4, (480, 640, 1))
    return cv2.imencode(".jpg", seen.clip(0, 255).astype(np.uint8))[1].tobytes(), photo[1]


def trials(data: Path) -> Iterator[tuple[list[Photo], list[Photo]]]:
    """What to teach and what to ask: many references a label, one, and a collection's very first."""
    logos, shelves, buildings, scenes, flowers = (
        photos(data / name / "reference.csv")
        for name in ("logos", "products", "buildings", "scenes", "flowers")
    )
    catalogue = photos(data / "products" / "catalogue.csv")
    lone = list({min(shown(photo)): photo for photo in logos}.values())
    yield logos, logos + scenes[::20] + buildings
    yield lone, [photo for photo in logos[::3] if photo not in lone]
    yield catalogue, shelves[::2] + logos[::10]
    rng = np.random.default_rng(0)
    yield buildings, scenes[3::10] + flowers[::30] + [glimpse(photo, rng) for photo in buildings * 5]
    for first in lone + catalogue[::3] + buildings[::5]:
        same = [photo for photo in logos + shelves if shown(photo) == shown(first) and photo != first]
        others = [logos[i] for i in rng.choice(len(logos), 5)] + [
            scenes[i] for i in rng.choice(len(scenes), 2)
        ]
        yield [first], same[:3] + [photo for photo in others if photo != first]


def stack(cases: list[Case]) -> tuple[Contest, NDArray[np.bool_], NDArray[np.bool_]]:
    """All cases as one contest, with the right sightings and the wrong ones. Padding is neither."""

    def padded(arrays: list[Array]) -> Array:
        return np.array([np.pad(array, (0, _SIGHTINGS - len(array))) for array in arrays], np.float64)

    contests = [case.contest for case in cases]
    clues = {name: padded([contest.clues[name] for contest in contests]) for name in contests[0].clues}
    links = (
        padded([getattr(contest, name) for contest in contests]) for name in ("allies", "rivals", "edge")
    )
    right, wrong = (padded([case.right == side for case in cases]) > 0 for side in (True, False))
    return Contest(clues, *links), right, wrong


def fit(cases: list[Case], start: Weights) -> tuple[Weights, float]:
    """The best right sighting should pass 0 and every wrong one, and the best wrong one stay below 0."""
    contest, right, wrong = stack(cases)
    found, cost = right.any(axis=1), np.where([case.known for case in cases], 1, _STRANGER_COST)
    clues = [contest.clues[name][right | wrong] for name in [*start.presence, *start.identity]]
    split, means, scale = len(start.presence), np.mean(clues, axis=1), np.std(clues, axis=1)

    def weights(x: Array) -> Weights:
        values = (x[3:] / scale).tolist()
        bias = x[0] - np.dot(values[:split], means[:split])
        presence = dict(zip(start.presence, values[:split], strict=True))
        return Weights(presence, dict(zip(start.identity, values[split:], strict=True)), bias, x[1], x[2])

    def penalty(odds: Array, bound: float) -> Array:
        """The logistic loss, levelling off: some photos are hopeless, and some show more than their label."""
        return bound * np.log1p(np.logaddexp(0, odds) / bound)

    def loss(x: Array) -> float:
        odds = evidence.odds(contest, weights(x))
        best_right, best_wrong = (np.where(side, odds, -30).max(axis=1) for side in (right, wrong))
        missed = found * (penalty(-best_right, 1.5) + penalty(best_wrong - best_right, 3))
        return float(np.mean(missed + cost * penalty(best_wrong, 6)) + _RIDGE * x[3:] @ x[3:])

    values = np.array([*start.presence.values(), *start.identity.values()])
    first = [start.bias + values[:split] @ means[:split], start.backing, start.rivalry, *values * scale]
    result = minimize(loss, first, method="BFGS", options={"maxiter": 30, "eps": 1e-4})
    return weights(result.x), result.fun


def rounded(weights: Weights) -> Weights:
    presence, identity = (
        {k: round(v, 2) for k, v in part.items()} for part in (weights.presence, weights.identity)
    )
    rest = {name: round(float(getattr(weights, name)), 2) for name in ("bias", "backing", "rivalry")}
    return replace(weights, presence=presence, identity=identity, **rest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        cases = [case for trial in trials(parser.parse_args().data) for case in ask(store, *trial)]
    print(rounded(fit(cases, evidence.WEIGHTS)[0]))


if __name__ == "__main__":
    main()
