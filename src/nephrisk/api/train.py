"""`nephrisk train`"""

import datetime
import hashlib
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from nephrisk.api.results import checksum, file_name, write_results
from nephrisk.arguments import Location, Names, names_in, whole_number
from nephrisk.clinical.predictors import predictor_columns
from nephrisk.errors import InputError
from nephrisk.model import Failure, Model
from nephrisk.model.file import MAX_HORIZONS
from nephrisk.progress import Progress, silent
from nephrisk.report.repeat import Run
from nephrisk.stats.superlearner.checkpoints import checkpoints_in
from nephrisk.stats.superlearner.selection import Protocol
from nephrisk.stats.survival.follow_up import check_horizons
from nephrisk.studies.prognosis.learning import Plan
from nephrisk.studies.prognosis.report import training_report
from nephrisk.studies.prognosis.results import Fit
from nephrisk.studies.prognosis.testing import Assessment, assess, check_groups
from nephrisk.studies.prognosis.training import fit
from nephrisk.tables import Source, check_output, column_key, output_folder, read_cohort
from nephrisk.tables.cohort import refuse_copies
from nephrisk.tables.dates import option_date


@dataclass(frozen=True, repr=False)
class Training:
    """`model` is the result, `leaderboard` ranks the learners, and `assessment` says how the model tested."""

    fit: Fit
    assessment: Assessment
    run: Run

    @property
    def model(self) -> Model:
        return self.fit.model

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.fit.leaderboard

    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables, by their files' stems."""
        return {"leaderboard": self.leaderboard, "selection": self.fit.selection, **self.assessment.tables()}


def write_training(folder: Path, training: Training) -> None:
    page = training_report(training.fit, training.assessment)
    write_results(folder, training.tables(), page, training.run, training.model)


def train(
    cohort: Source,
    out: Location | None = None,
    *,
    predictors: int | str | Sequence[str] = 4,
    library: Location = "default",
    splits: int = 500,
    race: bool = True,
    ensemble: bool = False,
    horizons: Sequence[float] = (1, 2, 3, 4, 5),
    site: str | None = None,
    test_from: str | datetime.date | None = None,
    by: Names = (),
    place: str = "",
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Training:
    """Train and test a super learner for kidney failure and death.

    `cohort` is a file, or a pandas or Polars frame, with one row a person. With `out`, the model file, the report and
    its tables are written there, and an interrupted run goes on from where it was. The other arguments are the
    options of `nephrisk train`.
    """
    if not isinstance(library, str | os.PathLike):
        raise InputError('`library` must be "default", "quick", or the path of a TOML file.')
    seed = whole_number(seed, "--seed")
    plan = Plan(check_horizons(horizons), library, Protocol(splits, race, ensemble), seed, jobs, scheduler)
    if len(plan.horizons) > MAX_HORIZONS:
        raise InputError(f"A model may have {MAX_HORIZONS} horizons. Give fewer, such as --horizons 1,2,3,4,5.")
    start = option_date(test_from, "--test-from")
    site, by = site and column_key(site), [column_key(name) for name in names_in(by)]
    if out is not None:
        check_output(out, force=force, inputs=[cohort, library], folder=True)
    people = read_cohort(cohort, predictor_columns(predictors), columns=columns)
    if "id" not in people.table:
        refuse_copies(people)
    check_groups(people, [*filter(None, [site]), *by])

    name = file_name(cohort, "COHORT")
    checksums = [(name, people.table.checksum)]
    if library not in ("default", "quick") and Path(library).is_file():
        checksums.append((Path(library).name, checksum(Path(library).read_bytes())))

    with checkpoints_in(None if out is None else _checkpoint_folder(Path(out))) as checkpoints:
        plan = replace(plan, checkpoints=checkpoints, progress=progress)
        try:
            fitted = fit(people, plan, site=site, test_from=start, by=by, place=place)
            assessment = assess(fitted, by, progress)
        except InputError:
            checkpoints.discard()  # the same command would only be refused again
            raise
        failures = tuple(Failure(text=text) for text in assessment.failures)
        model = fitted.model.replace(testing=assessment.testing, failures=failures)
        asked = {"site": site, "test-from": start, "by": by, "place": place, "column": columns}
        run = Run(["train", name], model.origin.settings | asked, checksums)
        training = Training(replace(fitted, model=model), assessment, run)
        if out is not None:
            with output_folder(out, force=force, inputs=[cohort, library]) as folder:
                write_training(folder, training)
    return training


def _checkpoint_folder(out: Path) -> Path:
    """Beside the result, where the cohort's own protections are likeliest to hold, but never in it."""
    target = out.expanduser().resolve()
    home = next(parent for parent in target.parents if parent.is_dir())
    if not os.access(home, os.W_OK):
        home = Path(tempfile.gettempdir())
    return home / f".{target.name}.{hashlib.sha256(bytes(target)).hexdigest()[:8]}.checkpoints"
