"""A Model, and one patient's result, in words."""

import math
from bisect import bisect_right

from nephrisk.model.content import ModelContent
from nephrisk.model.parts import Input, Performance, outcome_label, risk_column
from nephrisk.model.prediction import Prediction, failure_note, range_name
from nephrisk.stats.forms import CoxForm, ForestForm, Form, LinearForm
from nephrisk.words import years

_METRICS = {"brier": "Brier", "ipa": "IPA", "auc": "AUC", "oe_ratio": "observed/expected"}
_RULES = {
    "prognosis": "the entry cohort",
    "dynamic": "the landmark table, on any day",
    "hyperkalemia": "the hyperkalemia study",
}


def _heading(model: ModelContent) -> list[str]:
    origin, population = model.origin, model.population
    lines = [f"Model: {model.name}", f"Id: {model.id}"]
    if model.parent:
        lines.append(f"Updated from: {model.parent}")
    if origin.simulated:
        lines.append("Trained on SIMULATED data. Not for real patients.")
    if model.failures:
        lines.append(f"Warning: {failure_note(model)}. The last lines say how.")
    lines.append(f"For: {population.description}")
    if population.limits:
        lines.append(f"Gives a risk only for: {'; '.join(map(str, population.limits))}")
    if population.egfr_equation:
        lines.append(f"eGFR equation: CKD-EPI {population.egfr_equation}")
    if population.study:
        lines.append(f"Inputs from records: by the rules of {_RULES[population.study]}")
    people = f"about {origin.people:,} people" if origin.people else ""
    facts = [origin.study, origin.source, people, origin.period, origin.software, origin.made]
    lines.append(f"Origin: {'; '.join(filter(None, facts))}")
    if origin.data_end:
        lines.append(f"Its data end in: {origin.data_end}")
    return lines


def describe(model: ModelContent) -> str:
    inputs = [_input(each, range_name(model)) for each in model.inputs]
    lines = [*_heading(model), "", "Inputs:", *inputs, "", f"Risks at {years(*model.horizons)}:"]
    for part in model.parts:
        for name in part.outcomes:
            lines.append(f"  {name}: {part.learner or 'one form'} ({_form(part.form)})")
            if model.is_recalibrated(name):
                lines[-1] += ", recalibrated"
            if model.outcomes[name].variance:
                lines[-1] += ", with 95% intervals"
    lines += [f"  Flag: {flag.text}" for flag in model.flags]
    if model.testing:
        lines += ["", f"Tested: {model.testing.method}", *_performance(model.testing.performance)]
    if model.failures:
        lines += ["", *(f"Fails: {failure}" for failure in model.failures)]
    return "\n".join(lines)


def _input(each: Input, range_words: str) -> str:
    number = "a whole number" if each.whole else "a number"
    values = {"number": each.unit or number, "yes_no": "yes or no", "category": " or ".join(each.levels)}[each.kind]
    trained = f"; {range_words} {each.trained[0]:g} to {each.trained[1]:g}" if each.trained else ""
    studied = f"; studied range {each.studied[0]:g} to under {each.studied[1]:g}" if each.studied else ""
    optional = "; may be missing" if each.if_missing else ""
    return f"  {each.name}: {values}{trained}{studied}{optional}"


def _form(form: Form) -> str:
    if isinstance(form, CoxForm):
        strata = f", {form.hazards.shape[1]} strata" if form.stratum else ""
        periods = f", coefficients for {len(form.later_periods) + 1} periods" if form.later_periods else ""
        name = "cause-specific Cox model" if form.shape[0] > 1 else "Cox model"
        return f"{name}, {len(form.terms)} terms{strata}{periods}"
    if isinstance(form, ForestForm):
        return f"random forest, {len(form.roots)} trees"
    if isinstance(form, LinearForm):
        return f"linear score, {form.link} link"
    return f"weighted mean of {len(form.members)} forms"


def _performance(figures: tuple[Performance, ...]) -> list[str]:
    rows: dict[str, list[str]] = {}
    for figure in figures:
        row = rows.setdefault(f"{outcome_label(figure.outcome)} at {years(figure.horizon)}", [])
        row.append(f"{_METRICS.get(figure.metric, figure.metric)} {figure.estimate:.3g}")
    return [f"  {title}: {', '.join(row)}" for title, row in rows.items()]


def describe_patient(prediction: Prediction) -> str:
    """With the values that were used, so that a slip of unit or column can be seen."""
    model, result = prediction.model, prediction.frame().iloc[0]
    values = [(each, prediction.values.measured(each.name)[0]) for each in model.inputs]
    lines = [f"By {model.name}, from:", *(f"  {each.label}: {_value(each, value)}" for each, value in values)]
    for outcome in model.outcomes if prediction.scored[0] else ():
        lines.append(f"Risk of {marked_outcome(model, outcome)}")
        for horizon in model.horizons:
            key = risk_column(outcome, horizon)
            lines.append(f"  {years(horizon):7}  {percent(result[key]):>6}")
            if f"{key}_lower" in result and (words := interval_words(result[f"{key}_lower"], result[f"{key}_upper"])):
                lines[-1] += f"  {words}"
    known = result.dropna()
    if "score" in known:
        lines.append(f"Score: {score_words(model, known['score'])}")
    if "tenth" in known:
        lines.append(f"Tenth of risk: {known['tenth']} (10 is the highest)")
    if reasons := known.filter(like="contributor_").tolist():
        lines.append(f"Raised most by: {'; '.join(reasons)}")
    if result["note"]:
        lines.append(f"Note: {result['note']}.")
    lines.append(f"For: {model.population.description}")
    return "\n".join([*lines, *(f"Fails: {failure}" for failure in model.failures)])


def _value(each: Input, value: float) -> str:
    if math.isnan(value):
        return "no value"
    if each.kind == "number":
        return f"{float(f'{value:.4g}'):,.10g} {each.unit}".strip()
    return each.variable.choices[int(value)]


def score_words(model: ModelContent, score: float) -> str:
    """With its tier, and with enough digits to lie in that tier."""
    if model.scale is None or not model.scale.tiers:
        return f"{score:.1f}"
    cuts, tier = model.scale.cuts, bisect_right(model.scale.cuts, score)
    digits = next((n for n in range(1, 16) if bisect_right(cuts, round(score, n)) == tier), 16)
    return f"{score:.{digits}f} ({model.scale.tiers[tier]})"


def marked_outcome(model: ModelContent, outcome: str) -> str:
    """An outcome's name, for beside its risk."""
    return f"{outcome_label(outcome)} (failed a test)" if model.failures_of(outcome) else outcome_label(outcome)


def interval_words(lower: float, upper: float) -> str:
    """Nothing if both ends read the same, as the risk between them then does."""
    return "" if percent(lower) == percent(upper) else f"(95% interval {percent(lower)} to {percent(upper)})"


def percent(risk: float) -> str:
    """A patient's risk is never shown as 0% or 100%."""
    if risk < 0.001:
        return "under 0.1%"
    return "over 99.9%" if risk > 0.999 else f"{risk:.1%}"
