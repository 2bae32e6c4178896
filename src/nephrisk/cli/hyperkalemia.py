"""`nephrisk hyperkalemia`"""

from typing import Annotated

import typer

from nephrisk.cli import options
from nephrisk.cli import records as reading
from nephrisk.cli.console import progress_display, say_what_to_open

app = typer.Typer()


@app.command()
def hyperkalemia(
    records: reading.Records,
    baseline_year: Annotated[int, typer.Option(metavar="YEAR", help="The predictors' year. Outcomes are the next's.")],
    out: options.OutFolder,
    drug_map: reading.DrugMap = None,
    person_columns: reading.PersonColumns = None,
    max_gap: reading.MaxGap = 0,
    egfr: reading.Egfr = "2009",
    site_map: reading.SiteMap = None,
    dates: reading.Dates = None,
    max_unusable: reading.MaxUnusable = None,
    schema: reading.Schema = None,
    memory: reading.Memory = None,
    place: options.Place = "",
    seed: options.Seed = 0,
    force: options.Force = False,
) -> None:
    """Train and test a model of next year's hyperkalemia, from two years of a health plan's claims.

    Example: nephrisk hyperkalemia claims/ --baseline-year 2016 --out results
    """
    from nephrisk.api import hyperkalemia as api
    from nephrisk.studies.hyperkalemia.report import summary_text

    with progress_display() as progress:
        analysis = api.hyperkalemia(
            records,
            baseline_year,
            out,
            drug_map=drug_map,
            person_columns=person_columns,
            max_gap=max_gap,
            egfr=egfr,
            site_map=site_map,
            dates=dates,
            max_unusable=max_unusable,
            schema=schema,
            memory_gb=memory,
            place=place,
            seed=seed,
            force=force,
            progress=progress,
        )
    typer.echo(summary_text(analysis))
    say_what_to_open(out)
