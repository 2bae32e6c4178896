"""`nephrisk hyperkalemia`"""

from collections.abc import Mapping
from typing import Any, cast

from pydantic import JsonValue

from nephrisk.api.cohort import cohort
from nephrisk.api.results import file_name, write_results
from nephrisk.arguments import Location, Names, whole_number
from nephrisk.progress import Progress, silent
from nephrisk.report.flow import public_account, public_flow
from nephrisk.report.repeat import Run
from nephrisk.studies.hyperkalemia.analysis import Analysis, analyze
from nephrisk.studies.hyperkalemia.cohort import Members
from nephrisk.studies.hyperkalemia.report import hyperkalemia_report
from nephrisk.tables import Source, check_output, output_folder


def hyperkalemia(
    records: Any,
    baseline_year: int,
    out: Location | None = None,
    *,
    drug_map: Source | None = None,
    person_columns: Names | None = None,
    max_gap: int = 0,
    egfr: str | int = "2009",
    site_map: Location | Mapping[str, Any] | None = None,
    dates: str | None = None,
    max_unusable: float | None = None,
    schema: str | None = None,
    memory_gb: float | None = None,
    place: str = "",
    seed: int = 0,
    force: bool = False,
    progress: Progress = silent,
) -> Analysis:
    """Train and test a `model` of hyperkalemia in the year after `baseline_year`, from a health plan's claims.

    `records` and the options that read them are as for `cohort`. With `out`, the model file, the report and its
    tables are written there. No member's row is.
    """
    seed = whole_number(seed, "--seed")
    inputs = [records, site_map, drug_map]
    if out is not None:
        check_output(out, force=force, inputs=inputs, folder=True)
    built = cohort(
        records,
        study="hyperkalemia",
        baseline_year=baseline_year,
        drug_map=drug_map,
        person_columns=person_columns,
        max_gap=max_gap,
        egfr=egfr,
        site_map=site_map,
        dates=dates,
        max_unusable=max_unusable,
        schema=schema,
        memory_gb=memory_gb,
        progress=progress,
    )
    members = cast("Members", built)
    settings: dict[str, JsonValue] = {
        "baseline-year": int(baseline_year),
        "seed": seed,
        "egfr": members.study.equation,
        "person-columns": None if person_columns is None else ",".join(members.person_columns),
        "max-gap": int(max_gap) or None,
        "drug-map": file_name(drug_map, "FILE") or None,
        "map": file_name(site_map, "FILE") or None,
        "dates": dates,
        "max-unusable": max_unusable,
    }
    analysis = analyze(members, seed, place, {name: v for name, v in settings.items() if v is not None}, progress)
    if out is not None:
        tables = analysis.tables() | {"flow": public_flow(members.flow), "account": public_account(members.account)}
        run = Run(["hyperkalemia", "RECORDS"], settings | {"place": place})
        with output_folder(out, force=force, inputs=inputs) as folder:
            write_results(folder, tables, hyperkalemia_report(analysis), run, analysis.model)
    return analysis
