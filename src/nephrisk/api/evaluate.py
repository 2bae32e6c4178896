"""`nephrisk evaluate`"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from nephrisk.api.results import checksum, file_name, write_results
from nephrisk.arguments import Location, Names, names_in
from nephrisk.errors import InputError
from nephrisk.evaluation.cautions import cautions
from nephrisk.evaluation.compare import compare
from nephrisk.evaluation.results import Evaluation
from nephrisk.evaluation.sample import common_sample, file_risks, model_risks, refuse_unreached
from nephrisk.model import Model, ModelSource, load_model
from nephrisk.model.catalog import model_path
from nephrisk.model.file import FILE_NAME, model_bytes
from nephrisk.progress import Progress, silent
from nephrisk.report import evaluation_report
from nephrisk.report.repeat import Run
from nephrisk.stats.survival.follow_up import check_horizons
from nephrisk.tables import Source, Table, check_output, column_key, output_folder, read_table

RiskSources: TypeAlias = Source | Sequence[Source] | Mapping[str, Source]


def evaluate(
    cohort: Source,
    models: ModelSource | Sequence[ModelSource] = (),
    risks: RiskSources = (),
    *,
    by: Names = (),
    horizons: Sequence[float] | None = None,
    out: Location | None = None,
    columns: Mapping[str, str] | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Test Models, and ready-made risks from any tool, on the same people.

    `risks` are files or frames laid out as `predict` writes them, or a mapping from names to those. Without
    `horizons`, each model is tested at all of its own. With `out`, the report and its tables are written there.
    """
    sources = list(models) if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    files = _named_risks(risks)
    if not sources and not files:
        raise InputError("There is nothing to test. Give --model (such as kfre-uk), --risks FILE, or several of each.")
    wanted = None if horizons is None else check_horizons(horizons).tolist()
    groups = names_in(by)
    inputs = [cohort, *map(model_path, sources), *(source for _, source in files)]
    if out is not None:
        check_output(out, force=force, inputs=inputs, folder=True)

    originals = [load_model(source) for source in sources]
    names = _distinct([*_model_names(sources, originals), *(name for name, _ in files)])
    loaded = [model.replace(name=name) for model, name in zip(originals, names, strict=False)]
    table, tables = read_table(cohort, columns), [_read_risks(source, columns or {}) for _, source in files]
    candidates = [*(model_risks(model, table) for model in loaded), *(file_risks(each, table) for each in tables)]
    sample = common_sample(table, dict(zip(names, candidates, strict=True)), groups, wanted)
    del candidates  # their risks may be copies of the sample's
    refuse_unreached(sample, every=wanted is not None)
    evaluation = compare(sample.people, sample.predictions, untested=sample.untested, progress=progress)
    evaluation = replace(evaluation, cautions=cautions(table, sample.people, loaded))
    if out is not None:
        name, typed = file_name(cohort, "COHORT"), [file_name(source, "MODEL") for source in sources]
        risk_files = [file_name(source, f"{stem}.csv") for stem, source in files]
        options = {"model": typed, "risks": risk_files, "by": groups, "column": columns}
        sums = [
            table.checksum,
            *(checksum(model_bytes(each)) for each in originals),
            *(each.checksum for each in tables),
        ]
        run = Run(
            ["evaluate", name],
            options | {"horizons": ",".join(f"{horizon:g}" for horizon in wanted or ())},
            list(zip([name, *typed, *risk_files], sums, strict=True)),
        )
        with output_folder(out, force=force, inputs=inputs) as folder:
            write_results(folder, evaluation.tables(), evaluation_report(evaluation, loaded), run)
    return evaluation


def _read_risks(source: Source, columns: Mapping[str, str]) -> Table:
    """Their id may go by the same name as the cohort's."""
    table = read_table(source)
    ids = {ours: theirs for ours, theirs in columns.items() if column_key(ours) == "id" and theirs in table}
    return read_table(table, ids)


def _named_risks(risks: RiskSources) -> list[tuple[str, Source]]:
    if isinstance(risks, Mapping):
        return list(risks.items())
    sources = risks if isinstance(risks, Sequence) and not isinstance(risks, str) else [risks]
    return [(Path(each).stem if isinstance(each, str | os.PathLike) else "risks", each) for each in sources]


def _model_names(sources: Sequence[ModelSource], models: Sequence[Model]) -> list[str]:
    """Models that share a name are told apart by their files' names, or their folders'."""
    names = [model.name for model in models]
    for at, source in enumerate(sources):
        if (path := model_path(source)) and sum(model.name == names[at] for model in models) > 1:
            names[at] = path.absolute().parent.name if path.name == FILE_NAME else path.stem
    return names


def _distinct(names: Sequence[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        choices = (name, *(f"{name} ({number})" for number in range(2, len(names) + 1)))
        found.append(next(choice for choice in choices if choice not in found))
    return found
