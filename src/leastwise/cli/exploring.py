"""The command for a first look at the data."""

from typing import Any

import click

import leastwise as lw
from leastwise.cli import options as shared
from leastwise.cli.options import open_data
from leastwise.cli.output import print_json, save_figure
from leastwise.cli.running import Command


@click.command(cls=Command)
@shared.data
@click.argument("formula", required=False)
@click.option("--output", type=click.Path(), metavar="FILE.html", help="Also write a page, with the scatterplots.")
@shared.plot
@shared.as_json
@shared.reading
def explore(
    data: str, formula: str | None, output: str | None, plot: str | None, as_json: bool, **options: Any
) -> None:
    """Summarise the columns, and point out oddities.

    \b
    Example:
      leastwise explore example:penguins
    """
    source = open_data(data, options)
    found = lw.explore(source, formula)
    if plot:
        save_figure(found.plot(), plot, source)
    if output:
        found.report(output)
    if as_json:
        print_json(summary=found.summary, correlations=found.correlations, notes=found.notes)
    else:
        click.echo(found)
