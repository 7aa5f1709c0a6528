"""The program, and the list of its commands."""

import click

import leastwise as lw
from leastwise.cli import comparing, exploring, fitting, predicting, searching
from leastwise.cli.running import Commands


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    commands=[
        exploring.explore,
        fitting.fit,
        fitting.effects,
        searching.select,
        comparing.compare,
        comparing.table,
        fitting.adjust,
        predicting.predict,
        searching.report,
    ],
)
@click.version_option(lw.__version__, prog_name="leastwise")
def main() -> None:
    """Least-squares regression and model selection.

    DATA is a CSV, Excel, Parquet, Arrow or JSON file, a quoted glob, example:penguins, or - for standard input.
    FORMULA is in R's syntax, where a dot stands for all the other columns.

    \b
    Example:
      leastwise select example:penguins "body_mass_g ~ ."
    """
