"""`nephrisk recalibrate`"""

from collections.abc import Mapping

from nephrisk.api.results import checksum, file_name, write_results
from nephrisk.arguments import Location, Names, names_in
from nephrisk.evaluation import recalibration
from nephrisk.evaluation.results import Recalibrated
from nephrisk.model import ModelSource, load_model
from nephrisk.model.catalog import model_path
from nephrisk.model.file import model_bytes
from nephrisk.progress import Progress, silent
from nephrisk.report import recalibration_report
from nephrisk.report.repeat import Run
from nephrisk.tables import Source, check_output, output_folder, read_table


def recalibrate(
    cohort: Source,
    model: ModelSource,
    out: Location | None = None,
    *,
    by: Names = (),
    place: str = "",
    columns: Mapping[str, str] | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Recalibrated:
    """Fit a Model's risks to a local cohort. The result holds the new `model`, and its cross-validated `gain`.

    With `out`, the model file, the report and its tables are written there.
    """
    inputs, groups = [cohort, model_path(model)], names_in(by)
    if out is not None:
        check_output(out, force=force, inputs=inputs, folder=True)
    original, table = load_model(model), read_table(cohort, columns)
    result = recalibration.recalibrate(original, table, groups, place, progress)
    if out is not None:
        name, typed = file_name(cohort, "COHORT"), file_name(model, "MODEL")
        options = {"model": typed, "by": groups, "place": place, "column": columns}
        run = Run(["recalibrate", name], options, [(name, table.checksum), (typed, checksum(model_bytes(original)))])
        with output_folder(out, force=force, inputs=inputs) as folder:
            write_results(folder, result.tables(), recalibration_report(result), run, result.model)
    return result
