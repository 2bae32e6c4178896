"""What an evaluation finds. Every table is exact.

Risks and shares are probabilities, horizons are years, and `lower` and `upper` bound 95% intervals. A figure that can't
be estimated is missing (NaN, or NA for a count), and its row's `note` says why; otherwise `note` is "". After `note`
come the counts and risks that the row's figures rest on. Counts are of people: one qualifying row counts a person once.
A table that doesn't apply has its columns and no rows. A `group` is "all", or a column and a level: "sex: female".
"""

from dataclasses import dataclass

import pandas as pd

EVERYONE = "all"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """One or more models, tested on the same people. Each table's columns stand above it."""

    models: tuple[str, ...]
    people: int
    simulated: bool  # whether the cohort is

    # model, outcome, horizon, group, metric, estimate, lower, upper, se, note. Metrics: brier, ipa, auc, oe_ratio.
    metrics: pd.DataFrame
    # model, reference, outcome, horizon, group, metric, estimate, lower, upper, se, p_value, note: model minus
    # reference, for brier, ipa and auc. Each pair comes once, and `model` is the earlier in `models`.
    contrasts: pd.DataFrame
    # outcome, horizon, events, observed, lower, upper, note: everyone's Aalen-Johansen risk.
    observed: pd.DataFrame
    # model, outcome, horizon, group, people, events, observed, expected, oe_ratio, lower, upper, result, note.
    # The interval is adjusted for the number of checks. `result` is "pass", "too high" or "too low" (said of the
    # model's risks; both are failures), "uncertain" (outside 0.8 to 1.25, but maybe by chance) or "not judged".
    # Each model's highest risks are groups too, such as "risks: in the top tenth".
    checks: pd.DataFrame
    # model, outcome, horizon, first_tenth, last_tenth, people, predicted, observed, lower, upper, note.
    # A row spans several tenths only where risks are tied.
    calibration: pd.DataFrame
    # model, outcome, horizon, predicted, observed, lower, upper, note. With too few events, one row with a note.
    smooth_calibration: pd.DataFrame
    # model, outcome, horizon, threshold, net_benefit, treat_all, note. Treating no one has a net benefit of 0.
    decision_curves: pd.DataFrame
    # model, outcome, horizon, threshold, referred, referred_share, cases_caught, sensitivity, specificity, ppv, npv,
    # note. Referred means a risk at or above the threshold. `cases_caught` is as seen; the rates allow for censoring.
    thresholds: pd.DataFrame
    # model, reference, outcome, horizon, share_differing, share_higher, share_lower, note: the shares whose risk by
    # `model` is more than 10 points from, above and below their risk by `reference`.
    agreement: pd.DataFrame
    # model, reference, outcome, horizon, model_from, model_to, reference_from, reference_to, people, note.
    # Bins are 5 points wide, and an empty bin has no row.
    agreement_bins: pd.DataFrame
    # model, death_outcome, horizon, kidney_failure_threshold, death_threshold, past, people, share, note, at 2 and 5
    # years. `past` is "neither", "kidney failure only", "death only" or "both".
    joint_risks: pd.DataFrame
    # model, death_outcome, horizon, kidney_failure_from, kidney_failure_to, death_from, death_to, people, note,
    # binned as `agreement_bins` is.
    joint_risk_bins: pd.DataFrame
    # model, death_outcome, horizon, kidney_failure_threshold, death_risk_above, people, share, note: of those
    # referred, how many have a risk of death above 20%, 30% and 40%.
    referred_mortality: pd.DataFrame
    # model, outcome, horizon, stage, albuminuria, age, people, median, q1, q3, note: predicted risks, with rows from
    # the mildest stage, A1 and the youngest. It needs eGFR, ACR and age.
    risks_by_stage: pd.DataFrame
    # characteristic, level, group, people, percent, mean, sd, median, q1, q3, test, p_value, note. A number has an
    # empty `level` and quartiles; a category has a row for each level, with `people` and `percent` (0 to 100).
    # Means and tests are filled only where a study compares two groups. `known` counts those with a value,
    # `differing` those whose value is not the median, and `fewest` is the smallest count behind the test.
    baseline: pd.DataFrame
    # reason, people, note: who was left out. Someone may be counted under several reasons.
    left_out: pd.DataFrame
    # model, people, note: how many of the table's people each model gives a risk, if that differs between them.
    scored: pd.DataFrame
    # As `observed`, for the rows that were left out and whose outcomes are known.
    left_out_observed: pd.DataFrame
    # model, outcome, horizon, group, threshold, people, referred_share, sensitivity, lower, upper, net_benefit,
    # treat_all, note: acting at the guideline's threshold, at 2 and 5 years. The interval is the sensitivity's.
    fairness: pd.DataFrame
    # As `calibration`, for kidney failure at 2 years in stage G4, if there are other stages too.
    g4_calibration: pd.DataFrame
    # outcome, horizon, stage, albuminuria, age, people, events, observed, lower, upper, note: as `risks_by_stage`.
    observed_by_stage: pd.DataFrame
    # As `joint_risk_bins`, with stage and albuminuria after horizon.
    joint_bins_by_stage: pd.DataFrame
    # outcome, people, events, person_years, rate, lower, upper, note: per 100 person-years, over the whole follow-up
    # from each person's first row.
    event_rates: pd.DataFrame
    # The headers of columns that could have made further groups.
    unchecked: tuple[str, ...] = ()
    # More than `people` in a landmark table.
    rows: int = 0
    # Why the test itself may mislead, in plain sentences.
    cautions: tuple[str, ...] = ()
    # Which part of the follow-up was tested, if not all of it, in plain sentences.
    scope: str = ""
    # The models that were fitted to these same people, even if their risks here are out of sample.
    fitted_here: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Evaluation of {', '.join(self.models)} on {self.people:,} people>"
