"""The order in which moves are tried, until none lowers the cost."""

from collections.abc import Iterable
from itertools import islice

from leastwise.selection.discovery.rewriting import pooling, rewritings
from leastwise.selection.discovery.screening import Screen
from leastwise.selection.discovery.walk import Move, Offer, Walk

_SHORTLIST = 5
_TIE = 1e-4


def descend(walk: Walk, interactions: bool) -> Walk:
    descent = _Descent(walk, interactions)
    while descent.round():
        pass
    for name, shapes in walk.catalogue.shapes.items():
        while shapes[-1].levels and (offer := walk.offer(pooling(walk, name))):
            walk.take(offer)
    return walk


class _Descent:
    def __init__(self, walk: Walk, interactions: bool) -> None:
        self._walk, self._screen, self._interactions = walk, Screen(walk), interactions
        self._refused: set[Move] = set()  # in this round

    def round(self) -> bool:
        """Whether any move was made."""
        walk, screen, before = self._walk, self._screen, len(self._walk.steps)
        self._refused.clear()
        while self._grow() or self._grow():  # a second shortlist, once the first is refused
            while self._take_best(self._shortlist(screen.removals())):
                pass
        while self._take_best(self._shortlist(screen.removals())) or self._take_best(self._shortlist(screen.swaps())):
            pass
        for name in walk.catalogue.shapes:
            self._take_best(rewritings(walk, name))
        for term in walk.catalogue.written:
            if len(term) > 1:
                self._take_best([walk.adding(*term)])
        if self._interactions and len(walk.steps) == before:
            self._take_best(self._shortlist(screen.pure_products()))
        return len(walk.steps) > before

    def _grow(self) -> bool:
        if len(self._walk.model) >= self._walk.max_terms:
            return False
        products = self._shortlist(self._screen.products()) if self._interactions else []
        return self._take_best(self._shortlist(self._screen.additions()) + products)

    def _shortlist(self, moves: Iterable[Move]) -> list[Move]:
        return list(islice((move for move in moves if move not in self._refused), _SHORTLIST))

    def _take_best(self, moves: Iterable[Move]) -> bool:
        best: Offer | None = None
        for move in dict.fromkeys(moves):
            if (offer := self._walk.offer(move)) is None or not offer.cost < self._walk.cost - _TIE:
                self._refused.add(move)
            elif best is None or offer.cost < best.cost - _TIE:
                best = offer
        if best:
            self._screen.follow(best.exchange, self._walk.take(best))
        return best is not None
