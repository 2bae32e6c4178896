"""A cohort from health records."""

from datetime import date
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Unpack

from nephrisk.api.options import Force, Option, Records, RecordsOptions, reads_records
from nephrisk.arguments import Location, names_in, one_of
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from nephrisk.studies.hyperkalemia.cohort import Members
    from nephrisk.studies.prognosis.cohort import BuiltCohort


@reads_records
def cohort(
    records: Records,
    out: Annotated[Location | None, Option("FILE", "The cohort table: .csv, .tsv or .parquet.", required=True)] = None,
    *,
    study: Annotated[str, Option("prognosis|hyperkalemia", "Whose rules to use.")] = "prognosis",
    entry_start: Annotated[
        date | str | None, Option("DATE", "The first day of entry. Default: two years into the labs.")
    ] = None,
    study_end: Annotated[
        date | str | None, Option("DATE", "The last day of follow-up. Default: where labs or deaths end.")
    ] = None,
    baseline_year: Annotated[int | None, Option("YEAR", "For claims: the year of the predictors.")] = None,
    features_only: Annotated[bool, Option(help="For claims: no outcome, to score current members.")] = False,
    force: Force = False,
    progress: Progress = silent,
    **reading: Unpack[RecordsOptions],
) -> "BuiltCohort | Members":
    """The cohort `table`, the `flow` of who was left out, and the `account` of the data.

    `records` is a folder, a DuckDB file, a database URL or an Ibis connection. `site_map` gives a site's own codes
    and spellings, as a TOML file or its contents. With `out`, the files of `cohort_files` are written.
    `entry_start` and `study_end` belong to the study "prognosis", and the options for claims to "hyperkalemia".
    """
    from nephrisk.clinical.egfr import EQUATIONS
    from nephrisk.records import open_records, read_site_map
    from nephrisk.studies.hyperkalemia.cohort import Study, build_members, read_products
    from nephrisk.studies.prognosis.cohort import build_cohort
    from nephrisk.tables import check_output, output_files, write_table
    from nephrisk.tables.dates import option_date

    drug_map, max_gap, person_columns = reading["drug_map"], reading["max_gap"], reading["person_columns"]
    equation = one_of(reading["egfr"], EQUATIONS, "--egfr")
    start, end = option_date(entry_start, "--entry-start"), option_date(study_end, "--study-end")
    claims, named = None, None if person_columns is None else names_in(person_columns)
    if one_of(study, ("prognosis", "hyperkalemia"), "--study") == "hyperkalemia":
        if start or end or baseline_year is None:
            raise InputError("The hyperkalemia study needs --baseline-year, and takes no --entry-start or --study-end.")
        products = None if drug_map is None else read_products(drug_map)
        claims = Study(baseline_year, features_only, max_gap, named, products, equation)
    elif features_only or max_gap or baseline_year is not None or drug_map is not None:
        raise InputError("Some of these options are for claims. Add --study hyperkalemia, or leave them out.")
    site_map = read_site_map(reading["site_map"], dates=reading["dates"], max_unusable=reading["max_unusable"])
    inputs = [records, reading["site_map"], drug_map]
    paths = [] if out is None else cohort_files(out)
    for path in paths:
        check_output(path, force=force, inputs=inputs, table=path is paths[0])

    schemas = names_in(reading["schema"] or "")
    with open_records(records, site_map, schemas=schemas, memory_gb=reading["memory_gb"]) as opened:
        built = (
            build_members(opened, claims, progress)
            if claims
            else build_cohort(opened, equation, start, end, named or (), progress)
        )
    if paths:
        from nephrisk.report.flow import public_account, public_flow

        with output_files(paths, force=force, inputs=inputs) as (table, page, flow, account):
            write_table(built.table, table)
            page.write_text(_pages(built).flow_page(built), encoding="utf-8")
            write_table(public_flow(built.flow), flow)
            write_table(public_account(built.account), account)
    return built


def flow_text(built: "BuiltCohort | Members") -> str:
    return str(_pages(built).flow_text(built))


def _pages(built: "BuiltCohort | Members") -> ModuleType:
    """Imported late, since it loads the drawing library."""
    from nephrisk.studies.hyperkalemia.cohort import Members
    from nephrisk.studies.hyperkalemia.cohort import page as of_claims
    from nephrisk.studies.prognosis.cohort import page as of_records

    return of_claims if isinstance(built, Members) else of_records


def cohort_files(out: Location) -> list[Path]:
    """The cohort table, then the page, the flow and the account that go beside it."""
    path = Path(out)
    return [path, *(path.parent / f"{path.stem}_{name}" for name in ("flow.html", "flow.csv", "account.csv"))]
