"""Whether it matters which CKD-EPI equation gives the eGFR, judged on the same people."""

from dataclasses import replace

from nephrisk.clinical.egfr import EQUATIONS
from nephrisk.clinical.predictors import TRENDS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.errors import InputError
from nephrisk.studies.prognosis.learning import Plan, learn
from nephrisk.studies.prognosis.results import OtherEquation
from nephrisk.tables import Cohort, read_values, refuse_problems


def predict_by_other_equation(cohort: Cohort, plan: Plan) -> OtherEquation:
    """The whole super learner again, with only the eGFR changed."""
    if "egfr" not in cohort.values or any(TRENDS[name][0] == "egfr" for name in cohort.values if name in TRENDS):
        raise InputError("--compare-equations needs egfr among the predictors, without its trends. Use --predictors 6.")
    other = next(name for name in EQUATIONS if name != cohort.egfr_equation)
    values = read_values(cohort.table, [CONCEPTS["egfr"]], other)
    if cohort.egfr_equation is None or values.egfr_equation != other:
        raise InputError(
            f"--compare-equations needs everyone's eGFR by both equations, which {cohort.table.name} lacks. Add "
            "creatinine, or a column egfr_equation that says which one egfr is by."
        )
    refuse_problems(cohort.table, values)
    with learn(replace(cohort, values=cohort.values | values.columns), plan, f"CKD-EPI {other}: ") as winners:
        risks = {name: own for each in winners for name, own in zip(each.outcomes, each.out_of_sample, strict=True)}
    return OtherEquation(other, risks)
