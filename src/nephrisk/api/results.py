"""The result folder of a command that writes a report."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from nephrisk.api.options import Option, as_text, options_of
from nephrisk.disclosure.rule import EXACT_MARK, EXACT_NOTICE
from nephrisk.model import Model
from nephrisk.model.file import FILE_NAME, model_bytes
from nephrisk.report import Page, render
from nephrisk.report.export import NotebookReport, figure_files
from nephrisk.report.repeat import Run, repeat_section
from nephrisk.reported import Reported
from nephrisk.tables import check_output, output_folder, write_table

Result = TypeVar("Result", bound=Reported)


def reported(result: Result, page: Callable[..., Page], *arguments: object) -> Result:
    """The result, which a notebook now shows by its report, `page(result, *arguments)`."""
    object.__setattr__(result, "_report", NotebookReport(partial(page, result, *arguments)))  # results are frozen
    return result


class ResultFolder:
    """The `out` of one call of `command`, whose `arguments` are its `locals()`.

    Make it before the work, since it refuses an `out` that can't be written, or that holds one of the `inputs`.
    """

    def __init__(self, command: Callable[..., object], arguments: Mapping[str, Any], inputs: Iterable[object]) -> None:
        self._name, self._options, self._inputs = command.__name__, options_of(command), list(inputs)
        self._arguments = {name: arguments[name] for name in self._options}
        if self._arguments["out"] is not None:
            check_output(self._arguments["out"], force=self._arguments["force"], inputs=self._inputs, folder=True)

    def run(self, checksums: Sequence[tuple[str, str]] = (), **settled: object) -> Run:
        """The command that repeats the call. `settled` are arguments that the work has since chosen or tidied."""
        words, flags = [self._name], {}
        for name, value in (self._arguments | settled).items():
            option = self._options[name]
            if option.positional and value is not None:
                typed = _typed(name, option, value) if option.reported else option.metavar
                words += typed if option.many else [typed]
            elif option.reported and value is not None:
                flags[option.flag.removeprefix("--")] = _typed(name, option, value)
        return Run(words, flags, checksums)

    def draft(self) -> AbstractContextManager[Path]:
        """An empty folder to fill, which then becomes `out`."""
        return output_folder(self._arguments["out"], force=self._arguments["force"], inputs=self._inputs)

    def write(self, tables: Mapping[str, pd.DataFrame], page: Page, run: Run, model: Model | None = None) -> None:
        with self.draft() as draft:
            write_results(draft, tables, page, run, model)


def _typed(name: str, option: Option, value: Any) -> Any:
    """As `Run` takes it."""
    if option.kind is bool:
        return bool(value) != option.default
    if option.kind in (int, float):
        return int(value) if float(value).is_integer() else float(value)
    if option.file:
        return file_name(value, name.upper())
    return value if option.many else as_text(value)


def write_results(
    folder: Path, tables: Mapping[str, pd.DataFrame], page: Page, run: Run, model: Model | None = None
) -> None:
    if model is not None:
        (folder / FILE_NAME).write_bytes(model_bytes(model))
    write_report(folder / "report.html", replace(page, sections=[*page.sections, repeat_section(run)]), tables)


def write_report(path: Path, page: Page, tables: Mapping[str, pd.DataFrame]) -> None:
    """The page, and beside it its figures, its tables and the mark of an exact run."""
    folder = path.parent
    path.write_text(render(page), encoding="utf-8")
    for name, svg in figure_files(page).items():
        (folder / "figures").mkdir(exist_ok=True)
        (folder / "figures" / name).write_bytes(svg)
    if page.disclosure.exact:
        (folder / EXACT_MARK).write_text(EXACT_NOTICE, encoding="utf-8")
    for stem, table in tables.items():
        write_table(table, folder / f"{stem}.csv")


def file_name(source: object, placeholder: str) -> str:
    """An input as a report names it: without its folders, or by the placeholder if it is no file. Blank if absent."""
    if not isinstance(source, str | os.PathLike):
        return "" if source is None else placeholder
    path = Path(source).absolute()
    return f"{path.parent.name}/{path.name}" if path.name == FILE_NAME else path.name


def model_checksum(model: Model) -> str:
    return checksum(model_bytes(model))


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
