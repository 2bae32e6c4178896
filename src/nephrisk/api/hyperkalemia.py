"""`nephrisk hyperkalemia`"""

from typing import TYPE_CHECKING, Annotated, Unpack, cast

from nephrisk.api.cohort import cohort
from nephrisk.api.options import (
    Exact,
    Force,
    MinCount,
    Option,
    OutFolder,
    Place,
    Records,
    RecordsOptions,
    Seed,
    on_one_blas_thread,
    reads_records,
)
from nephrisk.arguments import whole_number
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from pydantic import JsonValue

    from nephrisk.studies.hyperkalemia.analysis import Analysis
    from nephrisk.studies.hyperkalemia.cohort import Members


@reads_records
@on_one_blas_thread
def hyperkalemia(
    records: Records,
    baseline_year: Annotated[int, Option("YEAR", "The predictors' year. Outcomes are the next's.")],
    out: OutFolder = None,
    *,
    place: Place = "",
    seed: Seed = 0,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
    **reading: Unpack[RecordsOptions],
) -> "Analysis":
    """Train and test a `model` of hyperkalemia in the year after `baseline_year`, from a health plan's claims.

    `records` and the options that read them are as for `cohort`. With `out`, the model file, the report and its
    tables are written there. No member's row is.
    In those and in `tables()`, counts under `min_count` are hidden and the others rounded, unless `exact` is true.
    """
    from nephrisk.api.results import ResultFolder, reported
    from nephrisk.disclosure import Disclosure
    from nephrisk.studies.hyperkalemia.analysis import analyze
    from nephrisk.studies.hyperkalemia.report import hyperkalemia_report

    seed, disclosure = whole_number(seed, "--seed"), Disclosure(min_count, exact)
    folder = ResultFolder(hyperkalemia, {**locals(), **reading}, [records, reading["site_map"], reading["drug_map"]])
    built = cohort(records, study="hyperkalemia", baseline_year=baseline_year, progress=progress, **reading)
    members = cast("Members", built)
    kept = None if reading["person_columns"] is None else members.person_columns or ","  # a lone comma names none
    run = folder.run(egfr=members.study.equation, person_columns=kept, max_gap=reading["max_gap"] or None)
    unstored = ("place", "exact", "min-count")
    settings = {name: cast("JsonValue", value) for name, value in run.options.items() if name not in unstored}
    analysis = analyze(members, seed, place, settings, disclosure, progress)
    if out is not None:
        folder.write(analysis.tables(), hyperkalemia_report(analysis), run, analysis.model)
    return reported(analysis, hyperkalemia_report)
