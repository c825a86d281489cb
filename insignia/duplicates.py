"""A collection's near copies, found by searching it with each of its own references."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel, Field

from insignia.bulk import in_order
from insignia.client import Client
from insignia.errors import FILE_REFUSALS, NotFound
from insignia.models import DEFAULT_THRESHOLD, FoundReference, Reference, Skipped
from insignia.routes.arguments import Filters

THRESHOLD = DEFAULT_THRESHOLD


class Copy(BaseModel):
    id: str
    external_id: str | None
    labels: list[str]
    filename: str | None
    width: float
    height: float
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
    references = [each for each in client.references(collection, filter=filter) if not each.learned_by]
    place = {reference.id: number for number, reference in enumerate(references)}

    def ask(reference: Reference) -> list[FoundReference] | Skipped:
        try:
            data = client.reference_file(collection, reference.id)
            found = client.search(collection, data, threshold=threshold, filter=filter, copies=True)
            return [each for each in found.references if each.is_copy]
        except (NotFound, *FILE_REFUSALS) as refusal:
            return Skipped(path=reference.filename or reference.id, cause=refusal.detail)

    pairs, skipped, best = list[tuple[int, int]](), list[Skipped](), [0.0] * len(references)
    for number, answer in enumerate(in_order(ask, references, parallel)):
        if isinstance(answer, Skipped):
            skipped.append(answer)
        else:
            for found in answer:
                if (other := place.get(found.id, number)) != number:
                    pairs.append((number, other))
                    best[number], best[other] = max(best[number], found.score), max(best[other], found.score)
        progress(number + 1, len(references))
    groups = [
        _group([Copy(**dict(references[number]), score=best[number]) for number in members])
        for members in _components(pairs, len(references))
    ]
    groups.sort(key=lambda group: not group.conflict)
    return Duplicates(groups, len(references) - len(skipped), skipped)


def _components(pairs: list[tuple[int, int]], size: int) -> list[list[int]]:
    """By union-find, since the client is installed without scipy."""
    parents = list(range(size))

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    for one, other in pairs:
        parents[root(one)] = root(other)
    members: dict[int, list[int]] = {}
    for number in range(size):
        members.setdefault(root(number), []).append(number)
    return [numbers for numbers in members.values() if len(numbers) > 1]


def _group(members: list[Copy]) -> Group:
    return Group(references=members, conflict=len({frozenset(each.labels) for each in members}) > 1)
