"""The commands that use a Model as it is."""

import json
from pathlib import Path
from typing import Annotated

import typer

from nephrisk.cli import options
from nephrisk.errors import InputError

app = typer.Typer()


@app.command()
def predict(
    model: options.Model,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A table with one row a patient.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The table to write: CSV, TSV or Parquet.")] = None,
    column: options.Columns = None,
    keep_order: Annotated[bool, typer.Option("--keep-order", help="Don't sort, even if the model ranks.")] = False,
    force: options.Force = False,
    age: Annotated[str | None, typer.Option(metavar="YEARS")] = None,
    sex: Annotated[str | None, typer.Option(metavar="female|male")] = None,
    egfr: Annotated[str | None, typer.Option(metavar="NUMBER", help="In mL/min/1.73 m².")] = None,
    creatinine: Annotated[str | None, typer.Option(help='In place of eGFR: "2.1 mg/dL" or "186 umol/L".')] = None,
    acr: Annotated[str | None, typer.Option(help='With its unit: "100 mg/g" or "11 mg/mmol".')] = None,
    pcr: Annotated[str | None, typer.Option(help="In place of ACR, with its unit.")] = None,
    dipstick: Annotated[str | None, typer.Option(help="In place of ACR: negative, trace, 1+, 2+, 3+ or 4+.")] = None,
    diabetes: Annotated[str | None, typer.Option(metavar="yes|no")] = None,
    cvd: Annotated[
        str | None,
        typer.Option(metavar="yes|no", help="In our cohorts: heart failure, infarction, stroke, TIA or PVD."),
    ] = None,
    hypertension: Annotated[str | None, typer.Option(metavar="yes|no")] = None,
    other: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any other input. Repeatable.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one patient's result as JSON.")] = False,
) -> None:
    """Give the risks for a file of patients, or for one.

    Example: nephrisk predict patients.csv --model results/model.nephrisk --out risks.csv

    Example: nephrisk predict --model kfre-uk --age 80 --sex male --egfr 30 --acr "100 mg/g"
    """
    from nephrisk.api import predict as api
    from nephrisk.model.description import describe_patient

    named = {"age": age, "sex": sex, "egfr": egfr, "creatinine": creatinine, "acr": acr, "pcr": pcr}
    named |= {"dipstick": dipstick, "diabetes": diabetes, "cvd": cvd, "hypertension": hypertension}
    typed = [f"{name}={value}" for name, value in named.items() if value is not None]
    patient = options.pairs([*typed, *(other or [])], "--set")
    if file and out and not (patient or as_json):
        columns = options.pairs(column, "--column")
        risks = api.predict(file, model, out, columns=columns, keep_order=keep_order, force=force)
        typer.echo(f"Wrote {len(risks):,} rows to {out}")
    elif patient and not (file or out or column):
        typer.echo(
            json.dumps(api.predict_one(model, **patient))
            if as_json
            else describe_patient(api.score_one(model, patient))
        )
    else:
        raise InputError(
            "Give either a FILE and --out, or one patient's values (--age and so on, perhaps --json). "
            'Put quotes around a value and its unit: --acr "100 mg/g".'
        )


@app.command()
def models(model: Annotated[str | None, typer.Argument(metavar="[M]", help="A model file or name.")] = None) -> None:
    """List the built-in models, or describe one model.

    Example: nephrisk models results/model.nephrisk
    """
    from nephrisk.api import models as api
    from nephrisk.model import load_model

    if model:
        typer.echo(load_model(model))
        return
    for name, each in api.models().items():
        typer.echo(f"{name:26} {', '.join(each.outcomes)}; {each.origin.source}")
