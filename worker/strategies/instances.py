"""Rigid things, such as logos, packs and buildings: each copy is located and verified."""

from collections.abc import Callable, Iterator
from functools import partial

from worker.encodings.snn import Block, centred, consistent, plain
from worker.features.base import Floats
from worker.findings import Finding
from worker.media import Pixels, Rectangle, Signal, contrast, pictures
from worker.strategies import judging, passes, regions, views
from worker.strategies.base import Query, Traits
from worker.strategies.pictures import Pictures
from worker.verification import template


class Instances(Pictures):
    traits = Traits((Block(centred(plain)), Block(centred(consistent), floor=3)), rigid=True)
    longest_side, outlines = 1500, True

    def prepared(self, pixels: Pixels) -> Pixels:
        return contrast.restored(pixels)

    def subject(self, signal: Signal) -> Rectangle:
        return regions.subject(signal)

    def views(self, pixels: Pixels, box: Rectangle, effort: float) -> Iterator[views.View]:
        return views.simulate(self.scheme, pixels, box, effort)

    def template(self, pixels: Pixels, box: Rectangle, outline: Floats | None) -> bytes:
        return template.draw(pixels, box, outline)

    def read(self, query: Query, data: bytes) -> Signal:
        if query.request.detail == "coarse":
            return super().read(query, data)
        return pictures.searched(
            self.decode(data, query.options, whole=True),
            query.request.region,
            query.options.max_search_pixels,
        )

    def examine(self, query: Query, signal: Signal) -> Callable[[Query], list[Finding]]:
        return partial(judging.labels, passes.examine(query, signal))

    def sources(self, query: Query, signal: Signal) -> list[Finding]:
        return judging.references(passes.examine(query, signal, by_reference=True), query)
