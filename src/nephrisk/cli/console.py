"""Notices and progress, on standard error, and the lines that end a study."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import typer

from nephrisk.progress import Progress

SECONDS_BETWEEN_LINES = 10


class _Notices(logging.Handler):
    last = ""  # a table that is read twice gives the same notice twice

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() != self.last:
            # Looked up each time, because a progress bar replaces the stream while it is shown.
            print(record.getMessage(), file=sys.stderr)
        self.last = record.getMessage()


def show_notices() -> None:
    logger = logging.getLogger("nephrisk")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Notices()]


def count_of_people(people: str, simulated: bool) -> str:
    """`people` is a published count, as from `Disclosure.text`."""
    return f"{people} SIMULATED people" if simulated else f"{people} people"


def say_what_to_open(out: str, *, model: bool = True) -> None:
    if model:
        typer.echo(f"Model:  {Path(out) / 'model.nephrisk'}")
    typer.echo(f"Report: {Path(out) / 'report.html'} (open it in a browser)")


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A bar with the time left on a terminal; in a log file, a line now and then."""
    if not sys.stderr.isatty():
        yield _ProgressLines()
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    tasks: dict[str, TaskID] = {}
    with Bars(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def show(stage: str, done: float, total: float) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(escape(stage), completed=int(done))
            bars.update(tasks[stage], completed=done, total=total, visible=done < total)

        yield show


class _ProgressLines:
    def __init__(self) -> None:
        self._starts: dict[str, tuple[float, float]] = {}
        self._shown = time.monotonic()

    def __call__(self, stage: str, done: float, total: float) -> None:
        now = time.monotonic()
        if not done:  # a stage may come round again
            self._starts.pop(stage, None)
        started, done_then = self._starts.setdefault(stage, (now, done))
        if now - max(self._shown, started) >= SECONDS_BETWEEN_LINES and done_then < done < total:
            left = timedelta(seconds=round((now - started) * (total - done) / (done - done_then)))
            print(f"{stage}: {done / total:.0%}, about {left} left", file=sys.stderr)
            self._shown = now
