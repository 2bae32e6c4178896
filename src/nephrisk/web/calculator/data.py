"""Everything that the page's script needs, as JSON. The script holds no clinical constant of its own."""

import zlib
from base64 import b64encode
from typing import Any

from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from nephrisk.clinical import albuminuria, egfr
from nephrisk.clinical.thresholds import REFERRAL
from nephrisk.model import Model, outcome_label
from nephrisk.model.kfre import KFRES
from nephrisk.stats.intervals import Z_95
from nephrisk.stats.links import LOG_LIMIT
from nephrisk.web.calculator.fields import Field, worded
from nephrisk.words import capital

KIDNEY_FAILURE = "kidney_failure"
# What each death outcome is called after "are expected to".
DEATHS = {"death": "die from any cause", "death_before_kidney_failure": "die before kidney failure"}
KFRE_VERSIONS = {
    "original": "Original (North American)",
    "non-north-american": "Non-North American",
    "uk": "UK",
}


def death_outcome(model: Model) -> str | None:
    """The outcome that the picture sets against kidney failure, if the Model has both."""
    return next((name for name in DEATHS if name in model.outcomes and KIDNEY_FAILURE in model.outcomes), None)


def kfres_beside(model: Model) -> dict[str, Model]:
    """By their titles; none unless the Model gives kidney failure and needs at least their inputs."""
    if KIDNEY_FAILURE not in model.outcomes or model.name in KFRES:
        return {}
    inputs = {each.name for each in model.inputs if not each.if_missing}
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
        "outcomes": [
            {
                "name": name,
                "title": capital(outcome_label(name)),
                "verb": DEATHS.get(name, f"have {outcome_label(name)}"),
            }
            for name in model.outcomes
        ],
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
        "z95": Z_95,
        "logLimit": LOG_LIMIT,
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
