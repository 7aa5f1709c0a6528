"""The errors that users see, and the wording that their messages share."""

import difflib
import importlib
from collections.abc import Iterable
from numbers import Integral, Real
from types import ModuleType


class LeastwiseError(ValueError):
    """A bad argument, and the base of every error that leastwise raises.

    >>> try:
    ...     lw.step("body_mass_g ~ .", "example:penguins", direction="up")
    ... except lw.LeastwiseError as error:
    ...     print(error)
    Unknown direction 'up'. Choose from both, backward and forward.
    """


class FormulaError(LeastwiseError):
    """A formula that cannot be read, or that names something unknown.

    >>> try:
    ...     lw.lm("body_mass_g ~ specie", "example:penguins")
    ... except lw.FormulaError as error:
    ...     print(str(error).splitlines()[0])
    There is no column 'specie'. Did you mean 'species'?
    """


class DataError(LeastwiseError):
    """Data that cannot be read or used.

    >>> try:
    ...     lw.lm("y ~ log(x)", {"y": [1, 2, 4], "x": [1, 0, 2]})
    ... except lw.DataError as error:
    ...     print(str(error).split(".")[0])
    log(x) has no finite value in row 1, where x is 0
    """


def listed(items: Iterable[object], most: int = 8) -> str:
    """'a, b and c', cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    """'1 row', '2 rows'."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def suggestion(word: object, known: Iterable[str]) -> str:
    """A sentence that gives the nearest of the known names, or else lists them."""
    by_lower_case = {name.lower(): name for name in known}
    for nearest in difflib.get_close_matches(str(word).lower()[:200], by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest]!r}?"
    return f"Choose from {listed(by_lower_case.values(), 12)}." if by_lower_case else "There are none."


def check_choice(what: str, value: object, known: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise LeastwiseError(f"Unknown {what} {value!r}. {suggestion(value, known)}")


def check_number(
    what: str,
    value: object,
    least: float,
    most: float = 1e300,
    *,
    strictly: bool = False,
    whole: bool = False,
) -> None:
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number = float(value)
        if least < number < most or (not strictly and number in (least, most)):
            return
    span = f"above {least:g}" if strictly else f"of at least {least:g}"
    if most < 1e300:
        span = f"between {least:g} and {most:g}"
    raise LeastwiseError(f"{what} must be a {'whole ' if whole else ''}number {span}, but is {value!r}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LeastwiseError(f'{purpose} needs an extra: pip install "leastwise[{extra}]"') from error
