"""A report's parts away from its page: its figures for a manuscript, and its first page for a notebook."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING

from nephrisk.report.blocks import Figure, Page
from nephrisk.report.html import render

if TYPE_CHECKING:
    import matplotlib.figure

_MARK_COLOR, _MARK_POINTS = "#9a3b00", 14
_HEADER = re.compile(r'height="([\d.]+)pt" viewBox="0 0 ([\d.]+) [\d.]+"([^>]*>)')


def named_figures(page: Page) -> dict[str, Figure]:
    """By their numbers in the report and their titles, such as "03-decision-curves"."""
    blocks = [*page.summary, *(block for section in page.sections for block in section.blocks)]
    figures = [block for block in blocks if isinstance(block, Figure)]
    return {
        "-".join([f"{number:02}", *re.findall("[a-z0-9]+", each.title.lower()[:70])]): each
        for number, each in enumerate(figures, 1)
    }


def _mark(page: Page) -> str:
    """What a figure must still say once it has left the page."""
    marks = {"SIMULATED DATA": page.simulated, "EXACT FIGURES: not to leave the enclave": page.disclosure.exact}
    return ". ".join(mark for mark, holds in marks.items() if holds)


def figure_files(page: Page) -> dict[str, bytes]:
    """Each figure as an SVG file, with its title and caption as metadata."""
    return {f"{name}.svg": _standalone(figure, _mark(page)) for name, figure in named_figures(page).items()}


def _standalone(figure: Figure, mark: str) -> bytes:
    def header(found: re.Match[str]) -> str:
        top = _MARK_POINTS if mark else 0
        height = float(found[1]) + top
        words = f"<title>{_xml(figure.title)}</title><desc>{_xml(figure.caption)}</desc>"
        if mark:
            style = f"font: bold 8px Helvetica, Arial, sans-serif; fill: {_MARK_COLOR}"
            words += f'<text x="3" y="-4" style="{style}">{mark}</text>'
        return f'height="{height:g}pt" viewBox="0 {-top} {found[2]} {height:g}"{found[3]}{words}'

    return _HEADER.sub(header, figure.svg.decode(), count=1).encode()


def _xml(text: str) -> str:
    return escape("".join(letter if letter.isprintable() else " " for letter in text))


@dataclass(frozen=True)
class NotebookReport:
    """The page is made when it is asked for, since drawing takes seconds."""

    page: Callable[[], Page]

    def first_page(self) -> str:
        """In a frame, so that the notebook's styles and the report's leave each other alone."""
        page = self.page()
        document = escape(render(replace(page, sections=())))
        style = "width: 100%; height: 70rem; border: 0; background: #fff"
        return f'<iframe title="{escape(page.title)}" sandbox srcdoc="{document}" style="{style}"></iframe>'

    def figures(self) -> dict[str, "matplotlib.figure.Figure"]:
        page = self.page()
        sheets = {name: figure.sheet for name, figure in named_figures(page).items() if figure.sheet}
        for sheet in sheets.values() if _mark(page) else ():
            sheet.suptitle(_mark(page), x=0.01, ha="left", size=8, weight="bold", color=_MARK_COLOR)
        return sheets
