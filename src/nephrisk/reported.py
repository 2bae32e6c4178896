"""What every result that has a report can do in a notebook. `api.results.reported` gives a result its report."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report(Protocol):
    def first_page(self) -> str: ...

    def figures(self) -> dict[str, "Figure"]: ...


class Reported:
    """A notebook displays it as its report's first page."""

    _report: Report | None = None

    def _repr_html_(self) -> str | None:
        return self._report.first_page() if self._report else None

    def figures(self) -> dict[str, "Figure"]:
        """The report's plots as new Matplotlib objects, under the names that their files have in `figures/`."""
        return self._report.figures() if self._report else {}
