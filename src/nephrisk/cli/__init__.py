"""The command line: what each command prints, and exit codes. Its options are declared in `nephrisk.api`."""

import atexit
import gc
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from nephrisk import __version__
from nephrisk.cli import models, prognosis, simulate, studies
from nephrisk.cli.console import show_notices
from nephrisk.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they can print local variables, and so patients' values
)
for commands in (prognosis, studies, models, simulate):
    app.add_typer(commands.app)


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Train, validate and use risk models for people with chronic kidney disease.

    This is research software, not a cleared medical device.

    Example: nephrisk demo --out demo
    """
    if version:
        typer.echo(f"nephrisk {__version__}")
        raise typer.Exit


def main() -> None:
    # The libraries make a million objects that last, which Python would search for garbage again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # else NumPy starts a spinning thread for each core
    show_notices()
    try:
        with _unwinding(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app()
    except InputError as error:
        _fail(str(error), 2)
    except MemoryError:
        _fail("There is not enough memory. Free some, or use a larger machine, and run the same command again.")
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            place = f" ({error.filename})" if error.filename else ""
            _fail(f"{error.strerror}{place}. Fix that, and run the same command again.")
        typer.echo("".join(traceback.format_tb(error.__traceback__)), err=True, nl=False)
        _fail(
            f"An unexpected {type(error).__name__} stopped nephrisk {__version__}. Please report it, with the lines "
            "above. Its text is withheld, as it may quote a patient's data; the same call from Python shows it."
        )


def _fail(message: str, code: int = 1) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(code)


def _show_warning(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: object = None,
    line: object = None,
) -> None:
    typer.echo(f"{category.__name__} at {filename}:{lineno} (text withheld, as it may quote patients' data)", err=True)


@contextmanager
def _unwinding() -> Iterator[None]:
    """A scheduler's stop or a lost terminal must unwind like Ctrl-C, or files with patients' rows would stay behind."""
    stops = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    fatal = [each for each in stops if signal.getsignal(each) == signal.SIG_DFL]  # nohup ignores one
    for each in fatal:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
