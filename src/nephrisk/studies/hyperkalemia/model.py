"""The chosen regression as a Model, with the flags and the ranking of a care manager's list."""

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.clinical.egfr import Equation
from nephrisk.model import Contributor, Flag, Input, Limit, Model, Origin, Outcome, Part, Population, Ranking
from nephrisk.model.parts import ADULTS
from nephrisk.stats.forms import LinearForm
from nephrisk.stats.logistic.stepwise import Regression
from nephrisk.stats.percentiles import rounded_range
from nephrisk.stats.terms import Clip, Cut, Sum, Term, compute
from nephrisk.studies.hyperkalemia.coding import CodedPredictor
from nephrisk.studies.hyperkalemia.fitting import Halves
from nephrisk.studies.hyperkalemia.predictors import NOT_TESTED, OUTCOME, PART_YEAR, POTASSIUM, PRIOR

NOTHING_KEPT = "no predictor was kept, so the model gives everyone the average risk"
FLAGS = (
    Flag(input=PRIOR.name, value=1, urgent=True, text="already had hyperkalemia: treat as high risk (not scored)"),
    Flag(
        input=POTASSIUM.name,
        value=POTASSIUM.levels.index(NOT_TESTED),
        text="no potassium result in the past year: the risk may be too low, so test it",
    ),
    # A small plan's model may lack the band, or pool this level with the next.
    Flag(
        input=POTASSIUM.name, value=POTASSIUM.levels.index("over 5.0"), text="potassium was over 5.0 in the past year"
    ),
)
# With part of a year's claims, a member would look healthier than they are.
_WHOLE_YEAR = Limit(
    input=PART_YEAR.name, ranges=((0, 1),), words="members enrolled all year (for others the risk is unknown, not low)"
)
_SCORE = "log odds"  # no column's name has a space


def model_of(halves: Halves, chosen: Regression, origin: Origin, equation: Equation) -> Model:
    coefficients = np.zeros(halves.candidates.design.shape[1])
    coefficients[chosen.columns] = chosen.fit.coefficients
    kept = [each for name, each in halves.coded.items() if name in chosen.variables]
    values = {name: halves.values[name][~halves.held_out] for name in chosen.variables}
    parts = {
        each.predictor.name: _terms(each, coefficients[halves.candidates.variables[each.predictor.name]])
        for each in kept
    }
    terms = [term for own in parts.values() for term in own]
    columns = compute(terms, values)
    contributors = tuple(
        Contributor(input=name, term=own[-1].name, average=round(float(columns[own[-1].name].mean()), 3))
        for name, own in parts.items()
    )
    # A sum needs a column, even when there is only the intercept.
    summed = tuple(each.term for each in contributors) or (PRIOR.name,)
    # Rounded up, so that those who are tied at a cut stay below it.
    cuts = np.ceil(100 * np.quantile(chosen.log_odds - coefficients[0], np.arange(1, 10) / 10) + 1e-6) / 100
    inputs = [
        Input.of(each.predictor.variable, rounded_range(values["age"]) if each.predictor.name == "age" else None)
        for each in kept
        if each.predictor.variable != POTASSIUM
    ]
    form = LinearForm(score=_SCORE, link="logit", intercepts=(coefficients[0],))
    return Model(
        name=OUTCOME,
        population=Population(
            description="Adults with chronic kidney disease who were in the health plan for all of the past year, "
            "without hyperkalemia, dialysis or hospice care.",
            limits=(ADULTS, _WHOLE_YEAR),
            egfr_equation=equation,
            study="hyperkalemia",
        ),
        inputs=(*map(Input.of, (PRIOR, PART_YEAR, POTASSIUM)), *inputs),  # the first three are for the notes
        terms=(*terms, Sum(name=_SCORE, of=summed, weights=(float(bool(kept)),) * len(summed))),
        horizons=(1,),
        parts=(
            Part(outcomes=(OUTCOME,), form=form, learner="stepwise logistic regression" if kept else "intercept only"),
        ),
        outcomes={OUTCOME: Outcome()},
        flags=FLAGS if kept else (*FLAGS, Flag(input=PRIOR.name, value=0, text=NOTHING_KEPT)),
        ranking=Ranking(term=_SCORE, cuts=tuple(cuts) if kept else (), contributors=contributors),
        origin=origin,
    )


def _terms(coded: CodedPredictor, coefficients: Floats) -> list[Term]:
    """The last is the predictor's part of the log odds."""
    predictor, part = coded.predictor, f"part of {coded.predictor.name}"
    if coded.pools:
        weights = {
            level: weight for pool, weight in zip(coded.pools, [0, *coefficients], strict=True) for level in pool
        }
        cuts = tuple(np.arange(1, len(weights)) - 0.5)
        return [Cut(name=part, of=predictor.name, cuts=cuts, values=tuple(weights[at] for at in sorted(weights)))]
    slope, capped = (
        coefficients[0] / predictor.per,
        Clip(name=f"capped {predictor.name}", of=predictor.name, high=predictor.cap),
    )
    return [capped, Sum(name=part, of=(capped.name,), weights=(slope,), constant=-slope * coded.center)]
