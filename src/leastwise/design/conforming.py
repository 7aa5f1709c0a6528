"""New data in the units of the fit: a date counts in days and a datetime in seconds, and they must not mix."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.errors import DataError
from leastwise.sources.chunk import Chunk
from leastwise.sources.columns import SECONDS, Coded, gaps_in

_MOMENTS = ("date", "datetime")


def times_of(chunk: Chunk) -> dict[str, Any]:
    """What a model must remember of its columns' types, in a form that JSON can hold."""
    return {name: kind for name, kind in chunk.kinds.items() if kind in SECONDS}


def conformed(chunk: Chunk, times: dict[str, Any]) -> Chunk:
    """`times` gives the kind of each column that held times in the fit."""
    columns, kinds = dict(chunk.columns), dict(chunk.kinds)
    for name, values in chunk.columns.items():
        wanted, given = times.get(name), kinds[name]
        if wanted == given or not (wanted or given in SECONDS) or gaps_in(values).all():
            continue
        if wanted not in _MOMENTS or given not in (*_MOMENTS, "text"):
            raise DataError(f"Each value of {name} was a {wanted or 'number'} in the fit, but is a {given} here.")
        assert wanted is not None
        seconds = _parsed(name, values) if isinstance(values, Coded) else values * SECONDS[given]
        columns[name], kinds[name] = seconds / SECONDS[wanted], wanted
    return replace(chunk, columns=columns, kinds=kinds)


def _parsed(name: str, texts: Coded) -> Floats:
    try:
        seconds: Floats = texts.lookup([seconds_at(label) for label in texts.labels], np.nan)
    except ValueError as error:
        raise DataError(f"Write each {name} as year-month-day, such as '2024-01-31'. {error}.") from None
    return seconds


def seconds_at(text: str) -> float:
    """An ISO date or time as seconds since 1970; in UTC unless it has a zone."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
