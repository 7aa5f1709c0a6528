"""A formula read against some data: what the dot stands for, and which rows are in play."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from leastwise.design.conditions import choose_rows
from leastwise.design.rows import Rows
from leastwise.errors import FormulaError, listed
from leastwise.formula.syntax import Node
from leastwise.formula.terms import Formula, expand
from leastwise.sources.opening import Data, open_source


@dataclass(frozen=True)
class Specification:
    formula: Formula
    rows: Rows
    notes: tuple[str, ...] = ()


def specify(text: str, data: Data, weights: Any = None, subset: Any = None) -> Specification:
    if isinstance(data, str) and "~" in data[1:] and not (isinstance(text, str) and "~" in text):
        raise FormulaError("The formula comes first, then the data.")
    return specify_on(text, choose_rows(open_source(data), weights, subset))


def specify_on(text: str, rows: Rows, reserved: Collection[str] = ()) -> Specification:
    """`reserved` names more columns that the dot leaves out."""
    source, notes = rows.source, []

    def dot(response: Node) -> list[str]:
        weights = rows.sieve.weights.columns if rows.sieve.weights else []
        taken = {*response.columns, *weights, *reserved, source.row_labels}
        reasons = {"whose values are all different": source.identifiers, "with no values": source.blank}
        for reason, names in reasons.items():
            if skipped := [name for name in source.names if name in names and name not in taken]:
                notes.append(f"The dot leaves out {listed(skipped)}, {reason}.")
                taken.update(skipped)
        return [name for name in source.names if name not in taken]

    formula = expand(text, source.names, dot)
    return Specification(formula, rows.needing(formula.nodes), tuple(notes))
