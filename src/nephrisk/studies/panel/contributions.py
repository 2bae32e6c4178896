"""Tables of how the panel came about, and of what each variable gives it. Their fits are unpenalized."""

from collections.abc import Iterator

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.evaluation.rows import Row
from nephrisk.stats.forms import LinearForm
from nephrisk.stats.links import inverse_logit
from nephrisk.stats.logistic.goodness import criteria, hosmer_lemeshow
from nephrisk.stats.survival.comparisons import LogRatios
from nephrisk.stats.terms import Clip, Log, Scale, Sum
from nephrisk.studies.panel.candidates import BLANK
from nephrisk.studies.panel.derivation import POINTS, Derivation
from nephrisk.studies.panel.scored import smallest_cell
from nephrisk.studies.panel.selection import WeightedSample

CHOSEN, REJECTED = "chosen", "did not lower the BIC"
OUTDONE, SHRUNK = "made redundant by later ones", "shrunk to zero by the LASSO"
INTERCEPT, SCORE = "(intercept)", "(score)"
NONE = np.array([np.nan])


def path_rows(derivation: Derivation, shares: Floats | None) -> Iterator[Row]:
    """The empty model, and then every candidate in the order of least angle regression."""
    selection, sample = derivation.selection, derivation.sample
    yield {"step": 0, "variable": "(none)", "smallest_cell": sample.rarer, **_goodness(sample, [])}
    full = False
    for step, at in enumerate(selection.order, 1):
        row: Row = {"step": step, "result": "not tried: the panel was full" if full else REJECTED}
        if at in selection.admitted:
            so_far = selection.admitted[: selection.admitted.index(at) + 1]
            result = CHOSEN if at in selection.chosen else SHRUNK if at in selection.kept else OUTDONE
            row |= {"result": result, **_goodness(sample, so_far)}
            full = len(so_far) == derivation.rules.most_terms
        yield _candidate(derivation, at, shares) | row | {"bic_change": selection.changes.get(at, np.nan)}
    for at in sorted(set(range(derivation.rules.candidates)) - set(selection.order)):
        yield _candidate(derivation, at, shares) | {"result": "not tried: it follows from those before it"}


def contribution_rows(derivation: Derivation, shares: Floats | None) -> list[Row]:
    """The chosen variables, from the most informative."""
    sample, chosen = derivation.sample, derivation.selection.chosen
    fit, empty = sample.fit(chosen), sample.fit([]).log_likelihood
    covariance = np.linalg.pinv(fit.information, hermitian=True).astype(float)
    if np.ptp(sample.weights) > 0:  # the sandwich
        influence = (sample.design(chosen) * (sample.weights * fit.slopes)[:, None]) @ covariance
        covariance = influence.T @ influence
    ratios = LogRatios(fit.coefficients, covariance)
    rows = []
    for position, at in enumerate(chosen, 1):
        without = sample.fit([other for other in chosen if other != at]).log_likelihood
        row = _candidate(derivation, at, shares) | {"per": derivation.candidates[at].per}
        row["new_information"] = (fit.log_likelihood - without) / (fit.log_likelihood - empty)
        if fit.converged:
            row |= dict(zip(("odds_ratio", "lower", "upper"), ratios.ratio(position), strict=True))
            row["p_value"] = ratios.wald(position).p_value
        else:
            row["note"] = "the variables separate the people with the event from those without"
        rows.append(row)
    return sorted(rows, key=lambda row: -row["new_information"])


def formula_rows(derivation: Derivation) -> Iterator[Row]:
    """The Model's constants: for each variable, and then for turning their weighted sum into a risk and a score."""
    total = next(term for term in derivation.model.terms if isinstance(term, Sum))
    for candidate, weight in zip(derivation.chosen, total.weights, strict=False):
        row: Row = {"variable": candidate.name, "weight": weight}
        own = next(each for each in derivation.model.inputs if each.name == candidate.variable.name)
        if candidate.kind == "number":
            row["unit"] = own.unit
        if own.if_missing and candidate.kind != BLANK:
            row["if_blank"] = candidate.usual if own.kind != "category" else candidate.values({own.name: NONE})[0]
        for term in candidate.terms:
            if isinstance(term, Log | Clip | Scale):
                row |= term.model_dump(exclude={"op", "name", "of"})
        yield row
    form = derivation.model.parts[0].form
    assert isinstance(form, LinearForm)
    note = "risk = 1 / (1 + exp(-(sum + this weight))), where sum is that of the variables' weight × z"
    yield {"variable": INTERCEPT, "weight": form.intercepts[0], "note": note}
    for term in derivation.model.terms:
        if isinstance(term, Scale) and term.name == POINTS:
            note = "score = (sum - center) / scale, held within 0 to 10"
            yield {"variable": SCORE, "center": term.center, "scale": term.scale, "note": note}


def blank_rows(derivation: Derivation) -> Iterator[Row]:
    """The variables that any training person lacks, with those in the panel first."""
    inputs, training = {each.name for each in derivation.model.inputs}, derivation.training
    for variable in sorted(training.variables, key=lambda each: each.name not in inputs):
        if blanks := np.isnan(training.values[variable.name]).sum():
            yield {"variable": variable.name, "people": blanks, "in_panel": "yes" if variable.name in inputs else "no"}


def _candidate(derivation: Derivation, at: int, shares: Floats | None) -> Row:
    candidate, sample = derivation.candidates[at], derivation.sample
    fewest = sample.rarer if candidate.kind == "number" else smallest_cell(sample.x[:, at], sample.event)
    share = np.nan if shares is None else shares[at]
    return {"variable": candidate.name, "kind": candidate.kind, "smallest_cell": fewest, "bootstrap_share": share}


def _goodness(sample: WeightedSample, columns: list[int]) -> Row:
    fit = sample.fit(columns)
    risks = inverse_logit(sample.design(columns) @ fit.coefficients)
    _, aic, bic = criteria(fit, sample.size)
    return {"aic": aic, "bic": bic, "hosmer_lemeshow_p": hosmer_lemeshow(risks, sample.event, sample.weights).p_value}
