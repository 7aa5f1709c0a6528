"""What a model remembers of its columns' types, and new data brought to those types."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from leastwise.data.chunk import Chunk
from leastwise.data.columns import Coded, as_factor, gaps_in
from leastwise.data.types import MOMENTS, SECONDS, ColumnType
from leastwise.design.expression_types import type_in
from leastwise.design.times import converted, parsed
from leastwise.errors import DataError
from leastwise.formula.syntax import COMPARISONS, Node
from leastwise.numerics.arrays import Floats


def times_of(chunk: Chunk, nodes: Collection[Node]) -> dict[str, Any]:
    """What a model must remember of its columns' types, in a form that JSON can hold.

    That is the kind of a time, its zone, and any order of levels that the model's expressions (`nodes`) may rely on.
    """
    remembered: dict[str, Any] = {}
    for name, of in chunk.types.items():
        if of.kind in SECONDS:
            remembered[name] = {"kind": of.kind, "zone": of.zone} if of.zone else of.kind
        elif of.levels and any(_relies_on_order(node, name) for node in nodes):
            remembered[name] = {"kind": of.kind, "levels": list(of.levels), "ranked": of.ranked}
    return remembered


def _relies_on_order(node: Node, name: str) -> bool:
    return any(inner.value in (*COMPARISONS[2:], "as.numeric") and name in inner.columns for inner in node.walk())


def types_in(times: Mapping[str, Any]) -> dict[str, ColumnType]:
    """The types that `times_of` wrote down."""
    return {
        name: ColumnType(of)
        if isinstance(of, str)
        else ColumnType(of["kind"], of.get("zone"), tuple(of.get("levels", ())) or None, of.get("ranked", False))
        for name, of in times.items()
    }


def unit_of(node: Node, times: Mapping[str, Any]) -> str | None:
    """What a numeric variable counts, if it is days or seconds: "day" or "second"."""
    seconds = SECONDS.get(type_in(node, types_in(times)).kind)
    return None if seconds is None else "second" if seconds == 1 else "day"


def conformed(chunk: Chunk, times: Mapping[str, Any]) -> Chunk:
    columns, types, remembered = dict(chunk.columns), dict(chunk.types), types_in(times)
    for name, values in chunk.columns.items():
        given = types[name]
        wanted = remembered.get(
            name, given._replace(kind="number" if given.kind in SECONDS else given.kind, levels=None, ranked=False)
        )
        if wanted.kind in SECONDS and gaps_in(values).all():
            columns[name] = np.full(chunk.size, np.nan)
        elif wanted.kind in MOMENTS and isinstance(values, Coded) and not values.is_truth:
            columns[name] = _parsed(name, values, wanted)
        elif wanted.kind in MOMENTS and given.kind in MOMENTS and not isinstance(values, Coded):
            columns[name] = converted(values, given, wanted)
        elif wanted.kind == "text" and given.kind != "text":
            columns[name] = as_factor(chunk.exact(name), given)
        elif wanted.kind != given.kind and not gaps_in(values).all():
            raise DataError(f"Each value of {name} was a {wanted.kind} in the fit, but is a {given.kind} here.")
        types[name] = wanted
    return replace(chunk, columns=columns, types=types, conformed=True)


def _parsed(name: str, texts: Coded, wanted: ColumnType) -> Floats:
    try:
        values: Floats = texts.lookup([parsed(label, wanted) for label in texts.labels], np.nan)
    except ValueError as error:
        raise DataError(f"Write each {name} as year-month-day, such as '2024-01-31'. {error}.") from None
    return values
