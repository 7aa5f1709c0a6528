"""The program, and the list of its commands."""

from importlib import import_module

import click

import leastwise as lw

_HOMES = {
    "explore": "exploring",
    "fit": "fitting",
    "effects": "fitting",
    "select": "searching",
    "compare": "comparing",
    "table": "comparing",
    "adjust": "fitting",
    "predict": "predicting",
    "report": "searching",
}


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _HOMES:
            self.add_command(getattr(import_module(f"leastwise.cli.{_HOMES[cmd_name]}"), cmd_name))
        else:  # click suggests the nearest of those that it has
            for name in _HOMES:
                self.get_command(ctx, name)
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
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
