"""A Model, in words."""

from nephrisk.model.model import Model
from nephrisk.model.parts import Input, Performance, outcome_label
from nephrisk.stats.forms import CoxForm, ForestForm, Form, LinearForm
from nephrisk.words import years

_METRICS = {"brier": "Brier", "ipa": "IPA", "auc": "AUC", "oe_ratio": "observed/expected"}


def describe(model: Model) -> str:
    origin, population = model.origin, model.population
    lines = [f"Model: {model.name}"]
    if origin.simulated:
        lines.append("Trained on SIMULATED data. Not for real patients.")
    lines.append(f"For: {population.description}")
    if population.limits:
        lines.append(f"Gives a risk only for: {'; '.join(map(str, population.limits))}")
    if population.egfr_equation:
        lines.append(f"eGFR equation: CKD-EPI {population.egfr_equation}")
    people = f"{origin.people:,} people" if origin.people else ""
    facts = [origin.study, origin.source, people, origin.period, origin.software, origin.made]
    lines += [f"Origin: {'; '.join(filter(None, facts))}", "", "Inputs:", *map(_input, model.inputs), ""]
    lines.append(f"Risks at {years(*model.horizons)}:")
    for part in model.parts:
        for name in part.outcomes:
            outcome = model.outcomes[name]
            extras = ", recalibrated" * bool(outcome.recalibration) + ", with 95% intervals" * bool(outcome.variance)
            lines.append(f"  {name}: {part.learner or 'one form'} ({_form(part.form)}){extras}")
    lines += [f"  Flag: {flag.text}" for flag in model.flags]
    if model.testing:
        lines += ["", f"Tested: {model.testing.method}", *_performance(model.testing.performance)]
        lines += [f"  Fails: {failure}" for failure in model.testing.failures]
    return "\n".join(lines)


def _input(each: Input) -> str:
    number = "a whole number" if each.whole else "a number"
    values = {"number": each.unit or number, "yes_no": "yes or no", "category": " or ".join(each.levels)}[each.kind]
    trained = f"; training range {each.trained[0]:g} to {each.trained[1]:g}" if each.trained else ""
    studied = f"; studied range {each.studied[0]:g} to under {each.studied[1]:g}" if each.studied else ""
    return f"  {each.name}: {values}{trained}{studied}"


def _form(form: Form) -> str:
    if isinstance(form, CoxForm):
        strata = f", {form.hazards.shape[1]} strata" if form.stratum else ""
        return f"{'cause-specific ' * (form.shape[0] > 1)}Cox model, {len(form.terms)} terms{strata}"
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


def percent(risk: float) -> str:
    """A patient's risk is never shown as 0% or 100%."""
    if risk < 0.001:
        return "under 0.1%"
    return "over 99.9%" if risk > 0.999 else f"{risk:.1%}"
