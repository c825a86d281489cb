"""How every kernel is compiled and cached, and the one safe way from a float to an index."""

import ast
import fcntl
import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic

from kernels.lanes import Lanes

Function = TypeVar("Function", bound=Callable[..., Any])

# In a kernel, `int` keeps a byte unsigned, and a constant makes a callee compile once more for its value.
signed = cast(Callable[[Any], int], numba.int64)

_ROOT = Path(__file__).parents[1]
_PACKAGES = ("kernels", "index_store", "worker")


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


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """numba optimises each function alone, then with its callees, then with each caller. Once is enough."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Inner(_Library):
    """Of a kernel as other kernels see it. They link it in, so it needs no machine code of its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # which keeps a copy
        for function in self.get_defined_functions():
            function.linkage = "available_externally"  # which LLVM passes over
        super()._finalize_specific()


class _Subroutine(_Inner):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not (function.is_declaration or function.linkage):  # not one of its callees
                function.attributes.add("noinline")
        super().add_ir_module(module)


def _compiler(library: type[_Library]) -> type:
    class Into(Compiler):  # type: ignore[misc]
        def define_pipelines(self) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
            self.state.library.enable_object_caching()
            return super().define_pipelines()

    return Into


class _Kernel(CPUDispatcher):
    """A function that is compiled once for all processes, and apart from that for its fellow kernels."""

    def __init__(
        self, function: Callable[..., Any], inner_compiler: type[_Inner] = _Inner, **options: Any
    ) -> None:
        options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        # Kernels call a copy with no glue for Python, which often takes longer to compile than the rest.
        inner = options | {"no_cpython_wrapper": True}
        self._inner = CPUDispatcher(function, targetoptions=inner, pipeline_class=_compiler(inner_compiler))
        super().__init__(function, targetoptions=options, pipeline_class=_compiler(_Library))
        self._cache = _Cache(function)

    @property
    def _numba_type_(self) -> Any:
        return self._inner._numba_type_

    def compile(self, signature: Any) -> Any:
        """One process at a time, so the others load its work, and never an entry that is half replaced."""
        path = Path(self._cache.cache_path, f"{self.__module__}.{self.py_func.__name__}.lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return super().compile(signature)


def compiled(function: Function) -> Function:
    """Without the GIL, and free to reorder arithmetic. So a NaN may pass any comparison: see `index`."""
    return cast(Function, _Kernel(function, fastmath=True))


def exact(function: Function) -> Function:
    """As `compiled`, with arithmetic as it is written."""
    return cast(Function, _Kernel(function))


def kernel(function: Function) -> Function:
    """As `compiled`, for code that allocates nothing: reference counts cost an atomic write a slice."""
    return cast(Function, _Kernel(function, fastmath=True, _nrt=False))


def subroutine(function: Function) -> Function:
    """As `kernel`, but never inlined: each copy would be vectorised anew, which slows the first start."""
    return cast(Function, _Kernel(function, _Subroutine, fastmath=True, _nrt=False))


@intrinsic  # type: ignore[untyped-decorator]
def index(_: Any, value: Any, last: Any) -> Any:
    """The whole part of a float as a uint32, if that is from 0 to `last`. Else some index in that range.

    Tests for a NaN would not do instead: fastmath drops them.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bound = context.cast(builder, arguments[1], signature.args[1], numba.uint32)
        return Lanes(context, builder, arguments[0]).index(Lanes(context, builder, bound)).value

    return numba.uint32(value, last), emit
