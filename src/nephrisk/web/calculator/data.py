"""Everything that the page's script needs, as JSON. The script holds no clinical constant of its own."""

import zlib
from base64 import b64encode
from typing import Any

from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from nephrisk.clinical import albuminuria, criteria, egfr
from nephrisk.clinical.predictors import TRENDS
from nephrisk.clinical.thresholds import REFERRAL
from nephrisk.clinical.variables import ADULT_AGE, CONCEPTS
from nephrisk.model import Model, outcome_label
from nephrisk.model.kfre import KFRES
from nephrisk.stats import trends
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.stats.intervals import Z_95
from nephrisk.stats.links import LOG_LIMIT
from nephrisk.web.calculator.fields import Field, worded
from nephrisk.words import capital

KIDNEY_FAILURE = "kidney_failure"
# What each death outcome is called after "are expected to".
DEATHS = {"death": "die from any cause", "death_before_kidney_failure": "die before kidney failure"}
# For the patient's sheet: a title, and what follows "About 20 in 100".
PLAIN_WORDS = {
    KIDNEY_FAILURE: ("Kidney failure", "will have kidney failure"),
    "death": ("Dying, of any cause", "will die"),
    "death_before_kidney_failure": ("Dying of other causes", "will die, without having had kidney failure,"),
}
KFRE_VERSIONS = {
    "original": "Original (North American)",
    "non-north-american": "Non-North American",
    "uk": "UK",
}


def death_outcome(model: Model) -> str | None:
    """The outcome that the picture sets against kidney failure, if the Model has both."""
    return next((name for name in DEATHS if name in model.outcomes and KIDNEY_FAILURE in model.outcomes), None)


def kfres_beside(model: Model) -> dict[str, Model]:
    """By their titles; none unless the Model gives kidney failure and takes at least their inputs."""
    if KIDNEY_FAILURE not in model.outcomes or model.name in KFRES:
        return {}
    inputs = {each.name for each in model.inputs}
    kfres = {title: KFRES[f"kfre-{name}"]() for name, title in KFRE_VERSIONS.items()}
    return {title: kfre for title, kfre in kfres.items() if inputs >= {each.name for each in kfre.inputs}}


def thresholds_of(model: Model) -> dict[str, list[tuple[float, float]]]:
    """Each axis's lines, as horizon and risk. A threshold means nothing without a risk at its own horizon."""
    return {
        axis: [(horizon, risks[at]) for horizon, risks in REFERRAL.items() if horizon in model.horizons]
        for at, axis in enumerate(("across", "up"))
    }


def page_data(model: Model, fields: list[Field]) -> dict[str, Any]:
    death = death_outcome(model)
    return {
        "model": _recipe(model),
        "kfres": [_recipe(kfre) | {"limits": _limits(kfre)} for kfre in kfres_beside(model).values()],
        "fields": to_jsonable_python(fields),
        "outcomes": [_outcome(model, name) for name in model.outcomes],
        "fitted": fitted_word(model),
        "picture": death and {"across": KIDNEY_FAILURE, "up": death, "thresholds": thresholds_of(model)},
        "egfr": {
            "equations": {name: terms._asdict() for name, terms in egfr.EQUATIONS.items()},
            "kappa": {"female": egfr.KAPPA_FEMALE, "male": egfr.KAPPA_MALE},
        },
        "pcr": {
            "constant": albuminuria.PCR_CONSTANT,
            "slopes": albuminuria.PCR_SLOPES,
            "knots": albuminuria.PCR_KNOTS_MG_G,
        },
        "history": _history_rules(model),
        "z95": Z_95,
        "logLimit": LOG_LIMIT,
    }


def fitted_word(model: Model) -> str:
    return "recalibrated" if model.origin.study == "recalibration" else "trained"


def _outcome(model: Model, name: str) -> dict[str, Any]:
    label = outcome_label(name)
    title, words = PLAIN_WORDS.get(name, (capital(label), f"will have {label}"))
    return {
        "name": name,
        "title": capital(label),
        "verb": DEATHS.get(name, f"have {label}"),
        "plain": {"title": title, "words": words},
        "death": name in DEATHS,
        "risesWithAcr": name == KIDNEY_FAILURE,
        "failures": list(map(str, model.failures_of(name))),
    }


def _history_rules(model: Model) -> dict[str, Any]:
    return {
        "parts": {name: part for name, (_, part) in TRENDS.items()},
        "halfLifeYears": trends.HALF_LIFE_YEARS,
        "windowYears": trends.WINDOW_YEARS,
        "slopePenalty": trends.SLOPE_PENALTY,
        "acrFloor": albuminuria.ACR_FLOOR_MG_G,
        "daysPerYear": DAYS_PER_YEAR,
        "adultAge": ADULT_AGE,
        "oldestAge": CONCEPTS["age"].possible[1],
        "mostDays": {"egfr": criteria.BLOOD_TEST_DAYS, "acr_mg_g": criteria.ALBUMINURIA_DAYS},
        "fall": criteria.SUDDEN_FALL,
        "acuteDays": criteria.ACUTE_DAYS,
        "chronicDays": criteria.CHRONIC_DAYS,
        "failureEgfr": criteria.FAILURE_EGFR if KIDNEY_FAILURE in model.outcomes else None,
    }


def _recipe(model: Model) -> dict[str, Any]:
    steps = {"terms", "horizons", "parts", "outcomes", "scale"}
    equation = model.population.egfr_equation or egfr.USUAL_EQUATION
    optional = [(each.name, each.if_missing.model_dump()) for each in model.inputs if each.if_missing]
    recipe = model.model_dump(include=steps, context={"write_array": _packed})
    return recipe | {"equation": equation, "optional": optional}


def _limits(kfre: Model) -> list[dict[str, Any]]:
    inputs = {each.name: each for each in kfre.inputs}
    return [worded(limit, inputs[limit.input]).model_dump() for limit in kfre.population.limits]


def _packed(array: NDArray[Any]) -> dict[str, Any]:
    """Exact, and several times smaller than decimals: a forest can hold a million numbers."""
    return {"zlib": b64encode(zlib.compress(array.tobytes())).decode(), "dtype": array.dtype.str, "shape": array.shape}
