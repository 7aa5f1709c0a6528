"""The kernels as machine code, by way of Numba. Nothing else in the search imports it."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba

from leastwise.algorithms.subsets import simd
from leastwise.algorithms.subsets.native.linking import EntryPipeline

_OPTIONS = {"nogil": True, "no_cfunc_wrapper": True, "_nrt": False, "pipeline_class": EntryPipeline}
_kernel: Callable[..., Any]  # each entry has its own


def _entry(*arguments: Any) -> Any:
    return _kernel(*arguments)  # noqa: F821


def fingerprint() -> str:
    """Of all that is compiled in: the kernels' source, and every number that they read, wherever it is defined.

    Numba's cache notices a change only in the called function's own file, so the name has to vouch for the rest.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(simd.__file__).parent.rglob("*.py")))
    read = [function.__globals__.get(name) for function, _ in simd.KERNELS for name in function.__code__.co_names]
    constants = repr([value for value in read if isinstance(value, int | float)])
    return hashlib.sha256(sources + constants.encode()).hexdigest()[:12]


@cache
def compiled(function: Callable[..., Any]) -> Any:
    """A kernel that compiles on its first call, or loads from the cache, and releases the interpreter's lock."""
    twin = FunctionType(_entry.__code__, {"__name__": __name__, "_kernel": function})
    twin.__qualname__ = f"{function.__name__}_{fingerprint()}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(twin)
    except RuntimeError:  # no folder is writable
        return numba.njit(**_OPTIONS)(twin)


def is_cached(function: Callable[..., Any]) -> bool:
    """Whether an earlier process has left the compiled code on disk."""
    dispatcher = compiled(function)
    folder = dispatcher.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*.{dispatcher.py_func.__qualname__}-*.nbi"))
