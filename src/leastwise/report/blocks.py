"""The pieces of a summary, in plain text, before they become terminal output or HTML."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from leastwise.data.tables import Columns, plain

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class NoteList:
    items: Sequence[str]
    title: str = "Notes"


@dataclass(frozen=True)
class Grid:
    """A table. Its first `labels` columns name the rows; `prose`, if given, has a sentence for each row."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    prose: Sequence[str] = ()


@dataclass(frozen=True)
class Picture:
    """A figure, for pages only."""

    svg: bytes
    caption: str


Block = Heading | Paragraph | NoteList | Grid
Format = Callable[[Any], str]


def number(value: float, digits: int = 4) -> str:
    """At least this many significant digits, in fixed notation unless that is unwieldy."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits - 1}e}"))))
    return f"{value:.{max(digits - 1 - magnitude, 0)}f}" if -4 <= magnitude < 10 else f"{value:.{digits - 1}e}"


def score(value: float) -> str:
    return f"{value:.2f}"


def share(value: float) -> str:
    return f"{value:.4f}"


def p_value(value: float) -> str:
    return "<1e-300" if value < 1e-300 else f"{value:.1e}" if value < 1e-4 else f"{value:.4f}"


def stars(value: float) -> str:
    return next((mark for limit, mark in ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")) if value < limit), "")


def cell(value: Any, form: Format = str) -> str:
    """An empty cell stays empty."""
    return "" if plain(value) is None and not (isinstance(value, float) and math.isinf(value)) else form(value)


def grid(table: Columns, columns: Mapping[str, tuple[str, Format]], labels: int = 1) -> Grid:
    """`columns` gives, for each heading, the table's column and its format."""
    cells = [[cell(value, form) for value in table[name]] for name, form in columns.values()]
    return Grid(list(columns), list(zip(*cells, strict=True)), labels)


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def printable(text: str) -> str:
    """Control characters in users' text are spelt out, so that a terminal does not obey them."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def shortened(text: str, most: int = 60) -> str:
    text = printable(text)
    return text if len(text) <= most else f"{text[: most - 3]}..."
