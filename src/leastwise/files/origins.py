"""Where the bytes come from, and the blocks of raw cells that every format turns them into."""

import glob
import importlib
import io
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import polars as pl

from leastwise.errors import DataError, LeastwiseError, check_choice, suggestion

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Notes = dict[str, bool]  # each sentence, and whether `read` should warn of it

_EXAMPLES = Path(__file__).with_name("examples")
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "lzma"}


@dataclass(frozen=True)
class Request:
    """The columns that a pass needs (None for all), and those that are safe to parse as plain numbers."""

    columns: frozenset[str] | None = None
    plain: dict[str, pl.DataType] = field(default_factory=dict)


@dataclass
class Header:
    """What a file says about its columns. The names are unique."""

    names: list[str]
    unnamed: set[str] = field(default_factory=set)
    row_labels: str | None = None
    repeated: dict[str, str] = field(default_factory=dict)  # from name to message
    notes: Notes = field(default_factory=dict)
    typed: bool = False  # its text is meant as text
    sparse: bool = False  # it may omit a column where that has no values
    semicolons: bool = False


@dataclass
class Block:
    """Consecutive rows of one file, and a function that says where in the file one of them is."""

    cells: pl.DataFrame
    header: Header
    where: Callable[[int], str]
    start: int = 0  # its first row's number in the whole table


@dataclass(frozen=True)
class Origin:
    """A file, or the bytes of a stream that can be read only once."""

    name: str
    source: Path | bytes
    size: int
    modified: int = 0

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed."""
        with io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb") as stream:
            start = stream.read(8)
            stream.seek(0)
            module = next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)
            with importlib.import_module(module).open(stream) if module else stream as content:
                yield content

    def check_unchanged(self) -> None:
        if isinstance(self.source, Path):
            with reading(self.name):
                status = self.source.stat()
            if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
                raise DataError(f"{self.name} has changed since it was opened. Fit the model again.")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the file in whatever error its damage causes: each format's library has errors of its own."""
    try:
        yield
    except (LeastwiseError, MemoryError):
        raise
    except UnicodeError as error:
        raise DataError(f"Cannot decode {name}: {error}. Give its encoding, as in encoding='cp1252'.") from error
    except (Exception, pl.exceptions.PanicException) as error:
        reason = getattr(error, "strerror", None)
        reason = reason or f"it may be damaged or cut off ({str(error).partition(chr(10))[0][:200]})"
        raise DataError(f"Cannot read {name}: {reason}.") from error


def find_origins(path: Paths) -> list[Origin]:
    paths: Sequence[Any] = path if isinstance(path, list | tuple) else [path]
    if not paths or not all(isinstance(one, str | os.PathLike) for one in paths):
        raise LeastwiseError(f"Give a path, a glob or a list of paths, not {repr(path)[:80]}.")
    return [_origin(name) for one in paths for name in _expand(os.fsdecode(one))]


def _expand(name: str) -> list[str]:
    if name == "-" or name.startswith("example:") or os.path.exists(name):
        return [name]
    if re.match(r"\w{2,}://", name):
        raise DataError(f"{name} is a URL. Download the file, and give its path.")
    with reading(name):
        name = os.path.expanduser(name)
        if matches := [match for match in glob.glob(name, recursive=True) if os.path.isfile(match)]:
            return sorted(matches, key=lambda match: re.sub(r"\d+", lambda run: run[0].zfill(30), match))
        if os.path.isdir(name):
            return [name]
        folder, file = os.path.split(name)
        hint = suggestion(file, os.listdir(folder or ".")) if os.path.isdir(folder or ".") else ""
    raise DataError(f"There is no file {name}." + (f" {hint}" if hint.endswith("?") else ""))


def _origin(name: str) -> Origin:
    path = Path(name)
    if name.startswith("example:"):
        example = name.removeprefix("example:")
        check_choice("example", example, [file.stem for file in _EXAMPLES.glob("*.csv")])
        path = _EXAMPLES / f"{example}.csv"
    with reading(name):
        if name == "-":
            data = sys.stdin.buffer.read() if hasattr(sys.stdin, "buffer") else sys.stdin.read().encode()
            return Origin("standard input", data, len(data))
        if path.is_file():
            status = path.stat()
            return Origin(name, path.absolute(), status.st_size, status.st_mtime_ns)
        if path.is_dir():
            raise DataError(f"{name} is a folder. Give a file, or a glob such as {path / '*.parquet'}.")
        data = path.read_bytes()  # a pipe
        return Origin(name, data, len(data))
