"""`nephrisk predict` and `nephrisk models`"""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nephrisk.api.options import TABLE, Columns, Force, ModelOption, Option, Recode, documented
from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.words import listed

if TYPE_CHECKING:
    import pandas as pd

    from nephrisk.model import Model, ModelSource, Prediction
    from nephrisk.tables import Source

log = logging.getLogger(__name__)


@documented
def predict(
    patients: Annotated[
        "Source",
        Option(
            "FILE",
            "A table with a row for each patient.",
            python=f"A table with a row for each patient: {TABLE}.",
            positional=True,
            required=False,
            kind=Path,
        ),
    ],
    model: ModelOption,
    out: Annotated[Location | None, Option("FILE", "The table of risks to write: .csv, .tsv or .parquet.")] = None,
    *,
    columns: Columns = None,
    recode: Recode = None,
    keep_order: Annotated[
        bool, Option(help="Keep the rows in their order, even with a model that ranks patients.")
    ] = False,
    force: Force = False,
) -> "pd.DataFrame":
    """Predict risks for a table of patients. Print a `Model` to see the columns that it needs.

    Returns:
        A data frame with a row for each patient, in the order given. It has any `id`, a probability from 0 to 1 for
        each outcome and horizon, such as `kidney_failure_5y`, and any 95% interval in `..._lower` and `..._upper`. A
        patient who gets no risk has NaN, and `note` says why. A model with points adds `score`. One that ranks patients
        adds `rank`, and sorts by it if there is an `id`.
    """
    from nephrisk.model import load_model
    from nephrisk.model.catalog import model_path
    from nephrisk.model.prediction import failure_note
    from nephrisk.tables import check_output, output_file, write_table

    inputs = [patients, model_path(model)]
    if out is not None:
        check_output(out, force=force, inputs=inputs, table=True)
    prediction = load_model(model).score(patients, columns=columns, recode=recode)
    _say_failures(prediction)
    for note in prediction.refusals + prediction.cautions:
        if note.text != failure_note(prediction.model):
            log.warning("%s of %s patients: %s.", f"{note.rows.sum():,}", f"{len(note.rows):,}", note.text)
    risks = prediction.frame()
    if out is not None and "id" not in risks:
        log.warning("There is no id column, so the risks are in the rows' order. To keep yours, add --column id=YOURS.")
    if prediction.model.ranking:
        risks.insert(int("id" in risks), "rank", prediction.ranks())
        if "id" in risks and not keep_order:
            risks = risks.sort_values("rank")
    if out is not None:
        with output_file(out, force=force, inputs=inputs, table=True) as draft:
            write_table(risks, draft)
    return risks


def predict_one(model: "ModelSource", /, **patient: object) -> dict[str, object]:
    """Predict one patient's risks, as in `predict_one("kfre-uk", age=80, sex="male", egfr=30, acr="100 mg/g")`.

    Args:
        model: A `Model`, its file or folder, or a built-in name.
        **patient: Values named as columns are, such as `acr_mg_g=100`, or with their unit, such as `acr="100 mg/g"`.

    Returns:
        The patient's row of `predict` as a dictionary, with None where there is no risk.
    """
    import pandas as pd

    _say_failures(prediction := score_one(model, patient))
    row = prediction.frame().iloc[0]
    return {str(key): None if pd.isna(value) else value for key, value in row.to_dict().items()}


def _say_failures(prediction: "Prediction") -> None:
    from nephrisk.model.prediction import failure_warnings

    for warning in failure_warnings(prediction.model):
        log.warning(warning)


def score_one(model: "ModelSource", patient: Mapping[str, object]) -> "Prediction":
    from nephrisk.model import load_model
    from nephrisk.tables import has_variable, read_table
    from nephrisk.tables.persons import LANDMARK_COLUMNS, SINCE_INDEX

    loaded, table = load_model(model), read_table(patient)
    if absent := [each.name for each in loaded.inputs if not (each.if_missing or has_variable(table, each.variable))]:
        options = {"egfr": "egfr (or creatinine)", "acr_mg_g": "acr (or pcr or dipstick)"}
        raise InputError(
            f"This model also needs {', '.join(options.get(name, name) for name in absent)}. Give each by its own "
            "option, or as --set NAME=VALUE. `nephrisk models MODEL` lists the inputs."
        )
    prediction = loaded.score(table)
    limited = [each.input for each in loaded.population.limits]
    used = map(table.find, [*prediction.values.used, "id", *LANDMARK_COLUMNS, SINCE_INDEX, *limited])
    if prediction.scored[0] and (unused := sorted(set(table.columns) - set(used))):
        log.warning("Not used: %s. The model has no such input, or another value comes first.", listed(unused))
    return prediction


def models() -> dict[str, "Model"]:
    """The built-in models by name: the Kidney Failure Risk Equations (KFREs) and the Woodpecker score.

    Print one to see its inputs, the people that it is for, and its source.
    """
    from nephrisk.model.catalog import BUILT_INS

    return {name: build() for name, build in BUILT_INS.items()}
