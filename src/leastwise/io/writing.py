"""Writing files so that a failure leaves the old file, or none, and never half of a new one."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from leastwise.errors import LeastwiseError, check_choice
from leastwise.io.spellings import FORMULA

Target = str | os.PathLike[str]

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@contextmanager
def write_atomically(path: Target, inputs: Iterable[Target] = ()) -> Iterator[Path]:
    """Give a temporary path to write to, which replaces `path` if nothing goes wrong."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    # The suffix is kept for writers that choose a format by it.
    temporary = target.parent / f".{target.stem[:40]}.{secrets.token_hex(4)}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            raise LeastwiseError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
        if target.exists() and any(os.path.exists(one) and target.samefile(one) for one in inputs):
            raise LeastwiseError(f"Cannot write {path}: it is also the input. Choose another name.")
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)  # the old file may be private
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        reason = (error.strerror or error) if target.parent.is_dir() else "its folder does not exist"
        raise LeastwiseError(f"Cannot write {path}: {reason}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_table(batches: Iterable[pl.DataFrame], path: Target, inputs: Iterable[Target] = ()) -> None:
    """Write batches as they come to a .csv, .tsv or .parquet file; "-" is CSV on standard output."""
    if path == "-":
        _print_csv(batches)
        return
    suffix = Path(path).suffix.lower()
    check_choice("output format", suffix, (".csv", ".tsv", ".parquet"))
    with write_atomically(path, inputs) as temporary:
        if suffix == ".parquet":
            _write_parquet(iter(batches), temporary)
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                _write_text(batches, "\t" if suffix == ".tsv" else ",", file.write)


def _print_csv(batches: Iterable[pl.DataFrame]) -> None:
    binary = getattr(sys.stdout, "buffer", None)  # UTF-8 whatever the locale

    def write(text: str) -> None:
        try:
            sys.stdout.flush()
            binary.write(text.encode()) if binary else sys.stdout.write(text)
            sys.stdout.flush()
        except BrokenPipeError:
            raise  # the reader has had enough, which is no failure
        except OSError as error:
            with suppress(OSError):
                sys.stdout.close()  # or Python tries the same bytes again as it exits
            raise LeastwiseError(f"Cannot write to standard output: {error.strerror or error}.") from error

    _write_text(batches, ",", write)


def _defused(text: pl.Series) -> pl.Series:
    """An apostrophe before whatever a spreadsheet would run as a formula."""
    text = text.cast(pl.String)
    risky = text.str.contains(f"^{FORMULA}") & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text).alias(text.name)


def _write_text(batches: Iterable[pl.DataFrame], separator: str, write: Callable[[str], object]) -> None:
    for number, batch in enumerate(batches):
        if number == 0:
            names = _defused(pl.Series(batch.columns)).to_frame().transpose()
            write(names.write_csv(include_header=False, separator=separator))
        try:
            cells = pl.DataFrame([_writable(column) for column in batch])
            # In a table of one column, an empty cell would be a blank line, which readers skip.
            gap = '""' if cells.width == 1 else ""
            write(cells.write_csv(include_header=False, separator=separator, null_value=gap))
        except pl.exceptions.PolarsError as error:
            raise LeastwiseError(f"Cannot write this table as text ({error}). Write Parquet.") from error


def _writable(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    return _defused(column) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column


def _write_parquet(batches: Iterator[pl.DataFrame], path: Path) -> None:
    first = next(batches, pl.DataFrame())
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from chain([first], batches)
        except BaseException as error:  # Polars would wrap it in an error of its own
            failures.append(error)

    try:
        register_io_source(source, schema=first.schema).sink_parquet(path)
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error)) from error
    if failures:
        raise failures[0]
