"""Rigid things, such as logos, packs and buildings: each copy is located and verified."""

from collections.abc import Iterator

from worker.encodings.snn import Block, centred, consistent, plain
from worker.findings import Finding
from worker.media import Pixels, Rectangle, Signal
from worker.scoring import fusion, instances
from worker.strategies import regions, views
from worker.strategies.base import OnePass, Query, Traits
from worker.strategies.pictures import Pictures
from worker.verification import template


class Instances(Pictures):
    traits = Traits((Block(centred(plain)), Block(centred(consistent), floor=3)), rigid=True)
    longest_side = 1500

    def subject(self, signal: Signal) -> Rectangle:
        return regions.subject(signal)

    def views(self, pixels: Pixels, box: Rectangle, effort: float) -> Iterator[views.View]:
        return views.simulate(self.scheme, pixels, box, effort)

    def template(self, pixels: Pixels, box: Rectangle) -> bytes:
        return template.draw(pixels, box)

    def recognizer(self, query: Query, signal: Signal) -> OnePass:
        return _Recognizer(self, query, signal)


class _Recognizer(OnePass):
    def score(self) -> list[Finding]:
        query = self.query
        with query.watch("geometry"):
            votes = instances.vote(query.snapshot, self.observation, query.wanted)
        if (trained := query.classify(self.observation)) is None:
            return votes
        return trained if query.request.method == "snn" else fusion.fuse_rigid(query.snapshot, votes, trained)
