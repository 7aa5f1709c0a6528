"""Chunks on several threads. NumPy releases the interpreter's lock, and BLAS is held to one thread a chunk."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from leastwise.errors import LeastwiseError

A = TypeVar("A")
T = TypeVar("T")

# More threads than this would mostly queue for the interpreter's lock, and each holds a chunk.
_MOST_THREADS = 4
_POLARS_THREADS = ("polars", "async-executor", "tokio")
_limiting = threading.Lock()


@dataclass
class _Fork:
    polars_started: bool = False
    stranded: bool = False

    def before(self) -> None:
        names = []
        for path in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):  # the thread has just ended
                names.append(path.read_text(errors="replace"))
        # Only Linux lists a process's threads.
        self.polars_started = not names or any(name.startswith(_POLARS_THREADS) for name in names)

    def in_child(self) -> None:
        self.stranded |= self.polars_started


_fork = _Fork()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_fork.before, after_in_child=_fork.in_child)


def check_polars_usable() -> None:
    """A forked process lacks the threads that Polars had started, and would wait for them for ever."""
    if _fork.stranded:
        raise LeastwiseError(
            "This process was forked after Polars had started its threads, so it would hang. Start workers with "
            'multiprocessing.get_context("spawn").'
        )


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas(wanted: bool = True) -> Iterator[None]:
    """Also for loops that alternate NumPy and SciPy: each has its own BLAS, whose idle threads spin."""
    # The limit is process-wide: were two callers to set and restore it, the later would restore it to one.
    if not wanted or not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _limiting.release()


def in_order(function: Callable[[A], T], items: Iterable[A]) -> Iterator[T]:
    """`map`, on threads, reading only a few items ahead."""
    items = iter(items)
    head = list(islice(items, 2))
    if len(head) < 2:
        yield from map(function, head)
        return
    threads = min(cores(), _MOST_THREADS)
    running: deque[Future[T]] = deque()
    with single_threaded_blas(), ThreadPoolExecutor(threads) as pool:
        for item in chain((head.pop(0) for _ in range(2)), items):
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def in_rounds(function: Callable[[A], T], items: Iterable[A]) -> Iterator[T]:
    """`in_order` for a reader who may stop at any result: between rounds, no thread runs and BLAS is free."""
    items = iter(items)
    while results := list(in_order(function, islice(items, min(cores(), _MOST_THREADS)))):
        yield from results
