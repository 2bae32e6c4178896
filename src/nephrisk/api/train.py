"""`nephrisk train`"""

import datetime
import hashlib
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from nephrisk.api.results import write_results
from nephrisk.arguments import Location, whole_number
from nephrisk.clinical.predictors import predictor_columns
from nephrisk.errors import InputError
from nephrisk.model import Model
from nephrisk.model.file import MAX_HORIZONS
from nephrisk.progress import Progress, silent
from nephrisk.stats.superlearner.checkpoints import checkpoints_in
from nephrisk.stats.superlearner.selection import Protocol
from nephrisk.stats.survival.follow_up import check_horizons
from nephrisk.studies.prognosis.learning import Plan
from nephrisk.studies.prognosis.results import Fit
from nephrisk.studies.prognosis.testing import Assessment, assess, check_groups
from nephrisk.studies.prognosis.training import fit
from nephrisk.tables import Source, check_output, column_key, output_folder, read_cohort
from nephrisk.tables.dates import option_date


@dataclass(frozen=True, repr=False)
class Training:
    """`model` is the result, `leaderboard` ranks the learners, and `assessment` says how the model tested."""

    fit: Fit
    assessment: Assessment
    library_checksum: str = ""  # of a library file; it is kept out of the Model

    @property
    def model(self) -> Model:
        return self.fit.model

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.fit.leaderboard

    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables, by their files' stems."""
        return {"leaderboard": self.leaderboard, "selection": self.fit.selection, **self.assessment.tables()}

    def write_to(self, folder: Path) -> None:
        """Write the model file, the report and its tables into a folder that `output_folder` gave."""
        from nephrisk.studies.prognosis.report import training_report

        report = training_report(self.fit, self.assessment, self.library_checksum)
        write_results(folder, self.tables(), report, self.model)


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
    by: Sequence[str] = (),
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
    seed = whole_number(seed, "The seed")
    plan = Plan(check_horizons(horizons), library, Protocol(splits, race, ensemble), seed, jobs, scheduler)
    if len(plan.horizons) > MAX_HORIZONS:
        raise InputError(f"A model may have {MAX_HORIZONS} horizons. Give fewer, such as --horizons 1,2,3,4,5.")
    start = option_date(test_from, "--test-from")
    site, by = site and column_key(site), [column_key(name) for name in ([by] if isinstance(by, str) else by)]
    if out is not None:
        check_output(out, force=force, inputs=[cohort, library], folder=True)
    people = read_cohort(cohort, predictor_columns(predictors), columns=columns)
    check_groups(people, [*filter(None, [site]), *by])

    library_checksum = _library_checksum(library)

    with checkpoints_in(None if out is None else _checkpoint_folder(Path(out))) as checkpoints:
        plan = replace(plan, checkpoints=checkpoints, progress=progress)
        try:
            fitted = fit(people, plan, site=site, test_from=start, by=by, place=place)
            assessment = assess(fitted, by, progress)
        except InputError:
            checkpoints.discard()  # the same command would only be refused again
            raise
        settings = dict(fitted.settings)
        if columns:
            settings["column"] = [f"{ours}={theirs}" for ours, theirs in columns.items()]
        model = fitted.model.replace(testing=assessment.testing)
        training = Training(replace(fitted, model=model, settings=settings), assessment, library_checksum)
        if out is not None:
            with output_folder(out, force=force, inputs=[cohort, library]) as folder:
                training.write_to(folder)
    return training


def _library_checksum(library: Location) -> str:
    if library in ("default", "quick") or not Path(library).is_file():
        return ""
    return hashlib.sha256(Path(library).read_bytes()).hexdigest()


def _checkpoint_folder(out: Path) -> Path:
    """Beside the result, where the cohort's own protections are likeliest to hold, but never in it."""
    target = out.expanduser().resolve()
    home = next(parent for parent in target.parents if parent.is_dir())
    if not os.access(home, os.W_OK):
        home = Path(tempfile.gettempdir())
    return home / f".{target.name}.{hashlib.sha256(bytes(target)).hexdigest()[:8]}.checkpoints"
