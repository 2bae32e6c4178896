"""`nephrisk woodpecker`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nephrisk.api.options import (
    Columns,
    Exact,
    Force,
    MinCount,
    Option,
    OutFolder,
    Recode,
    documented,
    on_one_blas_thread,
)
from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from nephrisk.studies.woodpecker.results import Woodpecker
    from nephrisk.tables import Source


@documented
@on_one_blas_thread
def woodpecker(
    specification: Annotated[
        Location | None,
        Option(
            "SPEC.toml",
            "A TOML file of predictors and their published hazard or odds ratios. The default is the Woodpecker "
            "paper's.",
            positional=True,
            file=True,
            kind=Path,
        ),
    ] = None,
    *,
    rate: Annotated[
        float | str,
        Option(
            "SHARE",
            "The cumulative incidence in your population at the horizon, such as 0.08 for 8%. It is not a yearly rate.",
        ),
    ],
    horizon: Annotated[float, Option("YEARS", "The horizon, in years, to which --rate refers.")],
    population: Annotated[
        "Source | None",
        Option("FILE", "A table of your patients. If it has outcomes, the score is also validated on them.", file=True),
    ] = None,
    mean_score: Annotated[
        float | None, Option("POINTS", "Your patients' mean score, if you have no --population.")
    ] = None,
    score_sd: Annotated[
        float | None,
        Option(
            "POINTS", "The standard deviation of their scores, with --mean-score. By default, a typical one is assumed."
        ),
    ] = None,
    expression: Annotated[
        str | None,
        Option(
            "NAME",
            "The formula that turns points into risk: matched (the default), or the paper's linear, logistic, cox "
            "or combined.",
        ),
    ] = None,
    out: OutFolder = None,
    columns: Columns = None,
    recode: Recode = None,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
) -> "Woodpecker":
    """Make a risk score from published hazard or odds ratios and a population's event rate, with no follow-up data.

    A patient's x is the sum of their log ratios, and their score is x rescaled to 0-10 points. By default the risk is 1
    / (1 + exp(-a - x)), with the intercept a at which the population's mean risk equals `rate`. The other expressions
    give `rate` to someone with the mean score, as in "Prediction Model and Risk Stratification Tool for Survival in
    Patients With CKD". Give either `population` or `mean_score`.

    Returns:
        A `Woodpecker`, with the `model` and its table of `points`.
    """
    from nephrisk.api.results import ResultFolder, checksum, file_name, reported, write_results
    from nephrisk.disclosure import Disclosure
    from nephrisk.model.woodpecker import PAPER, read_score
    from nephrisk.studies.woodpecker import adapting
    from nephrisk.studies.woodpecker.population import score_patients
    from nephrisk.studies.woodpecker.report import woodpecker_report
    from nephrisk.studies.woodpecker.results import Woodpecker
    from nephrisk.studies.woodpecker.testing import assess, can_be_tested
    from nephrisk.tables import read_table

    disclosure = Disclosure(min_count, exact)
    share, years = adapting.check_rate(rate), adapting.check_horizon(horizon)
    if (population is None) == (mean_score is None):
        raise InputError(
            "Give either --population, a file of patients, or --mean-score, their mean in points. "
            "The paper's own score needs neither: use --model woodpecker with any other command."
        )
    if (columns or recode) and population is None:
        raise InputError("--column and --recode are for --population, which is not given. Leave them out.")
    if score_sd is not None and population is not None:
        raise InputError("--score-sd is for --mean-score. A population has its own spread, so leave it out.")
    chosen = adapting.choose_expression(expression)
    path = PAPER if specification is None else Path(specification).expanduser()
    folder = ResultFolder(woodpecker, locals(), [path, population])
    score, written = read_score(path), path.read_bytes()
    checksums = [(path.name, checksum(written))]
    patients = assessment = None
    if population is None:
        adaptation = adapting.to_mean_score(score, share, years, mean_score or 0, score_sd)
        model = adaptation.model(chosen, None)
    else:
        table = read_table(population, columns, recode)
        patients = score_patients(score, table)
        adaptation = adapting.to_patients(score, share, years, patients.points)
        model = adaptation.model(chosen, table)
        if can_be_tested(table, score.specification.outcome):
            assessment = assess(adaptation, model, table, progress)
        checksums.append((file_name(population, "POPULATION"), table.checksum))
    result = Woodpecker(model, adaptation, chosen, patients, assessment, disclosure).with_tests_in_model()
    if out is not None:
        run = folder.run(checksums, rate=share, horizon=years, expression=chosen)
        with folder.draft() as draft:
            (draft / "specification.toml").write_bytes(written)
            write_results(draft, result.tables(), woodpecker_report(result), run, result.model)
    return reported(result, woodpecker_report)
