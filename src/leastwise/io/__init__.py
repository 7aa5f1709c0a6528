"""Reading tables from files as people save them, and writing results safely."""

from leastwise.io.arrow import Declared
from leastwise.io.columnar import in_windows
from leastwise.io.columns import Fault
from leastwise.io.evidence import Spelling
from leastwise.io.opening import example, open_table, read
from leastwise.io.options import ReadOptions
from leastwise.io.table import FileTable, Revised
from leastwise.io.writing import write_atomically, write_table

__all__ = [
    "Declared",
    "Fault",
    "FileTable",
    "ReadOptions",
    "Revised",
    "Spelling",
    "example",
    "in_windows",
    "open_table",
    "read",
    "write_atomically",
    "write_table",
]
