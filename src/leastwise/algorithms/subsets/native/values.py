"""The kernels' values in compiled code: packs as LLVM vectors, arrays as bare blocks, and named tuples by address.

Numba's own arrays take seven words or more, and it passes a tuple of them word by word. That makes several times the
code, and most of the wait for it. A block has no negative indices, slices or checks.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_getattr_generic, models, register_model

from leastwise.algorithms.subsets import simd
from leastwise.algorithms.subsets.simd import PACK

_VECTOR = ir.VectorType(ir.DoubleType(), PACK)
_LANE = ir.IntType(32)


class _Pack(types.Type):  # type: ignore[misc]
    pass


class _Block(types.Type):  # type: ignore[misc]
    def __init__(self, cell: Any, ndim: int) -> None:
        super().__init__(f"Block({cell}, {ndim})")
        self.cell, self.ndim = cell, ndim


class _Record(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        super().__init__(name)
        self.fields = fields


_PACK = _Pack("Pack")
register_model(_Pack)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
register_model(_Block)(
    lambda manager, kind: models.StructModel(
        manager,
        kind,
        [("data", types.CPointer(kind.cell)), *((f"axis{axis}", types.intp) for axis in range(kind.ndim))],
    )
)


@register_model(_Record)  # type: ignore[untyped-decorator]
def _record_model(manager: Any, kind: Any) -> Any:
    members = [manager.lookup(field).get_value_type() for field in kind.fields.values()]
    return models.PrimitiveModel(manager, kind, ir.LiteralStructType(members).as_pointer())


def inner_type(kind: Any) -> Any:
    """The type that a kernel receives for an argument of this type."""
    if isinstance(kind, types.Array):
        if kind.layout != "C":
            raise TypeError("A kernel needs contiguous arrays.")
        return _Block(kind.dtype, kind.ndim)
    if isinstance(kind, types.BaseNamedTuple):
        return _Record(kind.instance_class.__name__, dict(zip(kind.fields, map(inner_type, kind), strict=True)))
    return types.unliteral(kind)


def inner_value(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        return cgutils.make_anonymous_struct(builder, [array.data, *cgutils.unpack_tuple(builder, array.shape)])
    if isinstance(kind, types.BaseNamedTuple):
        parts = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        members = [inner_value(context, builder, *part) for part in parts]
        return cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, members))
    return value


def declare(function: Any, result: Callable[..., Any]) -> None:
    """Give calls of `function` the type result(*argument types), unless that is None."""

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, kinds: Sequence[Any], keywords: Any) -> Any:
            kinds = list(map(types.unliteral, kinds))
            found = result(*kinds)
            return None if found is None else found(*kinds)

    templates.infer_global(function, types.Function(Template))


def _define(function: Any, result: Any, emit: Callable[..., Any], *operands: Sequence[Any]) -> None:
    """Compile calls of `function` to emit(builder, *arguments), with floats spread over packs."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        emitted = emit(builder, *(_spread(builder, value) if kind == types.float64 else value for kind, value in pairs))
        return context.get_dummy_value() if result == types.none else emitted

    declare(function, lambda *kinds: result if not operands or _PACK in kinds else None)
    for kinds in operands or [[types.VarArg(types.Any)]]:
        lower_builtin(function, *kinds)(lower)


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = _Record

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.fields.get(name)


@lower_getattr_generic(_Record)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, kind: Any, record: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, record, 0, list(kind.fields).index(name)))


def _address(builder: Any, block: Any, *place: Any) -> Any:
    offset = place[0]
    for axis in range(1, len(block.type.elements) - 1):
        offset = builder.mul(offset, builder.extract_value(block, 1 + axis), flags=["nsw"])
        if axis < len(place):
            offset = builder.add(offset, place[axis], flags=["nsw"])
    return builder.gep(builder.extract_value(block, 0), [offset], inbounds=True)


def _place(builder: Any, index: Any) -> list[Any]:
    return [index] if isinstance(index.type, ir.IntType) else list(cgutils.unpack_tuple(builder, index))


def _item_type(block: Any, index: Any) -> Any:
    if not isinstance(block, _Block):
        return None
    left = block.ndim - (len(index) if isinstance(index, types.BaseTuple) else 1)
    return _Block(block.cell, left) if left else types.intp if isinstance(block.cell, types.Integer) else block.cell


@lower_builtin(operator.getitem, _Block, types.Any)  # type: ignore[untyped-decorator]
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    block, place = values[0], _place(builder, values[1])
    address = _address(builder, block, *place)
    if isinstance(signature.return_type, _Block):
        return cgutils.make_anonymous_struct(
            builder, [address, *cgutils.unpack_tuple(builder, block)[1 + len(place) :]]
        )
    return context.cast(builder, builder.load(address), signature.args[0].cell, signature.return_type)


@lower_builtin(operator.setitem, _Block, types.Any, types.Any)  # type: ignore[untyped-decorator]
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = context.cast(builder, values[2], signature.args[2], signature.args[0].cell)
    builder.store(value, _address(builder, values[0], *_place(builder, values[1])))
    return context.get_dummy_value()


declare(operator.getitem, _item_type)
declare(operator.setitem, lambda block, index, value: types.none if isinstance(block, _Block) else None)
declare(len, lambda block: types.intp if isinstance(block, _Block) else None)
lower_builtin(len, _Block)(lambda context, builder, signature, values: builder.extract_value(values[0], 1))
declare(simd.head, lambda row, count: row)
lower_builtin(simd.head, _Block, types.Any)(
    lambda context, builder, signature, values: builder.insert_value(*values, 1)
)


def _shuffle(builder: Any, pack: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(pack, pack, ir.Constant(ir.VectorType(_LANE, len(lanes)), lanes))


def _spread(builder: Any, value: Any) -> Any:
    return _shuffle(builder, builder.insert_element(_VECTOR(None), value, _LANE(0)), [0] * PACK)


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


_define(simd.load, _PACK, lambda b, *place: b.load(_pack_address(b, *place), align=8))
_define(simd.store, types.none, lambda b, m, i, j, pack: b.store(pack, _pack_address(b, m, i, j), align=8))
_define(simd.cell, types.float64, lambda b, *place: b.load(_address(b, *place)))
_define(simd.zeros, _PACK, lambda b: _VECTOR(None))
_define(simd.total, types.float64, _total)
_define(simd.positions, _PACK, _positions)
_define(simd.if_less, _PACK, lambda b, x, y, then, other: b.select(b.fcmp_ordered("<", x, y), then, other))
_define(simd.root, _PACK, _root)
for _operator, _name in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define(_operator, _PACK, getattr(ir.IRBuilder, _name), (_Pack, _Pack), (_Pack, types.Float), (types.Float, _Pack))


def _builtin(result: Callable[..., Any], emit: Callable[..., Any]) -> Callable[..., None]:
    """A function that casts its arguments to the result's type, and emits an instruction or two."""

    def function(*values: Any) -> None: ...

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, *pair, signature.return_type) for pair in pairs))

    declare(function, result)
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def _extreme(order: str) -> Callable[..., None]:
    def emit(builder: Any, first: Any, second: Any) -> Any:
        compare = builder.icmp_signed if isinstance(first.type, ir.IntType) else builder.fcmp_ordered
        return builder.select(compare(order, second, first), second, first)

    return _builtin(lambda first, second: types.float64 if types.float64 in (first, second) else types.intp, emit)


# Numba would compile and optimise a function of its own for each of these, and for each type.
BUILTINS = {
    "min": _extreme("<"),
    "max": _extreme(">"),
    "int": _builtin(lambda kind: types.intp, lambda builder, value: value),
    "float": _builtin(lambda kind: types.float64, lambda builder, value: value),
    "bool": _builtin(lambda kind: types.boolean, lambda builder, value: value),
}
