"""The smallest few of many floats, without a heap: find a threshold, then sort what is under it."""

import numpy as np
from numpy.typing import NDArray

from kernels.codes import LANES, Floats
from kernels.jit import index, kernel, signed
from kernels.lanes import F32, I32, I64, Lanes, routine
from kernels.simd import FAR, address, lanes_at_most, least_lanes, lowest_bit

Places = NDArray[np.uint32]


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


@routine
def _count_at_most(values: Lanes, size: Lanes, limit: Lanes) -> Lanes:
    one = size.constant(I32, 1).spread(LANES)
    with size.vectors().summing([one - 1]) as (vector, totals):
        totals[0] += (values.load(F32, vector * LANES, LANES) > limit).choose(one, 0)
    return size - totals[0].total().to(I64)


@routine
def _write_range(out: Lanes, values: Lanes, size: Lanes) -> None:
    """The least of the values, and the greatest that is not FAR."""
    far = size.constant(F32, FAR).spread(LANES)
    with size.vectors().summing([far, far * -1]) as (vector, ends):
        own = values.load(F32, vector * LANES, LANES)
        ends[:] = ends[0].minimum(own), ends[1].maximum((own < FAR / 2).choose(own, -FAR))
    out.store((ends[0] * -1).greatest() * -1)
    out.store(ends[1].greatest(), 1)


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
    if _count_at_most(minima, groups, FAR / 2) <= wanted:
        return np.float32(FAR / 2)
    _write_range(minima[groups:], minima, groups)
    low, high = np.float32(minima[groups]), np.float32(minima[groups + 1])
    for _ in range(10):
        middle = (low + high) * np.float32(0.5)
        low, high = (low, middle) if _count_at_most(minima, groups, middle) >= wanted else (middle, high)
    return high


@kernel
def _places_at_most(
    values: Floats, size: int, limit: np.float32, places: Places, starts: Places, masks: Places
) -> int:
    """Returns their number. No branch depends on one value, since each hit would mispredict it."""
    count = found = np.uint64(0)
    for last in range(size, 0, -63 * LANES):
        hits = 0  # a bit for each vector
        for start in range(max(last - 63 * LANES, 0), last, LANES):
            hits = 2 * hits + (lanes_at_most(address(values) + 4 * start, limit) != 0)
        while hits:
            start = last - LANES - LANES * lowest_bit(hits)
            starts[count], masks[count] = start, lanes_at_most(address(values) + 4 * start, limit)
            hits, count = hits & hits - 1, count + np.uint64(1)
    while count:  # a round takes one lane of each vector that has any left
        left = np.uint64(0)
        for hit in range(count):
            first, lanes = starts[hit], signed(masks[hit])
            places[found + hit] = first + lowest_bit(lanes)
            starts[left], masks[left] = first, lanes & lanes - 1
            left += np.uint64(lanes & lanes - 1 != 0)
        found, count = found + count, left
    return signed(found)


@kernel
def roughly_smallest(values: Floats, size: int, wanted: int, order: Places, spare: Places) -> int:
    """As `smallest`, but neighbours in `order` may be the wrong way round."""
    limit = _threshold(values, size, wanted, spare.view(np.float32))
    found = _places_at_most(values, size, limit, spare, spare[size:], order)
    low, high = np.float32(FAR), np.float32(-FAR)
    for i in range(found):
        low, high = min(low, values[spare[i]]), max(high, values[spare[i]])
    # A counting sort, into more bins than items.
    bins = spare[size : size + min(2 * found, size)]
    for i in range(len(bins)):
        bins[i] = 0
    last = len(bins) - 1
    stretch = np.float32(last) / max(high - low, np.float32(1e-6))
    for i in range(found):
        bins[index((values[spare[i]] - low) * stretch, last)] += 1
    total = 0
    for i in range(len(bins)):
        total, bins[i] = total + bins[i], total
    for i in range(found):
        slot = index((values[spare[i]] - low) * stretch, last)
        order[bins[slot]] = spare[i]
        bins[slot] += 1
    return found


@kernel
def smallest(values: Floats, size: int, wanted: int, order: Places, spare: Places) -> int:
    """Put in `order` the places of the `wanted` smallest of values[:size], ascending; return how many.

    A few more may follow them, and there are fewer if the rest are FAR. `size` is a multiple of 16;
    `order` holds `size` items and `spare` twice as many.
    """
    found = roughly_smallest(values, size, wanted, order, spare)
    for i in range(1, found):
        place, j = order[i], i
        while j > 0 and values[order[j - 1]] > values[place]:
            order[j] = order[j - 1]
            j -= 1
        order[j] = place
    return found
