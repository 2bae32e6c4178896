"""`nephrisk simulate` and its sub-commands."""

from collections.abc import Mapping, Sized
from pathlib import Path
from typing import Annotated

import typer

from nephrisk.cli import options

People = Annotated[int, typer.Option("--n", metavar="N", help="How many people.")]
OutTable = Annotated[Path, typer.Option("--out", metavar="FILE", help="The .csv, .tsv or .parquet file to write.")]
FileFormat = Annotated[str, typer.Option("--format", metavar="csv|parquet", help="The tables' format.")]

group = typer.Typer(
    no_args_is_help=True,
    help="Make simulated data to try things on.\n\nExample: nephrisk simulate cohort --n 20000 --out cohort.csv",
)
app = typer.Typer()
app.add_typer(group, name="simulate")


@group.command()
def cohort(out: OutTable, n: People = 20_000, seed: options.Seed = 0, force: options.Force = False) -> None:
    """Simulate a cohort table, with each person's true risks.

    Example: nephrisk simulate cohort --n 20000 --seed 1 --out cohort.csv
    """
    from nephrisk.api.simulate import simulate_cohort

    simulate_cohort(n, seed, out, force=force)
    typer.echo(f"Wrote a cohort of {n:,} simulated people to {out}.")


@group.command()
def records(
    out: options.OutFolder,
    n: People = 20_000,
    seed: options.Seed = 0,
    layout: Annotated[str, typer.Option(metavar="plain|omop", help="Which tables to write.")] = "plain",
    file_format: FileFormat = "csv",
    force: options.Force = False,
) -> None:
    """Simulate raw health records, for `nephrisk cohort`.

    Example: nephrisk simulate records --n 20000 --layout omop --out records
    """
    from nephrisk.api.simulate import simulate_records

    tables = simulate_records(n, seed, out, layout=layout, format=file_format, force=force)
    typer.echo(f"Wrote the records of {n:,} simulated people to {out}:")
    _list_tables(tables)


@group.command()
def claims(
    out: options.OutFolder,
    n: People = 100_000,
    seed: options.Seed = 0,
    years: Annotated[int, typer.Option(metavar="2|3", help="How many years, from 2016.")] = 3,
    file_format: FileFormat = "csv",
    force: options.Force = False,
) -> None:
    """Simulate a health plan's claims, for `nephrisk hyperkalemia`.

    Example: nephrisk simulate claims --n 100000 --out claims
    """
    from nephrisk.api.simulate import simulate_claims

    tables = simulate_claims(n, seed, out, years=years, format=file_format, force=force)
    typer.echo(f"Wrote {years} years of claims, from 2016, of {n:,} simulated members to {out}:")
    _list_tables(tables)


def _list_tables(tables: Mapping[str, Sized]) -> None:
    for name, table in tables.items():
        typer.echo(f"  {name:<22}{len(table):>12,} rows")


@group.command()
def trial(
    out: OutTable,
    n: People = 2711,
    seed: options.Seed = 0,
    decoys: Annotated[int, typer.Option(metavar="N", help="Add this many markers that have no effect.")] = 0,
    no_signal: Annotated[bool, typer.Option("--no-signal", help="Let no variable predict the outcomes.")] = False,
    force: options.Force = False,
) -> None:
    """Simulate a two-arm trial with biomarkers, for `nephrisk panel`.

    Example: nephrisk simulate trial --n 2711 --decoys 20 --out trial.csv
    """
    from nephrisk.api.simulate import simulate_trial

    simulate_trial(n, seed, out, decoys=decoys, signal=not no_signal, force=force)
    typer.echo(f"Wrote a trial of {n:,} simulated people to {out}.")


@group.command()
def copy(
    cohort: options.Cohort,
    out: OutTable,
    predictors: Annotated[str, typer.Option(metavar="4|6|a,b,c", help="The predictors to imitate.")] = "4",
    n: Annotated[
        int | None, typer.Option("--n", metavar="N", help="How many people; by default, the cohort's.")
    ] = None,
    seed: options.Seed = 0,
    column: options.Columns = None,
    force: options.Force = False,
) -> None:
    """Imitate a cohort's predictors, with random outcomes, to draft a library on.

    Example: nephrisk simulate copy cohort.csv --predictors 6 --out synthetic.csv
    """
    from nephrisk.api.simulate import synthetic_copy

    columns = options.pairs(column, "--column")
    table = synthetic_copy(cohort, out, predictors=predictors, n=n, seed=seed, columns=columns, force=force)
    typer.echo(f"Wrote {len(table):,} synthetic people with random outcomes to {out}.")
