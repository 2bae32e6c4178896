"""`nephrisk recalibrate`"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nephrisk.api.evaluate import run_settings
from nephrisk.api.results import write_results
from nephrisk.arguments import Location
from nephrisk.evaluation import recalibration
from nephrisk.evaluation.results import Recalibrated
from nephrisk.model import ModelSource, load_model
from nephrisk.model.catalog import model_path
from nephrisk.progress import Progress, silent
from nephrisk.tables import Source, check_output, output_folder, read_table


def recalibrate(
    cohort: Source,
    model: ModelSource,
    out: Location | None = None,
    *,
    by: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Recalibrated:
    """Fit a Model's risks to a local cohort. The result holds the new `model`, and its cross-validated `gain`.

    With `out`, the model file, the report and its tables are written there.
    """
    inputs, groups = [cohort, model_path(model)], [by] if isinstance(by, str) else list(by)
    if out is not None:
        check_output(out, force=force, inputs=inputs, folder=True)
    original, table = load_model(model), read_table(cohort, columns)
    result = recalibration.recalibrate(original, table, groups, progress)
    if out is not None:
        from nephrisk.report import recalibration_report

        settings = run_settings(table, [original], groups, columns)
        result = replace(result, evaluation=replace(result.evaluation, settings=settings))
        with output_folder(out, force=force, inputs=inputs) as folder:
            write_results(folder, result.tables(), recalibration_report(result), result.model)
    return result
