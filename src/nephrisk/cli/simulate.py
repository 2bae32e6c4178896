"""`nephrisk simulate` and its sub-commands."""

from collections.abc import Mapping, Sized

import typer

import nephrisk
from nephrisk.cli.command import Options, command

group = typer.Typer(
    no_args_is_help=True,
    help="Simulate data for trying the other commands.\n\nExample: nephrisk simulate cohort --n 20000 --out cohort.csv",
)
app = typer.Typer()
app.add_typer(group, name="simulate")


@command(group, nephrisk.simulate_cohort)
def cohort(options: Options) -> None:
    """Simulate a cohort table, with each person's true risks.

    Example: nephrisk simulate cohort --n 20000 --seed 1 --out cohort.csv
    """
    nephrisk.simulate_cohort(**options)
    typer.echo("Wrote a cohort of {n:,} simulated people to {out}.".format_map(options))


@command(group, nephrisk.simulate_records)
def records(options: Options) -> None:
    """Simulate raw health records, for `nephrisk cohort`.

    Example: nephrisk simulate records --n 20000 --layout omop --out records
    """
    tables = nephrisk.simulate_records(**options)
    people = tables["persons"] if "persons" in tables else tables["person"]
    typer.echo(f"Wrote the records of {len(people):,} simulated people to {options['out']}:")
    _list_tables(tables)


@command(group, nephrisk.simulate_claims)
def claims(options: Options) -> None:
    """Simulate a health plan's claims, for `nephrisk hyperkalemia`.

    Example: nephrisk simulate claims --n 100000 --out claims
    """
    tables = nephrisk.simulate_claims(**options)
    typer.echo("Wrote {years} years of claims, from 2016, of {n:,} simulated members to {out}:".format_map(options))
    _list_tables(tables)


@command(group, nephrisk.simulate_trial)
def trial(options: Options) -> None:
    """Simulate a two-arm trial with biomarkers, for `nephrisk panel`.

    Example: nephrisk simulate trial --n 2711 --decoys 20 --out trial.csv
    """
    nephrisk.simulate_trial(**options)
    typer.echo("Wrote a trial of {n:,} simulated people to {out}.".format_map(options))


@command(group, nephrisk.synthetic_copy)
def copy(options: Options) -> None:
    """Imitate a cohort's predictors, with random outcomes.

    Use it to draft a library of learners blind to the real outcomes.

    Example: nephrisk simulate copy cohort.csv --predictors 6 --out synthetic.csv
    """
    table = nephrisk.synthetic_copy(**options)
    typer.echo(f"Wrote {len(table):,} synthetic people with random outcomes to {options['out']}.")


def _list_tables(tables: Mapping[str, Sized]) -> None:
    for name, table in tables.items():
        typer.echo(f"  {name:<22}{len(table):>12,} rows")
