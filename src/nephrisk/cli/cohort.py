import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from nephrisk.cli.console import progress_display
from nephrisk.cli.options import Force

app = typer.Typer()


@app.command()
def cohort(
    records: Annotated[
        str, typer.Argument(metavar="RECORDS", help="A folder of plain or OMOP tables, or a database URL.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The cohort table: .csv, .tsv or .parquet.")],
    egfr: Annotated[str, typer.Option(metavar="2009|2021", help="The CKD-EPI equation.")] = "2009",
    entry_start: Annotated[
        str | None, typer.Option(metavar="DATE", help="The first day of entry. Default: two years into the labs.")
    ] = None,
    study_end: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last day of follow-up. Default: where labs or deaths end.")
    ] = None,
    site_map: Annotated[
        Path | None, typer.Option("--map", metavar="FILE.toml", help="Your own lab codes, units and code lists.")
    ] = None,
    dates: Annotated[
        str | None, typer.Option(metavar="day-first|month-first", help="How to read dates such as 01/02/2020.")
    ] = None,
    max_unusable: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Stop if more of a test is unusable. Default: 0.05.")
    ] = None,
    schema: Annotated[
        str | None, typer.Option(metavar="A,B", help="The database schemas that hold the tables.")
    ] = None,
    memory: Annotated[
        float | None, typer.Option(metavar="GB", help="DuckDB's memory; the rest spills to TMPDIR. Default: 2.5.")
    ] = None,
    force: Force = False,
) -> None:
    """Build a cohort from health records, with a flow chart of who was left out.

    Example: nephrisk cohort records/ --out cohort.csv
    """
    from nephrisk.api.cohort import cohort as build
    from nephrisk.api.cohort import cohort_files
    from nephrisk.studies.prognosis.cohort.page import flow_text

    # A scheduler's stop must unwind like Ctrl-C, or working files with patients' rows would stay behind.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with progress_display() as progress:
            built = build(
                records,
                out,
                egfr=egfr,
                entry_start=entry_start,
                study_end=study_end,
                site_map=site_map,
                dates=dates,
                max_unusable=max_unusable,
                schema=schema,
                memory_gb=memory,
                force=force,
                progress=progress,
            )
    finally:
        signal.signal(signal.SIGTERM, previous)
    typer.echo(flow_text(built))
    typer.echo(f"Wrote {out}. Open {cohort_files(out)[1]} for the flow chart and the account of the data.")
