"""Blocks as HTML. Everything is escaped, so users' text stays text."""

from base64 import b64encode
from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader

from leastwise.report.blocks import Block, Picture

Sections = Mapping[str, Sequence[Block | Picture]]

_TEMPLATES = Environment(
    loader=PackageLoader("leastwise.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters["base64"] = lambda content: b64encode(content).decode()


def fragment(blocks: Sequence[Block]) -> str:
    """For a notebook."""
    return _TEMPLATES.get_template("fragment.html").render(blocks=blocks).strip()


def page(title: str, sections: Sections) -> str:
    return _TEMPLATES.get_template("page.html").render(title=title, sections=sections).lstrip()
