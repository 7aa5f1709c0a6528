"""Chunks on several threads. NumPy releases the interpreter's lock, and BLAS is held to one thread a chunk."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

A = TypeVar("A")
T = TypeVar("T")

# More threads than this would mostly queue for the interpreter's lock, and each holds a chunk.
_MOST_THREADS = 4
_limiting = threading.Lock()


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
