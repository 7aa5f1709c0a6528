"""Dask frames. Each partition runs the same chunk tasks on a worker, and the results are merged in a tree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

import dask
import numpy as np
import polars as pl
from dask.callbacks import Callback

from leastwise.core.arrays import Floats
from leastwise.errors import DataError, LeastwiseError
from leastwise.files import FileTable, ReadOptions, open_table
from leastwise.progress import Progress
from leastwise.sources.chunk import Chunk, Part, chunk_rows, run, split
from leastwise.sources.memory import PandasSource, pandas_array, polars_series, with_pandas_input
from leastwise.sources.source import Request, RowTask, Source
from leastwise.sources.streams import FileSource
from leastwise.sources.tables import Table

T = TypeVar("T")
_Result = tuple[T, Floats, int]  # with the checksums, and the number of rows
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
        with self.naming_rows(request.placed), _failures_named():
            total = _in_a_tree(list(map(on_worker, partitions, starts)), partial(_combine, merge))
        if total is None:
            raise DataError(f"There are no rows in {self.name}.")
        self.verify(request, total[1], total[2])
        result: T = total[0]
        return result

    def frames(self, task: RowTask) -> Iterator[pl.DataFrame]:
        for partition in self.lazy_table(task).to_delayed():
            with self.naming_rows():
                yield pl.DataFrame([polars_series(str(key), series) for key, series in partition.compute().items()])

    def whole_table(self, task: RowTask) -> Table:
        with self.naming_rows():
            return self.lazy_table(task).compute()

    def lazy_table(self, task: RowTask) -> Table:
        self.reduce(task.request, bool, max)  # only to see that the data is unchanged
        frame = self._frame if task.with_input else self._only([*dict.fromkeys([*task.keep, *task.request.columns])])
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


def _run_chunks(columns: Sequence[str], task: Callable[[Chunk], T], frame: Any, start: int) -> Iterator[_Result[T]]:
    for part in split(Part(0, len(frame), _arrays(frame)), chunk_rows(len(columns))) if len(frame) else ():
        yield *run(task, columns, True, part, start), part.size


def _reduce_partition(
    columns: Sequence[str], task: Callable[[Chunk], T], merge: Callable[[T, T], T], frame: Any, start: int
) -> _Result[T] | None:
    total = None
    for result in _run_chunks(columns, task, frame, start):
        total = _combine(merge, total, result)
    return total


def _combine(merge: Callable[[T, T], T], first: _Result[T] | None, second: _Result[T] | None) -> _Result[T] | None:
    if first is None or second is None:
        return first or second
    return merge(first[0], second[0]), first[1] + second[1], first[2] + second[2]


def _in_a_tree(level: list[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """Merge delayed results in order, on the workers."""
    sizes = list(map(dask.delayed(_rows_in), level))
    combine = dask.delayed(partial(reduce, merge), traverse=False)
    while len(level) > 1:
        level = [combine(level[at : at + _BRANCHES]) for at in range(0, len(level), _BRANCHES)]
    with Progress("Reading", None, "rows") as progress:
        return _computed(level[0], sizes, progress)


def _rows_in(result: _Result[Any] | None) -> int:
    return result[2] if result else 0


def _computed(total: Any, sizes: list[Any], progress: Progress) -> Any:
    """Compute the total with whichever scheduler is active, reporting the sizes as they come in."""
    rows, keys = 0, {size.key for size in sizes}

    def count(key: object, size: int, *_: object) -> None:
        nonlocal rows
        if key in keys:
            rows += size
            progress.update(rows)

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if client is None:
        with Callback(posttask=count):
            return dask.compute(total, *sizes)[0]
    from distributed import as_completed

    whole, *parts = client.compute([total, *sizes])
    for part, size in as_completed(parts, with_results=True):
        count(part.key, size)
    return whole.result()


@contextmanager
def _failures_named() -> Iterator[None]:
    try:
        yield
    except LeastwiseError:
        raise
    except (OSError, ValueError) as error:
        raise DataError(f"Dask could not read a partition: {str(error).strip().splitlines()[0]}") from error


class ClusterFiles(FileSource):
    """Files that the active Dask client's workers read, one to a task, each with the usual reader."""

    def __init__(self, table: FileTable, options: ReadOptions) -> None:
        super().__init__(table)
        self._openers = [partial(_FileAmongOthers, path.resolve(), options) for path in table.paths]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(dask.compute(*(dask.delayed(_count, traverse=False)(each) for each in self._openers)))]

    def reduce(self, request: Request, task: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        self.check_faults(request)
        self._table.check_unchanged()
        starts = self._starts if request.placed else [0] * len(self._openers)
        on_worker = dask.delayed(partial(_reduce_file, request, task, merge), traverse=False)
        total: _Result[T] = _in_a_tree(list(map(on_worker, self._openers, starts)), partial(_combine, merge))
        self.size = total[2]
        return total[0]


class _FileAmongOthers(FileSource):
    def __init__(self, path: Path, options: ReadOptions, start: int = 0) -> None:
        super().__init__(open_table(path, options))
        self.start = start

    def locate(self, row: int) -> str:
        return super().locate(row - self.start)


def _count(opener: Callable[[], Source]) -> int:
    return opener().count()


def _reduce_file(
    request: Request,
    task: Callable[[Chunk], T],
    merge: Callable[[T, T], T],
    opener: Callable[[int], Source],
    start: int,
) -> _Result[T]:
    source = opener(start)
    for name in request.columns:
        source.require(name, f"the model in {source.name}")
    result = source.reduce(request, lambda chunk: task(replace(chunk, start=start + chunk.start)), merge)
    return result, np.zeros(0), source.count()
