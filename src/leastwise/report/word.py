"""A table for a paper as a Word document, or as a page whose plain styles survive being pasted into one."""

import io
import zipfile

from jinja2 import Environment, PackageLoader

from leastwise.report.blocks import printable
from leastwise.report.paper import Paper

_TEMPLATES = Environment(loader=PackageLoader("leastwise.report"), autoescape=True, trim_blocks=True)
_SCHEMAS = "http://schemas.openxmlformats.org"
_PACKAGE = {
    "[Content_Types].xml": (
        f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Override PartName="/word/document.xml" '
        'ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>'
    ),
    "_rels/.rels": (
        f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships"><Relationship Id="rId1" '
        f'Type="{_SCHEMAS}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>'
        "</Relationships>"
    ),
}


def _rendered(template: str, paper: Paper) -> str:
    rows = [list(map(printable, row)) for row in (paper.grid.header, *paper.grid.rows)]
    ruled = (0, paper.body, len(rows) - 1)  # the rows with a line under them
    return _TEMPLATES.get_template(template).render(rows=rows, ruled=ruled, note=printable(paper.note))


def as_page(paper: Paper) -> str:
    return _rendered("paper.html", paper)


def as_docx(paper: Paper) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as package:
        for name, text in (_PACKAGE | {"word/document.xml": _rendered("paper.xml", paper)}).items():
            package.writestr(name, text)
    return content.getvalue()
