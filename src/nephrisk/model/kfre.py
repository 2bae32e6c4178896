"""The Kidney Failure Risk Equations, as Models."""

import math
from functools import partial

from nephrisk.clinical.predictors import LOG_ACR
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model.inputs import LOG_ACR_TERM
from nephrisk.model.model import Model
from nephrisk.model.parts import ADULTS, Input, Limit, Origin, Outcome, Part, Population
from nephrisk.stats.forms import LinearForm
from nephrisk.stats.terms import Sum

# Each column's divisor and center, then its coefficient with 4, 6 and 8 variables. Sex is 1 for male.
_TERMS: dict[str, tuple[float, float, dict[int, float]]] = {
    "age": (10, 7.036, {4: -0.2201, 6: -0.2218, 8: -0.1992}),
    "sex": (1, 0.5642, {4: 0.2467, 6: 0.2553, 8: 0.1602}),
    "egfr": (5, 7.222, {4: -0.5567, 6: -0.5541, 8: -0.4919}),
    LOG_ACR: (1, 5.137, {4: 0.4510, 6: 0.4562, 8: 0.3364}),
    "diabetes": (1, 0.5106, {6: -0.1475}),
    "hypertension": (1, 0.8501, {6: 0.1426}),
    "albumin_g_dl": (1, 3.997, {8: -0.3441}),
    "phosphate_mg_dl": (1, 3.916, {8: 0.2604}),
    "bicarbonate_mmol_l": (1, 25.57, {8: -0.07354}),
    "calcium_mg_dl": (1, 9.355, {8: -0.2228}),
}
# Each calibration's source, and its baseline survival at 2 and 5 years by number of variables.
_CALIBRATIONS = {
    "original": (
        "Tangri et al., JAMA 2011;305:1553 and 2016;315:164",
        {4: (0.9750, 0.9240), 6: (0.9750, 0.9240), 8: (0.9780, 0.9301)},
    ),
    "non-north-american": (
        "Tangri et al., JAMA 2016;315:164",
        {4: (0.9832, 0.9365), 6: (0.9830, 0.9370), 8: (0.9827, 0.9245)},
    ),
    "uk": ("Major et al., PLoS Med 2019;16:e1002955", {4: (0.9878, 0.9570)}),
}
# True of the published calibrations only: a local one allows for death.
OVERSTATES = " It treats death as censoring, so it overstates the risk of people who may die first."


def _name(calibration: str, variables: int) -> str:
    return f"kfre{'' if variables == 4 else variables}-{calibration}"


def _kfre(calibration: str, variables: int) -> Model:
    source, survival = _CALIBRATIONS[calibration]
    used = {name: (per, center, by[variables]) for name, (per, center, by) in _TERMS.items() if variables in by}
    score = Sum(
        name="linear_predictor",
        of=tuple(used),
        weights=tuple(coefficient / per for per, _, coefficient in used.values()),
        constant=-sum(coefficient * center for _, center, coefficient in used.values()),
    )
    intercepts = tuple(math.log(-math.log(baseline)) for baseline in survival[variables])
    form = LinearForm(score=score.name, link="cloglog", intercepts=intercepts)
    return Model(
        name=_name(calibration, variables),
        population=Population(
            description="Adults with eGFR under 60 who are not on dialysis and have no kidney transplant." + OVERSTATES,
            limits=(ADULTS, Limit(input="egfr", ranges=((None, 60),))),
            egfr_equation="2009",
        ),
        inputs=tuple(Input.of(CONCEPTS["acr_mg_g" if name == LOG_ACR else name]) for name in used),
        terms=(LOG_ACR_TERM, score),
        horizons=(2, 5),
        parts=(Part(outcomes=("kidney_failure",), form=form, learner=f"{variables}-variable KFRE"),),
        outcomes={"kidney_failure": Outcome()},
        origin=Origin(study="published", source=source),
    )


KFRES = {
    _name(calibration, variables): partial(_kfre, calibration, variables)
    for variables in (4, 6, 8)
    for calibration, (_, survival) in _CALIBRATIONS.items()
    if variables in survival
}
