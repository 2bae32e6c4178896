"""Risks as JSON, for one patient or many. The fields are the columns of `nephrisk predict`."""

import re
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema, create_model, model_validator
from pydantic_core import to_json

from nephrisk.clinical.egfr import EQUATIONS
from nephrisk.clinical.lab_tests import resembled_test
from nephrisk.clinical.predictors import TRENDS
from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.model import Model, risk_column
from nephrisk.model.ranking import CONTRIBUTORS
from nephrisk.tables import column_key, quantity
from nephrisk.tables.columns import spellings
from nephrisk.tables.frames import cell_text
from nephrisk.tables.reading import separate_patients
from nephrisk.tables.spellings import A_RESULT, COMORBIDITIES, SPECIMENS
from nephrisk.tables.units import NEED_A_UNIT, TAKE_A_UNIT, TEST_OF, unit_columns, usual_columns
from nephrisk.web.service.bodies import BatchRoute, JsonRoute
from nephrisk.web.service.failures import documented
from nephrisk.words import listed

MOST_PATIENTS = 10_000
MOST_VALUES = 500_000  # in one answer, which is then about 25 MB
LONGEST_TEXT = 200

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_STAND_INS = {"acr": ("pcr", "dipstick"), "pcr": ("dipstick",), "egfr": ("creatinine",)}
_UNIT_COLUMNS = {column: (test, unit) for test in TAKE_A_UNIT for column, unit in unit_columns(test).items()}


def router(model: Model) -> APIRouter:
    routes = APIRouter(route_class=JsonRoute, responses=documented(), tags=["JSON"])
    variables = _variables(model)
    patient, risks = _patient_type(variables, _optional_tests(model)), _risks_type(model)
    most = min(MOST_PATIENTS, max(MOST_VALUES // len(risks.model_fields), 1))
    batch: Any = create_model(
        "Patients",
        patients=(list[patient], Field(max_length=most, fail_fast=True)),  # type: ignore[valid-type]
    )

    def predict(patients: Sequence[BaseModel]) -> list[dict[str, Any]]:
        rows = [each.model_dump(by_alias=True, exclude_none=True) for each in patients]
        # Every input gets a column, so that an absent one is a note on that patient, as a blank cell is.
        names = dict.fromkeys([*(each.name for each in variables), *(name for row in rows for name in row)])
        return model.score(separate_patients({name: [row.get(name) for row in rows] for name in names})).records()

    @routes.post("/predict", response_model=risks, summary="One patient's risks")
    def predict_one(request: Request, body: patient) -> Response:  # type: ignore[valid-type]
        """Risks are probabilities. Someone who gets none has null for each, and `note` says why."""
        return _json(predict([body])[0])

    def predict_many(request: Request, body: batch) -> Response:
        """One prediction for each patient, in order."""
        patients = dict(body)["patients"]
        return _json({"predictions": predict(patients) if patients else []})

    routes.add_api_route(
        "/predict/batch",
        predict_many,
        methods=["POST"],
        response_model=create_model("Predictions", predictions=(list[risks], ...)),  # type: ignore[valid-type]
        summary="Many patients' risks",
        route_class_override=BatchRoute,
    )
    return routes


def _json(content: object) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), media_type="application/json")


def _variables(model: Model) -> list[Variable]:
    """The inputs, what decides who the Model is for, and what turns creatinine into eGFR."""
    inputs = {each.name: each.variable for each in model.inputs}
    others = [each.input for each in model.population.limits]
    if "egfr" in [*inputs, *others]:
        others += ["age", "sex"]
    return list((inputs | {name: CONCEPTS[name] for name in others if name not in inputs}).values())


def _optional_tests(model: Model) -> list[str]:
    tests = [TEST_OF[each.name] for each in model.inputs if each.if_missing and each.name in TEST_OF]
    return [*tests, *_STAND_INS["acr"]] if "acr" in tests else tests


def _cell(*types: type) -> Any:
    names = [_JSON_TYPES[each] for each in types]

    def check(value: Any) -> Any:
        if value is not None and (type(value) not in types or len(str(value)) > LONGEST_TEXT):
            raise ValueError(f"give a {' or '.join(dict.fromkeys(names))} of at most {LONGEST_TEXT} characters")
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


def _patient_type(variables: Sequence[Variable], optional_tests: Sequence[str]) -> type[BaseModel]:
    fields = _fields(variables)
    by_key = {column_key(name): name for name in fields}
    with_units = {name for column, (name, _) in _UNIT_COLUMNS.items() if column in fields}
    known = {*by_key, *with_units}
    aliases = {start + key: key for key in known for start in SPECIMENS.get(key.partition("_")[0], ())}

    class Spelled(BaseModel):
        model_config = ConfigDict(hide_input_in_errors=True)

        @model_validator(mode="before")
        @classmethod
        def _respell(cls, given: Any) -> Any:
            if not isinstance(given, dict):
                raise ValueError("give a patient as a JSON object")
            if len(given) > 2 * len(fields) + 200:
                raise ValueError("this patient has too many fields; send the model's inputs")
            row, others = {}, []
            for name, value in given.items():
                key = column_key(name[:LONGEST_TEXT])
                if value is None or value == "":
                    continue
                key = key if key in known else aliases.get(key, key)
                if key in with_units:
                    key, value = _with_unit(key, value)
                if key not in by_key:
                    if re.fullmatch(A_RESULT, str(value)[:LONGEST_TEXT].strip()):
                        others.append(key)
                elif by_key[key] in row:
                    raise ValueError(f"{key} is given twice; give it once")
                else:
                    row[by_key[key]] = value
            _refuse_lookalikes(others, row, optional_tests)
            return row

    # Inputs may have any name, even one that pydantic keeps for itself.
    numbered: dict[str, Any] = {
        f"field_{at}": (kind, Field(None, alias=name, title=name, description=words))
        for at, (name, (kind, words)) in enumerate(fields.items())
    }
    return create_model("PatientValues", __base__=Spelled, **numbered)


def _with_unit(test: str, value: Any) -> tuple[str, Any]:
    if test not in NEED_A_UNIT:
        return quantity(test, value) if isinstance(value, str) else (test, value)
    # Text with no number, such as "pending", needs no unit to be told from a result.
    text = cell_text(value)
    return quantity(test, text) if re.search(r"\d", text) else (usual_columns(test)[0], text)


def _refuse_lookalikes(others: Sequence[str], given: Collection[str], optional_tests: Sequence[str]) -> None:
    """Neither a lesser test nor "not measured" may stand in for a result that was sent under another name."""
    tests = {name.partition("_")[0] for name in given if name not in ("egfr_equation", *TRENDS)}
    outranked = {lesser for test in tests for lesser in _STAND_INS.get(test, ())}
    replaced = [test for test, lesser in _STAND_INS.items() if tests.intersection(lesser)]
    for test in [*replaced, *optional_tests]:
        if test in tests | outranked:
            continue
        if found := next((key for key in others if resembled_test(key, is_column=True) == test), None):
            own = listed(usual_columns(test), "or") if test in NEED_A_UNIT else test
            raise ValueError(f"{found} looks like {test} but is not read; call it {own}, or leave it out")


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
