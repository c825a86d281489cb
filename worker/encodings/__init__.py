"""The encodings by name: each turns an observation into the vector that the classifier reads.

Each also gives the way back from weights to the query's features, which is the saliency map. For kinds, SNN
weighs a match by how near its two ends lie in their pictures: the plain equation 4.12 does worse than `bow`
on scenes. Codebook encodings describe the originals again, on a finer grid than an index could hold. Their
requests still search, because votes give the matched references and the labels taught since training.
"""

from importlib import import_module
from typing import Any

from worker.encodings.aggregate import Aggregate
from worker.encodings.base import Arrays, Encoding
from worker.encodings.dictionary import Coder
from worker.encodings.snn import Block, Snn


def coders(name: str) -> list[type[Coder]]:
    """The parts of a codebook encoding. Each has a module of its name, with a `CODER`."""
    return [import_module(f"{__name__}.{part}").CODER for part in name.split("+")]


def restore(meta: dict[str, Any], arrays: Arrays, blocks: tuple[Block, ...]) -> Encoding:
    """The inverse of an encoding's `state`."""
    settings = dict(meta)
    name = settings.pop("name")
    return Snn(blocks, **settings) if name == "snn" else Aggregate.restore(coders(name), arrays)
