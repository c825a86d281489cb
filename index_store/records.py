"""What callers hand to the store, and what they get back besides the wire models."""

import re
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from index_store.ann.entries import Entries
from insignia.errors import Invalid
from insignia.models import Annotation


@dataclass(frozen=True)
class NewRegion:
    """One box of a reference, or all of it. With no labels it is a counter-example."""

    labels: tuple[str, ...]
    box: tuple[float, float, float, float]
    template: bytes = b""
    descriptors: int = 0
    embedding: bytes = b""
    embedding_model: str = ""


@dataclass(frozen=True)
class Origin:
    """Where a learned reference comes from. The fields are those of the catalog's table `learned`."""

    job: str
    parent: int
    parent_region: int
    score: float
    photo: str
    fingerprint: bytes


@dataclass(frozen=True)
class NewReference:
    """A described file. In each channel's `entries`, `region` is an ordinal into `regions`."""

    data: bytes
    media_type: str
    filename: str | None
    width: float
    height: float
    annotation: Annotation
    regions: list[NewRegion]
    entries: dict[str, Entries]
    origin: Origin | None = None
    source: str | None = None  # the list and the path that it is imported from


class Outcome(IntEnum):
    """What adding a reference did. It is true if anything was stored."""

    EXISTING = 0
    CREATED = 1
    REPLACED = 2  # the reference that had its external id, whose id it keeps


@dataclass(frozen=True)
class StoredReference:
    """A reference with its live regions, by id."""

    id: str
    annotation: Annotation
    filename: str | None
    regions: dict[int, NewRegion]


@dataclass(frozen=True)
class NewModel:
    """`meta` is JSON. Its "figures" (a TrainResult) and "pruned" show in `Collection.model`."""

    meta: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    label_ids: list[int]


@dataclass(frozen=True)
class Basis:
    """The state of a collection from which a long computation started."""

    collection: int
    version: int
    edits: int
    segments: frozenset[str]
    alive: NDArray[np.bool_]

    def has(self, region: int) -> bool:
        return region < len(self.alive) and bool(self.alive[region])


def check_name(name: str) -> str:
    """Refuse a collection name that would be awkward in a URL or on a command line."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise Invalid(
            f"{name[:80]!r} cannot name a collection: use 1 to 64 letters, digits, '_', '-' or '.', "
            "and do not start with '-' or '.'."
        )
    return name
