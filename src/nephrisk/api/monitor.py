"""`nephrisk monitor`"""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Unpack

from nephrisk.api.cohort import opened_records
from nephrisk.api.options import (
    By,
    Exact,
    Force,
    MinCount,
    ModelOption,
    Option,
    OutFolder,
    Records,
    RecordsOptions,
    documented,
    on_one_blas_thread,
    reads_records,
)
from nephrisk.api.worklist import check_reading
from nephrisk.arguments import names_in
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from nephrisk.studies.monitoring.study import Monitoring


@documented
@reads_records
@on_one_blas_thread
def monitor(
    records: Records,
    model: ModelOption,
    out: OutFolder = None,
    *,
    since: Annotated[
        date | str | None,
        Option("DATE", "The first day to monitor. By default, monitoring starts where the model's data end."),
    ] = None,
    as_of: Annotated[
        date | str | None, Option("DATE", "The last day to monitor. The default is the day of the last lab result.")
    ] = None,
    by: By = (),
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
    **reading: Unpack[RecordsOptions],
) -> "Monitoring":
    """Compare observed with expected events in calendar time, in the complete months from `since` to `as_of`.

    The model's risks are turned into cause-specific hazards, and the expected events are those hazards summed over each
    person's days at risk, so no horizon has to pass. A check fails if observed over expected is outside 0.8 to 1.25 and
    its interval excludes 1. `by` may name columns of the persons table. eGFR is by the model's own equation.

    Returns:
        A `Monitoring`, which `holds` unless a check fails in the last twelve months. Its `failures` say which.
    """
    from nephrisk.api.results import ResultFolder, file_name, model_checksum, reported
    from nephrisk.cohorts.building import read_for_cohort
    from nephrisk.disclosure import Disclosure
    from nephrisk.model import load_model
    from nephrisk.model.catalog import model_path
    from nephrisk.studies.monitoring import study
    from nephrisk.studies.monitoring.months import Span, first_day
    from nephrisk.studies.monitoring.report import monitoring_report
    from nephrisk.studies.worklist.building import check_model
    from nephrisk.studies.worklist.day import input_cautions, worklist_day
    from nephrisk.tables import column_key
    from nephrisk.tables.dates import option_date

    since, as_of = option_date(since, "--since"), option_date(as_of, "--as-of")
    by = [column_key(name) for name in (*names_in(by), *names_in(reading["person_columns"] or ()))]
    folder = ResultFolder(monitor, locals() | reading, [records, model_path(model), reading["site_map"]])
    loaded, disclosure = load_model(model), Disclosure(min_count, exact)
    check_model(study.monitored_part(loaded))
    check_reading(loaded, reading)
    first = first_day(loaded, since)
    with opened_records(records, reading) as opened:
        kidney = read_for_cohort(opened, study.person_columns_in(by), progress)
        asked, cautions = Span(first, worklist_day(kidney, as_of)), input_cautions(kidney, loaded)
        result = study.monitor(kidney, loaded, asked, by, cautions, disclosure)
    if out is not None:
        checksums = [(file_name(model, "MODEL"), model_checksum(loaded))]
        run = folder.run(checksums, since=first, as_of=asked.last, egfr=None, max_gap=None)
        folder.write(result.tables(), monitoring_report(result), run)
    return reported(result, monitoring_report)
