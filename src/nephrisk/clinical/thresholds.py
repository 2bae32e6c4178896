"""The risks at which care changes. Those of kidney failure are KDIGO's and NICE's; no guideline sets one for death."""

# By horizon, the risks of kidney failure and of death, as in the KDpredict paper.
REFERRAL = {2.0: (0.1, 0.2), 5.0: (0.05, 0.4)}
MORTALITY = (0.2, 0.3, 0.4)
THRESHOLDS = {
    "kidney_failure": (0.03, 0.05, 0.1, 0.2, 0.4),
    "death": MORTALITY,
    "death_before_kidney_failure": MORTALITY,
}


def referral_threshold(outcome: str, horizon: float) -> float | None:
    """The one in REFERRAL, if there is one."""
    if outcome not in THRESHOLDS or horizon not in REFERRAL:
        return None
    kidney_failure, death = REFERRAL[horizon]
    return kidney_failure if outcome == "kidney_failure" else death
