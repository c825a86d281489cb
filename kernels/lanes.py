"""Vector code with Python's operators, for the loops that LLVM would not vectorise well by itself.

A `routine` runs once, when a kernel that calls it is compiled: its operators write LLVM instructions, and
its `for` loops over Python's ranges are unrolled. Memory is reached by plain addresses, which nothing checks.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once_value, for_range, get_or_insert_function
from numba.extending import intrinsic

I16, I32, I64, F32 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()

WIDE = 16  # 32-bit lanes that fill AVX-512's registers. Elsewhere LLVM splits them.

_BYTES = {I16: 2, I32: 4, I64: 8, F32: 4}
_FUSED = ("contract",)  # a product and a sum may be one instruction; NaNs behave as they should


def has(context: Any, feature: str) -> bool:
    """Whether the CPU that is compiled for has a feature, by LLVM's name for it."""
    _triple, _cpu, features = context.codegen().magic_tuple()
    return f"+{feature}" in features.split(",")


@dataclass(frozen=True, eq=False)
class Lanes:
    """A vector of numbers, or one number. Beside a vector, a number stands for itself in every lane."""

    context: Any
    builder: Any
    value: Any

    @property
    def kind(self) -> Any:
        return getattr(self.value.type, "element", self.value.type)

    @property
    def count(self) -> int:
        return getattr(self.value.type, "count", 1)

    def _new(self, value: Any) -> "Lanes":
        return Lanes(self.context, self.builder, value)

    def _shaped(self, kind: Any) -> Any:
        return ir.VectorType(kind, self.count) if self.count > 1 else kind

    def constant(self, kind: Any, number: float) -> "Lanes":
        return self._new(kind(number))

    def onwards(self, count: int) -> "Lanes":
        """This integer and the next ones, in 32 bits."""
        return self.to(I32) + self._new(ir.VectorType(I32, count)(list(range(count))))

    def spread(self, count: int) -> "Lanes":
        if self.count >= count:
            return self
        single = self.builder.insert_element(ir.VectorType(self.kind, 1)(ir.Undefined), self.value, I32(0))
        return self._new(self.builder.shuffle_vector(single, single, ir.VectorType(I32, count)(None)))

    def _with(self, other: "Operand") -> tuple[Any, Any]:
        if not isinstance(other, Lanes):
            other = self.constant(self.kind, other)
        return self.spread(other.count).value, other.spread(self.count).value

    def _arithmetic(self, name: str, other: "Operand") -> "Lanes":
        if self.kind == F32:
            return self._new(getattr(self.builder, f"f{name}")(*self._with(other), flags=_FUSED))
        return self._new(getattr(self.builder, name)(*self._with(other)))

    def _call(self, name: str, *arguments: Any, result: Any = None, **flags: Any) -> "Lanes":
        kind = ir.FunctionType(result or arguments[0].type, [argument.type for argument in arguments])
        return self._new(
            self.builder.call(get_or_insert_function(self.builder.module, kind, name), arguments, **flags)
        )

    def __add__(self, other: "Operand") -> "Lanes":
        return self._arithmetic("add", other)

    def __sub__(self, other: "Operand") -> "Lanes":
        return self._arithmetic("sub", other)

    def __mul__(self, other: "Operand") -> "Lanes":
        return self._arithmetic("mul", other)

    def __truediv__(self, other: "Operand") -> "Lanes":
        return self._arithmetic("div", other)

    def __and__(self, other: "Operand") -> "Lanes":
        return self._arithmetic("and_", other)

    def __or__(self, other: "Operand") -> "Lanes":
        return self._arithmetic("or_", other)

    def __rshift__(self, other: "Operand") -> "Lanes":
        return self._arithmetic("ashr", other)

    def __lshift__(self, other: "Operand") -> "Lanes":
        return self._arithmetic("shl", other)

    def __lt__(self, other: "Operand") -> "Lanes":
        compare = self.builder.fcmp_ordered if self.kind == F32 else self.builder.icmp_signed
        return self._new(compare("<", *self._with(other)))

    def __gt__(self, other: "Operand") -> "Lanes":
        compare = self.builder.fcmp_ordered if self.kind == F32 else self.builder.icmp_signed
        return self._new(compare(">", *self._with(other)))

    def __abs__(self) -> "Lanes":
        return self._call(f"llvm.fabs.v{self.count}f32", self.value)

    def sqrt(self) -> "Lanes":
        return self._call(f"llvm.sqrt.v{self.count}f32", self.value)

    def total(self) -> "Lanes":
        """The sum of the lanes, in any order."""
        if self.kind != F32:
            return self._call(
                f"llvm.vector.reduce.add.v{self.count}{self.kind}", self.value, result=self.kind
            )
        name = f"llvm.vector.reduce.fadd.v{self.count}f32"
        return self._call(name, F32(-0.0), self.value, fastmath=("reassoc",))

    def greatest(self) -> "Lanes":
        """The greatest of the lanes. Beside a NaN, any of them."""
        lanes, step = self, self.count
        while step := step // 2:
            others = ir.VectorType(I32, self.count)([lane ^ step for lane in range(self.count)])
            lanes = lanes.maximum(self._new(self.builder.shuffle_vector(lanes.value, lanes.value, others)))
        return self._new(self.builder.extract_element(lanes.value, I32(0)))

    def choose(self, yes: "Lanes", no: "Operand") -> "Lanes":
        """By the result of a comparison."""
        return self._new(self.builder.select(self.value, *yes._with(no)))

    def minimum(self, other: "Operand") -> "Lanes":
        return (self < other).choose(self, other)

    def maximum(self, other: "Operand") -> "Lanes":
        return (self > other).choose(self, other)

    def mask(self) -> "Lanes":
        """A comparison's result as one integer, with a bit for each lane."""
        return self._new(self.builder.zext(self.builder.bitcast(self.value, ir.IntType(self.count)), I64))

    def to(self, kind: Any) -> "Lanes":
        """Integers as another kind of number. The only way back from floats is `index`."""
        widen = self.builder.sext if kind == F32 or kind.width > self.kind.width else self.builder.trunc
        return self._new((self.builder.sitofp if kind == F32 else widen)(self.value, self._shaped(kind)))

    def index(self, last: "Operand") -> "Lanes":
        """The whole part of floats, if that is from 0 to `last`. Else some 32-bit integer in that range.

        What a NaN or a huge value converts to depends on the CPU, so the bound is put on the integer.
        """
        whole = self.builder.fptosi(self.value, self._shaped(I32))
        settled = ir.Instruction(
            self.builder.block, whole.type, "freeze", [whole]
        )  # or LLVM may drop the bound
        self.builder._insert(settled)
        pair = self._new(settled)._with(last)
        return self._new(self.builder.select(self.builder.icmp_unsigned("<", *pair), *pair))

    def times_fraction(self, fraction: "Lanes") -> "Lanes":
        """16-bit integers times `fraction` / 2 ** 15, rounded."""
        if self.count == 16 and has(self.context, "avx2"):
            return self._call("llvm.x86.avx2.pmul.hr.sw", *self._with(fraction))
        return ((self.to(I32) * fraction.to(I32) + 2**14) >> 15).to(I16)

    def _pointer(self, kind: Any, count: int, item: "Operand") -> Any:
        whole = ir.VectorType(kind, count) if count > 1 else kind
        return self.builder.inttoptr((self + item * _BYTES[kind]).value, whole.as_pointer())

    def load(self, kind: Any, item: "Operand" = 0, count: int = 1) -> "Lanes":
        """`count` numbers of the array at this address, from its `item` on."""
        whole = ir.VectorType(kind, count) if count > 1 else kind
        return self._new(self.builder.load(self._pointer(kind, count, item), align=1, typ=whole))

    def load_below(self, kind: Any, item: "Lanes", end: "Lanes") -> "Lanes":
        """As `load` of WIDE numbers. Those from `end` on are not read, and count as 0."""
        whole, wanted = ir.VectorType(kind, WIDE), item.onwards(WIDE) < end.to(I32)
        name = f"llvm.masked.load.v{WIDE}{'f32' if kind == F32 else kind}.p0"
        pointer = self._pointer(kind, WIDE, item)
        return self._call(name, pointer, I32(1), wanted.value, whole(None), result=whole)

    def load_pairs(self, kind: Any, items: "Lanes") -> tuple["Lanes", "Lanes"]:
        """The 32-bit numbers at `items`, and those after them. One load takes both."""
        places = (self.builder.extract_element(items.value, I32(lane)) for lane in range(items.count))
        pairs = Lanes.joined(*((self + self._new(place).to(I64) * 4).load(I64) for place in places))
        first, second = (
            self.builder.bitcast(part.to(I32).value, items._shaped(kind)) for part in (pairs, pairs >> 32)
        )
        return self._new(first), self._new(second)

    def store(self, numbers: "Lanes", item: "Operand" = 0) -> None:
        self.builder.store(numbers.value, self._pointer(numbers.kind, numbers.count, item), align=1)

    def joined(self, *others: "Lanes") -> "Lanes":
        """One vector of this number and the others."""
        vector = ir.VectorType(self.kind, 1 + len(others))(ir.Undefined)
        for lane, number in enumerate((self, *others)):
            vector = self.builder.insert_element(vector, number.value, I32(lane))
        return self._new(vector)

    @contextmanager
    def times(self) -> Iterator["Lanes"]:
        """A loop that runs so often, and its count from 0."""
        with for_range(self.builder, self.value) as loop:
            yield self._new(loop.index)

    def vectors(self) -> "Lanes":
        """How many of WIDE lanes hold so many numbers."""
        return (self + (WIDE - 1)) >> (WIDE.bit_length() - 1)

    @contextmanager
    def summing(self, totals: list["Lanes"]) -> Iterator[tuple["Lanes", list["Lanes"]]]:
        """As `times`, with totals that the loop's body replaces in their list."""
        cells = [alloca_once_value(self.builder, total.value) for total in totals]
        with self.times() as count:
            totals[:] = (self._new(self.builder.load(cell)) for cell in cells)
            yield count, totals
            for total, cell in zip(totals, cells, strict=True):
                self.builder.store(total.value, cell)
        totals[:] = (self._new(self.builder.load(cell)) for cell in cells)


Operand = Lanes | float


def routine(function: Callable[..., Lanes | None]) -> Callable[..., Any]:
    """For kernels to call. Floats arrive as 32-bit ones, integers as 64-bit ones, and arrays as addresses.

    The function may return one 64-bit integer.
    """

    def emit(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        arguments = []
        for place, kind in enumerate(signature.args[0]):
            value = builder.extract_value(packed[0], place)
            if isinstance(kind, types.Array):
                value = builder.ptrtoint(context.make_array(kind)(context, builder, value).data, I64)
            else:
                wanted = types.float32 if isinstance(kind, types.Float) else types.int64
                value = context.cast(builder, value, kind, wanted)
            arguments.append(Lanes(context, builder, value))
        result = function(*arguments)
        return I64(0) if result is None else result.value

    def typed(_: Any, *arguments: Any) -> Any:
        return types.int64(types.StarArgTuple.from_types(arguments)), emit  # type: ignore[no-untyped-call]

    called: Callable[..., Any] = intrinsic(typed)
    return called
