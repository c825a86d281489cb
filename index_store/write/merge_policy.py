"""Which segments to merge."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class MergePolicy:
    largest: int = 2**28  # descriptors in a merged segment: about 7 GB, which a merge needs as free space
    widest: int = 256  # sources of one merge, each an open file
    dead_share: float = 0.1  # at which a segment is rewritten for its dead alone

    def next_merge(self, sizes: Sequence[int]) -> slice:
        """The run of these ascending sizes to merge. A few small ones must not keep large ones apart."""
        runs = (slice(first, first + self.tier(sizes[first:])) for first in range(len(sizes)))
        return next((run for run in runs if run.stop > run.start), slice(0))

    def tier(self, sizes: Sequence[int]) -> int:
        """How many of these ascending sizes to merge, from the smallest.

        The largest source must at least double, so a descriptor is rewritten at most log2 times, and
        what stays unmerged falls in size tiers a factor of two apart.
        """
        count = total = 0
        for taken, size in enumerate(sizes[: self.widest], 1):
            if total + size > self.largest:
                break
            count = taken if size <= total else count
            total += size
        return count
