"""Risks as JSON, for one patient or many. The fields are the columns of `nephrisk predict`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema, create_model, model_validator

from nephrisk.clinical.egfr import EQUATIONS
from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.model import Model, risk_column
from nephrisk.model.ranking import CONTRIBUTORS
from nephrisk.tables import column_key, quantity
from nephrisk.tables.frames import cell_text
from nephrisk.tables.spellings import COMORBIDITIES
from nephrisk.tables.units import UNITS, unit_columns
from nephrisk.tables.values import spellings
from nephrisk.web.service.bodies import JsonRoute
from nephrisk.web.service.failures import documented

MOST_PATIENTS = 10_000
LONGEST_TEXT = 200

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_THOUSANDS = re.compile(r"[\s<>≤≥=+−-]*[1-9][0-9]{0,2}(?P<mark>[.,])[0-9]{3}\s*")
_UNIT_COLUMNS = {
    column: (name, unit) for name in UNITS for column, unit in zip(unit_columns(name), UNITS[name], strict=True)
}
_key = lru_cache(maxsize=1024)(column_key)


def router(model: Model) -> APIRouter:
    routes = APIRouter(route_class=JsonRoute, responses=documented(), tags=["JSON"])
    variables = _variables(model)
    patient, risks = _patient_type(variables), _risks_type(model)
    batch: Any = create_model(
        "Patients",
        patients=(list[patient], Field(max_length=MOST_PATIENTS, fail_fast=True)),  # type: ignore[valid-type]
    )

    def predict(patients: Sequence[BaseModel]) -> list[dict[Any, Any]]:
        rows = [each.model_dump(by_alias=True, exclude_none=True) for each in patients]
        # Every input gets a column, so that an absent one is a note on that patient, as a blank cell is.
        names = dict.fromkeys([*(each.name for each in variables), *(name for row in rows for name in row)])
        frame = model.predict(pd.DataFrame({name: [row.get(name) for row in rows] for name in names}, dtype=object))
        return frame.astype(object).where(frame.notna(), None).to_dict("records")

    @routes.post("/predict", response_model=risks, summary="One patient's risks")
    async def predict_one(body: patient) -> JSONResponse:  # type: ignore[valid-type]
        """Risks are probabilities. Someone who gets none has null for each, and `note` says why."""
        return JSONResponse(predict([body])[0])

    @routes.post(
        "/predict/batch",
        response_model=create_model("Predictions", predictions=(list[risks], ...)),  # type: ignore[valid-type]
        summary="Many patients' risks",
    )
    def predict_many(body: batch) -> JSONResponse:  # not async: it runs in a thread, and others needn't wait
        """One prediction for each patient, in order."""
        patients = dict(body)["patients"]
        return JSONResponse({"predictions": predict(patients) if patients else []})

    return routes


def _variables(model: Model) -> list[Variable]:
    """The inputs, what decides who the Model is for, and what turns creatinine into eGFR."""
    inputs = {each.name: each.variable for each in model.inputs}
    others = [each.input for each in model.population.limits]
    others += ["age", "sex"] * ("egfr" in [*inputs, *others])
    return list((inputs | {name: CONCEPTS[name] for name in others if name not in inputs}).values())


def _cell(*types: type) -> Any:
    names = [_JSON_TYPES[each] for each in types]

    def check(value: Any) -> Any:
        if value is not None and (type(value) not in types or len(str(value)) > LONGEST_TEXT):
            raise ValueError(f"give a {' or '.join(dict.fromkeys(names))} of at most {LONGEST_TEXT} characters")
        # In a table, other rows would settle these. A patient's risk must not depend on who else is in the batch.
        if float in types and bool not in types and isinstance(value, str) and (doubt := _THOUSANDS.fullmatch(value)):
            if doubt["mark"] == ",":
                raise ValueError("the comma could mark decimals or thousands; send a JSON number")
            return value.strip() + "0"
        return value

    return Annotated[Any, PlainValidator(check), WithJsonSchema({"type": [*names, "null"], "maxLength": LONGEST_TEXT})]


def _fields(variables: Sequence[Variable]) -> dict[str, tuple[Any, str]]:
    """Each field's type and description."""
    number, flag, word = _cell(float, int, str), _cell(bool, float, int, str), _cell(str)
    special = {
        "sex": (word, "female or male"),
        "male": (flag, "In place of sex: yes or no"),
        "female": (flag, "In place of sex: yes or no"),
        "dipstick": (word, "In place of ACR or PCR: negative, trace, 1+, 2+, 3+ or 4+"),
        **{column: (number, f"{name} in {unit}") for column, (name, unit) in _UNIT_COLUMNS.items()},
    }
    counted = dict.fromkeys(chain(*COMORBIDITIES), (flag, "Yes or no. All 13 can stand for comorbidities"))
    fields = {"id": (_cell(str, int), "Returned as text")}
    for each in variables:
        unit = f"a whole number {each.unit}".strip() if each.whole else each.unit
        values = {"number": unit, "yes_no": "yes or no", "category": " or ".join(each.levels)}[each.kind]
        usual = (number if each.kind == "number" else flag, f"{each.label}: {values}".rstrip(": "))
        for column in spellings(each):
            if column == each.name or column not in counted:
                fields[column] = special.get(column, usual)
            else:
                fields.setdefault(column, counted[column])
    if "egfr" in fields:
        fields |= {f"egfr_{name}": (number, f"eGFR by CKD-EPI {name}") for name in EQUATIONS}
        fields["egfr_equation"] = (_cell(str, int), "The equation behind egfr, if known")
    return fields


def _patient_type(variables: Sequence[Variable]) -> type[BaseModel]:
    fields = _fields(variables)
    by_key = {column_key(name): name for name in fields}
    with_units = {name for column, (name, _) in _UNIT_COLUMNS.items() if column in fields}

    class Spelled(BaseModel):
        model_config = ConfigDict(hide_input_in_errors=True)

        @model_validator(mode="before")
        @classmethod
        def _respell(cls, given: Any) -> Any:
            if not isinstance(given, dict):
                raise ValueError("give a patient as a JSON object")
            if len(given) > 2 * len(fields) + 200:
                raise ValueError("this patient has too many fields; send the model's inputs")
            row = {}
            for name, value in given.items():
                key = _key(name[:LONGEST_TEXT])
                if key in with_units and value is not None:
                    key, value = quantity(key, cell_text(value))
                if key in by_key and value is not None:
                    if by_key[key] in row:
                        raise ValueError(f"{key} is given twice; give it once")
                    row[by_key[key]] = value
            return row

    # Inputs may have any name, even one that pydantic keeps for itself.
    numbered: dict[str, Any] = {
        f"field_{at}": (kind, Field(None, alias=name, title=name, description=words))
        for at, (name, (kind, words)) in enumerate(fields.items())
    }
    return create_model("PatientValues", __base__=Spelled, **numbered)


def _risks_type(model: Model) -> type[BaseModel]:
    kinds: dict[str, Any] = {}
    for name, outcome in model.outcomes.items():
        ends = ("", "_lower", "_upper") if outcome.variance else ("",)
        probability = Annotated[float, Field(ge=0, le=1)] | None
        kinds |= {risk_column(name, horizon) + end: probability for horizon in model.horizons for end in ends}
    if model.scale:
        kinds |= {"score": float | None} | ({"tier": str | None} if model.scale.tiers else {})
    if model.ranking:
        kinds |= {"tenth": int | None} | {f"contributor_{at + 1}": str | None for at in range(CONTRIBUTORS)}
    numbered: dict[str, Any] = {
        f"field_{at}": (kind, Field(alias=name, title=name)) for at, (name, kind) in enumerate(kinds.items())
    }
    return create_model("Risks", id=(str | None, None), **numbered, note=(str, ...))
