"""`nephrisk panel`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nephrisk.api.options import (
    CohortTable,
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


def _by_column(flag: str, value: str, text: str) -> Option:
    return Option(f"COLUMN={value}", text, flag=flag, many=True, parse=parse_pairs)


@on_one_blas_thread
def panel(
    cohort: CohortTable,
    out: OutFolder = None,
    *,
    outcome: Annotated[Names, Option("NAME", "What to predict. a,b is the first of a and b.")],
    horizon: Annotated[float, Option("YEARS", "By when.")],
    clinical: Annotated[Names, Option("a,b", "Candidates that are used as measured.")] = (),
    biomarkers: Annotated[
        Names, Option("c,d", "Candidates that are logged and clipped. 'il*' matches many columns.")
    ] = (),
    labels: Annotated[Mapping[str, str] | None, _by_column("--label", "TEXT", "A candidate's name to show.")] = None,
    units: Annotated[Mapping[str, str] | None, _by_column("--unit", "UNIT", "A candidate's unit, to be shown.")] = None,
    possible: Annotated[
        Mapping[str, str | Sequence[float]] | None,
        _by_column("--possible", "LOW,HIGH", "Beyond this there is no score. Default: far beyond the training range."),
    ] = None,
    comparators: Annotated[Names, Option("a,b", "Existing scores to compare with: columns, or models.")] = (),
    external: Annotated["Source | None", Option("FILE", "Another cohort to test on.", file=True)] = None,
    secondary: Annotated[Names, Option("a,b_or_c", "Other outcomes to test the score on.")] = (),
    treatment: Annotated[str | None, Option("COLUMN", "A trial's two arms.")] = None,
    control: Annotated[str | None, Option("ARM", "The control arm, unless it is placebo, control, no or 0.")] = None,
    repeat: Annotated[str | None, Option("SUFFIX", "How the columns measured at one year end, such as _1y.")] = None,
    npv: Annotated[float, Option("SHARE", "The low tier's target negative predictive value.")] = 0.9,
    ppv: Annotated[float, Option("SHARE", "The high tier's target positive one.")] = 0.9,
    bootstraps: Annotated[int, Option("N", "Times to repeat the selection; 0 for none.")] = 200,
    place: Place = "",
    columns: Columns = None,
    recode: Recode = None,
    seed: Seed = 0,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
) -> "Panel":
    """Derive a biomarker panel with a 0-10 score and three tiers on 60% of a cohort, and test it on the rest.

    `cohort` and `external` are files, or pandas or Polars frames, with one row a person. With `out`, the model file,
    the report and its tables are written there. The other arguments are the options of `nephrisk panel`.
    In those and in `tables()`, counts under `min_count` are hidden and the others rounded, unless `exact` is true.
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
