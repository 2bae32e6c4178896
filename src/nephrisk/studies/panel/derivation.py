"""From the training people to a Model."""

from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.errors import InputError
from nephrisk.model import Model, Origin, Outcome, Part, PointScale, Population, outcome_label
from nephrisk.model.population import adult_limits, covered_stages, stage_names
from nephrisk.stats.design import EVENTS_PER_TERM
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.forms import LinearForm
from nephrisk.stats.links import inverse_logit
from nephrisk.stats.percentiles import round_to_spread
from nephrisk.stats.terms import Clip, Columns, Scale, Sum, Term, compute
from nephrisk.studies.panel.candidates import Candidate, matrix, prepare
from nephrisk.studies.panel.cuts import Cuts, Targets, find_cuts
from nephrisk.studies.panel.inputs import panel_inputs, scorable
from nephrisk.studies.panel.people import known_egfr, refuse_unreached, until
from nephrisk.studies.panel.scored import Scored
from nephrisk.studies.panel.selection import Selection, SelectionRules, WeightedSample, select
from nephrisk.tables import Cohort
from nephrisk.words import years

FEWEST_EVENTS = 20  # and as many people known to be without one
LOG_ODDS, POINTS, SCORE = "log odds", "unbounded score", "panel score"  # with spaces, which no input's name has


@dataclass(frozen=True, repr=False)
class Derivation:
    """If no variable was chosen, the Model gives everyone the same risk, and there are no `cuts`."""

    model: Model
    cuts: Cuts | None
    training: Cohort  # those whom it can score
    candidates: list[Candidate]  # followed by their indicators
    sample: WeightedSample
    rules: SelectionRules
    selection: Selection
    notices: list[str]

    @property
    def outcome(self) -> str:
        return self.model.parts[0].outcomes[0]

    @property
    def horizon(self) -> float:
        return self.model.horizons[0]

    @property
    def chosen(self) -> list[Candidate]:
        return [self.candidates[at] for at in self.selection.chosen]

    def risks(self, inputs: Columns) -> Floats:
        return self.model.risks(self.model.columns(inputs))[self.outcome].ravel()

    def scores(self, inputs: Columns) -> Floats:
        return self.model.columns(inputs)[SCORE]

    def scored(self, *cohorts: Cohort) -> Scored:
        """The people of one or more cohorts together."""
        inputs = {each.name: np.concatenate([own.values[each.name] for own in cohorts]) for each in self.model.inputs}
        outcomes = [each.outcomes[self.outcome] for each in cohorts]
        time, status = (
            np.concatenate([each.time for each in outcomes]),
            np.concatenate([each.status for each in outcomes]),
        )
        scores = self.scores(inputs) if self.cuts else np.zeros(len(time))
        return Scored(until(FollowUp(time, status), self.horizon), self.horizon, self.risks(inputs), scores)


def derive(
    training: Cohort, biomarkers: frozenset[str], horizon: float, targets: Targets, origin: Origin
) -> Derivation:
    """Everyone takes part at first. If the panel can't score some of them, it is derived again without those."""
    while True:
        derivation = _derive(training, biomarkers, horizon, targets, origin)
        training = scorable(derivation.model, training)
        if len(training) == len(derivation.training):
            return derivation


def _derive(
    training: Cohort, biomarkers: frozenset[str], horizon: float, targets: Targets, origin: Origin
) -> Derivation:
    ((outcome, follow_up),) = training.outcomes.items()
    refuse_unreached(follow_up, horizon, "the training 60%")
    ended = until(follow_up, horizon)
    without = (ended.status == 2) | ((ended.status == 0) & (ended.time == ended.time.max()))
    if min(np.count_nonzero(ended.status == 1), without.sum()) < FEWEST_EVENTS:
        raise InputError(
            f"A panel needs {FEWEST_EVENTS} people with {outcome_label(outcome)} by {years(horizon)} in the training "
            f"60%, and {FEWEST_EVENTS} without. Use a larger cohort, another --horizon or a composite outcome."
        )
    prepared = prepare(training, biomarkers, horizon)
    candidates, notices = prepared.columns, prepared.notices
    if not candidates:
        raise InputError(f"No candidate varies among the training people. {notices[0]} Name other columns.")
    sample = WeightedSample.of(matrix(candidates, training.values), follow_up, horizon)
    rules = SelectionRules.of(sample, prepared.indicator_at)
    if rules.extended:
        notices.append(
            f"There are more candidates ({rules.candidates:,}) than events, so each must lower the "
            "extended BIC, which is stricter. Weak markers may be missed."
        )
    selection = select(sample, rules)
    if len(selection.admitted) == rules.most_terms < rules.candidates:
        notices.append(
            f"Selection stopped at {rules.most_terms} variables: the limit is one for every {EVENTS_PER_TERM} events."
        )

    # A Model needs an input, so an empty panel asks for the first candidate and gives it no weight.
    used = [candidates[at] for at in selection.chosen] or candidates[:1]
    weights = tuple(map(_rounded, selection.lasso.coefficients)) or (0.0,)
    terms: list[Term] = [term for each in used for term in each.terms]
    terms.append(Sum(name=LOG_ODDS, of=tuple(each.column for each in used), weights=weights))
    cuts, intercept = None, _rounded(selection.lasso.intercept)
    if selection.chosen:
        log_odds = matrix(used, training.values) @ np.array(weights)
        terms += (points := _point_terms(log_odds))
        scores = compute(points, {LOG_ODDS: log_odds})[SCORE]
        cuts = find_cuts(Scored(ended, horizon, inverse_logit(log_odds + intercept), scores), targets)
    form = LinearForm(score=LOG_ODDS, link="logit", intercepts=(intercept,))
    model = Model(
        name="panel",
        population=_population(training),
        inputs=panel_inputs(
            training,
            [each for each in training.variables if any(each == candidate.variable for candidate in used)],
            frozenset(each.variable.name for each in prepared.indicators),
        ),
        terms=tuple(terms),
        horizons=(horizon,),
        parts=(Part(outcomes=(outcome,), form=form, learner="LASSO logistic regression"),),
        outcomes={outcome: Outcome()},
        scale=cuts and PointScale(term=SCORE, cuts=cuts.tiers, tiers=cuts.names),
        origin=origin,
    )
    return Derivation(model, cuts, training, candidates, sample, rules, selection, notices)


def _population(training: Cohort) -> Population:
    covered = covered_stages(known_egfr(training))
    who = f"Adults with eGFR in stage {stage_names(covered)}," if covered else "Adults"
    return Population(
        description=f"{who} like those on whom the panel was derived, with markers by the same assays and units.",
        limits=tuple(adult_limits(covered)),
        egfr_equation=training.egfr_equation,
    )


def _point_terms(log_odds: Floats) -> list[Term]:
    """0 to 10 between the training extremes, which are rounded outward so as to be no one's own."""
    spread = float(np.ptp(log_odds))
    (low,) = round_to_spread(log_odds.min(keepdims=True), spread, np.floor)
    (high,) = round_to_spread(log_odds.max(keepdims=True), spread, np.ceil)
    return [
        Scale(name=POINTS, of=LOG_ODDS, center=low, scale=_rounded((high - low) / 10)),
        Clip(name=SCORE, of=POINTS, low=0, high=10),
    ]


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
