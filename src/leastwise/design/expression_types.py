"""The type of an expression, from the types of its columns."""

from collections.abc import Mapping

from leastwise.data.columns import label_of
from leastwise.data.types import BOOLEAN, NUMBER, RANKED, SECONDS, TEXT, ColumnType
from leastwise.design import times
from leastwise.formula.signatures import as_tuple
from leastwise.formula.syntax import COMPARISONS, Node

_LOGICAL = (*COMPARISONS, "&", "|", "!", "%in%")


def type_in(node: Node, types: Mapping[str, ColumnType]) -> ColumnType:
    """A product or a quotient is a plain number: that is how people change units."""
    kind, arguments = node.kind, node.arguments
    if kind == "name":
        return types.get(node.value, NUMBER)
    if not arguments:
        return {"string": TEXT, "truth": BOOLEAN}.get(kind, NUMBER)
    if kind == "group" or node.calls("I", "offset", "mean", "median"):
        return type_in(arguments[0], types)
    if node.calls("is.na") or (kind != "call" and node.value in _LOGICAL):
        return BOOLEAN
    if kind == "sum":
        total = type_in(arguments[0], types)
        for sign, argument in zip(node.value[1:], arguments[1:], strict=True):
            total = times.type_of_sum(total, sign, type_in(argument, types))
        return total
    if kind == "unary" or node.calls("abs", "sd") or (node.calls("scale") and not node.options["scale"]):
        return times.span_of(type_in(arguments[0], types))
    if node.calls("pmin", "pmax", "ifelse"):
        choices = times.in_common([type_in(argument, types) for argument in arguments[node.calls("ifelse") :]])
        telling = (of for of in choices if of.kind in SECONDS or of.levels)
        return next(telling, choices[0] if len(set(choices)) == 1 else NUMBER)
    if node.calls("factor", "relevel", "lump"):
        if levels := as_tuple(node.options.get("labels") or node.options.get("levels")):
            return ColumnType("text", levels=tuple(dict.fromkeys(map(label_of, levels))), ranked=True)
        first = type_in(arguments[0], types)
        return ColumnType("text", levels=first.levels, ranked=first.ranked or bool(node.options.get("ordered")))
    return RANKED if node.calls("cut") else TEXT if node.calls("interaction") else NUMBER
