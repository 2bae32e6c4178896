"""A cohort from health records."""

from datetime import date
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Unpack

from nephrisk.api.options import Exact, Force, MinCount, Option, Records, RecordsOptions, documented, reads_records
from nephrisk.arguments import Location, names_in, one_of
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from nephrisk.cohorts.building import BuiltCohort
    from nephrisk.disclosure import Disclosure
    from nephrisk.records.reading import Records as OpenRecords
    from nephrisk.studies.hyperkalemia.cohort import Members


@documented
@reads_records
def cohort(
    records: Records,
    out: Annotated[
        Location | None,
        Option(
            "FILE",
            "The cohort table to write: .csv, .tsv or .parquet. Its flow chart and data quality table go beside it.",
            required=True,
        ),
    ] = None,
    *,
    study: Annotated[
        str,
        Option(
            "prognosis|dynamic|hyperkalemia",
            "prognosis gives a row for each person at entry, dynamic a row for each yearly landmark, and "
            "hyperkalemia a row for each member of a health plan.",
        ),
    ] = "prognosis",
    entry_start: Annotated[
        date | str | None,
        Option("DATE", "The first day on which people may enter. The default is two years after the first lab result."),
    ] = None,
    study_end: Annotated[
        date | str | None,
        Option(
            "DATE",
            "The last day of follow-up. The default is the last day to which every data feed is complete.",
        ),
    ] = None,
    as_of: Annotated[
        date | str | None,
        Option("DATE", "For the dynamic study: give the rows of this one day instead of yearly landmarks."),
    ] = None,
    baseline_year: Annotated[
        int | None, Option("YEAR", "For claims: the calendar year in which the predictors are measured.")
    ] = None,
    features_only: Annotated[
        bool, Option(help="For claims: give the baseline year's predictors with no outcome, for `predict`.")
    ] = False,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
    **reading: Unpack[RecordsOptions],
) -> "BuiltCohort | Members":
    """Build a cohort table from health records.

    The prognosis study follows Liu et al. (BMJ 2024). Adults enter at their first outpatient eGFR from 15 to under 45
    that comes more than 90 days into a run of results under 45, and are followed to kidney failure and to death. The
    dynamic study adds a row on each anniversary, with what was known by that day.

    Returns:
        A `BuiltCohort`, or `Members` for claims. Its `table` is the cohort, `flow` counts who was excluded at each
        step, and `account` says how each kind of record was used. All three are exact.
    """
    from nephrisk.api.results import reported
    from nephrisk.clinical.egfr import EQUATIONS
    from nephrisk.cohorts.building import CohortPlan, build_cohort, read_for_cohort
    from nephrisk.disclosure import Disclosure
    from nephrisk.studies.hyperkalemia.cohort import Study, build_members, read_products
    from nephrisk.tables import check_output
    from nephrisk.tables.dates import option_date

    drug_map, max_gap, person_columns = reading["drug_map"], reading["max_gap"], reading["person_columns"]
    equation, disclosure = one_of(reading["egfr"], EQUATIONS, "--egfr"), Disclosure(min_count, exact)
    start, end = option_date(entry_start, "--entry-start"), option_date(study_end, "--study-end")
    claims, named = None, None if person_columns is None else names_in(person_columns)
    study, day = one_of(study, ("prognosis", "dynamic", "hyperkalemia"), "--study"), option_date(as_of, "--as-of")
    if day and (start or study != "dynamic"):
        raise InputError("--as-of is for --study dynamic, and takes the place of --entry-start.")
    if study == "hyperkalemia":
        if start or end or baseline_year is None:
            raise InputError("The hyperkalemia study needs --baseline-year, and takes no --entry-start or --study-end.")
        products = None if drug_map is None else read_products(drug_map)
        claims = Study(baseline_year, features_only, max_gap, named, products, equation)
    elif features_only or max_gap or baseline_year is not None or drug_map is not None:
        raise InputError("Some of these options are for claims. Add --study hyperkalemia, or leave them out.")
    plan = CohortPlan("dynamic" if study == "dynamic" else "prognosis", equation, start, end, day)
    inputs: list[object] = [records, reading["site_map"], drug_map]
    paths = [] if out is None else cohort_files(out, exact=exact)
    for path in paths:
        check_output(path, force=force, inputs=inputs, table=path is paths[0])

    with opened_records(records, reading) as opened:
        built = (
            build_members(opened, claims, progress)
            if claims
            else build_cohort(read_for_cohort(opened, named or (), progress), plan)
        )
    if out is not None:
        _write(built, out, disclosure, force, inputs)
    return reported(built, _pages(built).flow_page, disclosure)


def opened_records(records: object, reading: RecordsOptions) -> "AbstractContextManager[OpenRecords]":
    from nephrisk.records.reading import open_records
    from nephrisk.records.site_map import read_site_map

    overrides = {"dates": reading["dates"], "max_unusable": reading["max_unusable"]}
    site_map = read_site_map(reading["site_map"], **overrides, accept_surge=reading["accept_surge"] or None)
    return open_records(records, site_map, schemas=names_in(reading["schema"] or ""), memory_gb=reading["memory_gb"])


def _write(
    built: "BuiltCohort | Members", out: Location, disclosure: "Disclosure", force: bool, inputs: list[object]
) -> None:
    from nephrisk.disclosure.rule import EXACT_NOTICE
    from nephrisk.report import render
    from nephrisk.report.export import figure_files
    from nephrisk.report.flow import public_account, public_flow
    from nephrisk.tables import output_files, write_table

    with output_files(cohort_files(out, exact=disclosure.exact), force=force, inputs=inputs) as drafts:
        table, page, chart, flow, account, *marks = drafts
        write_table(built.table, table)
        shown = _pages(built).flow_page(built, disclosure)
        page.write_text(render(shown), encoding="utf-8")
        chart.write_bytes(*figure_files(shown).values())
        write_table(public_flow(built.flow, disclosure), flow)
        write_table(public_account(built.account, disclosure), account)
        for mark in marks:
            mark.write_text(EXACT_NOTICE, encoding="utf-8")
    mark = cohort_files(out, exact=True)[-1].expanduser()
    if not disclosure.exact and mark.is_file() and mark.read_bytes().split() == EXACT_NOTICE.encode().split():
        mark.unlink()  # the exact files that it marked have been replaced


def flow_text(built: "BuiltCohort | Members", disclosure: "Disclosure") -> str:
    return str(_pages(built).flow_text(built, disclosure))


def _pages(built: "BuiltCohort | Members") -> ModuleType:
    """Imported late, since it loads the drawing library."""
    from nephrisk.studies.hyperkalemia.cohort import Members
    from nephrisk.studies.hyperkalemia.cohort import page as of_claims
    from nephrisk.studies.prognosis import flow_page as of_records

    return of_claims if isinstance(built, Members) else of_records


def cohort_files(out: Location, *, exact: bool = False) -> list[Path]:
    """The cohort table, then the flow chart's files and the account beside it, and the mark of an `exact` run."""
    from nephrisk.disclosure.rule import EXACT_MARK

    path, names = Path(out), ["flow.html", "flow.svg", "flow.csv", "account.csv", *([EXACT_MARK] if exact else [])]
    return [path, *(path.parent / f"{path.stem}_{name}" for name in names)]
