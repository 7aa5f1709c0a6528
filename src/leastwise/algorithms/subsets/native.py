"""Teach Numba the kernels, and packs as LLVM vectors. The only module that imports Numba."""

import hashlib
import operator
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

from leastwise.algorithms.subsets import simd
from leastwise.algorithms.subsets.simd import PACK

# Without reference counts, passing and slicing arrays is free.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_VECTOR = ir.VectorType(ir.DoubleType(), PACK)
_LANE = ir.IntType(32)


class _Pack(types.Type):
    pass


_PACK = _Pack("Pack")
register_model(_Pack)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(function: Any, arity: int, result: Any, emit: Callable[..., Any]) -> None:
    """Compile calls of `function` to emit(builder, *arguments), with floats spread over packs."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def prepared(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Integer):
                return context.cast(builder, value, kind, types.intp)
            return _spread(builder, value) if kind == types.float64 else value

        emitted = emit(builder, *map(prepared, signature.args, values))
        return context.get_dummy_value() if result == types.none else emitted

    def typed(*kinds: Any) -> Any:
        return result if function.__module__ == simd.__name__ or _PACK in kinds else None

    # Numba reads the arity from the signature.
    typers = (
        lambda: typed(),
        lambda a: typed(a),
        lambda a, b: typed(a, b),
        lambda a, b, c: typed(a, b, c),
        lambda a, b, c, d: typed(a, b, c, d),
    )
    type_callable(function)(lambda context: typers[arity])
    if function.__module__ == simd.__name__:
        lower_builtin(function, *[types.Any] * arity)(lower)
    else:
        for kinds in ((_Pack, _Pack), (_Pack, types.Float), (types.Float, _Pack)):
            lower_builtin(function, *kinds)(lower)


def _shuffle(builder: Any, pack: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(pack, pack, ir.Constant(ir.VectorType(_LANE, len(lanes)), lanes))


def _spread(builder: Any, value: Any) -> Any:
    return _shuffle(builder, builder.insert_element(_VECTOR(None), value, _LANE(0)), [0] * PACK)


def _address(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)
    return builder.gep(matrix.data, [offset], inbounds=True)


def _pack_address(builder: Any, *place: Any) -> Any:
    return builder.bitcast(_address(builder, *place), _VECTOR.as_pointer())


def _total(builder: Any, pack: Any) -> Any:
    for half in (4, 2, 1):
        lanes = list(range(2 * half))
        pack = builder.fadd(_shuffle(builder, pack, lanes[:half]), _shuffle(builder, pack, lanes[half:]))
    return builder.extract_element(pack, _LANE(0))


def _positions(builder: Any, start: Any) -> Any:
    first = _spread(builder, builder.sitofp(start, ir.DoubleType()))
    return builder.fadd(first, _VECTOR([float(lane) for lane in range(PACK)]))


def _root(builder: Any, pack: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{PACK}f64"), [pack])


_define(simd.load, 3, _PACK, lambda b, *place: b.load(_pack_address(b, *place), align=8))
_define(simd.store, 4, types.none, lambda b, m, i, j, pack: b.store(pack, _pack_address(b, m, i, j), align=8))
_define(simd.cell, 3, types.float64, lambda b, *place: b.load(_address(b, *place)))
_define(simd.zeros, 0, _PACK, lambda b: _VECTOR(None))
_define(simd.total, 1, types.float64, _total)
_define(simd.positions, 1, _PACK, _positions)
_define(simd.if_less, 4, _PACK, lambda b, x, y, then, other: b.select(b.fcmp_ordered("<", x, y), then, other))
_define(simd.root, 1, _PACK, _root)
_define(operator.add, 2, _PACK, ir.IRBuilder.fadd)
_define(operator.sub, 2, _PACK, ir.IRBuilder.fsub)
_define(operator.mul, 2, _PACK, ir.IRBuilder.fmul)
_define(operator.truediv, 2, _PACK, ir.IRBuilder.fdiv)
for _function, _inline in simd.KERNELS:
    register_jitable(forceinline=_inline, no_cfunc_wrapper=True, **_OPTIONS)(_function)


def fingerprint() -> str:
    """Of all that is compiled in: the kernels' source, and every number that they read, wherever it is defined.

    Numba's cache notices a change only in the called function's own file, so the name has to vouch for the rest.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    read = [function.__globals__.get(name) for function, _ in simd.KERNELS for name in function.__code__.co_names]
    constants = repr([value for value in read if isinstance(value, int | float)])
    return hashlib.sha256(sources + constants.encode()).hexdigest()[:12]


@cache
def compiled(function: Callable[..., Any]) -> Any:
    """A kernel that compiles on its first call, or loads from the cache, and releases the interpreter's lock."""
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ += "_" + fingerprint()
    try:
        return numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(twin)
    except RuntimeError:  # no folder is writable
        return numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(twin)


def is_cached(function: Callable[..., Any]) -> bool:
    """Whether an earlier process has left the compiled code on disk."""
    dispatcher = compiled(function)
    folder = dispatcher.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*.{dispatcher.py_func.__qualname__}-*.nbi"))
