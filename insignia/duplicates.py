"""A collection's near copies, found by searching it with each of its own references."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from insignia.bulk import in_order
from insignia.client import Client
from insignia.errors import FILE_REFUSALS, NotFound
from insignia.models import FoundReference, Reference, SearchResult, Skipped
from insignia.routes.arguments import Filters

THRESHOLD = 0.9
# Of the picture that is asked. A photo in which a taught logo is one small thing is no copy of that logo.
_COVERED = 0.5


class Copy(BaseModel):
    id: str
    external_id: str | None
    labels: list[str]
    filename: str | None
    score: float = Field(description="Of its best match with another of the group.")


class Group(BaseModel):
    references: list[Copy] = Field(description="Oldest first.")
    conflict: bool = Field(description="They do not all bear the same labels.")


@dataclass(frozen=True)
class Duplicates:
    groups: list[Group]
    searched: int
    skipped: list[Skipped]


def find(
    client: Client,
    collection: str,
    *,
    threshold: float = THRESHOLD,
    filter: Filters = (),
    parallel: int = 4,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Duplicates:
    """Groups of references that copy each other, directly or through a third. Conflicts come first."""
    references = list(client.references(collection, filter=filter))
    place = {reference.id: number for number, reference in enumerate(references)}

    def ask(reference: Reference) -> list[FoundReference] | Skipped:
        try:
            data = client.reference_file(collection, reference.id)
            return [
                found
                for region in _taught(reference)
                for found in copies(
                    client.search(collection, data, threshold=threshold, region=region, filter=filter), region
                )
            ]
        except (NotFound, *FILE_REFUSALS) as refusal:
            return Skipped(path=reference.filename or reference.id, cause=refusal.detail)

    pairs, skipped, best = list[tuple[int, int]](), list[Skipped](), np.zeros(len(references))
    for number, answer in enumerate(in_order(ask, references, parallel)):
        if isinstance(answer, Skipped):
            skipped.append(answer)
        else:
            for found in answer:
                if (other := place.get(found.id, number)) != number:
                    pairs.append((number, other))
                    best[[number, other]] = np.maximum(best[[number, other]], found.score)
        progress(number + 1, len(references))
    groups = [
        _group([Copy(**dict(references[number]), score=best[number]) for number in members])
        for members in _components(pairs, len(references))
    ]
    groups.sort(key=lambda group: not group.conflict)
    return Duplicates(groups, len(references) - len(skipped), skipped)


def copies(result: SearchResult, region: tuple[float, ...] | None = None) -> Iterator[FoundReference]:
    """The references that make up most of what was asked."""
    width, height = region[2:] if region else (result.width or 0, result.height or 0)
    for found in result.references:
        area = max((box.width * box.height for box in found.boxes), default=0)
        seconds = sum(each.end - each.start for each in found.segments)
        if (seconds / result.duration if result.duration else area / (width * height)) >= _COVERED:
            yield found


def _taught(reference: Reference) -> list[tuple[float, ...] | None]:
    """The regions to ask with; None is all of the file."""
    whole = [None] if reference.whole_labels or not reference.boxes else []
    return [*whole, *((box.x, box.y, box.width, box.height) for box in reference.boxes)]


def _components(pairs: list[tuple[int, int]], size: int) -> list[list[int]]:
    if not pairs:
        return []
    graph = coo_array((np.ones(len(pairs)), tuple(np.array(pairs).T)), (size, size))
    members: dict[int, list[int]] = {}
    for number, component in enumerate(connected_components(graph, directed=False)[1].tolist()):
        members.setdefault(component, []).append(number)
    return [numbers for numbers in members.values() if len(numbers) > 1]


def _group(members: list[Copy]) -> Group:
    return Group(references=members, conflict=len({frozenset(each.labels) for each in members}) > 1)
