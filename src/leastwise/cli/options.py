"""Options that several commands share. Each has the name of the library's argument."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from leastwise.algorithms.criteria import SCORES
from leastwise.algorithms.stepwise import TESTS
from leastwise.data.opening import open_source
from leastwise.data.source import Source
from leastwise.errors import LeastwiseError, import_extra
from leastwise.formula.hierarchy import HIERARCHIES
from leastwise.io import ReadOptions, Spelling, open_table
from leastwise.model.specification import NA_ACTIONS

F = TypeVar("F", bound=Callable[..., Any])
Options = dict[str, Any]
METHODS = click.Choice(["best", "both", "forward", "backward"])
CRITERIA = click.Choice([*SCORES, *TESTS], case_sensitive=False)


def bundle(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _sheet(text: str) -> str | int:
    return int(text) if text.isdecimal() and len(text) < 3 else text


data = click.argument("data", type=click.Path(allow_dash=True, readable=False))
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
diagnose = click.option("--diagnose", is_flag=True, help="Check the model's assumptions.")
level = click.option("--level", type=float, help="Confidence of the intervals [0.95].")
cluster = click.option("--cluster", metavar="COLUMN", help="Allow for correlated errors within these groups.")
seed = click.option("--seed", type=int, help="For anything random [0].")
save = click.option("--save", type=click.Path(), metavar="MODEL", help="Write the model to this file, for predict.")
rows = bundle(
    click.option("--weights", metavar="COLUMN", help="Precision weights."),
    click.option("--subset", metavar="CONDITION", help="Use only these rows, as in \"State != 'Alaska'\"."),
    click.option(
        "--na-action",
        type=click.Choice(NA_ACTIONS),
        help="Leave out rows with gaps, mark the gaps, or choose by how many rows they cost [omit; a search, auto].",
    ),
)
errors = bundle(
    click.option("--vcov", default="classical", metavar="HC0..HC3", help="Allow for unequal variances."),
    cluster,
    level,
)
search = bundle(
    click.option("--criterion", type=CRITERIA, help="What to choose by [aic]; p and vif are stepwise only."),
    click.option("--keep", multiple=True, metavar="TERM", help="A term that every model holds; may be repeated."),
    click.option("--max-terms", type=int, help="The most terms in a model."),
    click.option("--k", type=float, help="The charge for a coefficient, in place of AIC's 2."),
    click.option("--scale", type=float, help="Cp's error variance."),
    click.option("--hierarchy", type=click.Choice(HIERARCHIES), help="Which lower terms a term needs [full]."),
    click.option("--holdout", type=float, help="A share of the rows to hide from the search, and test on."),
    seed,
    click.option("--top", type=int, help="Best: how many models to list [10]."),
    click.option("--by-size", is_flag=True, default=None, help="Best: list the best models of each size."),
    click.option("--time-limit", type=float, help="Best: seconds to search [until proved or hopeless, at most 60]."),
    click.option("--start", multiple=True, metavar="TERM", help="Stepwise: a term to begin with; may be repeated."),
    click.option("--alpha", type=float, help="Stepwise by p: to enter [0.05]."),
    click.option("--alpha-drop", type=float, help="Stepwise by p: to stay [alpha]."),
    click.option("--max-vif", type=float, help="Stepwise by vif: the most allowed [5]."),
    click.option("--min-gain", type=float, help="Stepwise: a further charge for each term."),
)
reading = bundle(
    click.option("--separator", help="File: what separates the cells."),
    click.option("--decimal", help="File: the decimal mark."),
    click.option("--thousands", help="File: the thousands mark."),
    click.option("--encoding", help="File: the text's encoding."),
    click.option("--missing", multiple=True, metavar="MARK", help="File: what stands for no value; may be repeated."),
    click.option("--header-row", type=int, help="File: the row of the column names, from 1; 0 for none."),
    click.option("--sheet", type=_sheet, metavar="SHEET", help="File: a workbook's sheet, by name or number."),
    click.option("--day-first/--month-first", default=None, help="File: how to read a date such as 01/02/2024."),
    click.option("--scheduler", metavar="ADDRESS", help="Read the files on this Dask cluster, one to a task."),
)


def given(options: Options) -> Options:
    """Only the options that were typed, so that the defaults are the library's."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def open_data(path: str, options: Options, known: Spelling | None = None) -> Source:
    """Open DATA, taking the reading options out of `options`."""
    reading = given({field.name: options.pop(field.name) for field in dataclasses.fields(ReadOptions)})
    scheduler, how = options.pop("scheduler"), ReadOptions(**reading)
    if "~" in path[1:] and not os.path.exists(path) and "*" not in path:
        raise LeastwiseError(f"There is no file {path}. The data comes first, then the formula.")
    table = open_table(path, how, known)
    if not scheduler or not table.paths:
        return open_source(table)
    distributed = import_extra("dask.distributed", "dask", "--scheduler")
    from leastwise.data.cluster import ClusterFiles

    try:
        click.get_current_context().with_resource(distributed.Client(scheduler, timeout=10))
    except (OSError, ValueError) as error:
        raise LeastwiseError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
    return ClusterFiles(table)
