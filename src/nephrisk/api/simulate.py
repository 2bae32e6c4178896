"""Simulated cohorts and records, and synthetic copies. Each returns its tables, and writes them if given `out`."""

from collections.abc import Sequence
from datetime import date
from numbers import Real
from typing import TYPE_CHECKING, Annotated

from nephrisk.api.options import CohortTable, Columns, Force, Option, OutFolder, Recode, Seed, documented
from nephrisk.arguments import Location, one_of, whole_number
from nephrisk.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

MOST_IN_COHORT = 10_000_000
MOST_IN_RECORDS, MOST_FACTOR = 500_000, 5
LAST_DAYS = (date(2009, 1, 1), date(2039, 12, 31))
MOST_IN_TRIAL, MOST_DECOYS = 100_000, 1_000
MOST_IN_CLAIMS = 600_000

People = Annotated[int, Option("N", "The number of people to simulate.")]
OutTable = Annotated[Location | None, Option("FILE", "The .csv, .tsv or .parquet file to write.", required=True)]
Format = Annotated[str, Option("csv|parquet", "The format of the files: csv or parquet.")]


@documented
def simulate_cohort(
    n: People = 20_000, seed: Seed = 0, out: OutTable = None, *, linear: bool = False, force: Force = False
) -> "pd.DataFrame":
    """Simulate a cohort whose true risks are known.

    With `linear`, both cause-specific hazards and death from any cause follow Cox models that are linear in age, sex,
    eGFR and log ACR.

    Returns:
        A cohort table of `n` rows for `train` or `evaluate`, with the true risks in columns such as `true_death_5y`.
    """
    from nephrisk.simulate.cohort import draw_cohort
    from nephrisk.tables import check_output

    whole_number(n, "--n", 1, MOST_IN_COHORT)
    if out is not None:
        check_output(out, force=force, table=True)
    return _written(draw_cohort(n, _generator(seed), linear), out, force)


@documented
def simulate_records(
    n: Annotated[int, Option("N", "The number of people that the region has had by the end of 2019.")] = 20_000,
    seed: Seed = 0,
    out: OutFolder = None,
    *,
    layout: Annotated[
        str, Option("plain|omop", "The layout of the tables: plain, or omop for the OMOP Common Data Model.")
    ] = "plain",
    format: Format = "csv",  # noqa: A002
    last_day: Annotated[date | str, Option("DATE", "The last day of the records.")] = "2019-12-31",
    shift_from: Annotated[
        date | str | None, Option("DATE", "The day from which --death-factor and --kidney-failure-factor apply.")
    ] = None,
    death_factor: Annotated[float, Option("X", "Multiply the hazard of death by this factor.")] = 1.0,
    kidney_failure_factor: Annotated[float, Option("X", "Multiply the hazard of kidney failure by this factor.")] = 1.0,
    force: Force = False,
) -> dict[str, "pd.DataFrame"]:
    """Simulate the health records of a region, for `cohort`, `worklist` and `monitor`, which read them from `out`.

    The region has had `n` people by the end of 2019, and fewer or more by another `last_day`. A seed gives the same
    people in every layout and format. Neither `last_day` nor a shift in the hazards changes anything dated before it.

    Returns:
        A data frame for each table, by name.
    """
    from nephrisk.simulate.records import draw_records
    from nephrisk.simulate.records.course import Shift, draw_course
    from nephrisk.simulate.records.layouts import LAYOUTS
    from nephrisk.simulate.records.population import count_by, day_of, draw_population
    from nephrisk.tables import check_output
    from nephrisk.tables.dates import option_date

    n, seed = whole_number(n, "--n", 1, MOST_IN_RECORDS), whole_number(seed, "--seed")
    layout, suffix = one_of(layout, LAYOUTS, "--layout"), one_of(format, ["csv", "parquet"], "--format")
    end, start = option_date(last_day, "--last-day"), option_date(shift_from, "--shift-from")
    if end is None or not LAST_DAYS[0] <= end <= LAST_DAYS[1]:
        raise InputError(f"--last-day must be from {LAST_DAYS[0]} to {LAST_DAYS[1]}.")
    if count_by(n, day_of(end)) > MOST_IN_RECORDS:
        raise InputError(f"By that --last-day there would be over {MOST_IN_RECORDS:,} people. Give a smaller --n.")
    for option, factor in {"--death-factor": death_factor, "--kidney-failure-factor": kidney_failure_factor}.items():
        if not isinstance(factor, Real) or not 0 <= factor <= MOST_FACTOR:
            raise InputError(f"{option} must be a number from 0 to {MOST_FACTOR}.")
        if factor != 1 and start is None:
            raise InputError(f"{option} needs the day from which it applies, such as --shift-from 2019-01-01.")
    if out is not None:
        check_output(out, force=force, folder=True)
    shift = Shift() if start is None else Shift(day_of(start), float(death_factor), float(kidney_failure_factor))
    records = draw_records(draw_course(draw_population(n, seed, day_of(end)), day_of(end), shift))
    return _all_written(LAYOUTS[layout](records), out, suffix, force)


@documented
def simulate_claims(
    n: People = 100_000,
    seed: Seed = 0,
    out: OutFolder = None,
    *,
    years: Annotated[int, Option("2|3", "The number of years of claims, starting in 2016: 2 or 3.")] = 3,
    format: Format = "csv",  # noqa: A002
    force: Force = False,
) -> dict[str, "pd.DataFrame"]:
    """Simulate a health plan's claims, for `hyperkalemia`, which reads them from `out`.

    Returns:
        A data frame for each table, by name. `truth` holds the members' true risks of hyperkalemia.
    """
    from nephrisk.simulate.claims import draw_claims
    from nephrisk.tables import check_output

    whole_number(n, "--n", 1, MOST_IN_CLAIMS)
    suffix = one_of(format, ["csv", "parquet"], "--format")
    if years not in (2, 3):
        raise InputError("--years must be 2 or 3.")
    if out is not None:
        check_output(out, force=force, folder=True)
    return _all_written(draw_claims(n, years, _generator(seed)), out, suffix, force)


@documented
def simulate_trial(
    n: People = 2711,
    seed: Seed = 0,
    out: OutTable = None,
    *,
    decoys: Annotated[
        int, Option("N", "Add this many biomarkers that have no effect, to the six that are always there.")
    ] = 0,
    signal: Annotated[
        bool,
        Option(
            help="Simulate a null trial, in which no variable predicts the outcomes.",
            python="With False, no variable predicts the outcomes.",
        ),
    ] = True,
    force: Force = False,
) -> "pd.DataFrame":
    """Simulate a two-arm trial for `panel`, in which seven variables predict the outcomes.

    Returns:
        A data frame with a row for each participant, and biomarkers at entry and at one year.
    """
    from nephrisk.simulate.trial import draw_trial
    from nephrisk.tables import check_output

    whole_number(n, "--n", 1, MOST_IN_TRIAL)
    whole_number(decoys, "--decoys", 0, MOST_DECOYS)
    if out is not None:
        check_output(out, force=force, table=True)
    return _written(draw_trial(n, _generator(seed), decoys, signal), out, force)


@documented
def synthetic_copy(
    cohort: CohortTable,
    out: OutTable = None,
    *,
    predictors: Annotated[
        int | str | Sequence[str],
        Option("4|6|a,b,c", "The predictors to imitate: 4 or 6, as for training, or the names of any columns."),
    ] = 4,
    n: Annotated[
        int | None,
        Option(
            "N", "The number of people to simulate. The default is the number in the cohort who have every predictor."
        ),
    ] = None,
    seed: Seed = 0,
    columns: Columns = None,
    recode: Recode = None,
    force: Force = False,
) -> "pd.DataFrame":
    """Simulate new people with the joint distribution of a cohort's predictors, and with random outcomes.

    Use it to draft a library of learners blind to the outcomes. The cohort's own play no part, and may be absent.

    Returns:
        A cohort table, in which no row is a copy of a real one.
    """
    from nephrisk.clinical.predictors import predictor_columns
    from nephrisk.simulate.synthetic import draw_copy
    from nephrisk.tables import check_output, read_cohort

    if n is not None:
        whole_number(n, "--n", 1, MOST_IN_COHORT)
    if out is not None:
        check_output(out, force=force, inputs=[cohort], table=True)
    rng = _generator(seed)
    real = read_cohort(cohort, predictor_columns(predictors), outcomes=[], columns=columns, recode=recode)
    return _written(draw_copy(real, n or len(real), rng), out, force)


def _generator(seed: int) -> "np.random.Generator":
    import numpy as np

    return np.random.default_rng(whole_number(seed, "--seed"))


def _all_written(
    tables: dict[str, "pd.DataFrame"], out: Location | None, suffix: str, force: bool
) -> dict[str, "pd.DataFrame"]:
    from nephrisk.tables import output_folder, write_table

    if out is not None:
        with output_folder(out, force=force) as folder:
            for name, table in tables.items():
                write_table(table, folder / f"{name}.{suffix}")
    return tables


def _written(table: "pd.DataFrame", out: Location | None, force: bool) -> "pd.DataFrame":
    from nephrisk.tables import output_file, write_table

    if out is not None:
        with output_file(out, force=force, table=True) as path:
            write_table(table, path)
    return table
