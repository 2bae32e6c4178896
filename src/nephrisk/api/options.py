"""How an option is declared, and the options that several commands share.

A parameter that is annotated with an `Option` is also an option of the command line, and of the command that a report
gives for repeating its run. `documented` puts the same words in the function's docstring:

    splits: Annotated[int, Option("N", "Subsamples on which the learners are scored.")] = 500
"""

import inspect
import os
import re
import textwrap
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
    python: str = ""  # takes the place of `help` in the docstring, where a caller in Python gives something else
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
        return "..."  # keeps the signature short in help()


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


def documented(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Add the section "Args:" to a function's docstring, before "Returns:"."""
    options = options_of(function)
    names = {option.flag: f"`{name}`" for name, option in options.items()}
    entries = {
        name: re.sub(r"--[a-z-]+", lambda flag: names.get(flag[0], flag[0]), option.python or option.help)
        for name, option in options.items()
    }
    if "progress" in inspect.signature(function).parameters:
        entries["progress"] = "A function that is called with the name of a stage, the work done and the work expected."
    lines = [
        textwrap.fill(f"{name}: {text}", 116, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False)
        for name, text in entries.items()
    ]
    before, heading, after = inspect.cleandoc(function.__doc__ or "").partition("\n\nReturns:")
    function.__doc__ = "\n".join([before, "", "Args:", *lines]) + heading + after
    return function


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


MODEL_HELP = "A model file, a folder that holds one, or a built-in model's name from `nephrisk models`."
TABLE = "the path of a file, or a pandas or Polars data frame"

CohortTable = Annotated[
    "Source",
    Option(
        "COHORT",
        "A cohort table, with predictors and outcomes for each person, or for each of their landmarks.",
        python=f"A cohort table: {TABLE}.",
        positional=True,
        file=True,
        kind=Path,
    ),
]
ModelOption = Annotated[
    "ModelSource",
    Option(
        "MODEL", MODEL_HELP, python='A `Model`, its file or folder, or a built-in name such as "kfre-uk".', file=True
    ),
]
OutFolder = Annotated[
    Location | None,
    Option(
        "DIR",
        "The folder to write the results in.",
        python="The folder to write the results in. With None, nothing is written.",
        required=True,
        reported=False,
    ),
]
Force = Annotated[bool, Option(help="Replace --out if it already exists.", reported=False)]
Exact = Annotated[
    bool, Option(help="Publish exact counts. The results are then marked as unfit to leave a secure environment.")
]
MinCount = Annotated[
    int, Option("N", "Hide published counts under this number. The others are rounded to the nearest 5.")
]
Seed = Annotated[int, Option("N", "The random seed. The same seed gives the same result.")]
Place = Annotated[
    str,
    Option("TEXT", "The region or health system that the data are from. It is stored in the model and shown with it."),
]
By = Annotated[
    Names,
    Option(
        "a,b",
        "Also check calibration in the subgroups that these columns define, such as ethnicity.",
        many=True,
        parse=_parse_names,
    ),
]
Columns = Annotated[
    Mapping[str, str] | None,
    Option(
        "NAME=YOURS",
        "Read the column that nephrisk calls NAME from your column YOURS.",
        python='A mapping from the column names that nephrisk expects to yours, such as {"egfr": "gfr_value"}.',
        flag="--column",
        many=True,
        parse=parse_pairs,
    ),
]
Recode = Annotated[
    Mapping[str, Mapping[Any, Any]] | None,
    Option(
        "COLUMN:OLD=NEW",
        "Translate a column's codes, as in status:blank=0,RRT=1.",
        python='A translation of codes for each column, such as {"status": {"blank": 0, "RRT": 1}}.',
        many=True,
        parse=_parse_recoding,
    ),
]
Records = Annotated[
    Any,
    Option(
        "RECORDS",
        "Health records: a folder of plain, OMOP or Bulk FHIR files, a DuckDB file, or a database URL.",
        python="Health records: a folder of plain, OMOP or Bulk FHIR files, a DuckDB file, a database URL, or an "
        "Ibis connection.",
        positional=True,
        reported=False,
    ),
]


class RecordsOptions(TypedDict, total=False):
    """The options of every command that reads records. See `reads_records`."""

    egfr: Annotated[
        str | int, Option("2009|2021", "The CKD-EPI equation that gives eGFR from creatinine.", default="2009")
    ]
    drug_map: Annotated[
        "Source | None",
        Option(
            "FILE",
            "For claims with National Drug Codes: a table with the columns ndc, ingredient and strength_mg.",
            file=True,
        ),
    ]
    person_columns: Annotated[
        Names | None,
        Option(
            "a,b",
            "Further columns to take from the persons table. For claims, the default is region, urbanicity and "
            "plan_type.",
        ),
    ]
    max_gap: Annotated[
        int, Option("DAYS", "For claims: the total number of days for which a member may lack coverage.", default=0)
    ]
    site_map: Annotated[
        Location | Mapping[str, Any] | None,
        Option(
            "FILE.toml",
            "A site map, which gives your own lab codes, units, column names, code lists and action thresholds.",
            python="Your own lab codes, units, column names, code lists and action thresholds: a TOML file, or its "
            "contents as a mapping.",
            flag="--map",
            file=True,
        ),
    ]
    dates: Annotated[
        str | None, Option("day-first|month-first", "Whether dates such as 01/02/2020 are day-first or month-first.")
    ]
    max_unusable: Annotated[
        float | None,
        Option("SHARE", "Stop if more than this share of a lab test's results is unusable. The default is 0.05."),
    ]
    accept_surge: Annotated[
        bool,
        Option(
            help="Continue although many people's first eGFR falls in one quarter, which usually means that a "
            "laboratory joined the data.",
            default=False,
        ),
    ]
    schema: Annotated[str | None, Option("A,B", "The database schemas that hold the tables.", reported=False)]
    memory_gb: Annotated[
        float | None,
        Option(
            "GB",
            "The gigabytes of memory that DuckDB may use before it spills to TMPDIR. The default is 2.5.",
            flag="--memory",
            reported=False,
        ),
    ]


def on_one_blas_thread(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Our matrices are too thin to gain from more threads, and idle ones spin, which slows a busy machine."""

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        # OpenBLAS's threads also spin as it loads, and SciPy's copy loads too late to be limited. This is 2**20 cycles.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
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
