"""Temporal recalibration: a Model's hazards fitted to the follow-up from a given day on.

Rows enter at whatever follow-up they have reached by then, so one recent year informs every horizon.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.evaluation.fitting import (
    DIGITS,
    EVENTS_FOR_INTERCEPT,
    EVENTS_FOR_SLOPE,
    FEWEST_EVENTS,
    LEAST_SLOPE,
    NO_BETTER_THAN_CHANCE,
    SLOPE_KEPT,
    SLOPE_UNBOUNDED,
    Notes,
)
from nephrisk.evaluation.scores import FEWEST_PEOPLE
from nephrisk.model import Model, Part, Recalibration, outcome_label
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.hazards import LEAST_HAZARD, exposure, hazards_of
from nephrisk.words import years

MOST_SLOPE = 4.0


def cause_names(part: Part) -> list[str]:
    """Its outcomes, and then what competes with them."""
    further = "death_before_kidney_failure" if part.outcomes == ("kidney_failure",) else "a competing event"
    return [*part.outcomes, *[further] * (part.form.shape[0] - len(part.outcomes))]


@dataclass(frozen=True)
class _Cause:
    """An entry for each row and period with time at risk. `x` is the logarithm of the form's hazard."""

    name: str
    period: Ints
    row: Ints
    x: Floats
    events: Bools
    shares: Floats
    slope: float  # that which is kept if events are few

    def fit(self, rows: Bools, horizons: Sequence[float]) -> tuple[Recalibration, list[str]]:
        """Poisson regression, with an intercept for each period. The slope solves the profile likelihood's score."""
        own = rows[self.row]
        period, x, events, shares = self.period[own], self.x[own], self.events[own], self.shares[own]
        if events.sum() < EVENTS_FOR_INTERCEPT:
            unchanged = Recalibration(slope=1, intercepts=(0,) * len(horizons))
            return unchanged, ["too few events to fit"] * len(horizons)
        pool = _pools(np.bincount(period[events], minlength=len(horizons)).tolist())
        pooled = np.take(pool, period)
        observed, total = np.bincount(pooled, events), x[events].sum()

        def score(slope: float) -> float:
            expected = shares * np.exp(slope * x)
            return float(total - observed @ (np.bincount(pooled, expected * x) / np.bincount(pooled, expected)))

        slope, note = self.slope, SLOPE_KEPT
        if observed.sum() >= EVENTS_FOR_SLOPE:
            if score(MOST_SLOPE) > -1e-6:
                note = SLOPE_UNBOUNDED
            elif score(LEAST_SLOPE) <= 0:
                slope, note = LEAST_SLOPE, NO_BETTER_THAN_CHANCE
            else:
                slope, note = round(scipy.optimize.brentq(score, LEAST_SLOPE, MOST_SLOPE, xtol=1e-7), DIGITS), ""
        intercepts = np.log(observed / np.bincount(pooled, shares * np.exp(slope * x)))[pool]
        shared = "too few events, so it shares its intercept with a neighbor"
        notes = ["; ".join(filter(None, [note, shared if pool.count(each) > 1 else ""])) for each in pool]
        return Recalibration(slope=slope, intercepts=tuple(intercepts.round(DIGITS))), notes


def _pools(events: list[int]) -> list[int]:
    """Each period's pool of neighbors, which has enough events for an intercept."""
    pools, pool, held = [], 0, 0
    for at, count in enumerate(events):
        pools.append(pool)
        held += count
        if min(held, sum(events[at + 1 :])) >= EVENTS_FOR_INTERCEPT:
            pool, held = pool + 1, 0
    return pools


class TemporalFit:
    """`forms` are the risks of `model`'s forms. `window` has each row's entry and the data's end, in years.

    A form that has no competing cause is fitted on Fine and Gray's risk set, so that its risks allow for death.
    """

    def __init__(
        self,
        model: Model,
        forms: Sequence[Floats],
        outcomes: Mapping[str, FollowUp],
        window: tuple[Floats, Floats],
        slopes: Mapping[str, float],
    ) -> None:
        self._model, horizons = model, np.array(model.horizons)

        def causes_of(part: Part, risks: Floats) -> Iterator[_Cause]:
            logs = np.log(np.maximum(hazards_of(risks), LEAST_HAZARD))
            total = hazards_of(part.with_new_hazards(risks)).sum(axis=0)
            for at, (name, x) in enumerate(zip(cause_names(part), logs, strict=True)):
                follow_up = outcomes[part.outcomes[0]].for_cause(at + 1)
                events, shares = exposure(follow_up, horizons, total, window, competing_stay=len(risks) == 1)
                if name in part.outcomes:
                    _refuse_too_little(name, follow_up, events, window[0], horizons)
                used = np.nonzero(events | (shares != 0))
                yield _Cause(name, used[0], used[1], x[used], events[used], shares[used], slopes.get(name, 1.0))

        # A case's time at risk depends a little on the hazards, so it is worked out again from a first fit.
        self._causes = [list(causes_of(*each)) for each in zip(model.parts, forms, strict=True)]
        first, _ = self(np.ones(len(window[0]), bool))
        self._causes = [list(causes_of(*each)) for each in zip(first.parts, forms, strict=True)]

    def __call__(self, rows: Bools) -> tuple[Model, Notes]:
        parts = []
        notes: Notes = {}
        for part, causes in zip(self._model.parts, self._causes, strict=True):
            fits = [cause.fit(rows, self._model.horizons) for cause in causes]
            parts.append(part.replace(hazards=tuple(change for change, _ in fits)))
            notes |= {cause.name: fit for cause, fit in zip(causes, fits, strict=True)}
        return self._model.replace(parts=tuple(parts)), notes


def _refuse_too_little(name: str, follow_up: FollowUp, events: Bools, entry: Floats, horizons: Floats) -> None:
    if follow_up.people(np.asarray(events.any(axis=0))) < FEWEST_EVENTS:
        raise InputError(
            f"Recalibrating needs at least {FEWEST_EVENTS} people with {outcome_label(name)} in the follow-up that it "
            "may use, and this cohort has too few. Wait for more, give an earlier --since, or use --outcomes."
        )
    followed = [follow_up.people((entry < horizon) & (follow_up.time >= horizon)) for horizon in horizons]
    if followed[-1] < FEWEST_PEOPLE:
        usable = ",".join(f"{each:g}" for each in horizons[np.greater_equal(followed, FEWEST_PEOPLE)])
        raise InputError(
            f"In the follow-up that may be used, too few people reach {years(horizons[-1])} for {outcome_label(name)}. "
            + (f"Give --horizons {usable}." if usable else "Use a longer follow-up.")
        )
