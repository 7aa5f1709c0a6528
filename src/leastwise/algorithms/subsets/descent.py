"""The fast search below a well-conditioned node: depth first, with a term put in and then put out.

The branch with the term in gets a copy of the fast node. The branch with it out takes over the fast node afterwards,
when the incumbents have improved and it is more likely to be pruned.
"""

from leastwise.algorithms.problem import TIE
from leastwise.algorithms.subsets.bounds import COEFFICIENT, DIAGONAL, SHIELD
from leastwise.algorithms.subsets.gram_schmidt import measure, measure_work
from leastwise.algorithms.subsets.incumbents import Incumbents, holds, offer
from leastwise.algorithms.subsets.nodes import (
    BASE,
    BRANCH,
    COLUMNS,
    ERROR,
    FIXED,
    HIGH,
    LOW,
    PRICE,
    RSS,
    Nodes,
    push,
    settle,
)
from leastwise.algorithms.subsets.packed_problem import IN, OUT, PackedProblem, count, decide
from leastwise.algorithms.subsets.pruning import FORCED, PRUNED, examine
from leastwise.algorithms.subsets.simd import kernel
from leastwise.algorithms.subsets.stack import Stack, defer
from leastwise.numerics.arrays import Floats, Ints

_MOST_ERROR = 1e-6  # a change of basis may raise a fast node's error to this


@kernel
def descend(
    packed: PackedProblem,
    incumbents: Incumbents,
    nodes: Nodes,
    stack: Stack,
    responses: Floats,
    which: int,
    budget: int,
    stop: Ints,
) -> int:
    """Search below the first fast node. Returns the work.

    If a fast node's error could upset a tie, its models are measured afresh.
    """
    level, term, work, unseen = 0, FORCED, 0, True
    most_error = max(_MOST_ERROR, 2 * nodes.values[0, ERROR])
    while True:
        if level == 0 or term >= 0:
            push(nodes, level)
            level += 1
            work += nodes.counts[level, COLUMNS] * nodes.counts[level, COLUMNS] // 16
            if term >= 0:
                decide(nodes.statuses[level], packed.needs, term, IN)
        status, counts, values = nodes.statuses[level], nodes.counts[level], nodes.values[level]
        least = values[RSS] * (1 - values[ERROR])
        dropped, effort = settle(nodes, level)
        work += effort
        size, rss, trust = counts[FIXED] + counts[COLUMNS], values[RSS], 1 - values[ERROR]
        sound = values[ERROR] <= most_error
        wanted = sound and (dropped or unseen) and rss * trust <= incumbents.limit[size]
        if wanted and len(status) - count(status, OUT) <= packed.max_terms:
            for each in range(len(status)):
                nodes.model[each] = status[each] != OUT
            if values[ERROR] > TIE / 4 and not holds(incumbents, nodes.model, size):
                rss, size = measure(packed, nodes.qr, nodes.model, responses, which, stop)
                work += measure_work(packed, nodes.model, size)
                sound = not stop[0]
            if sound:
                work += offer(incumbents, nodes.model, size, rss)
        if not sound:
            suspend(packed, nodes, stack, level - 1)
            defer(stack, status, counts[LOW], counts[HIGH], least, values[BASE], values[PRICE])
            return work
        term, effort = examine(packed, incumbents, nodes, level, trust)
        counts[BRANCH] = term
        work += effort
        unseen = counts[COLUMNS] == 0  # terms without columns change the model, though not its fit
        if term == PRUNED:
            level -= 1
            if level == 0:
                return work
            decide(nodes.statuses[level], packed.needs, nodes.counts[level, BRANCH], OUT)
        elif term >= 0 and (work >= budget or stop[0] or level + 1 == len(nodes.counts)):
            suspend(packed, nodes, stack, level)
            at = defer(stack, status, counts[LOW], counts[HIGH], values[RSS] * trust, values[BASE], values[PRICE])
            decide(stack.statuses[at], packed.needs, term, IN)
            return work


@kernel
def suspend(packed: PackedProblem, nodes: Nodes, stack: Stack, deepest: int) -> None:
    """Put on the stack each level's branch with the term out."""
    for level in range(1, deepest + 1):
        counts, vectors, values = nodes.counts[level], nodes.vectors[level], nodes.values[level]
        rise = 0.0
        for j in range(counts[COLUMNS]):
            if nodes.owners[level, j] == counts[BRANCH] and vectors[SHIELD, j] == 0:
                rise = max(rise, vectors[COEFFICIENT, j] ** 2 / vectors[DIAGONAL, j])
        rss = (values[RSS] + rise) * (1 - values[ERROR])
        at = defer(stack, nodes.statuses[level], counts[LOW], counts[HIGH], rss, values[BASE], values[PRICE])
        decide(stack.statuses[at], packed.needs, counts[BRANCH], OUT)
