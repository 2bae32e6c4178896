"""The action that a patient's risks and history call for. The worklist and the service's cards share it."""

from collections.abc import Mapping

import numpy as np

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.actions import ACTIONS, OVERDUE_URGENT_EGFR, TRIGGER_YEARS, TRIGGERS, URINE_DUE_DAYS, Trigger
from nephrisk.clinical.criteria import BLOOD_TEST_DAYS
from nephrisk.clinical.thresholds import REFERRAL
from nephrisk.features.eligibility import current_value, is_held_back, past_prediction
from nephrisk.features.results import daily_egfr, daily_urine
from nephrisk.model.from_history import scope_of
from nephrisk.model.model import Model
from nephrisk.records.history import NEVER, History, PersonDays, take


def risk_by(model: Model, risks: Mapping[str, Floats], outcome: str, years: float) -> Floats:
    """The risk at the last horizon up to `years`, which the risk by then can't be under. NaN if there is none."""
    at = int(np.searchsorted(model.horizons, years, "right")) - 1
    if outcome not in risks or at < 0:
        return np.full(next(iter(risks.values())).shape[1], np.nan)
    return np.asarray(risks[outcome][at])


def has_high_risk_of_death(model: Model, risks: Mapping[str, Floats]) -> Bools:
    past = [risk_by(model, risks, "death", years) >= death for years, (_, death) in REFERRAL.items()]
    return np.asarray(np.any(past, axis=0))


def is_urine_due(history: History, at: PersonDays) -> Bools:
    urine = daily_urine(history)
    return np.asarray(at.day - urine.days(urine.latest(at, urine.counts)) > URINE_DUE_DAYS)


def actions(
    model: Model,
    history: History,
    at: PersonDays,
    risks: Mapping[str, Floats],
    doubted: Mapping[str, Ints],
    triggers: Mapping[str, Trigger] = TRIGGERS,
) -> Ints:
    """For each day asked, a position in ACTIONS.

    `risks` are by outcome, horizon and day, and NaN for those who have none. `doubted` is from `doubts_of` its
    measured inputs. The history must hold the eGFRs and the urine tests, whether or not the Model uses them.
    `triggers` are a site map's `actions`.
    """
    scope = scope_of(model)
    daily = daily_egfr(history, scope.equation)
    latest = daily.latest(at, daily.counts)
    overdue = at.day - daily.days(latest) > BLOOD_TEST_DAYS
    # Someone is under a limit if their result is, or if it was reported only as a bound that is.
    egfr, acr = take(daily.high, latest, np.nan), current_value(history, at, "acr_mg_g", scope.equation)
    due = {
        "repeat_test": is_held_back(doubted)
        | past_prediction(history, at, scope.equation)["dialysis"]
        | (overdue & (egfr < OVERDUE_URGENT_EGFR))
    }
    for name, trigger in triggers.items():
        due[name] = risk_by(model, risks, "kidney_failure", TRIGGER_YEARS[name]) >= trigger.risk
        due[name] |= (egfr < (trigger.egfr or 0)) | (acr >= (trigger.acr_mg_g or np.inf))
    due["refer"] &= history.details.get("referred_day", np.full(len(history), NEVER))[at.person] > at.day
    due["test_due"] = overdue | np.isnan(acr) | is_urine_due(history, at)
    required = {str(each.concept) for each in model.inputs if not each.if_missing}
    for name in required.intersection(doubted):
        due["test_due"] |= np.isnan(current_value(history, at, name, scope.equation))
    due["risk_unknown"] = np.isnan(next(iter(risks.values()))[0])
    *urgent, _ = ACTIONS
    return np.select([due[name] for name in urgent], range(len(urgent)), len(urgent))
