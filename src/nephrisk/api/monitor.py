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
    on_one_blas_thread,
    reads_records,
)
from nephrisk.arguments import names_in
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from nephrisk.studies.monitoring.study import Monitoring


@reads_records
@on_one_blas_thread
def monitor(
    records: Records,
    model: ModelOption,
    out: OutFolder = None,
    *,
    since: Annotated[date | str | None, Option("DATE", "The first day. Default: after the model's data end.")] = None,
    as_of: Annotated[date | str | None, Option("DATE", "The last day. Default: that of the last lab result.")] = None,
    by: By = (),
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
    **reading: Unpack[RecordsOptions],
) -> "Monitoring":
    """Observed against expected events, in the complete months from `since` to `as_of`.

    The result `holds` unless a check fails in the last twelve; `failures` say which. `records` and the options for
    reading them are as for `cohort`, and `by` may name columns of persons. With `out`, the report and its tables are
    written there.
    In those and in `tables()`, counts under `min_count` are hidden and the others rounded, unless `exact` is true.
    """
    from nephrisk.api.results import ResultFolder, checksum, file_name, reported
    from nephrisk.cohorts.building import read_for_cohort
    from nephrisk.disclosure import Disclosure
    from nephrisk.model import load_model
    from nephrisk.model.catalog import model_path
    from nephrisk.model.file import model_bytes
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
    first = first_day(loaded, since)
    with opened_records(records, reading) as opened:
        kidney = read_for_cohort(opened, study.person_columns_in(by), progress)
        asked, cautions = Span(first, worklist_day(kidney, as_of)), input_cautions(kidney, loaded)
        result = study.monitor(kidney, loaded, asked, by, cautions, disclosure)
    if out is not None:
        checksums = [(file_name(model, "MODEL"), checksum(model_bytes(loaded)))]
        run = folder.run(checksums, since=first, as_of=asked.last, egfr=None, max_gap=None)
        folder.write(result.tables(), monitoring_report(result), run)
    return reported(result, monitoring_report)
