"""Which rows a model uses, and the count of why others were left out."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from leastwise.core.arrays import Bools, Floats
from leastwise.design.evaluation import Evaluator
from leastwise.design.frame import Frame
from leastwise.errors import DataError, counted, listed
from leastwise.formula.syntax import Node
from leastwise.sources.chunk import BadRow, Chunk
from leastwise.sources.columns import Coded, Column, gaps_in, take, to_column
from leastwise.sources.memory import from_dict
from leastwise.sources.source import Request, Source

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Values:
    """One value a row, such as a weight or a fold: a column of the data, or a sequence beside it."""

    name: str
    given: Column | None = None

    @classmethod
    def of(cls, given: Any, source: Source, role: str) -> "Values":
        if isinstance(given, str):
            return cls(source.require(given, role))
        if not hasattr(given, "__len__"):
            raise DataError(f"Give {role} as a column's name, or as a sequence with one value for each row.")
        given = source.aligned(given, role)
        if len(given) != source.count():
            raise DataError(f"There are {len(given)} values for {role}, but {source.count()} rows. Give one a row.")
        holder = from_dict({role: given})
        holder.check_faults(Request((role,)))
        values = to_column(next(holder.batches([role]))[1][role], role)
        return cls(role, take(values, np.arange(len(given))))  # a copy, which later edits do not reach

    @property
    def columns(self) -> list[str]:
        return [self.name] if self.given is None else []

    @property
    def identity(self) -> str | bytes:
        """Equal for the same column, or for equal sequences."""
        if self.given is None:
            return self.name
        return (self.given.codes if isinstance(self.given, Coded) else self.given).tobytes()

    def on(self, chunk: Chunk) -> Column:
        if self.given is None:
            return chunk.columns[self.name]
        return take(self.given, slice(chunk.start, chunk.start + chunk.size))

    def within(self, frame: Frame) -> Column:
        return self.on(frame.chunk) if frame.index is None else take(self.on(frame.chunk), frame.index)


Side = Callable[[Chunk], Bools]  # which rows lie on one side of a holdout, by their positions


class Condition(Protocol):
    @property
    def nodes(self) -> tuple[Node, ...]: ...

    @property
    def placed(self) -> bool: ...

    def __call__(self, chunk: Chunk) -> Bools: ...


@dataclass(frozen=True)
class Tally:
    rows: int = 0
    used: int = 0
    excluded: int = 0
    weightless: int = 0
    gaps: dict[str, int] = field(default_factory=dict)
    log_weights: float = 0.0
    set_aside: int = 0  # complete, but on the other side of a holdout

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows,
            self.used + other.used,
            self.excluded + other.excluded,
            self.weightless + other.weightless,
            dict(Counter(self.gaps) + Counter(other.gaps)),
            self.log_weights + other.log_weights,
            self.set_aside + other.set_aside,
        )

    def notes(self) -> list[str]:
        notes = []
        if self.excluded:
            notes.append(f"{_were(self.excluded)} left out by the subset.")
        if self.gaps:
            incomplete = self.rows - self.used - self.excluded - self.weightless - self.set_aside
            causes = listed(f"{name} ({count})" for name, count in Counter(self.gaps).most_common())
            notes.append(f"{_were(incomplete)} left out for missing values in {causes}.")
        if self.weightless:
            notes.append(f"{_were(self.weightless)} left out for having weight 0.")
        if self.set_aside:
            notes.append(f"{_were(self.set_aside)} set aside by the holdout.")
        return notes

    def check_any(self) -> None:
        if not self.used:
            advice = (
                "Drop the columns with most gaps from the formula." if self.gaps else "Check the subset and weights."
            )
            raise DataError(" ".join(["No rows are left to use.", *self.notes(), advice]))


def _were(rows: int) -> str:
    return f"{counted(rows, 'row')} {'was' if rows == 1 else 'were'}"


@dataclass(frozen=True)
class Sieve:
    """The rule for using a row. It holds no data, so it can travel to a worker."""

    needs: dict[str, Node] = field(default_factory=dict)  # what must be present, by its text
    weights: Values | None = None
    conditions: tuple[Condition, ...] = ()
    as_text: frozenset[str] = frozenset()
    side: Side | None = None

    def needing(self, nodes: Iterable[Node]) -> "Sieve":
        needs, as_text, plain = dict(self.needs), set(self.as_text), set()
        for node in nodes:
            if node.kind == "name":
                needs[node.text] = node
                plain.add(node.value)
                continue
            needs.update((need.text, need) for need in _needs_of(node))
            wrapped = [call.arguments[0] for call in node.walk() if call.calls("factor")]
            for inner in node.walk():
                if inner.kind == "name":
                    (as_text if inner in wrapped else plain).add(inner.value)
        return Sieve(needs, self.weights, self.conditions, frozenset(as_text - plain), self.side)

    def request(self, also: Iterable[Values] = (), placed: bool = False) -> Request:
        nodes = [*self.needs.values(), *(node for condition in self.conditions for node in condition.nodes)]
        values = [*also, self.weights] if self.weights else list(also)
        users: list[Node | Values] = [*nodes, *values]
        names = dict.fromkeys(name for user in users for name in user.columns)
        placed = (
            placed
            or bool(self.side)
            or any(rule.placed for rule in self.conditions)
            or any(not value.columns for value in values)
        )
        labels = {value.name for value in also if value.name not in self.needs}
        return Request(tuple(names), self.as_text | labels, placed)

    def apply(self, chunk: Chunk) -> tuple[Frame, Tally]:
        if not (chunk.flawed or self.conditions or self.weights or self.side):
            return Frame(chunk), Tally(chunk.size, chunk.size)
        wanted = np.ones(chunk.size, dtype=bool)
        for condition in self.conditions:
            wanted &= condition(chunk)
        flawed = {text: node for text, node in self.needs.items() if not chunk.flawed.isdisjoint(node.columns)}
        gaps = {text: _gaps(node, chunk) for text, node in flawed.items()}
        if self.weights:
            gaps[self.weights.name] = gaps_in(self.weights.on(chunk))
        used = wanted.copy()
        for gap in gaps.values():
            used &= ~gap
        counts = {text: count for text, gap in gaps.items() if (count := int(np.count_nonzero(gap & wanted)))}
        frame = Frame(chunk, None if used.all() else used.nonzero()[0])
        complete = frame.size
        if self.weights:
            frame.weights = _checked_weights(self.weights, frame)
            if not frame.weights.all():
                frame = frame.narrowed(frame.weights.nonzero()[0])
        weighty = frame.size
        if self.side:
            frame = frame.narrowed(self.side(chunk)[frame.rows - chunk.start].nonzero()[0])
        excluded = chunk.size - int(np.count_nonzero(wanted))
        log_weights = 0.0 if frame.weights is None else float(np.log(frame.weights).sum())
        return frame, Tally(
            chunk.size, frame.size, excluded, complete - weighty, counts, log_weights, weighty - frame.size
        )


def learns(node: Node) -> bool:
    return node.calls("mean", "sd", "scale", "poly", "ns", "bs") and not node.options.get("raw")


def _needs_of(node: Node) -> list[Node]:
    """Its columns, except that ifelse, & and | can have a value where one of their inputs has none."""
    forgiving = node.calls("ifelse") or (node.kind == "binary" and node.value in ("&", "|"))
    if node.kind == "name" or (forgiving and not any(map(learns, node.walk()))):
        return [node]
    return [need for argument in node.arguments for need in _needs_of(argument)]


def _gaps(node: Node, chunk: Chunk) -> Bools:
    gaps: Bools = np.logical_or.reduce([gaps_in(chunk.columns[name]) for name in node.columns])
    return gaps if node.kind == "name" else gaps & gaps_in(Evaluator(Frame(chunk), {}).value(node))


def _checked_weights(values: Values, frame: Frame) -> Floats:
    weights = values.within(frame)
    if isinstance(weights, Coded):
        if not weights.is_truth:
            raise DataError(f"Weights must be numbers, but {values.name!r} holds text.")
        weights = weights.codes.astype(float)
    if (bad := (weights < 0) | np.isinf(weights)).any():
        place = int(bad.argmax())
        fault = "negative" if weights[place] < 0 else "infinite"
        raise BadRow(
            f"The weight ({values.name}) is {fault} in ",
            int(frame.rows[place]),
            ". Weights must be 0 or more.",
        )
    return weights


@dataclass(frozen=True)
class Rows:
    source: Source
    sieve: Sieve = field(default_factory=Sieve)

    def needing(self, nodes: Iterable[Node]) -> "Rows":
        return Rows(self.source, self.sieve.needing(nodes))

    def where(self, condition: Condition) -> "Rows":
        return Rows(self.source, replace(self.sieve, conditions=(*self.sieve.conditions, condition)))

    def on_side(self, side: Side) -> "Rows":
        return Rows(self.source, replace(self.sieve, side=side))

    def exceed(self, count: int) -> bool:
        """Whether more than this many rows are used. It reads no further than it must."""
        if self.source.size is not None and self.source.size <= count:
            return False
        try:
            return self.tallied(operator.attrgetter("size"), partial(_add_up_to, count))[1].used > count
        except _Enough:
            return True

    def tallied(
        self,
        task: Callable[[Frame], T],
        merge: Callable[[T, T], T],
        also: Iterable[Values] = (),
        placed: bool = False,
    ) -> tuple[T, Tally]:
        """Run a task on the used rows of every chunk that has some, and merge the results in order."""
        request = self.sieve.request(tuple(also), placed)
        result, tally = self.source.reduce(request, partial(_sift, self.sieve, task), partial(_join, merge))
        tally.check_any()
        return result[0], tally

    def reduce(
        self,
        task: Callable[[Frame], T],
        merge: Callable[[T, T], T],
        also: Iterable[Values] = (),
        placed: bool = False,
    ) -> T:
        return self.tallied(task, merge, also, placed)[0]


class _Enough(Exception):
    pass


def _add_up_to(limit: int, first: int, second: int) -> int:
    if first + second > limit:
        raise _Enough
    return first + second


def _sift(sieve: Sieve, task: Callable[[Frame], T], chunk: Chunk) -> tuple[list[T], Tally]:
    frame, tally = sieve.apply(chunk)
    return [task(frame)] if frame.size else [], tally


def _join(
    merge: Callable[[T, T], T], first: tuple[list[T], Tally], second: tuple[list[T], Tally]
) -> tuple[list[T], Tally]:
    both = first[0] + second[0]
    return [merge(*both)] if len(both) > 1 else both, first[1] + second[1]
