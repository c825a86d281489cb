"""The smallest few of many floats, without a heap: find a threshold, then sort what is under it."""

import numpy as np
from numpy.typing import NDArray

from kernels.codes import LANES, Floats
from kernels.jit import index, kernel
from kernels.simd import FAR, address, lanes_at_most, least_lanes, lowest_bit, ones


@kernel
def place_of_least(values: Floats, minima: Floats) -> int:
    """`values` come in multiples of 16, and `minima` is room for 16."""
    least_lanes(address(minima), address(values), len(values) // LANES, LANES)
    least = minima[0]
    for lane in range(1, LANES):
        least = min(least, minima[lane])
    for start in range(0, len(values), LANES):
        lanes = lanes_at_most(address(values) + 4 * start, least)
        if lanes:
            return start + lowest_bit(lanes)  # type: ignore[no-any-return]
    return 0


@kernel
def _threshold(values: Floats, size: int, wanted: int, minima: Floats) -> np.float32:
    """A limit that `wanted` values are at or under, and few more.

    The values are dealt into about 3 * wanted groups. The `wanted`-th smallest of the groups'
    minima is such a limit, and bisection finds it among so few.
    """
    groups = min(size, ((3 * wanted // LANES + 1) | 1) * LANES)  # odd, so as not to beat with tables' rows
    for first in range(0, groups, LANES):
        count = (size - first + groups - 1) // groups
        least_lanes(address(minima) + 4 * first, address(values) + 4 * first, count, groups)
    low, high, present = np.float32(FAR), np.float32(-FAR), 0
    for i in range(groups):
        real = minima[i] < np.float32(FAR / 2)
        low = min(low, minima[i])
        high = max(high, minima[i] if real else np.float32(-FAR))
        present += real
    if present <= wanted:
        return np.float32(FAR / 2)
    for _ in range(10):
        middle = (low + high) * np.float32(0.5)
        under = 0
        for first in range(0, groups, LANES):
            under += ones(lanes_at_most(address(minima) + 4 * first, middle))
        low, high = (low, middle) if under >= wanted else (middle, high)
    return high


@kernel
def smallest(
    values: Floats, size: int, wanted: int, order: NDArray[np.uint32], spare: NDArray[np.uint32]
) -> int:
    """Put in `order` the places of the `wanted` smallest of values[:size], ascending; return how many.

    A few more may follow them, and there are fewer if the rest are FAR. `size` is a multiple of 16;
    `order` holds `size` items and `spare` twice as many.
    """
    limit = _threshold(values, size, wanted, spare.view(np.float32))
    found = 0
    low, high = np.float32(FAR), np.float32(-FAR)
    hits, count = spare[size:], 0
    for start in range(0, size, LANES):  # with no branch, which would be mispredicted at each hit
        hits[count] = start
        count += lanes_at_most(address(values) + 4 * start, limit) != 0
    for hit in range(count):
        start = hits[hit]
        lanes = lanes_at_most(address(values) + 4 * start, limit)
        while lanes:
            place = np.uint32(start + lowest_bit(lanes))
            lanes &= lanes - 1
            spare[found] = place
            found += 1
            low, high = min(low, values[place]), max(high, values[place])

    # A counting sort into as many bins as items leaves next to nothing for the insertion sort.
    bins = spare[size : size + found]
    for i in range(found):
        bins[i] = 0
    stretch = np.float32(found - 1) / max(high - low, np.float32(1e-6))
    for i in range(found):
        bins[index((values[spare[i]] - low) * stretch, found - 1)] += 1
    total = 0
    for i in range(found):
        total, bins[i] = total + bins[i], total
    for i in range(found):
        slot = index((values[spare[i]] - low) * stretch, found - 1)
        order[bins[slot]] = spare[i]
        bins[slot] += 1
    for i in range(1, found):
        place, j = order[i], i
        while j > 0 and values[order[j - 1]] > values[place]:
            order[j] = order[j - 1]
            j -= 1
        order[j] = place
    return found
