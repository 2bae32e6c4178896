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
    documented,
    on_one_blas_thread,
    reads_records,
)
from nephrisk.arguments import whole_number
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from pydantic import JsonValue

    from nephrisk.studies.hyperkalemia.analysis import Analysis
    from nephrisk.studies.hyperkalemia.cohort import Members


@documented
@reads_records
@on_one_blas_thread
def hyperkalemia(
    records: Records,
    baseline_year: Annotated[
        int, Option("YEAR", "The calendar year in which the predictors are measured. The outcome is in the year after.")
    ],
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
    """Train and validate a model of next year's hyperkalemia in members with CKD, from a health plan's claims.

    On half of the members, predictors are screened at P ≤ 0.05 and then chosen by stepwise logistic regression,
    entering at 0.01 and leaving at 0.10. The model is validated on the other half. The method is that of "A Model to
    Predict Risk of Hyperkalemia in Patients with Chronic Kidney Disease Using a Large Administrative Claims Database".
    No member's row is written to `out`.

    Returns:
        An `Analysis`, with the `model` and the paper's tables in `results`.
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
