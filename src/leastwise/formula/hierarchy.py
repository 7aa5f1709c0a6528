"""Which terms need which, and how that decides the coding of factors."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from leastwise.errors import check_choice
from leastwise.formula.syntax import Node
from leastwise.formula.terms import Formula, Term
from leastwise.numerics.arrays import Ints

HIERARCHIES = ("full", "interactions", "none")


def needs_of(formula: Formula, hierarchy: str) -> Ints:
    """Rows of (term, a lower term that it needs)."""
    check_choice("hierarchy", hierarchy, HIERARCHIES)
    raised = {
        name: as_power(node) if hierarchy == "full" and node.arguments else (name, 1)
        for name, node in formula.variables.items()
    }
    higher = [place for place, term in enumerate(formula.terms) if len(term) > 1 or raised[term[0]][1] > 1]
    if hierarchy == "none" or not higher:
        return np.zeros((0, 2), dtype=np.intp)
    powers: list[Counter[str]] = [Counter() for _ in formula.terms]
    by_first_base = defaultdict(list)
    for place, term in enumerate(formula.terms):
        for base, power in (raised[name] for name in term):
            powers[place][base] += power
        by_first_base[raised[term[0]][0]].append((place, powers[place].total()))
    pairs = [
        (place, lower)
        for place in higher
        for degree in [powers[place].total()]
        for base in powers[place]
        for lower, lower_degree in by_first_base[base]
        if lower_degree < degree and powers[lower] <= powers[place]
    ]
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)


def as_power(node: Node) -> tuple[str, int]:
    inner = node.bare
    if inner.kind == "binary" and inner.value == "^":
        base, exponent = inner.arguments
        if exponent.kind == "number" and exponent.text.isdigit() and exponent.text != "0":
            return base.bare.text, int(exponent.text)
    return inner.text, 1


def contrasted(terms: Sequence[Term], intercept: bool, factors: Collection[str]) -> list[set[str]]:
    """For each term, the factors that lose their baseline level in it.

    R's rule: a factor does so if the rest of its term lies within an earlier term. Without an intercept, the
    first factor of all keeps its baseline.
    """
    holding: dict[str, set[int]] = defaultdict(set)
    coded: list[set[str]] = []
    spare = not intercept
    for place, term in enumerate(terms):
        coded.append(set())
        for name in term:
            if name in factors:
                rest = [holding[other] for other in term if other != name]
                if not spare and (not rest or set.intersection(*rest)):
                    coded[place].add(name)
                spare = False
        for name in term:
            holding[name].add(place)
    return coded
