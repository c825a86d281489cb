"""Kinds of things, such as species and scenes: no outline to verify, so a picture is judged whole."""

from collections.abc import Callable, Iterator
from functools import partial

from worker.encodings.snn import Block, consistent, laid_out
from worker.features.base import Floats
from worker.findings import Finding
from worker.media import Pixels, Rectangle, Signal, pictures
from worker.observation import Observation
from worker.scoring import categories, fusion
from worker.strategies.base import Query, Traits
from worker.strategies.pictures import Pictures
from worker.strategies.views import View


class Categories(Pictures):
    traits = Traits((Block(laid_out, power=0.5), Block(consistent, weight=0.7)))
    longest_side = 600

    def subject(self, signal: Signal) -> Rectangle:
        return 0, 0, signal.width, signal.height

    def views(self, pixels: Pixels, box: Rectangle, effort: float) -> Iterator[View]:
        part, left, top = pictures.crop(pixels, box)
        features = self.scheme.extract(part)
        features.frames[:, :2] += (left, top)
        yield View(features)

    def template(self, pixels: Pixels, box: Rectangle, outline: Floats | None) -> bytes:
        return b""

    def examine(self, query: Query, signal: Signal) -> Callable[[Query], list[Finding]]:
        return partial(_score, self.observe_query(query, signal))


def _score(observation: Observation, query: Query) -> list[Finding]:
    with query.watch("classify"):
        votes = categories.vote(query.snapshot, observation, query.wanted)
    if (trained := query.classify(observation)) is None:
        return votes
    return (
        trained if query.request.method == "snn" else fusion.fuse_categories(query.snapshot, votes, trained)
    )
