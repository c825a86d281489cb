"""The encodings by name: each turns an observation into the vector that the classifier reads."""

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
