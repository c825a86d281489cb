"""Operations on 16 lanes, written as LLVM vector code for the numba kernels.

They name no instruction set. LLVM turns them into AVX-512 with `vpopcntd` where the CPU has it,
and into narrower vectors elsewhere (AVX2, SSE2, NEON). Memory is reached by plain addresses, so
one compiled kernel serves any number of segments, mapped or not.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from index_store.codebook import LANES

PLANES = 4  # bits to which each coordinate of a query is rounded
WORDS = 4  # 32-bit words in a code
FAR = 1e30  # stands for "no value"; finite, so that kernels may use fast arithmetic

_I8, _I16, _I32, _I64, _F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
_BYTES, _INTS, _FLOATS, _FLAGS = (ir.VectorType(t, LANES) for t in (_I8, _I32, _F32, ir.IntType(1)))
_FAST = ("contract",)


def _pointer(builder: Any, address: Any, kind: Any, offset: int = 0) -> Any:
    return builder.inttoptr(builder.add(address, _I64(offset)), kind.as_pointer())


def _load(builder: Any, address: Any, kind: Any, offset: int = 0) -> Any:
    return builder.load(_pointer(builder, address, kind, offset), align=1, typ=kind)


def _splat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, _I32(0)), empty, _INTS([0] * LANES))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, kind, name), arguments)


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
def lanes_at_most(_: Any, values: Any, limit: Any) -> Any:
    """A bit for each of the 16 floats at `values` that is no more than `limit`."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_ordered(
            "<=", _load(builder, arguments[0], _FLOATS), _splat(builder, arguments[1])
        )
        return builder.zext(builder.bitcast(flags, _I16), _I64)

    return types.int64(types.int64, types.float32), generate


@intrinsic
def add_looked_up(_: Any, values: Any, table: Any, keys: Any) -> Any:
    """values[i] += table[keys[i]], for 16 floats and 16 bytes."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        values, table, keys = arguments
        found = _FLOATS(ir.Undefined)
        for lane in range(LANES):
            key = builder.zext(_load(builder, keys, _I8, lane), _I64)
            value = _load(builder, builder.add(table, builder.shl(key, _I64(2))), _F32)
            found = builder.insert_element(found, value, _I32(lane))
        total = builder.fadd(_load(builder, values, _FLOATS), found)
        builder.store(total, _pointer(builder, values, _FLOATS), align=1)

    return types.void(types.int64, types.int64, types.int64), generate


@intrinsic
def estimate_block(
    _: Any, out: Any, block: Any, lanes: Any, planes: Any, base: Any, offset_step: Any, slope: Any
) -> Any:
    """Write 16 distances to `out`: base + offset * offset_step + scale * slope * (mismatch - even).

    `mismatch` sums the Hamming distances from a code to the query's bit planes, plane p weighing
    2 ** p, and `even` is its value for a code at right angles. Lanes not set in `lanes` get FAR.
    """

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        out, block, lanes, planes, base, offset_step, slope = arguments
        words = [_load(builder, block, _INTS, 4 * LANES * word) for word in range(WORDS)]
        mismatch = _INTS([0] * LANES)
        for plane in reversed(range(PLANES)):
            mismatch = builder.add(mismatch, mismatch)
            for word in range(WORDS):
                query = _splat(builder, _load(builder, planes, _I32, 4 * (plane * WORDS + word)))
                count = _call(builder, f"llvm.ctpop.v{LANES}i32", _INTS, builder.xor(words[word], query))
                mismatch = builder.add(mismatch, count)
        even = _INTS([(2**PLANES - 1) * 32 * WORDS // 2] * LANES)
        product = builder.fmul(builder.sitofp(builder.sub(mismatch, even), _FLOATS), _splat(builder, slope))
        distance = _splat(builder, base)
        for column, factor in enumerate((_splat(builder, offset_step), product)):
            byte = builder.uitofp(_load(builder, block, _BYTES, LANES * (4 * WORDS + column)), _FLOATS)
            distance = builder.fadd(distance, builder.fmul(byte, factor, flags=_FAST), flags=_FAST)
        wanted = builder.bitcast(builder.trunc(lanes, _I16), _FLAGS)
        distance = builder.select(wanted, distance, _FLOATS([FAR] * LANES))
        builder.store(distance, _pointer(builder, out, _FLOATS), align=1)

    return types.void(*[types.int64] * 4, *[types.float32] * 3), generate


@intrinsic
def keep_lower(_: Any, lowest: Any, values: Any) -> Any:
    """lowest[i] = min(lowest[i], values[i]), for 16 floats."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        old, new = (_load(builder, address, _FLOATS) for address in arguments)
        lower = builder.select(builder.fcmp_ordered("<", new, old), new, old)
        builder.store(lower, _pointer(builder, arguments[0], _FLOATS), align=1)

    return types.void(types.int64, types.int64), generate
