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
    documented,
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
    """What `train` returns: the `model`, the `leaderboard` of learners, and how the model tested.

    Attributes:
        assessment: The validation. Its `out_of_sample` is a result like that of `evaluate`, as are `against_kfre`,
            `sites` and `later` where they apply. Its `failures` are sentences.
        fit: The cohort as it was used, with each row's `out_of_sample` risks.
        run: The command that repeats the training, when printed.
    """

    fit: "Fit"
    assessment: "Assessment"
    run: "Run"

    @property
    def model(self) -> "Model":
        """The trained `Model`, with its measured performance and its failures."""
        return self.fit.model

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """Each `learner`'s `mean_brier` for each `outcome`, and whether it was `selected`. Lower is better."""
        return self.fit.leaderboard

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """The report's tables by name, with small counts hidden and the others rounded unless `exact` was given."""
        from nephrisk.studies.prognosis.testing import selection_tables

        return selection_tables(self.fit, self.assessment.out_of_sample) | self.assessment.tables()


def _page(training: Training) -> "Page":
    from nephrisk.studies.prognosis.report import training_report

    return training_report(training.fit, training.assessment)


def write_training(folder: Path, training: Training) -> None:
    from nephrisk.api.results import write_results

    write_results(folder, training.tables(), _page(training), training.run, training.model)


@documented
@on_one_blas_thread
def train(
    cohort: CohortTable,
    out: OutFolder = None,
    *,
    predictors: Annotated[
        int | str | Sequence[str],
        Option(
            "4|6|history|a,b,c",
            "4 means age, sex, egfr and log_acr. 6 adds diabetes and cvd. history adds trends, admissions and "
            "other blood tests to those. Or name any columns.",
        ),
    ] = 4,
    missing: Annotated[
        str,
        Option(
            "keep|drop",
            "keep learns from rows that lack a predictor, with a missing indicator, if there are enough of them. "
            "drop leaves them out.",
        ),
    ] = "keep",
    library: Annotated[
        Location,
        Option("NAME|FILE", "The library of candidate learners: default, quick, or your own TOML file.", file=True),
    ] = "default",
    splits: Annotated[
        int, Option("N", "The number of cross-validation splits. Each trains on 63.2% of the people.")
    ] = 500,
    race: Annotated[
        bool,
        Option(
            help="Run every learner on every split, even those that are clearly behind.",
            python="Whether learners that are clearly behind stop early.",
        ),
    ] = True,
    ensemble: Annotated[
        bool, Option(help="Use the best weighted mean of the learners instead of the single best.")
    ] = False,
    horizons: Annotated[
        Sequence[float],
        Option("YEARS", "The horizons at which to predict, in years and in rising order.", parse=parse_numbers),
    ] = (1, 2, 3, 4, 5),
    site: Annotated[
        str | None,
        Option(
            "COLUMN", "A column of sites. Each site is also predicted from the others (internal-external validation)."
        ),
    ] = None,
    test_from: Annotated[
        str | datetime.date | None,
        Option("DATE", "Also train on those who entered before this day, and test on the rest (temporal validation)."),
    ] = None,
    compare_equations: Annotated[
        bool, Option(help="Also train with the other CKD-EPI equation's eGFR, and compare on the same people.")
    ] = False,
    by: By = (),
    place: Place = "",
    columns: Columns = None,
    recode: Recode = None,
    seed: Seed = 0,
    jobs: Annotated[
        int | None, Option("N", "The number of processor cores to use. By default, all are used.", reported=False)
    ] = None,
    scheduler: Annotated[
        str | None, Option("ADDRESS", "Train on the Dask cluster whose scheduler has this address.", reported=False)
    ] = None,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
) -> Training:
    """Train and validate a super learner for the risks of kidney failure and death.

    The method is that of Liu et al. (BMJ 2024). For each outcome, Cox models and random forests are compared by their
    leave-one-out bootstrap Brier score, averaged over the horizons, and the best is refitted on everyone. Death
    competes with kidney failure. Performance is measured on risks predicted out of sample.

    The cohort needs the predictors, `time_years` and `status` (0 for censored, 1 for kidney failure, 2 for death before
    it), and for death from any cause `death_time_years` and `death`. With `out`, an interrupted run resumes when it is
    called again.

    Returns:
        A `Training`, with the `model`, the `leaderboard` and the `assessment`.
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
