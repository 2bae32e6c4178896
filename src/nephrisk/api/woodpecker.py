"""`nephrisk woodpecker`"""

from collections.abc import Mapping
from pathlib import Path

from nephrisk.api.results import checksum, file_name, write_results
from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.model import Failure
from nephrisk.model.woodpecker import PAPER, read_score
from nephrisk.progress import Progress, silent
from nephrisk.report.repeat import Run
from nephrisk.studies.woodpecker import adapting
from nephrisk.studies.woodpecker.population import score_patients
from nephrisk.studies.woodpecker.report import woodpecker_report
from nephrisk.studies.woodpecker.results import Woodpecker
from nephrisk.studies.woodpecker.testing import assess, can_be_tested
from nephrisk.tables import Source, check_output, is_simulated, output_folder, read_table


def woodpecker(
    specification: Location | None = None,
    *,
    rate: float | str,
    horizon: float,
    population: Source | None = None,
    mean_score: float | None = None,
    expression: str | None = None,
    out: Location | None = None,
    columns: Mapping[str, str] | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Woodpecker:
    """Make a Model from a TOML file of published ratios, or from the Woodpecker paper's.

    `rate` is the share of the population who have the event within `horizon` years. Give either `population`, a file
    or frame of its patients, or their `mean_score` in points. If `population` has outcomes, the score is also tested.
    With `out`, the model file, the specification, the report and its tables are written there.
    """
    share, years = adapting.check_rate(rate), adapting.check_horizon(horizon)
    if (population is None) == (mean_score is None):
        raise InputError(
            "Give either --population, a file of patients, or --mean-score, their mean in points. "
            "The paper's own score needs neither: use --model woodpecker with any other command."
        )
    if columns and population is None:
        raise InputError("--column renames the columns of --population, which is not given. Leave it out.")
    chosen = adapting.choose_expression(expression, patients=population is not None)
    path = PAPER if specification is None else Path(specification).expanduser()
    inputs = [path, population]
    if out is not None:
        check_output(out, force=force, inputs=inputs, folder=True)
    score, written = read_score(path), path.read_bytes()
    checksums = [(path.name, checksum(written))]
    patients = assessment = None
    if population is None:
        adaptation = adapting.to_mean_score(score, share, years, mean_score or 0)
        model = adaptation.model(chosen, simulated=False)
    else:
        table = read_table(population, columns)
        patients = score_patients(score, table)
        adaptation = adapting.to_patients(score, share, years, patients.points)
        model = adaptation.model(chosen, simulated=is_simulated(table))
        if can_be_tested(table, score.specification.outcome):
            assessment = assess(adaptation, model, table, progress)
            failures = tuple(Failure(text=text) for text in assessment.failures)
            model = model.replace(testing=assessment.testing, failures=failures)
        checksums.append((file_name(population, "FILE"), table.checksum))
    result = Woodpecker(model, adaptation, chosen, patients, assessment)
    if out is not None:
        options = {
            "population": file_name(population, "FILE"),
            "mean-score": mean_score,
            "rate": share,
            "horizon": f"{years:g}",
            "expression": chosen,
            "column": columns,
        }
        run = Run(["woodpecker", *[path.name] * (specification is not None)], options, checksums)
        with output_folder(out, force=force, inputs=inputs) as folder:
            (folder / "specification.toml").write_bytes(written)
            write_results(folder, result.tables(), woodpecker_report(result), run, model)
    return result
