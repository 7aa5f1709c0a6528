"""Dask frames. Each partition runs the same chunk tasks on a worker, and the results are merged in a tree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any, TypeVar

import dask
import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.errors import DataError
from leastwise.sources.chunk import Chunk, Part, chunk_rows, run, split
from leastwise.sources.memory import PandasSource, pandas_array, with_pandas_input
from leastwise.sources.source import Request, RowTask, Source
from leastwise.sources.tables import Table

T = TypeVar("T")
_BRANCHES = 8


class DaskSource(Source):
    pandas = True
    unordered = True

    def __init__(self, frame: Any) -> None:
        # Categories that Dask does not know may differ between partitions, so they declare no order.
        unknown = [key for key in frame.columns if frame.dtypes[key] == "category" and not frame[key].cat.known]
        self._frame = frame.astype(dict.fromkeys(unknown, "string")) if unknown else frame
        self._keys = {str(key): key for key in frame.columns}
        super().__init__(map(str, frame.columns))

    def _only(self, columns: Sequence[str]) -> Any:
        return self._frame[[self._keys[name] for name in columns or list(self.names)[:1]]]

    @cached_property
    def _starts(self) -> list[int]:
        sizes = dask.compute(*map(dask.delayed(len), self._only(()).to_delayed()))
        return [0, *accumulate(sizes)]

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, Mapping[str, Any]]]:
        for partition in self._only(columns).to_delayed():
            frame = partition.compute()
            yield len(frame), _arrays(frame)

    def head(self, columns: Sequence[str], rows: int) -> Mapping[str, Any]:
        firsts = self._only(columns).map_partitions(lambda frame: frame.head(rows))
        partitions = 1
        while len(found := firsts.partitions[:partitions].compute()) < rows and partitions < firsts.npartitions:
            partitions *= 4
        return _arrays(found.head(rows))

    def text_columns(self) -> list[str]:
        empty = self._frame._meta
        objects = [str(key) for key in empty.columns if empty.dtypes[key] == np.dtype(object)]
        sampled = self.head(objects, 100) if objects else {}
        return PandasSource(empty).text_columns() + PandasSource(type(empty)(sampled)).text_columns()

    def reduce(self, request: Request, task: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        self.check_faults(request)
        partitions = self._only(request.columns).to_delayed()
        starts = self._starts if request.placed else [0] * len(partitions)
        # Dask would search the arguments for its own collections, so the task travels inside the function.
        on_worker = dask.delayed(partial(_reduce_partition, request.columns, task, merge), traverse=False)
        combine = dask.delayed(partial(_combine, merge), traverse=False)
        level = [on_worker(partition, start) for partition, start in zip(partitions, starts, strict=False)]
        while len(level) > 1:
            level = [combine(*level[at : at + _BRANCHES]) for at in range(0, len(level), _BRANCHES)]
        with self.naming_rows(request.placed):
            total: tuple[T, Floats, int] | None = level[0].compute()
        if total is None:
            raise DataError(f"There are no rows in {self.name}.")
        self.verify(request, total[1], total[2])
        return total[0]

    def frames(self, task: RowTask) -> Iterator[pl.DataFrame]:
        for partition in self.lazy_table(task).to_delayed():
            with self.naming_rows():
                yield pl.from_pandas(partition.compute())

    def whole_table(self, task: RowTask) -> Table:
        with self.naming_rows():
            return self.lazy_table(task).compute()

    def lazy_table(self, task: RowTask) -> Table:
        self.reduce(task.request, bool, max)  # only to see that the data is unchanged
        frame = self._frame if task.with_input else self._only(task.request.columns)
        empty = with_pandas_input(frame._meta, task, dict.fromkeys(task.names, np.zeros(0)))
        return frame.map_partitions(_PartitionTable(task, self._starts), meta=empty)


class _PartitionTable:
    def __init__(self, task: RowTask, starts: list[int]) -> None:
        self.task, self.starts = task, starts

    def __call__(self, frame: Any, partition_info: Any = None) -> Any:
        task, start = self.task, self.starts[partition_info["number"]]
        pieces = [piece for piece, _, _ in _run_chunks(task.request.columns, task.compute, frame, start)]
        made = {name: np.concatenate([np.zeros(0), *(piece[name] for piece in pieces)]) for name in task.names}
        return with_pandas_input(frame, task, made)


def _arrays(frame: Any) -> dict[str, Any]:
    return {str(key): pandas_array(series) for key, series in frame.items()}


def _run_chunks(
    columns: Sequence[str], task: Callable[[Chunk], T], frame: Any, start: int
) -> Iterator[tuple[T, Floats, int]]:
    for part in split(Part(0, len(frame), _arrays(frame)), chunk_rows(len(columns))) if len(frame) else ():
        yield *run(task, columns, True, part, start), part.size


def _reduce_partition(
    columns: Sequence[str], task: Callable[[Chunk], T], merge: Callable[[T, T], T], frame: Any, start: int
) -> tuple[T, Floats, int] | None:
    return reduce(partial(_combine, merge), _run_chunks(columns, task, frame, start), None)


def _combine(merge: Callable[[T, T], T], *results: tuple[T, Floats, int] | None) -> tuple[T, Floats, int] | None:
    present = [result for result in results if result is not None]
    return reduce(lambda a, b: (merge(a[0], b[0]), a[1] + b[1], a[2] + b[2]), present) if present else None
