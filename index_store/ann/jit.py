"""How every kernel is compiled and cached, and the one safe way from a float to an index."""

import ast
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_PACKAGES = ("index_store", "worker")


def _source(module: str) -> Path | None:
    stem = _ROOT.joinpath(*module.split("."))
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


@cache
def _imports(path: Path) -> set[Path]:
    """The project's files that one imports at its top level, which is all that a kernel can see."""
    names: list[str] = []
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return {source for name in names if name.startswith(_PACKAGES) and (source := _source(name))}


@cache
def sources_digest(path: Path) -> str:
    """Of a file, and of all that it imports from the project, however indirectly."""
    seen, waiting = {path}, [path]
    while waiting:
        waiting += (new := _imports(waiting.pop()) - seen)
        seen |= new
    return hashlib.sha256(b"".join(source.read_bytes() for source in sorted(seen))).hexdigest()


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's own key covers a kernel's file, but neither what it inlines from others nor bounds checks."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        digest = sources_digest(Path(self._py_func.__code__.co_filename))
        return super()._index_key(signature, codegen), digest, bool(numba.config.BOUNDSCHECK)  # type: ignore[attr-defined]


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(**options)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def compiled(function: Function) -> Function:
    """Without the GIL, and free to reorder arithmetic. So a NaN may pass any comparison: see `index`."""
    return _compile(function, fastmath=True)


def exact(function: Function) -> Function:
    """As `compiled`, with arithmetic as it is written."""
    return _compile(function)


def kernel(function: Function) -> Function:
    """As `compiled`, for code that allocates nothing: reference counts cost an atomic write a slice."""
    return _compile(function, fastmath=True, _nrt=False)


@intrinsic  # type: ignore[untyped-decorator]
def index(_: Any, value: Any, last: Any) -> Any:
    """The whole part of a float as a uint32, if that is from 0 to `last`. Else some index in that range.

    What a NaN or a huge value converts to depends on the CPU, and fastmath drops tests for them.
    So the bound is put on the integer.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = builder.fptosi(arguments[0], ir.IntType(32))
        settled = ir.Instruction(builder.block, whole.type, "freeze", [whole])  # or LLVM may drop the bound
        builder._insert(settled)
        bound = context.cast(builder, arguments[1], signature.args[1], numba.uint32)
        return builder.select(builder.icmp_unsigned("<", settled, bound), settled, bound)

    return numba.uint32(value, last), emit
