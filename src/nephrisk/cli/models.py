"""The commands that take any Model."""

import json
from typing import TYPE_CHECKING

import typer

import nephrisk
from nephrisk.api import predict as predict_api
from nephrisk.api.options import MODEL_HELP, Option, parse_pairs
from nephrisk.cli.command import Options, command, with_progress
from nephrisk.cli.console import count_of_people, say_what_to_open
from nephrisk.errors import InputError
from nephrisk.words import years

if TYPE_CHECKING:
    from nephrisk.disclosure import PublishedEvaluation

app = typer.Typer()

_FORMATS = {"brier": ("Brier", ".4g"), "ipa": ("IPA", ".1%"), "auc": ("AUC", ".3f"), "oe_ratio": ("O/E", ".2f")}

# `predict_one` takes any keyword. These have options of their own.
_PATIENT = {
    "age": Option("YEARS", "The patient's age."),
    "sex": Option("female|male", "The patient's sex."),
    "egfr": Option("NUMBER", "The eGFR, in mL/min/1.73 m²."),
    "creatinine": Option("TEXT", 'Serum creatinine with its unit, instead of eGFR: "2.1 mg/dL" or "186 umol/L".'),
    "acr": Option("TEXT", 'The urine albumin-creatinine ratio with its unit: "100 mg/g" or "11 mg/mmol".'),
    "pcr": Option("TEXT", "The urine protein-creatinine ratio with its unit, instead of ACR."),
    "dipstick": Option("TEXT", "Dipstick protein, instead of ACR: negative, trace, 1+, 2+, 3+ or 4+."),
    "diabetes": Option("yes|no", "Whether the patient has diabetes."),
    "cvd": Option(
        "yes|no",
        "Whether the patient has had heart failure, myocardial infarction, stroke, TIA or peripheral vascular disease.",
    ),
    "hypertension": Option("yes|no", "Whether the patient has hypertension."),
}


@command(
    app,
    nephrisk.predict,
    **_PATIENT,
    set=Option("NAME=VALUE", "Give any other input that the model needs.", many=True, default=()),
    json=Option(help="Print one patient's result as JSON.", kind=bool, default=False),
)
def predict(options: Options) -> None:
    """Predict risks for a table of patients, or for one patient.

    Example: nephrisk predict patients.csv --model results/model.nephrisk --out risks.csv

    Example: nephrisk predict --model kfre-uk --age 80 --sex male --egfr 30 --acr "100 mg/g"
    """
    from nephrisk.model.description import describe_patient

    typed = [f"{name}={value}" for name in _PATIENT if (value := options.pop(name)) is not None]
    patient, as_json = parse_pairs([*typed, *options.pop("set")], "--set"), options.pop("json")
    file, model, out = options["patients"], options["model"], options["out"]
    if file and out and not (patient or as_json):
        typer.echo(f"Wrote {len(nephrisk.predict(**options)):,} rows to {out}")
    elif patient and not (file or out or options["columns"]):
        typer.echo(
            json.dumps(nephrisk.predict_one(model, **patient))
            if as_json
            else describe_patient(predict_api.score_one(model, patient))
        )
    else:
        raise InputError(
            "Give either a FILE and --out, or one patient's values (--age and so on, perhaps --json). "
            'Put quotes around a value and its unit: --acr "100 mg/g".'
        )


@command(app, nephrisk.models, model=Option("MODEL", MODEL_HELP, positional=True))
def models(options: Options) -> None:
    """List the built-in models, or describe one model.

    Example: nephrisk models results/model.nephrisk
    """
    if options["model"]:
        typer.echo(nephrisk.load_model(options["model"]))
        return
    for name, each in nephrisk.models().items():
        typer.echo(f"{name:26} {', '.join(each.outcomes)}; {each.origin.source}")


@command(app, nephrisk.evaluate)
def evaluate(options: Options) -> None:
    """Validate and compare models on a cohort, and write a report.

    Example: nephrisk evaluate cohort.csv --model results/model.nephrisk --model kfre-uk --by ethnicity --out tested
    """
    result = with_progress(nephrisk.evaluate, options)
    typer.echo(_summary(result.published, {}))
    say_what_to_open(options["out"], model=False)


@command(app, nephrisk.recalibrate)
def recalibrate(options: Options) -> None:
    """Recalibrate a model to a local cohort, and cross-validate the gain.

    Example: nephrisk recalibrate cohort.csv --model kfre-non-north-american --out local-kfre

    Example: nephrisk recalibrate landmarks.csv --model results/model.nephrisk --since 2024-01-01 --out updated
    """
    result = with_progress(nephrisk.recalibrate, options)
    failures = {result.model.name: result.failures}
    typer.echo("\n".join([_summary(result.evaluation.published, failures), "", *result.verdicts]))
    say_what_to_open(options["out"])


@command(app, nephrisk.monitor)
def monitor(options: Options) -> None:
    """Check a model's calibration since the end of its training data.

    The exit code is 3 if a check fails in the last twelve complete months.

    Example: nephrisk monitor records/ --model results/model.nephrisk --out monitored
    """
    from nephrisk.studies.monitoring.report import summary_lines

    result = with_progress(nephrisk.monitor, options)
    typer.echo("\n".join(summary_lines(result)))
    say_what_to_open(options["out"], model=False)
    if not result.holds:
        raise typer.Exit(3)


@command(app, nephrisk.calculator)
def calculator(options: Options) -> None:
    """Write a model's calculator as one HTML file that works offline.

    Example: nephrisk calculator --model results/model.nephrisk --out calculator.html
    """
    nephrisk.calculator(**options)
    typer.echo(f"Wrote {options['out']} (open it in a browser)")


@command(app, nephrisk.serve)
def serve(options: Options) -> None:
    """Serve a model's calculator, and risks as JSON, FHIR and CDS Hooks.

    Example: nephrisk serve --model results/model.nephrisk --port 8000
    """
    nephrisk.serve(**options)


def _summary(evaluation: "PublishedEvaluation", failures: dict[str, tuple[str, ...]]) -> str:
    from nephrisk.evaluation.results import EVERYONE
    from nephrisk.model import outcome_label

    lines = [f"Tested on {count_of_people(evaluation.people_text, evaluation.simulated)}.", *evaluation.cautions]
    lines += [evaluation.scope] if evaluation.scope else []
    for reason, people in evaluation.exact.left_out[["reason", "people"]].to_numpy():
        whose = "rows of " if evaluation.has_landmarks else ""
        lines.append(f"Left out {whose}{evaluation.disclosure.text(people)} people: {reason}.")
    metrics = evaluation.metrics[evaluation.metrics.group == EVERYONE]
    width = max(map(len, evaluation.models))
    for outcome, figures in metrics.groupby("outcome", sort=False):
        titles = "".join(f"{title:>10}" for title, _ in _FORMATS.values())
        lines += ["", f"Risk of {outcome_label(str(outcome))}", f"  Years  {'Model':{width}}{titles}"]
        known = figures.estimate.notna().groupby(figures.horizon).transform("any")
        for (horizon, name), own in (
            figures[known].sort_values("horizon", kind="stable").groupby(["horizon", "model"], sort=False)
        ):
            found = own.set_index("metric").estimate.dropna()
            cells = "".join(f" {found[metric]:>9{form}}" for metric, (_, form) in _FORMATS.items() if metric in found)
            lines.append(f"  {horizon:5g}  {name:{width}}{cells or '   ' + own.note.iloc[0]}")
        for note, own in figures[~known].drop_duplicates(["horizon", "model"]).groupby("note", sort=False):
            lines.append(f"  No figures at {years(*sorted(own.horizon.unique()))}: {note}.")
    for name in evaluation.models:
        sentences = failures.get(name) or evaluation.all_failures_of(name)
        lines += ["", f"Where {name} fails:", *(f"  {sentence}" for sentence in sentences)] if sentences else []
    return "\n".join([*lines, "", str(evaluation.disclosure)])
