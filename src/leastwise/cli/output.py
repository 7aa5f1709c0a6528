"""How commands print results, warnings and errors."""

import errno
import io
import json
import math
import os
import sys
import warnings
from typing import Any

import click
import polars as pl

from leastwise.errors import LeastwiseError
from leastwise.report.blocks import printable
from leastwise.report.text import wrapped


class Commands(click.Group):
    """Bad input gives a short message and exit status 1, never a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("Warning", message)
            try:
                return super().invoke(ctx)
            except LeastwiseError as error:
                _complain("Error", error)
                ctx.exit(1)
            except OSError as error:
                if error.errno == errno.EPIPE:  # click ends quietly
                    raise
                _complain("Error", f"Cannot write the output: {error.strerror}.")
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails again as it exits
                ctx.exit(1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def _complain(kind: str, message: object) -> None:
    sentence, *pointer = str(message).split("\n")
    click.echo("\n".join([*wrapped(f"{kind}: {sentence}"), *map(printable, pointer)]), err=True)


def records(table: pl.DataFrame) -> list[dict[str, Any]]:
    return [{name: _plain(value) for name, value in row.items()} for row in table.iter_rows(named=True)]


def _plain(value: Any) -> Any:
    if isinstance(value, pl.DataFrame):
        return records(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json_text(**members: Any) -> str:
    """Tables become lists of rows, and what is not finite becomes null."""
    return json.dumps({name: _plain(value) for name, value in members.items()}, allow_nan=False, default=str)


def print_json(**members: Any) -> None:
    click.echo(as_json_text(**members))
