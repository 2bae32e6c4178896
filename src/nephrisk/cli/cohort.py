"""`nephrisk cohort`"""

from pathlib import Path
from typing import Annotated

import typer

from nephrisk.cli import records as reading
from nephrisk.cli.console import progress_display
from nephrisk.cli.options import Force

app = typer.Typer()


@app.command()
def cohort(
    records: reading.Records,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The cohort table: .csv, .tsv or .parquet.")],
    study: Annotated[str, typer.Option(metavar="prognosis|hyperkalemia", help="Whose rules to use.")] = "prognosis",
    egfr: reading.Egfr = "2009",
    entry_start: Annotated[
        str | None, typer.Option(metavar="DATE", help="The first day of entry. Default: two years into the labs.")
    ] = None,
    study_end: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last day of follow-up. Default: where labs or deaths end.")
    ] = None,
    baseline_year: Annotated[
        int | None, typer.Option(metavar="YEAR", help="For claims: the year of the predictors.")
    ] = None,
    features_only: Annotated[
        bool, typer.Option("--features-only", help="For claims: no outcome, to score current members.")
    ] = False,
    drug_map: reading.DrugMap = None,
    person_columns: reading.PersonColumns = None,
    max_gap: reading.MaxGap = 0,
    site_map: reading.SiteMap = None,
    dates: reading.Dates = None,
    max_unusable: reading.MaxUnusable = None,
    schema: reading.Schema = None,
    memory: reading.Memory = None,
    force: Force = False,
) -> None:
    """Build a cohort from health records, with a flow chart of who was left out.

    Example: nephrisk cohort records/ --out cohort.csv

    Example: nephrisk cohort claims/ --study hyperkalemia --baseline-year 2018 --features-only --out members.csv
    """
    from nephrisk.api.cohort import cohort as build
    from nephrisk.api.cohort import cohort_files, flow_text

    with progress_display() as progress:
        built = build(
            records,
            out,
            study=study,
            egfr=egfr,
            entry_start=entry_start,
            study_end=study_end,
            baseline_year=baseline_year,
            features_only=features_only,
            drug_map=drug_map,
            person_columns=person_columns,
            max_gap=max_gap,
            site_map=site_map,
            dates=dates,
            max_unusable=max_unusable,
            schema=schema,
            memory_gb=memory,
            force=force,
            progress=progress,
        )
    typer.echo(flow_text(built))
    typer.echo(f"Wrote {out}. Open {cohort_files(out)[1]} for the flow chart and the account of the data.")
