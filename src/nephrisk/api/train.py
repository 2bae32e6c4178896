"""`nephrisk train`"""

import datetime
import hashlib
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nephrisk.api.options import (
    By,
    CohortTable,
    Columns,
    Exact,
    Force,
    MinCount,
    Option,
    OutFolder,
    Place,
    Recode,
    Seed,
    on_one_blas_thread,
    parse_numbers,
)
from nephrisk.arguments import Location, names_in, one_of, whole_number
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent
from nephrisk.reported import Reported

if TYPE_CHECKING:
    import pandas as pd

    from nephrisk.model import Model
    from nephrisk.report import Page
    from nephrisk.report.repeat import Run
    from nephrisk.studies.prognosis.results import Fit
    from nephrisk.studies.prognosis.testing import Assessment


@dataclass(frozen=True, repr=False)
class Training(Reported):
    """`model` is the result, `leaderboard` ranks the learners, and `assessment` says how the model tested."""

    fit: "Fit"
    assessment: "Assessment"
    run: "Run"

    @property
    def model(self) -> "Model":
        return self.fit.model

    @property
    def leaderboard(self) -> "pd.DataFrame":
        return self.fit.leaderboard

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """The published tables, by their files' stems."""
        from nephrisk.studies.prognosis.testing import selection_tables

        return selection_tables(self.fit, self.assessment.out_of_sample) | self.assessment.tables()


def _page(training: Training) -> "Page":
    from nephrisk.studies.prognosis.report import training_report

    return training_report(training.fit, training.assessment)


def write_training(folder: Path, training: Training) -> None:
    from nephrisk.api.results import write_results

    write_results(folder, training.tables(), _page(training), training.run, training.model)


@on_one_blas_thread
def train(
    cohort: CohortTable,
    out: OutFolder = None,
    *,
    predictors: Annotated[
        int | str | Sequence[str],
        Option("4|6|history|a,b,c", "4 is age, sex, egfr and log_acr; 6 adds diabetes and cvd; history, the past."),
    ] = 4,
    missing: Annotated[
        str, Option("keep|drop", "Learn from rows that lack a predictor, if enough do, or leave them out.")
    ] = "keep",
    library: Annotated[Location, Option("NAME|FILE", "default, quick, or a TOML file.", file=True)] = "default",
    splits: Annotated[int, Option("N", "Subsamples on which the learners are scored.")] = 500,
    race: Annotated[bool, Option(help="Run every learner on every split.")] = True,
    ensemble: Annotated[bool, Option(help="Blend the learners, rather than pick one.")] = False,
    horizons: Annotated[Sequence[float], Option("YEARS", "In rising order.", parse=parse_numbers)] = (1, 2, 3, 4, 5),
    site: Annotated[str | None, Option("COLUMN", "Predict each site from the others.")] = None,
    test_from: Annotated[
        str | datetime.date | None, Option("DATE", "Also train on those who entered before, and test on the rest.")
    ] = None,
    compare_equations: Annotated[
        bool, Option(help="Also train with the other CKD-EPI equation's eGFR, and compare on the same people.")
    ] = False,
    by: By = (),
    place: Place = "",
    columns: Columns = None,
    recode: Recode = None,
    seed: Seed = 0,
    jobs: Annotated[int | None, Option("N", "Cores to use. [default: all]", reported=False)] = None,
    scheduler: Annotated[str | None, Option("ADDRESS", "Run on this Dask cluster.", reported=False)] = None,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
) -> Training:
    """Train and test a super learner for kidney failure and death.

    `cohort` is a file, or a pandas or Polars frame, with one row a person, or one for each of their landmarks. With
    `out`, the model file, the report and its tables are written there, and an interrupted run goes on from where it
    was. The other arguments are the options of `nephrisk train`.
    """
    from nephrisk.api.results import ResultFolder, checksum, file_name, reported
    from nephrisk.clinical.predictors import HISTORY, predictor_columns
    from nephrisk.disclosure import Disclosure
    from nephrisk.model.file import MAX_HORIZONS
    from nephrisk.stats.follow_up import check_horizons
    from nephrisk.stats.superlearner.checkpoints import checkpoints_in
    from nephrisk.stats.superlearner.selection import Protocol
    from nephrisk.studies.prognosis.learning import Plan
    from nephrisk.studies.prognosis.testing import assess, check_groups
    from nephrisk.studies.prognosis.training import fit
    from nephrisk.tables import column_key, read_cohort
    from nephrisk.tables.cohort import refuse_copies
    from nephrisk.tables.dates import option_date

    if not isinstance(library, str | os.PathLike):
        raise InputError('`library` must be "default", "quick", or the path of a TOML file.')
    seed, disclosure = whole_number(seed, "--seed"), Disclosure(min_count, exact)
    plan = Plan(check_horizons(horizons), library, Protocol(splits, race, ensemble), seed, jobs, scheduler)
    if len(plan.horizons) > MAX_HORIZONS:
        raise InputError(f"A model may have {MAX_HORIZONS} horizons. Give fewer, such as --horizons 1,2,3,4,5.")
    start = option_date(test_from, "--test-from")
    site, by = site and column_key(site), [column_key(name) for name in names_in(by)]
    missing = one_of(missing, ("keep", "drop"), "--missing")
    folder = ResultFolder(train, locals(), [cohort, library])
    named, extra = predictor_columns(predictors), list[str]()
    if named == ["history"]:
        named, extra = predictor_columns(6), list(HISTORY)
    people = read_cohort(cohort, named, columns=columns, recode=recode, extra=extra, keep_missing=missing == "keep")
    if "id" not in people.table:
        refuse_copies(people)
    check_groups(people, [*filter(None, [site]), *by])

    checksums = [(file_name(cohort, "COHORT"), people.table.checksum)]
    if library not in ("default", "quick") and Path(library).is_file():
        checksums.append((Path(library).name, checksum(Path(library).read_bytes())))

    with checkpoints_in(None if out is None else _checkpoint_folder(Path(out))) as checkpoints:
        plan = replace(plan, checkpoints=checkpoints, progress=progress)
        try:
            fitted = fit(
                people, plan, site=site, test_from=start, compare_equations=compare_equations, by=by, place=place
            )
            assessment = assess(fitted, by, progress, disclosure)
        except InputError:
            checkpoints.discard()  # the same command would only be refused again
            raise
        model = assessment.tested_model(fitted)
        run = folder.run(checksums, predictors=model.origin.settings["predictors"], test_from=start)
        training = Training(replace(fitted, model=model), assessment, run)
        if out is not None:
            with folder.draft() as draft:
                write_training(draft, training)
    return reported(training, _page)


def _checkpoint_folder(out: Path) -> Path:
    """Beside the result, where the cohort's own protections are likeliest to hold, but never in it."""
    target = out.expanduser().resolve()
    home = next(parent for parent in target.parents if parent.is_dir())
    if not os.access(home, os.W_OK):
        home = Path(tempfile.gettempdir())
    return home / f".{target.name}.{hashlib.sha256(bytes(target)).hexdigest()[:8]}.checkpoints"
