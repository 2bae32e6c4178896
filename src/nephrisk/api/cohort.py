"""A cohort from health records."""

from collections.abc import Mapping
from contextlib import ExitStack
from datetime import date, datetime
from pathlib import Path
from typing import Any

from nephrisk.clinical.egfr import EQUATIONS
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent
from nephrisk.records import open_records, read_site_map
from nephrisk.studies.prognosis.cohort import BuiltCohort, build_cohort
from nephrisk.tables import check_output, output_file, write_table


def cohort(
    records: Any,
    out: str | Path | None = None,
    *,
    egfr: str | int = "2009",
    entry_start: date | str | None = None,
    study_end: date | str | None = None,
    site_map: str | Path | Mapping[str, Any] | None = None,
    dates: str | None = None,
    max_unusable: float | None = None,
    schema: str | None = None,
    memory_gb: float | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> BuiltCohort:
    """The cohort `table`, the `flow` of who was left out, and the `account` of the data.

    `records` is a folder, a DuckDB file, a database URL or an Ibis connection. `site_map` gives a site's own codes
    and spellings, as a TOML file or its contents. With `out`, the files of `cohort_files` are written.
    """
    equation = next((name for name in EQUATIONS if name == str(egfr)), None)
    if equation is None:
        raise InputError(f"--egfr must be {' or '.join(EQUATIONS)}.")
    start, end = _date(entry_start, "--entry-start"), _date(study_end, "--study-end")
    spellings = read_site_map(site_map, dates=dates, max_unusable=max_unusable)
    inputs = [records, site_map]
    paths = [] if out is None else cohort_files(out)
    for path in paths:
        check_output(path, force=force, inputs=inputs, table=path is paths[0])

    schemas = [name.strip() for name in schema.split(",")] if schema else []
    with open_records(records, spellings, schemas=schemas, memory_gb=memory_gb) as opened:
        built = build_cohort(opened, equation, start, end, progress)
    if paths:
        from nephrisk.studies.prognosis.cohort.page import flow_page, public_account, public_flow

        with ExitStack() as stack:
            table, page, flow, account = (
                stack.enter_context(output_file(p, force=force, inputs=inputs)) for p in paths
            )
            write_table(built.table, table)
            page.write_text(flow_page(built), encoding="utf-8")
            write_table(public_flow(built.flow), flow)
            write_table(public_account(built.account), account)
    return built


def cohort_files(out: str | Path) -> list[Path]:
    """The cohort table, then the page, the flow and the account that go beside it."""
    path = Path(out)
    return [path, *(path.parent / f"{path.stem}_{name}" for name in ("flow.html", "flow.csv", "account.csv"))]


def _date(given: date | str | None, option: str) -> date | None:
    if isinstance(given, datetime):
        return given.date()
    if given is None or isinstance(given, date):
        return given
    try:
        return date.fromisoformat(str(given).strip())
    except ValueError:
        raise InputError(f"{option} takes a date as YYYY-MM-DD, such as {option} 2015-04-01.") from None
