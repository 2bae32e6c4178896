"""The one style of figures: Matplotlib without pyplot, saved as SVG."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.figure
import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.ticker import FuncFormatter, MaxNLocator

from nephrisk.report.blocks import Figure

INK, GRAY, PALE = "#1c2530", "#66707c", "#e4e8ec"
# Okabe and Ito's colors, which color-blind readers can tell apart. Dashes and markers repeat the message in print.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2, 2)))
_MARKERS = "os^Dv<P>"
WIDTH = 7.0  # inches: the text's width on paper, and a journal's two columns

_STYLE = {
    "font.family": "DejaVu Sans",
    "font.size": 8,
    "text.color": INK,
    "text.parse_math": False,  # users' names may hold dollar signs
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.edgecolor": GRAY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.hspace": 0.07,
    "figure.constrained_layout.wspace": 0.05,
    "hatch.linewidth": 0.4,
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in [("color", GRAY), ("labelcolor", INK)]},
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "svg.fonttype": "none",  # text stays text, in any alphabet
    "svg.hashsalt": "nephrisk",  # the same ids on every run
}


class Sheet(matplotlib.figure.Figure):
    """A Matplotlib figure that a notebook displays without pyplot."""

    def _repr_svg_(self) -> str:
        file, own_canvas = io.StringIO(), self.canvas
        svg: Any = FigureCanvasSVG(self)
        with _styled():  # savefig would draw everything twice, in case the layout called for a crop
            svg.print_svg(file, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        self.set_canvas(own_canvas)
        # Text is laid out in the font that Matplotlib ships, which is wider than those that readers have.
        return file.getvalue().replace("'DejaVu Sans'", "Helvetica, Arial, sans-serif")


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the reader's browser supplies it
        yield


@dataclass(frozen=True)
class Canvas:
    """`axes` run along each row, then down."""

    sheet: Sheet
    axes: list[Axes]

    def legend(self, entries: Sequence[tuple[Artist, str]] = ()) -> None:
        """One legend under all panels: of these artists and names, or else of everything that has a label."""
        found = {name: each for axes in self.axes for each, name in zip(*axes.get_legend_handles_labels(), strict=True)}
        handles, names = zip(*(entries or [(each, name) for name, each in found.items()]), strict=True)
        names = tuple(short(name.strip(), 48) for name in names)
        across = max(1, min(len(names), 112 // (max(map(len, names)) + 8)))
        rows = -(-len(names) // across)
        self.sheet.set_figheight(self.sheet.get_figheight() + 0.17 * rows + 0.1)
        self.sheet.legend(handles, names, loc="outside lower center", ncols=-(-len(names) // rows))

    def figure(self, title: str, *, caption: str, alt: str) -> Figure:
        """The finished drawing."""
        return Figure(title, caption, alt, self.sheet._repr_svg_().encode(), self.sheet)


@contextmanager
def drawing(panels: int = 1, *, across: int = 2, height: float = 2.4, width: float = WIDTH) -> Iterator[Canvas]:
    """A canvas of `panels`, at most `across` to a row, each row `height` inches high."""
    with _styled():
        across = min(across, panels)
        rows = -(-panels // across)
        sheet = Sheet(figsize=(width, rows * height), layout="constrained")
        grid = sheet.add_gridspec(rows, across)
        yield Canvas(sheet, [sheet.add_subplot(grid[divmod(panel, across)]) for panel in range(panels)])


def line(series: int, name: str = "", **changes: Any) -> dict[str, Any]:
    """The color and dashes of a series, and its name in the legend, as keywords for `plot`."""
    return _series(series, name) | {"linestyle": _DASHES[series % len(_DASHES)]} | changes


def marker(series: int, name: str = "", **changes: Any) -> dict[str, Any]:
    """As `line`, but with a marker and no line."""
    return _series(series, name) | {"marker": _MARKERS[series % len(_MARKERS)], "linestyle": "none"} | changes


def _series(series: int, name: str) -> dict[str, Any]:
    # Without the space, Matplotlib would leave a name that starts with "_" out of the legend.
    return {"color": COLORS[series % len(COLORS)]} | ({"label": f" {name}"} if name else {})


def percent_axis(*axes: Axis) -> None:
    """Label shares from 0 to 1 as percentages."""
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(share * 100, 6) + 0:g}%".replace("-", "−")))


def short(name: str, width: int = 32) -> str:
    """A user's name, fit for a figure: on one line, without the control characters that XML forbids, and not long."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= width else f"{name[: width - 9]}…{name[-8:]}"
