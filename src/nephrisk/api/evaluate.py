"""`nephrisk evaluate` and `nephrisk recalibrate`"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Annotated

from nephrisk.api.options import (
    MODEL_HELP,
    By,
    CohortTable,
    Columns,
    Exact,
    Force,
    MinCount,
    ModelOption,
    Option,
    OutFolder,
    Place,
    Recode,
    documented,
    on_one_blas_thread,
    parse_numbers,
)
from nephrisk.api.sources import Sources, distinct, named_sources
from nephrisk.arguments import Names, names_in
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from nephrisk.disclosure import EvaluationResult
    from nephrisk.model import Model, ModelSource
    from nephrisk.studies.recalibration.study import Recalibrated
    from nephrisk.tables import Source, Table


@documented
@on_one_blas_thread
def evaluate(
    cohort: CohortTable,
    models: Annotated[
        "ModelSource | Sequence[ModelSource]",
        Option(
            "MODEL",
            MODEL_HELP,
            python="A `Model`, its file or folder, or a built-in name; or a list of these.",
            flag="--model",
            many=True,
        ),
    ] = (),
    risks: Annotated[
        Sources,
        Option(
            "FILE",
            "A table of risks from any other tool, with the columns id, kidney_failure_5y and so on.",
            python="Risks from any other tool, laid out as `predict` gives them: a file or data frame, a list of them, "
            "or a mapping from names to them.",
            many=True,
        ),
    ] = (),
    *,
    by: By = (),
    horizons: Annotated[
        Sequence[float] | None,
        Option(
            "YEARS",
            "The horizons to test, in years. By default, each model is tested at all of its own.",
            parse=parse_numbers,
        ),
    ] = None,
    out: OutFolder = None,
    columns: Columns = None,
    recode: Recode = None,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
) -> "EvaluationResult":
    """Validate models, and risks from any other tool, on the same people.

    At each horizon it gives the Brier score (see `brier_score`); the IPA, which is 1 - Brier / Brier of the cohort's
    average risk; the time-dependent AUC, whose controls include those with a competing event (Blanche et al., Stat Med
    2013;32:5381); and observed over expected risk, where the observed is the Aalen-Johansen estimate. Calibration fails
    in a subgroup if that ratio is outside 0.8 to 1.25 and its interval, adjusted for the number of checks, excludes 1.

    Returns:
        An `EvaluationResult`. Start from its `metrics`, `contrasts`, `checks` and `failures`.
    """
    from nephrisk.api.results import ResultFolder, file_name, model_checksum, reported
    from nephrisk.disclosure import Disclosure, EvaluationResult
    from nephrisk.evaluation.cautions import cautions
    from nephrisk.evaluation.compare import compare
    from nephrisk.evaluation.sample import common_sample, file_risks, model_risks, refuse_unreached
    from nephrisk.evaluation.unseen import unseen_part
    from nephrisk.model import load_model
    from nephrisk.model.catalog import model_path
    from nephrisk.report.evaluation import evaluation_report
    from nephrisk.stats.follow_up import check_horizons
    from nephrisk.tables import read_table

    sources = list(models) if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    files = named_sources(risks, "risks")
    if not sources and not files:
        raise InputError("There is nothing to test. Give --model (such as kfre-uk), --risks FILE, or several of each.")
    wanted = None if horizons is None else check_horizons(horizons).tolist()
    groups, disclosure = names_in(by), Disclosure(min_count, exact)
    folder = ResultFolder(evaluate, locals(), [cohort, *map(model_path, sources), *(source for _, source in files)])

    originals = [load_model(source) for source in sources]
    names = distinct([*_model_names(sources, originals), *(name for name, _ in files)])
    loaded = [model.replace(name=name) for model, name in zip(originals, names, strict=False)]
    table, tables = read_table(cohort, columns, recode), [_read_risks(source, columns or {}) for _, source in files]
    candidates = [*(model_risks(model, table) for model in loaded), *(file_risks(each, table) for each in tables)]
    named = dict(zip(names, candidates, strict=True))
    sample = common_sample(table, named, groups, wanted)
    refuse_unreached(sample, every=wanted is not None)
    sample, scope, flattered = unseen_part(table, sample, named, loaded)
    del candidates, named  # their risks may be copies of the sample's
    compared = compare(
        sample.people, sample.predictions, untested=sample.untested, scored=sample.scored, progress=progress
    )
    found = cautions(table, sample.people, loaded, flattered)
    compared = replace(compared, cautions=found, scope=scope, fitted_here=flattered)
    evaluation = EvaluationResult.of(compared, disclosure)
    if out is not None:
        name, typed = file_name(cohort, "COHORT"), [file_name(source, "MODEL") for source in sources]
        risk_files = [file_name(source, f"{stem}.csv") for stem, source in files]
        sums = [
            table.checksum,
            *(model_checksum(each) for each in originals),
            *(each.checksum for each in tables),
        ]
        checksums = list(zip([name, *typed, *risk_files], sums, strict=True))
        run = folder.run(checksums, models=typed, risks=risk_files, by=groups, horizons=wanted)
        folder.write(evaluation.tables(), evaluation_report(evaluation, loaded), run)
    return reported(evaluation, evaluation_report, loaded)


@documented
@on_one_blas_thread
def recalibrate(
    cohort: CohortTable,
    model: ModelOption,
    out: OutFolder = None,
    *,
    since: Annotated[
        date | str | None, Option("DATE", "Use only the follow-up from this day on (temporal recalibration).")
    ] = None,
    horizons: Annotated[
        Sequence[float] | None,
        Option(
            "YEARS", "The horizons, in years, that the new model keeps. By default it keeps all.", parse=parse_numbers
        ),
    ] = None,
    outcomes: Annotated[
        Names | None, Option("a,b", "The outcomes that the new model keeps, such as death. By default it keeps all.")
    ] = None,
    by: By = (),
    place: Place = "",
    columns: Columns = None,
    recode: Recode = None,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
) -> "Recalibrated":
    """Recalibrate a model to a local cohort, and cross-validate the gain.

    The new risk p' at a horizon t is given by cloglog(p') = a(t) + b × cloglog(p), where cloglog(p) = log(-log(1 - p)).
    Each outcome has one slope b, which stays at 1 with under 100 events, and an intercept for each horizon. The fit
    uses inverse probability of censoring weights.

    With `since`, rows enter on that day at the follow-up that they have reached, and the model's hazards are fitted to
    what happens from then on, so one recent year can update 5-year risks. Follow-up that the model was trained on is
    never used.

    Returns:
        A `Recalibrated`, with the new `model` and its `gain`.
    """
    from nephrisk.api.results import ResultFolder, file_name, model_checksum, reported
    from nephrisk.disclosure import Disclosure
    from nephrisk.model import load_model
    from nephrisk.model.catalog import model_path
    from nephrisk.stats.follow_up import check_horizons
    from nephrisk.studies.recalibration import study
    from nephrisk.studies.recalibration.report import recalibration_report
    from nephrisk.tables import column_key, read_table
    from nephrisk.tables.dates import option_date

    by, disclosure, since = names_in(by), Disclosure(min_count, exact), option_date(since, "--since")
    folder = ResultFolder(recalibrate, locals(), [cohort, model_path(model)])
    original, table = load_model(model), read_table(cohort, columns, recode)
    plan = study.Plan(
        original.horizons if horizons is None else check_horizons(horizons).tolist(),
        list(original.outcomes) if outcomes is None else [column_key(name) for name in names_in(outcomes)],
        since,
        by,
        place,
    )
    result = study.recalibrate(original, table, plan, disclosure, progress)
    if out is not None:
        checksums = [
            (file_name(cohort, "COHORT"), table.checksum),
            (file_name(model, "MODEL"), model_checksum(original)),
        ]
        folder.write(result.tables(), recalibration_report(result), folder.run(checksums), result.model)
    return reported(result, recalibration_report)


def _read_risks(source: "Source", columns: Mapping[str, str]) -> "Table":
    """Their id and landmark may go by the same names as the cohort's."""
    from nephrisk.tables import column_key, read_table
    from nephrisk.tables.persons import LANDMARK_COLUMNS

    table, keys = read_table(source), ("id", *LANDMARK_COLUMNS)
    ids = {ours: theirs for ours, theirs in columns.items() if column_key(ours) in keys and theirs in table}
    return read_table(table, ids)


def _model_names(sources: Sequence["ModelSource"], models: Sequence["Model"]) -> list[str]:
    """Models that share a name are told apart by their files' names, or their folders'."""
    from nephrisk.model.catalog import model_path
    from nephrisk.model.file import FILE_NAME

    names = [model.name for model in models]
    for at, source in enumerate(sources):
        if (path := model_path(source)) and sum(model.name == names[at] for model in models) > 1:
            names[at] = path.absolute().parent.name if path.name == FILE_NAME else path.stem
    return names
