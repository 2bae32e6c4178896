"""What the commands that read records share."""

from pathlib import Path
from typing import Annotated

import typer

Records = Annotated[str, typer.Argument(metavar="RECORDS", help="A folder of plain or OMOP tables, or a database URL.")]
Egfr = Annotated[str, typer.Option(metavar="2009|2021", help="The CKD-EPI equation.")]
SiteMap = Annotated[
    Path | None, typer.Option("--map", metavar="FILE.toml", help="Your own lab codes, units and code lists.")
]
Dates = Annotated[
    str | None, typer.Option(metavar="day-first|month-first", help="How to read dates such as 01/02/2020.")
]
MaxUnusable = Annotated[
    float | None, typer.Option(metavar="SHARE", help="Stop if more of a test is unusable. Default: 0.05.")
]
Schema = Annotated[str | None, typer.Option(metavar="A,B", help="The database schemas that hold the tables.")]
Memory = Annotated[
    float | None, typer.Option(metavar="GB", help="DuckDB's memory; the rest spills to TMPDIR. Default: 2.5.")
]
DrugMap = Annotated[
    Path | None, typer.Option(metavar="FILE", help="For claims with NDCs: a table of ndc, ingredient and strength_mg.")
]
PersonColumns = Annotated[
    str | None,
    typer.Option(metavar="a,b", help="Columns of persons to keep. Default for claims: region, urbanicity, plan_type."),
]
MaxGap = Annotated[int, typer.Option(metavar="DAYS", help="For claims: days that a member may be without cover.")]
