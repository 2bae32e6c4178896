"""How an option is declared, and the options that several commands share.

A parameter that is annotated with an `Option` is also an option of the command line, and of the command that a report
gives for repeating its run:

    splits: Annotated[int, Option("N", "Subsamples on which the learners are scored.")] = 500
"""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec, TypedDict, TypeVar, get_args, get_origin

from nephrisk.arguments import Location, Names, names_in
from nephrisk.errors import InputError

if TYPE_CHECKING:
    from nephrisk.model import ModelSource
    from nephrisk.tables import Source

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Option:
    """`metavar` stands for the value in `--help`. A switch, which is a `bool` parameter, has none."""

    metavar: str = ""
    help: str = ""
    _: KW_ONLY
    flag: str = ""  # where it isn't the parameter's name, or --no-NAME for a switch that is on by default
    positional: bool = False
    required: bool | None = None  # where the command line differs from Python
    many: bool = False  # may be given more than once
    parse: Callable[[Any, str], object] | None = None  # from what was typed, and the flag, to the Python value
    file: bool = False  # a report names it without its folders
    reported: bool = True  # False if it has no bearing on the result, or may hold a secret
    default: Any = None  # a parameter's own default takes the place of this
    kind: type = str  # as does its type, if that is bool, int or float

    def __repr__(self) -> str:
        return repr(self.help)  # as help() shows it


def options_of(function: Callable[..., object]) -> dict[str, Option]:
    """The options by their parameters' names, completed from the signature."""
    found = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if get_origin(parameter.annotation) is not Annotated:
            continue
        hint, option = get_args(parameter.annotation)
        lacks_default = parameter.default is parameter.empty
        found[name] = replace(
            option,
            flag=option.flag or ("--no-" if parameter.default is True else "--") + name.replace("_", "-"),
            required=lacks_default if option.required is None else option.required,
            default=None if lacks_default else parameter.default,
            kind=next((kind for kind in (bool, int, float) if hint in (kind, kind | None)), option.kind),
        )
    return found


def as_text(value: object) -> str:
    """A value as it is typed: several with commas between them, and 5.0 as 5."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(as_text, value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def parse_pairs(texts: list[str], flag: str) -> dict[str, str]:
    """NAME=VALUE options, as a mapping."""
    found: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InputError(f"{flag} takes two parts joined by '=', such as {flag} name=value.")
        if name in found:
            raise InputError(f"{flag} names {name!r} twice. Give it once.")
        found[name] = value
    return found


def _parse_recoding(texts: list[str], flag: str) -> dict[str, dict[str, str]]:
    pairs: dict[str, list[str]] = {}
    for text in texts:
        if not (parts := re.fullmatch(r"([^:=]+):([^=]+=[^=,]+(?:,[^=]+=[^=,]+)*)", text)):
            raise InputError(f"{flag} takes a column and what its codes mean, such as {flag} status:blank=0,RRT=1.")
        pairs.setdefault(parts[1].strip(), []).extend(re.findall(r",?([^=]+=[^=,]+)", parts[2]))
    return {column: parse_pairs(each, flag) for column, each in pairs.items()}


def parse_numbers(text: str, flag: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{flag} takes numbers with commas between them, such as {flag} 1,2,5.") from None


def _parse_names(texts: list[str], flag: str) -> list[str]:
    return names_in(",".join(texts))


MODEL_HELP = "A model file, or a name from `nephrisk models`."
OUT_FOLDER = Option("DIR", "The folder to write.", required=True, reported=False)

CohortTable = Annotated["Source", Option("COHORT", "A cohort table.", positional=True, file=True, kind=Path)]
ModelOption = Annotated["ModelSource", Option("M", MODEL_HELP, file=True)]
OutFolder = Annotated[Location | None, OUT_FOLDER]
Force = Annotated[bool, Option(help="Replace an earlier result.", reported=False)]
Exact = Annotated[bool, Option(help="Hide and round nothing. The results are marked as not to leave the enclave.")]
MinCount = Annotated[int, Option("N", "Hide counts under this. The others are rounded to the nearest 5.")]
Seed = Annotated[int, Option("N", "The same seed gives the same result.")]
Place = Annotated[str, Option("TEXT", "Where the people are from, for the model to say.")]
By = Annotated[Names, Option("a,b", "Also check each group of these columns.", many=True, parse=_parse_names)]
Columns = Annotated[
    Mapping[str, str] | None,
    Option("OURS=THEIRS", "Read our column from yours.", flag="--column", many=True, parse=parse_pairs),
]
Recode = Annotated[
    Mapping[str, Mapping[Any, Any]] | None,
    Option("COLUMN:OLD=NEW", "Say what your codes mean: status:blank=0,RRT=1.", many=True, parse=_parse_recoding),
]
Records = Annotated[
    Any,
    Option(
        "RECORDS", "A folder of plain, OMOP or Bulk FHIR files, or a database URL.", positional=True, reported=False
    ),
]


class RecordsOptions(TypedDict, total=False):
    """The options of every command that reads records. See `reads_records`."""

    egfr: Annotated[str | int, Option("2009|2021", "The CKD-EPI equation.", default="2009")]
    drug_map: Annotated[
        "Source | None", Option("FILE", "For claims with NDCs: a table of ndc, ingredient and strength_mg.", file=True)
    ]
    person_columns: Annotated[
        Names | None, Option("a,b", "Columns of persons to keep. Default for claims: region, urbanicity, plan_type.")
    ]
    max_gap: Annotated[int, Option("DAYS", "For claims: days that a member may be without cover.", default=0)]
    site_map: Annotated[
        Location | Mapping[str, Any] | None,
        Option("FILE.toml", "Your own lab codes, units and code lists.", flag="--map", file=True),
    ]
    dates: Annotated[str | None, Option("day-first|month-first", "How to read dates such as 01/02/2020.")]
    max_unusable: Annotated[float | None, Option("SHARE", "Stop if more of a test is unusable. Default: 0.05.")]
    accept_surge: Annotated[
        bool, Option(help="Go on although many people's first results fall in one quarter.", default=False)
    ]
    schema: Annotated[str | None, Option("A,B", "The database schemas that hold the tables.", reported=False)]
    memory_gb: Annotated[
        float | None,
        Option("GB", "DuckDB's memory; the rest spills to TMPDIR. Default: 2.5.", flag="--memory", reported=False),
    ]


def on_one_blas_thread(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Our matrices are too thin to gain from more threads, and idle ones spin, which slows a busy machine."""

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        import numpy  # noqa: F401  # only a library that is loaded can be limited
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "blas"):
            return function(*args, **kwargs)

    return call


def reads_records(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Spell out `**reading: Unpack[RecordsOptions]` in a function's signature, and fill in the defaults."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=get_args(hint)[1].default, annotation=hint)
        for name, hint in RecordsOptions.__annotations__.items()
    ]
    signature = signature.replace(parameters=[*own, *shared])

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        return function(*given.args, **given.kwargs)

    call.__signature__ = signature  # type: ignore[attr-defined]
    return call
