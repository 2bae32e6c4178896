"""`nephrisk worklist`"""

from dataclasses import replace
from datetime import date
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Unpack

from nephrisk.api.cohort import opened_records
from nephrisk.api.options import (
    Exact,
    Force,
    MinCount,
    ModelOption,
    Option,
    OutFolder,
    Records,
    RecordsOptions,
    documented,
    reads_records,
)
from nephrisk.arguments import Location, names_in
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path

    from nephrisk.disclosure import Disclosure
    from nephrisk.model import Model
    from nephrisk.report import Page
    from nephrisk.studies.hyperkalemia.worklist.building import MemberList
    from nephrisk.studies.worklist.building import Worklist


@documented
@reads_records
def worklist(
    records: Records,
    model: ModelOption,
    out: OutFolder = None,
    *,
    as_of: Annotated[
        date | str | None,
        Option("DATE", "The day for which to make the list. The default is the day of the last lab result."),
    ] = None,
    previous: Annotated[
        Location | None,
        Option("DIR", "The folder of an earlier worklist from the same model, to mark who is new since then."),
    ] = None,
    raas_only: Annotated[bool, Option(help="For a hyperkalemia model: list only members on a RAAS inhibitor.")] = False,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
    **reading: Unpack[RecordsOptions],
) -> "Worklist | MemberList":
    """List every current patient, ranked by the action that they need and then by risk.

    By default the actions follow KDIGO 2024's thresholds for the risk of kidney failure: referral at 5% in 5 years,
    multidisciplinary care at 10% in 2 years, and preparation for kidney replacement at 40% in 2 years. eGFR is by the
    model's own equation. With a model from `hyperkalemia`, the records are claims.

    `out` gets worklist.csv, .xlsx and .html, which identify patients, and summary.html, which holds only totals.

    Returns:
        A `Worklist`, with the `table` of patients and the `forecast` of kidney failures; or for claims a `MemberList`.
    """
    from nephrisk.api.results import reported
    from nephrisk.disclosure import Disclosure
    from nephrisk.model import load_model
    from nephrisk.model.catalog import model_path
    from nephrisk.studies.hyperkalemia.cohort import read_products
    from nephrisk.studies.hyperkalemia.worklist.building import build_list
    from nephrisk.studies.worklist.building import build_worklist, check_model
    from nephrisk.tables import check_output, output_folder
    from nephrisk.tables.dates import option_date
    from nephrisk.web.worklist import PreviousList

    inputs = [records, model_path(model), previous, reading["site_map"], reading["drug_map"]]
    if out is not None:
        check_output(out, force=force, inputs=inputs, folder=True)
    loaded, day, disclosure = load_model(model), option_date(as_of, "--as-of"), Disclosure(min_count, exact)
    check_reading(loaded, reading)
    drug_map, max_gap = reading["drug_map"], reading["max_gap"]
    if loaded.population.study == "hyperkalemia":
        products = None if drug_map is None else read_products(drug_map)
        build: Callable[..., Worklist | MemberList] = partial(
            build_list, max_gap=max_gap, products=products, raas_only=raas_only
        )
    elif raas_only:
        raise InputError("--raas-only is for a model from `nephrisk hyperkalemia`. Leave it out.")
    else:
        check_model(loaded)
        build = build_worklist
    earlier = None if previous is None else PreviousList(previous, loaded)
    named = None if reading["person_columns"] is None else names_in(reading["person_columns"])
    with opened_records(records, reading) as opened:
        built = build(opened, loaded, day, named, progress)
    if earlier:
        built = replace(built, table=earlier.compared(built.table, list(built.actions), built.as_of))
    if out is not None:
        with output_folder(out, force=force, inputs=inputs) as folder:
            write_worklist(folder, built, disclosure)
    return reported(built, _summary, disclosure)


def check_reading(model: "Model", reading: RecordsOptions) -> None:
    """Refuse the options that records are not read by for this model."""
    from nephrisk.model.from_history import scope_of

    own = scope_of(model).equation
    if str(reading["egfr"]) not in ("2009", own):  # the option's default says nothing
        raise InputError(f"{model.name} takes eGFR by the CKD-EPI {own} equation. Leave out --egfr.")
    if model.population.study != "hyperkalemia" and (reading["max_gap"] or reading["drug_map"] is not None):
        raise InputError("--max-gap and --drug-map are for a model from `nephrisk hyperkalemia`. Leave them out.")


def write_worklist(folder: "Path", built: "Worklist | MemberList", disclosure: "Disclosure") -> None:
    from nephrisk.api.results import write_report
    from nephrisk.web.worklist import write_list

    pages = _pages(built)
    write_list(folder, pages.view(built))
    tables = pages.summary_tables(built, disclosure)
    write_report(folder / "summary.html", pages.summary_page(built, tables, disclosure), tables)


def _summary(built: "Worklist | MemberList", disclosure: "Disclosure") -> "Page":
    pages = _pages(built)
    page: Page = pages.summary_page(built, pages.summary_tables(built, disclosure), disclosure)
    return page


def _pages(built: "Worklist | MemberList") -> ModuleType:
    from nephrisk.studies.hyperkalemia.worklist import pages as of_claims
    from nephrisk.studies.worklist import pages as of_records

    return of_claims if built.model.population.study == "hyperkalemia" else of_records
