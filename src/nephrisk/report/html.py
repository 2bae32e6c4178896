"""A Page as one HTML file, which runs no script and asks the network for nothing."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from nephrisk import __version__
from nephrisk.report.blocks import Page
from nephrisk.words import capital

TEMPLATES = Environment(
    loader=PackageLoader("nephrisk.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["capital"] = capital
TEMPLATES.filters["kind"] = lambda block: type(block).__name__
TEMPLATES.filters["base64"] = lambda data: b64encode(data).decode()
# Footnotes are lettered, as a digit beside a number would pass for a power.
TEMPLATES.filters["letter"] = lambda number: chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)


def render(page: Page) -> str:
    """The same Page always gives the same text. Save it as UTF-8."""
    sections = [section for section in page.sections if section.blocks]
    return TEMPLATES.get_template("report.html").render(page=page, sections=sections, version=__version__)
