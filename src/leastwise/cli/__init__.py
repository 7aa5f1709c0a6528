"""The command line: a thin shell over the library."""

from leastwise.cli.commands import main

__all__ = ["main"]
