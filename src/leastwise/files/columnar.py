"""Parquet and Arrow IPC files."""

import base64
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import polars as pl

from leastwise.files.arrow import Declared
from leastwise.files.options import ReadOptions
from leastwise.files.origins import Block, Header, Origin, Request, row_of

_WINDOW_BYTES = 256 << 20


def columnar_blocks(kind: str, origin: Origin, options: ReadOptions, request: Request) -> Iterator[Block]:
    source = origin.unpacked()
    if kind == "parquet":
        query = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        stored = pl.read_parquet_metadata(source)
        metadata = stored.get("pandas", "").encode() or base64.b64decode(stored.get("ARROW:schema", ""))
    else:
        is_stream = kind == "stream"
        query = (
            pl.read_ipc_stream(source).lazy() if is_stream else pl.scan_ipc(source, glob=False, hive_partitioning=False)
        )
        with origin.open() as stream:  # the schema comes first, after its length
            metadata = stream.read(int.from_bytes(stream.read(8 if is_stream else 16)[-4:], "little") % (1 << 26))
    schema = query.collect_schema()
    names = schema.names()
    declared = Declared.by_pandas(names, metadata)
    if b"_PL_CATEGORICAL" not in metadata:
        declared.levels |= {name: [] for name in names if schema[name] == pl.Categorical}
    header = Header(names, index=declared.index, unordered=declared.unordered, typed=True)
    factors = [name for name in declared.levels if request.wants(name)]
    if factors and find_spec("pyarrow"):
        declared.add_dictionaries(_first_rows(kind, source, factors))
    elif factors:
        _lacking_pyarrow(factors, header, described=b"pandas_type" in metadata)
    wanted = [j for j, name in enumerate(names) if request.wants(name)] or [0]
    offset = 0
    for cells in in_windows(query.select(pl.nth(wanted)), len(wanted), request.columns is None):
        if factors:
            cells = pl.DataFrame([declared.apply(column) for column in cells])
        yield Block(cells, header, partial(row_of, origin.name, offset))
        offset += len(cells)


def _first_rows(kind: str, source: Any, factors: list[str]) -> Any:
    """Some rows with their dictionaries, which Polars does not give."""
    import pyarrow.ipc
    import pyarrow.parquet

    with pyarrow.BufferReader(source) if isinstance(source, bytes) else pyarrow.OSFile(str(source)) as stream:
        if kind == "parquet":
            file = pyarrow.parquet.ParquetFile(stream, read_dictionary=factors)
            return file.read_row_groups(range(min(file.num_row_groups, 1)), columns=factors)
        if kind == "stream":
            return pyarrow.ipc.open_stream(stream).read_all().select(factors)
        file = pyarrow.ipc.open_file(stream)
        return (file.get_batch(0) if file.num_record_batches else file.read_all()).select(factors)


def _lacking_pyarrow(factors: list[str], header: Header, described: bool) -> None:
    for name in factors:
        message = f"The order of the levels of {name} can be read only with pyarrow: pip install pyarrow."
        if described and name not in header.unordered:
            header.unusable[name] = message
        else:
            header.unordered.add(name)
            header.notes[f"{message} They were sorted."] = True


def in_windows(scan: pl.LazyFrame, width: int, peek: bool = False) -> Iterator[pl.DataFrame]:
    """A plain scan's batches. Left to itself, Polars reads several row groups ahead, however large they are.

    With `peek`, the first is small, for a caller that may want no more.
    """
    rows = 1 << (_WINDOW_BYTES // (8 * width)).bit_length() - 1  # row groups are often powers of two
    yield (head := scan.head(end := rows // 128 * peek).collect())
    offset = len(head)
    while offset == end:
        end = (offset // rows + 1) * rows
        for cells in scan.slice(offset, end - offset).collect_batches():
            yield cells
            offset += len(cells)
