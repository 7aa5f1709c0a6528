"""Dates, times and durations on one footing: a date counts in days, the others in seconds, and some have a zone."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from leastwise.data.columns import distinct
from leastwise.data.types import MOMENTS, NUMBER, SECONDS, ColumnType, zone_called
from leastwise.numerics.arrays import Floats

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_OFFSET_STEP = 900  # seconds: clocks change on a quarter of an hour


def in_common(types: Sequence[ColumnType]) -> list[ColumnType]:
    """The types that these take in one sum or comparison: seconds if any has seconds, and the first zone."""
    zone = next((of.zone for of in types if of.zone), None)
    if not any(of.kind in ("datetime", "duration") for of in types):
        return list(types)
    moment, span = ColumnType("datetime", zone), ColumnType("duration")
    return [moment if of.kind in MOMENTS else span if of.kind in SECONDS else of for of in types]


def type_of_sum(left: ColumnType, sign: str, right: ColumnType) -> ColumnType:
    left, right = in_common((left, right))
    if right.kind in MOMENTS and left.kind in MOMENTS:
        return span_of(left) if sign == "-" else NUMBER
    if right.kind in MOMENTS:
        return right if sign == "+" else span_of(right)
    return left if left.kind in SECONDS else right if right.kind in SECONDS else NUMBER


def span_of(of: ColumnType) -> ColumnType:
    """The type of a distance between such values."""
    return NUMBER if of.kind not in SECONDS else ColumnType("duration" if SECONDS[of.kind] == 1 else "days")


def converted(values: Floats, given: ColumnType, wanted: ColumnType) -> Floats:
    """A date, or a time without a zone, is what the clocks show in the zone of the other."""
    if given == wanted or given.kind not in SECONDS:
        return values
    seconds = values * SECONDS[given.kind]
    if wanted.zone and not given.zone:
        seconds = seconds - _offsets(seconds, wanted.zone, on_the_clock=True)
    elif given.zone and wanted.kind == "date":
        seconds = seconds + _offsets(seconds, given.zone, on_the_clock=False)
    return seconds / SECONDS[wanted.kind]


def _offsets(seconds: Floats, zone: str, on_the_clock: bool) -> Floats:
    codes, steps = distinct(np.floor(seconds / _OFFSET_STEP))
    local = zone_called(zone)
    moments = (_EPOCH + timedelta(seconds=step * _OFFSET_STEP) for step in steps.tolist())
    zoned = (moment.replace(tzinfo=local) if on_the_clock else moment.astimezone(local) for moment in moments)
    offsets: Floats = np.array([*((moment.utcoffset() or timedelta()).total_seconds() for moment in zoned), 0])[codes]
    return offsets


def parsed(text: str, wanted: ColumnType) -> float:
    """An ISO date or time, in the units and (unless it states its own) the zone of this type."""
    moment = datetime.fromisoformat(text)
    if not moment.tzinfo or wanted.kind == "date":
        moment = moment.replace(tzinfo=zone_called(wanted.zone))
    return moment.timestamp() / SECONDS[wanted.kind]
