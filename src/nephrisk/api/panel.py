"""`nephrisk panel`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nephrisk.api.options import (
    TABLE,
    Columns,
    Exact,
    Force,
    MinCount,
    Option,
    OutFolder,
    Place,
    Recode,
    Seed,
    as_text,
    documented,
    on_one_blas_thread,
    parse_numbers,
    parse_pairs,
)
from nephrisk.arguments import Names, names_in, whole_number
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from nephrisk.studies.panel.results import Panel
    from nephrisk.tables import Recoding, Source, Table

FEWEST_BOOTSTRAPS, MOST_BOOTSTRAPS = 20, 10_000


def _by_column(flag: str, value: str, text: str, python: str) -> Option:
    return Option(f"COLUMN={value}", text, python=python, flag=flag, many=True, parse=parse_pairs)


@documented
@on_one_blas_thread
def panel(
    cohort: Annotated[
        "Source",
        Option(
            "COHORT",
            "A table with a row for each person.",
            python=f"A table with a row for each person: {TABLE}.",
            positional=True,
            file=True,
            kind=Path,
        ),
    ],
    out: OutFolder = None,
    *,
    outcome: Annotated[
        Names,
        Option(
            "NAME",
            "The outcome to predict, which has the columns NAME and NAME_time_years. Several names make a "
            "composite of their first event.",
        ),
    ],
    horizon: Annotated[float, Option("YEARS", "The horizon at which to predict, in years.")],
    clinical: Annotated[Names, Option("a,b", "The clinical candidate variables, which are used as measured.")] = (),
    biomarkers: Annotated[
        Names,
        Option(
            "c,d",
            "The candidate biomarkers, which are log-transformed and clipped. A pattern such as 'il*' matches "
            "many columns.",
        ),
    ] = (),
    labels: Annotated[
        Mapping[str, str] | None,
        _by_column(
            "--label",
            "TEXT",
            "The name under which to show a candidate.",
            python="A mapping from candidates' columns to the names under which to show them.",
        ),
    ] = None,
    units: Annotated[
        Mapping[str, str] | None,
        _by_column(
            "--unit",
            "UNIT",
            "The unit to show for a candidate.",
            python="A mapping from candidates' columns to the units to show.",
        ),
    ] = None,
    possible: Annotated[
        Mapping[str, str | Sequence[float]] | None,
        _by_column(
            "--possible",
            "LOW,HIGH",
            "The possible range of a candidate, outside which a patient gets no score. The default is far wider "
            "than the training range.",
            python="A mapping from candidates' columns to (lowest, highest), outside which a patient gets no score. "
            "The default is far wider than the training range.",
        ),
    ] = None,
    comparators: Annotated[
        Names, Option("a,b", "Existing scores to compare the panel with, as columns or as models.")
    ] = (),
    external: Annotated["Source | None", Option("FILE", "A second cohort, for external validation.", file=True)] = None,
    secondary: Annotated[
        Names,
        Option("a,b_or_c", "Secondary outcomes on which to test the score. A name such as b_or_c is a composite."),
    ] = (),
    treatment: Annotated[str | None, Option("COLUMN", "The column that holds a trial's two arms.")] = None,
    control: Annotated[
        str | None, Option("ARM", "The control arm's value, if it is not placebo, control, no or 0.")
    ] = None,
    repeat: Annotated[
        str | None, Option("SUFFIX", "The suffix of the columns that were measured again at one year, such as _1y.")
    ] = None,
    npv: Annotated[float, Option("SHARE", "The negative predictive value to aim for in the low-risk tier.")] = 0.9,
    ppv: Annotated[float, Option("SHARE", "The positive predictive value to aim for in the high-risk tier.")] = 0.9,
    bootstraps: Annotated[
        int, Option("N", "The number of bootstrap samples in which to repeat the selection, or 0 for none.")
    ] = 200,
    place: Place = "",
    columns: Columns = None,
    recode: Recode = None,
    seed: Seed = 0,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
) -> "Panel":
    """Derive a biomarker panel with a 0-10 score and three risk tiers on 60% of a cohort, and validate it on the rest.

    Least angle regression orders the candidates, each is kept only if it lowers the BIC, and LASSO logistic regression
    fits those that are kept. The score is its linear predictor, rescaled to 0-10 by the training range. People censored
    before the horizon are allowed for by weights. The method is that of "A validated multivariable machine learning
    model to predict cardio-kidney risk in diabetic kidney disease".

    Returns:
        A `Panel`, with the `model` and the `variables` that were chosen.
    """
    from nephrisk.api.results import ResultFolder, file_name, reported
    from nephrisk.disclosure import Disclosure
    from nephrisk.stats.follow_up import check_horizons
    from nephrisk.studies.panel.columns import expand, renamed
    from nephrisk.studies.panel.comparators import existing_score
    from nephrisk.studies.panel.cuts import Targets
    from nephrisk.studies.panel.inputs import Descriptions
    from nephrisk.studies.panel.people import Arms, split_cohort
    from nephrisk.studies.panel.report import panel_report
    from nephrisk.studies.panel.study import Plan, derive_and_test
    from nephrisk.tables import column_key, read_table
    from nephrisk.tables.outcomes import EITHER

    (years,) = check_horizons([horizon]).tolist()
    disclosure = Disclosure(min_count, exact)
    _check_numbers(npv, ppv, bootstraps)
    if control is not None and not treatment:
        raise InputError("--control names an arm of --treatment. Give that column too.")
    if not (name := EITHER.join(dict.fromkeys(map(column_key, names_in(outcome))))):
        raise InputError("Name the outcome, such as --outcome death.")
    ranges = {column: _range(each) for column, each in (possible or {}).items()}
    scores = names_in(comparators)
    folder = ResultFolder(panel, locals(), [cohort, external, *(each for each in scores if Path(each).exists())])

    suffix = f"_{column_key(repeat)}" if repeat else ""
    table = renamed(read_table(cohort), columns or {}, recode or {}, suffix)
    clinical, biomarkers, arm = names_in(clinical), names_in(biomarkers), [treatment] if treatment else []
    measured, later = expand(table, clinical, [*biomarkers, *arm, *scores], suffix)
    markers, later_markers = expand(table, biomarkers, [*measured, *arm, *scores], suffix)
    plan = Plan(
        years,
        Targets(npv, ppv),
        bootstraps,
        whole_number(seed, "--seed"),
        None if external is None else _external(external, columns or {}, recode or {}),
        list(dict.fromkeys(map(column_key, names_in(secondary)))),
        Arms.of(table, treatment, control) if treatment else None,
        suffix,
        place,
        [existing_score(table, each) for each in scores],
        later + later_markers,
    )
    descriptions = Descriptions(labels or {}, units or {}, ranges)
    split = split_cohort(table, name, measured, markers, seed, plan.arms, descriptions)
    found = derive_and_test(split, plan, disclosure, progress)
    if out is not None:
        checksums = [(file_name(cohort, "COHORT"), table.checksum)]
        if plan.external:
            checksums.append((file_name(external, "EXTERNAL"), plan.external.checksum))
        run = folder.run(
            checksums,
            outcome=name,
            secondary=plan.secondary,
            control=found.control,
            repeat=suffix,
            possible={column: as_text(each) for column, each in ranges.items()},
            comparators=[each if each in table else file_name(each, "") for each in scores],
        )
        folder.write(found.tables(), panel_report(found), run, found.model)
    return reported(found, panel_report)


def _external(source: "Source", columns: Mapping[str, str], recode: "Recoding") -> "Table":
    """It may use the first cohort's column names and codes, or ours."""
    from nephrisk.tables import column_key, read_table

    table = read_table(source)
    already_ours = {column_key(ours) for ours, theirs in columns.items() if theirs not in table}
    table = read_table(table, {ours: theirs for ours, theirs in columns.items() if theirs in table})
    alike = {name: codes for name, codes in recode.items() if name in table and column_key(name) not in already_ours}
    return read_table(table, recode=alike)


def _range(given: str | Sequence[float]) -> tuple[float, float]:
    bounds = parse_numbers(as_text(given), "--possible")
    if len(bounds) != 2 or not -1e15 < bounds[0] < bounds[1] < 1e15:
        raise InputError("--possible takes a lowest and a highest value, such as --possible systolic_bp=50,300.")
    return bounds[0], bounds[1]


def _check_numbers(npv: float, ppv: float, bootstraps: int) -> None:
    if not (0 < npv < 1 and 0 < ppv < 1):
        raise InputError("--npv and --ppv are shares between 0 and 1, such as 0.9.")
    if bootstraps and not FEWEST_BOOTSTRAPS <= bootstraps <= MOST_BOOTSTRAPS:
        raise InputError(f"--bootstraps must be from {FEWEST_BOOTSTRAPS} to {MOST_BOOTSTRAPS:,}, or 0 for none.")
