"""A test on the later part of people's follow-up: that which a Model has not seen, or that since a given day."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.evaluation.rows import Predictions, Target
from nephrisk.evaluation.sample import Candidate, Sample
from nephrisk.evaluation.scores import FEWEST_EVENTS_FOR_INTERVAL, FEWEST_PEOPLE
from nephrisk.evaluation.subgroups import People
from nephrisk.model import Model
from nephrisk.model.causes import cause_risks, form_risks, ignores_death, shares_at_risk
from nephrisk.model.recognition import seen_years
from nephrisk.stats.follow_up import DAYS_PER_YEAR, FollowUp, snap
from nephrisk.stats.hazards import LEAST_FREE, hazards_of, period_shares
from nephrisk.stats.scoring import Timeline
from nephrisk.tables import Table
from nephrisk.words import listed, years

SHORT_HORIZONS = (4.0, 3.0, 2.0, 1.0, 0.75, 0.5, 0.25)  # for follow-up that reaches none of the models' own
SPARE_YEARS = 1.5 / DAYS_PER_YEAR  # so that a calendar year of follow-up reaches a horizon of 365.25 days
SEEN = "too little of their follow-up is new to the model"
TOO_SHORT = "the follow-up that can be used is too short for this horizon"


@dataclass(frozen=True)
class Curve:
    """One model's risks of one outcome by horizon and row, with `shares_at_risk` if it gives them."""

    horizons: Floats
    risks: Floats
    at_risk: Floats | None

    def after(self, entry: Floats, horizon: float) -> Floats:
        """The risk over `horizon` more years, of those who are free of every event at `entry`."""
        hazard = (hazards_of(self.risks[None])[0] * period_shares(self.horizons, entry, entry + horizon)).sum(axis=0)
        lost = 0 if self.at_risk is None else np.diff(-np.log(self.at_risk), axis=0, prepend=0)
        at_risk = np.exp(-(lost * period_shares(self.horizons, 0, entry)).sum(axis=0))
        return np.asarray(np.minimum(-np.expm1(-hazard) / np.maximum(at_risk, LEAST_FREE), 1))


def curves_of(model: Model, causes: Mapping[str, Floats]) -> dict[str, Curve]:
    """From `cause_risks`."""
    shares = shares_at_risk(causes)
    if ignores_death(model):
        shares = {name: np.ones_like(risks[0]) for name, risks in causes.items()}
    return {name: Curve(np.array(model.horizons), risks[0], shares.get(name)) for name, risks in causes.items()}


def unseen_part(
    cohort: Table, sample: Sample, candidates: Mapping[str, Candidate], models: Sequence[Model]
) -> tuple[Sample, str, tuple[str, ...]]:
    """What none of the Models has learned from, and words that say so; or else everything, and whom that flatters."""
    seen = {model.name: found for model in models if (found := seen_years(model, cohort)) is not None}
    later = _unseen_sample(sample, candidates, models, np.max([*seen.values()], axis=0)) if seen else None
    if later is None:
        return sample, "", tuple(seen)
    longest = max(target.horizon for own in later.predictions.values() for target in own)
    scope = f"{only_unseen(listed(seen))} Those still free of events then start afresh. That tests risks up to"
    return later, f"{scope} {years(longest)}.", ()


def only_unseen(name: str) -> str:
    return f"As {name} learned from some of them, only new people and follow-up after its data end are used."


def _unseen_sample(
    sample: Sample, candidates: Mapping[str, Candidate], models: Sequence[Model], seen: Floats
) -> Sample | None:
    """`seen` is by row of the cohort, as from `seen_years`. A rival that is silent on death borrows from a Model."""
    curves = {name: _plain_curves(candidate, sample.kept) for name, candidate in candidates.items()}
    for model in models:
        values = {each.name: column[sample.kept] for each, column in candidates[model.name].inputs.items()}
        curves[model.name] = curves_of(model, cause_risks(model, form_risks(model, values)))
    lenders = [pair for model in models if not ignores_death(model) for pair in curves[model.name].items()]
    for own in curves.values():
        for name, lender in lenders:
            if name in own and own[name].at_risk is None and lender.at_risk is not None:
                lost = np.diff(-np.log(lender.at_risk), axis=0, prepend=0)
                at_risk = np.exp(-period_shares(lender.horizons, 0, own[name].horizons).T @ lost)
                own[name] = replace(own[name], at_risk=at_risk)
    return later_sample(sample, curves, seen[sample.kept], SEEN)


def _plain_curves(candidate: Candidate, rows: Bools) -> dict[str, Curve]:
    curves = {}
    for name in dict.fromkeys(target.outcome for target in candidate.risks):
        targets = sorted(target for target in candidate.risks if target.outcome == name)
        risks = np.array([candidate.risks[target][rows] for target in targets])
        curves[name] = Curve(np.array([target.horizon for target in targets]), risks, None)
    return curves


def later_sample(
    sample: Sample, curves: Mapping[str, Mapping[str, Curve]], entry: Floats, reason: str
) -> Sample | None:
    """The sample from each row's `entry` on, to the longest horizon that this can test; or None if there is none.

    A row whose entry is above 0 starts afresh there, if it is free of every event and the models reach far enough.
    """
    targets = [(model, target) for model, own in sample.predictions.items() for target in own]
    used = [curves[model][target.outcome] for model, target in targets]
    reach = min(curve.horizons[-1] if curve.at_risk is not None else 0 for curve in used)
    offered = {target.horizon for _, target in targets}
    choices = sorted(offered | {each for each in SHORT_HORIZONS if each < min(offered)}, reverse=True)
    at_risk = np.all([each.time > entry for each in sample.people.outcomes.values()], axis=0)
    for fewest_events in (FEWEST_EVENTS_FOR_INTERVAL, 0):
        for longest in choices:
            keep = (entry < 0) | (at_risk & (entry + longest <= reach))
            if sample.people.count(keep) < FEWEST_PEOPLE:
                continue
            start = np.maximum(entry[keep], 0)
            people = _restarted(sample.people.subset(keep, reason), start)
            if _can_test(people.outcomes.values(), longest, fewest_events):
                predictions = _later_risks(targets, curves, keep, start, longest)
                untested = {(model, target): TOO_SHORT for model, target in targets if target.horizon > longest}
                kept = sample.kept.copy()
                kept[kept] = keep
                return Sample(people, predictions, sample.untested | untested, sample.scored, kept)
    return None


def _restarted(people: People, start: Floats) -> People:
    def restart(each: FollowUp) -> FollowUp:
        return replace(each, time=snap(each.time - start + SPARE_YEARS * ((start > 0) & (each.status == 0))))

    return replace(people, outcomes={name: restart(each) for name, each in people.outcomes.items()})


def _can_test(outcomes: Collection[FollowUp], horizon: float, fewest_events: int) -> bool:
    return all(each.reached and each.events >= fewest_events for each in (Timeline(f).at(horizon) for f in outcomes))


def _later_risks(
    targets: Sequence[tuple[str, Target]],
    curves: Mapping[str, Mapping[str, Curve]],
    keep: Bools,
    start: Floats,
    longest: float,
) -> Predictions:
    """At each model's own horizons up to `longest`, or at that if it has none."""
    predictions: Predictions = {}
    for model, (name, horizon) in sorted(targets, key=lambda each: (list(curves).index(each[0]), each[1].horizon)):
        own, curve = predictions.setdefault(model, {}), curves[model][name]
        if horizon <= longest or all(target.outcome != name for target in own):
            at_risk = None if curve.at_risk is None else curve.at_risk[:, keep]
            kept = Curve(curve.horizons, curve.risks[:, keep], at_risk)
            own[Target(name, min(horizon, longest))] = kept.after(start, min(horizon, longest))
    return predictions
