"""`nephrisk woodpecker`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nephrisk.api.options import Columns, Exact, Force, MinCount, Option, OutFolder, Recode, on_one_blas_thread
from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.progress import Progress, silent

if TYPE_CHECKING:
    from nephrisk.studies.woodpecker.results import Woodpecker
    from nephrisk.tables import Source


@on_one_blas_thread
def woodpecker(
    specification: Annotated[
        Location | None,
        Option(
            "[SPEC.toml]", "Published ratios. [default: the Woodpecker paper's]", positional=True, file=True, kind=Path
        ),
    ] = None,
    *,
    rate: Annotated[float | str, Option("SHARE", "Who has the event by the horizon: 0.08 for 8%. Not a yearly rate.")],
    horizon: Annotated[float, Option("YEARS", "The time to which the rate refers.")],
    population: Annotated[
        "Source | None", Option("FILE", "Your patients. With outcomes, the score is also tested.", file=True)
    ] = None,
    mean_score: Annotated[float | None, Option("POINTS", "In place of --population.")] = None,
    score_sd: Annotated[
        float | None, Option("POINTS", "The scores' standard deviation, with --mean-score. Default: a typical one.")
    ] = None,
    expression: Annotated[
        str | None, Option("NAME", "matched (the default), or the paper's linear, logistic, cox or combined.")
    ] = None,
    out: OutFolder = None,
    columns: Columns = None,
    recode: Recode = None,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
) -> "Woodpecker":
    """Make a Model from a TOML file of published ratios, or from the Woodpecker paper's.

    `rate` is the share of the population who have the event within `horizon` years. Give either `population`, a file
    or frame of its patients, or their `mean_score` in points, with `score_sd` if it is known. If `population` has
    outcomes, the score is also tested.
    With `out`, the model file, the specification, the report and its tables are written there.
    In those and in `tables()`, counts under `min_count` are hidden and the others rounded, unless `exact` is true.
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
