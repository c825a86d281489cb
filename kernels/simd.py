"""Operations on 16 lanes, written as LLVM vector code for the numba kernels.

A few of them name an AVX-512 or AVX2 instruction where the CPU has it. The rest, and those elsewhere,
are portable. Memory is reached by plain addresses, so one compiled kernel serves any number of segments,
mapped or not.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import alloca_once_value, for_range, get_or_insert_function

from kernels.codes import BITS, CODE_BYTES, LANES
from kernels.lanes import has

FAR = 1e30  # stands for "no value"; finite, so that kernels may use fast arithmetic
TILE = 4 * LANES  # columns of a matrix that lie together
GROUP = 4  # vectors that are multiplied at once, so that a matrix is read a quarter as often
STRETCH = 2 * LANES  # floats that are read from a table at once

_I8, _I16, _I32, _I64, _F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
_FLAGS, _BYTES, _SHORTS, _FLOATS = (ir.VectorType(t, LANES) for t in (ir.IntType(1), _I8, _I16, _F32))
_FAST = ("contract",)

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def _pointer(builder: Any, address: Any, kind: Any, offset: int = 0) -> Any:
    return builder.inttoptr(builder.add(address, _I64(offset)), kind.as_pointer())


def _load(builder: Any, address: Any, kind: Any, offset: int = 0) -> Any:
    return builder.load(_pointer(builder, address, kind, offset), align=1, typ=kind)


def _store(builder: Any, value: Any, address: Any, offset: int = 0) -> None:
    builder.store(value, _pointer(builder, address, value.type, offset), align=1)


def _pick(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _splat(builder: Any, value: Any, count: int = LANES) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, _I32(0))
    return _pick(builder, single, [0] * count)


def _halves(builder: Any, vector: Any) -> tuple[Any, Any]:
    half = vector.type.count // 2
    return _pick(builder, vector, range(half)), _pick(builder, vector, range(half, 2 * half))


def _multiply_add(builder: Any, left: Any, right: Any, total: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=_FAST), total, flags=_FAST)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, kind, name), arguments)


def _register(context: Any) -> Any:
    """As many bytes as one shuffle takes."""
    return ir.VectorType(_I8, 64 if has(context, "avx512bw") else 32)


def _look_up(context: Any, builder: Any, tables: Any, keys: Any) -> Any:
    """Each 16 of a register's four-bit keys, looked up in their own 16 bytes."""
    if has(context, "avx512bw"):
        return _call(builder, "llvm.x86.avx512.pshuf.b.512", keys.type, tables, keys)
    if has(context, "avx2"):
        return _call(builder, "llvm.x86.avx2.pshuf.b", keys.type, tables, keys)
    halves = []
    for table, own in zip(_halves(builder, tables), _halves(builder, keys), strict=True):
        found = _BYTES(ir.Undefined)
        for lane in map(_I32, range(LANES)):  # in this form LLVM finds SSSE3's pshufb and NEON's tbl
            value = builder.extract_element(table, builder.extract_element(own, lane))
            found = builder.insert_element(found, value, lane)
        halves.append(found)
    return builder.shuffle_vector(*halves, ir.VectorType(_I32, 2 * LANES)(list(range(2 * LANES))))


def _pair_products(context: Any, builder: Any, unsigned: Any, signed: Any) -> Any:
    """The products of two registers of bytes, added two by two. No sum may pass 16 bits."""
    shorts = ir.VectorType(_I16, signed.type.count // 2)
    if has(context, "avx512bw"):
        return _call(builder, "llvm.x86.avx512.pmaddubs.w.512", shorts, unsigned, signed)
    if has(context, "avx2"):
        return _call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, unsigned, signed)
    left, right, eight = builder.bitcast(unsigned, shorts), builder.bitcast(signed, shorts), shorts(8)
    low = builder.lshr(builder.shl(left, eight), eight), builder.ashr(builder.shl(right, eight), eight)
    return builder.add(builder.mul(*low), builder.mul(builder.lshr(left, eight), builder.ashr(right, eight)))


def _add_products(context: Any, builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    """Add the products of two registers of bytes to 32-bit totals, four to each. See `_settled`."""
    if has(context, "avx512vnni"):
        words = (builder.bitcast(register, total.type) for register in (unsigned, signed))
        return _call(builder, "llvm.x86.avx512.vpdpbusd.512", total.type, total, *words)
    products = _pair_products(context, builder, unsigned, signed)
    return builder.bitcast(builder.add(builder.bitcast(total, products.type), products), total.type)


def _settled(context: Any, builder: Any, total: Any) -> Any:
    """In 16 bits. Without VNNI, each half of a total has been a sum of its own."""
    if not has(context, "avx512vnni"):
        total = builder.add(total, builder.lshr(total, total.type(16)))
    return builder.trunc(total, ir.VectorType(_I16, total.type.count))


def _lower(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@intrinsic
def address(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, arguments[0]).data, _I64)

    return types.int64(array), generate


@intrinsic
def read_u32(_: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.zext(_load(builder, arguments[0], _I32), _I64)

    return types.int64(types.int64), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        read, keep, data = _I32(0), _I32(3), _I32(1)
        _call(
            builder, "llvm.prefetch.p0", ir.VoidType(), _pointer(builder, arguments[0], _I8), read, keep, data
        )

    return types.void(types.int64), generate


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic
def ones(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(word), generate


@intrinsic
def lanes_at_most(_: Any, values: Any, limit: Any) -> Any:
    """A bit for each of the 16 floats at `values` that is no more than `limit`."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_ordered(
            "<=", _load(builder, arguments[0], _FLOATS), _splat(builder, arguments[1])
        )
        return builder.zext(builder.bitcast(flags, _I16), _I64)

    return types.int64(types.int64, types.float32), generate


def _gather(builder: Any, table: Any, keys: Any) -> Any:
    found = _FLOATS(ir.Undefined)
    for lane in range(LANES):
        key = builder.zext(_load(builder, keys, _I8, lane), _I64)
        value = _load(builder, builder.add(table, builder.shl(key, _I64(2))), _F32)
        found = builder.insert_element(found, value, _I32(lane))
    return found


@intrinsic
def add_looked_up(_: Any, values: Any, table: Any, keys: Any) -> Any:
    """values[i] += table[keys[i]], for 16 floats and 16 bytes. The table needs a STRETCH of room behind it.

    Keys mostly ascend slowly, and then a register of them is one shuffle of a stretch of the table.
    """

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        values, table, keys = arguments

        def add(found: Any, offset: int = 0) -> None:
            _store(builder, builder.fadd(_load(builder, values, found.type, offset), found), values, offset)

        if not has(context, "avx2"):
            return add(_gather(builder, table, keys))
        count, reach = (LANES, STRETCH) if has(context, "avx512bw") else (8, 8)
        own, floats = _load(builder, keys, _BYTES), ir.VectorType(_F32, count)
        firsts = _pick(builder, own, [lane - lane % count for lane in range(LANES)])
        steps = builder.sub(own, firsts)
        far = builder.icmp_unsigned(">=", steps, _BYTES(reach))
        beyond = builder.bitcast(builder.or_(far, builder.icmp_unsigned("<", own, firsts)), _I16)
        with builder.if_else(builder.icmp_unsigned("==", beyond, _I16(0)), likely=True) as (near, scattered):
            with near:
                for first in range(0, LANES, count):
                    start = builder.shl(builder.zext(_load(builder, keys, _I8, first), _I64), _I64(2))
                    low, high = (_load(builder, builder.add(table, start), floats, at) for at in (0, 64))
                    places = _pick(builder, steps, range(first, first + count))
                    places = builder.zext(places, ir.VectorType(_I32, count))
                    if count == LANES:
                        add(_call(builder, "llvm.x86.avx512.vpermi2var.ps.512", floats, low, places, high))
                    else:
                        add(_call(builder, "llvm.x86.avx2.permps", floats, low, places), 4 * first)
            with scattered:
                add(_gather(builder, table, keys))
        return None

    return types.void(types.int64, types.int64, types.int64), generate


@intrinsic
def subset_sums(_: Any, out: Any, terms: Any) -> Any:
    """out[key] = the sum of those of four bytes whose bit is set in `key`, modulo 256."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        total = _BYTES([0] * LANES)
        for bit in range(4):
            term = _splat(builder, _load(builder, arguments[1], _I8, bit))
            total = builder.add(
                total, builder.and_(term, _BYTES([-(key >> bit & 1) for key in range(LANES)]))
            )
        _store(builder, total, arguments[0])

    return types.void(types.int64, types.int64), generate


@intrinsic
def estimate_block(
    _: Any, out: Any, block: Any, lanes: Any, tables: Any, even: Any, base: Any, offset_step: Any, slope: Any
) -> Any:
    """Write 16 distances to `out`: base + offset * offset_step + scale * slope * (even - 2 * agreement).

    `agreement` sums what each half-byte of a code finds in `tables`, which are (2, CODE_BYTES, 16).
    The even and the odd bytes each add up in one byte. Lanes not set in `lanes` get FAR.
    """

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        out, block, lanes, tables, even, base, offset_step, slope = arguments
        found, register = [], _register(context)
        for offset in range(0, CODE_BYTES * LANES, register.count):
            codes = _load(builder, block, register, offset)
            for high, keys in enumerate(
                (builder.and_(codes, register(15)), builder.lshr(codes, register(4)))
            ):
                table = _load(builder, tables, register, high * CODE_BYTES * LANES + offset)
                found.append(_look_up(context, builder, table, keys))
        sums = reduce(builder.add, found)
        if register.count > 2 * LANES:
            sums = builder.add(*_halves(builder, sums))
        agreement = builder.add(*(builder.zext(half, _SHORTS) for half in _halves(builder, sums)))
        product = builder.sub(_splat(builder, builder.trunc(even, _I16)), builder.add(agreement, agreement))
        product = builder.fmul(builder.sitofp(product, _FLOATS), _splat(builder, slope))
        distance = _splat(builder, base)
        for column, factor in enumerate((_splat(builder, offset_step), product), CODE_BYTES):
            byte = builder.uitofp(_load(builder, block, _BYTES, LANES * column), _FLOATS)
            distance = _multiply_add(builder, byte, factor, distance)
        wanted = builder.bitcast(builder.trunc(lanes, _I16), _FLAGS)
        _store(builder, builder.select(wanted, distance, _FLOATS([FAR] * LANES)), out)

    return types.void(*[types.int64] * 5, *[types.float32] * 3), generate


@intrinsic
def multiply_tile(_: Any, sums: Any, stride: Any, weights: Any, levels: Any, quads: Any) -> Any:
    """sums = levels @ weights, modulo 2 ** 16, for GROUP rows, `stride` bytes apart, and TILE columns.

    `levels` is (GROUP, BITS) unsigned bytes, and `weights` (quads, TILE, 4) signed ones.
    """

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        sums, stride, weights, levels, quads = arguments
        register = _register(context)
        words, part = ir.VectorType(_I32, register.count // 4), 4 * TILE if register.count == 64 else TILE
        for first in range(0, 4 * TILE, part):  # as many columns as have room in registers
            places = [(row, at) for row in range(GROUP) for at in range(first, first + part, register.count)]
            totals = {place: alloca_once_value(builder, words(0)) for place in places}
            with for_range(builder, quads) as loop:
                own, line = (
                    builder.add(start, builder.mul(loop.index, _I64(size)))
                    for start, size in ((levels, 4), (weights, 4 * TILE))
                )
                for (row, at), total in totals.items():
                    quad = builder.bitcast(
                        _splat(builder, _load(builder, own, _I32, row * BITS), words.count), register
                    )
                    more = _add_products(
                        context, builder, builder.load(total), quad, _load(builder, line, register, at)
                    )
                    builder.store(more, total)
            for (row, at), total in totals.items():
                out = builder.add(sums, builder.mul(stride, _I64(row)))
                _store(builder, _settled(context, builder, builder.load(total)), out, at // 2)

    return types.void(*[types.int64] * 5), generate


@intrinsic
def least_lanes(_: Any, out: Any, values: Any, count: Any, stride: Any) -> Any:
    """out[i] = the least of values[i + j * stride] for j < count, for 16 floats; FAR if count is 0."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        out, values, count, stride = arguments
        least = alloca_once_value(builder, _FLOATS([FAR] * LANES))
        with for_range(builder, count) as loop:
            row = builder.add(values, builder.mul(loop.index, builder.mul(stride, _I64(4))))
            builder.store(_lower(builder, builder.load(least), _load(builder, row, _FLOATS)), least)
        _store(builder, builder.load(least), out)

    return types.void(*[types.int64] * 4), generate
