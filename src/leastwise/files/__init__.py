"""Reading tables from files as people save them, and writing results safely."""

from leastwise.files.arrow import Declared
from leastwise.files.columnar import in_windows
from leastwise.files.columns import Fault
from leastwise.files.evidence import Spelling
from leastwise.files.options import ReadOptions
from leastwise.files.table import FileTable, Revised, example, open_table, read
from leastwise.files.writing import write_atomically, write_table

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
