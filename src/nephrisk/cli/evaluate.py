"""The commands that test a Model on a cohort, and fit it to one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nephrisk.cli import options
from nephrisk.cli.console import progress_display, say_what_to_open

if TYPE_CHECKING:
    from nephrisk.evaluation.results import Evaluation

app = typer.Typer()

_FORMATS = {"brier": ("Brier", ".4f"), "ipa": ("IPA", ".1%"), "auc": ("AUC", ".3f"), "oe_ratio": ("O/E", ".2f")}


@app.command()
def evaluate(
    cohort: options.Cohort,
    out: options.OutFolder,
    model: Annotated[
        list[str] | None, typer.Option(metavar="M", help="A model file, or a name from `nephrisk models`. Repeatable.")
    ] = None,
    risks: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Risks from any tool: id, kidney_failure_5y and so on. Repeatable."),
    ] = None,
    by: options.By = None,
    horizons: Annotated[
        str | None, typer.Option(metavar="YEARS", help="Such as 2,5. By default, each model's own.")
    ] = None,
    column: options.Columns = None,
    force: options.Force = False,
) -> None:
    """Test models on a cohort, on the same people, and write a report.

    Example: nephrisk evaluate cohort.csv --model results/model.nephrisk --model kfre-uk --by ethnicity --out tested
    """
    from nephrisk.api import evaluate as api

    with progress_display() as progress:
        evaluation = api.evaluate(
            cohort,
            model or (),
            risks or (),
            by=",".join(by or ()),
            horizons=None if horizons is None else options.numbers(horizons, "--horizons"),
            out=out,
            columns=options.pairs(column, "--column"),
            force=force,
            progress=progress,
        )
    typer.echo(_summary(evaluation))
    say_what_to_open(out, model=False)


@app.command()
def recalibrate(
    cohort: options.Cohort,
    model: options.Model,
    out: options.OutFolder,
    by: options.By = None,
    place: options.Place = "",
    column: options.Columns = None,
    force: options.Force = False,
) -> None:
    """Fit a model's risks to a local cohort, and show what that gains.

    Example: nephrisk recalibrate cohort.csv --model kfre-non-north-american --out local-kfre
    """
    from nephrisk.api import recalibrate as api

    with progress_display() as progress:
        columns = options.pairs(column, "--column")
        result = api.recalibrate(
            cohort, model, out, by=",".join(by or ()), place=place, columns=columns, force=force, progress=progress
        )
    typer.echo("\n".join([_summary(result.evaluation), "", *result.verdicts]))
    say_what_to_open(out)


def _summary(evaluation: "Evaluation") -> str:
    from nephrisk.evaluation.results import EVERYONE
    from nephrisk.model import outcome_label

    lines = [f"Tested on {evaluation.people:,} {'SIMULATED ' * evaluation.simulated}people.", *evaluation.cautions]
    metrics = evaluation.metrics[evaluation.metrics.group == EVERYONE]
    width = max(map(len, evaluation.models))
    for outcome, figures in metrics.groupby("outcome", sort=False):
        titles = "".join(f"{title:>9}" for title, _ in _FORMATS.values())
        lines += ["", f"Risk of {outcome_label(str(outcome))}", f"  Years  {'Model':{width}}{titles}"]
        for (horizon, name), own in figures.sort_values("horizon", kind="stable").groupby(
            ["horizon", "model"], sort=False
        ):
            found = own.set_index("metric").estimate.dropna()
            cells = "".join(f" {found[metric]:>8{form}}" for metric, (_, form) in _FORMATS.items() if metric in found)
            lines.append(f"  {horizon:5g}  {name:{width}}{cells or '   ' + own.note.iloc[0]}")
    for name, failures in evaluation.failures.items():
        lines += ["", f"Where {name} fails:", *(f"  {failure}" for failure in failures)] if failures else []
    return "\n".join(lines)
