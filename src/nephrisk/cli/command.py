"""Makes a command from the options that a function of `nephrisk.api` declares."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, TypeAlias, TypeVar

import typer

from nephrisk.api.options import Option, as_text, options_of
from nephrisk.cli.console import progress_display

Options: TypeAlias = dict[str, Any]  # the function's keyword arguments
Body: TypeAlias = Callable[[Options], None]
Result = TypeVar("Result")


def command(app: typer.Typer, function: Callable[..., object], /, **extra: Option) -> Callable[[Body], Body]:
    """The decorated function gives the command its name and help. `extra` options are the command line's alone."""
    options = options_of(function) | {name: replace(option, flag=f"--{name}") for name, option in extra.items()}

    def register(body: Body) -> Body:
        def run(**typed: Any) -> None:
            body({name: _value(option, typed[name]) for name, option in options.items()})

        parameters = [_parameter(name, option) for name, option in options.items()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        text = (body.__doc__ or "").replace("Example:", "\b\n    Example:")  # a wrapped command could not be pasted
        app.command(body.__name__, help=text, short_help=text.partition("\n")[0])(run)  # else the list cuts it short
        return body

    return register


def with_progress(function: Callable[..., Result], options: Options) -> Result:
    with progress_display() as progress:
        return function(**options, progress=progress)


def _parameter(name: str, option: Option) -> inspect.Parameter:
    """As Typer reads it."""
    metavar, text = option.metavar or None, f"{option.help} It may be repeated." if option.many else option.help
    if option.positional:
        declaration = typer.Argument(metavar=metavar, help=text)
    else:
        declaration = typer.Option(option.flag, metavar=metavar, help=text)
    annotation = Annotated[list[str] if option.many else option.kind, declaration]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=_default(option), annotation=annotation)


def _default(option: Option) -> object:
    if option.required:
        return inspect.Parameter.empty
    if option.kind is bool:
        return False
    if option.kind is str and option.default is not None:
        return as_text(option.default) or None
    return option.default


def _value(option: Option, typed: Any) -> object:
    if option.kind is bool:
        return typed != option.default  # a switch turns its default over
    if typed is None:
        return option.default
    return option.parse(typed, option.flag) if option.parse else typed
