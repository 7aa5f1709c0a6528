"""How commands print results, warnings and errors."""

import errno
import io
import json
import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any

import click

from leastwise.errors import LeastwiseError
from leastwise.show.blocks import Block, printable
from leastwise.show.text import as_text, wrapped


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


def print_blocks(blocks: Iterable[Block]) -> None:
    click.echo(as_text(blocks))


def print_json(**members: Any) -> None:
    click.echo(json.dumps(members, allow_nan=False, default=str))
