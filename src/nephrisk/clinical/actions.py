"""What a kidney service does next for a patient, and the thresholds at which it does so."""

from pydantic import BaseModel, ConfigDict, Field

# Most urgent first, with the words that pages and cards use.
ACTIONS = {
    "repeat_test": "Repeat the test",
    "prepare_kidney_replacement": "Prepare for kidney replacement",
    "multidisciplinary_care": "Multidisciplinary care",
    "refer": "Refer to a kidney specialist",
    "test_due": "Test due",
    "risk_unknown": "Review by hand",
    "none": "No new action",
}
OVERDUE_URGENT_EGFR = 30  # an eGFR under this that is over a year old is repeated first
URINE_DUE_DAYS = 365


class Trigger(BaseModel):
    """An action is due at this `risk` of kidney failure or more, under this `egfr`, or at this `acr_mg_g` or more."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    risk: float = Field(gt=0, le=1)
    egfr: float | None = Field(None, gt=0, le=60)
    acr_mg_g: float | None = Field(None, gt=0)


# KDIGO 2024's risks, and the years within which each is judged. In stage G5 a likely death can keep the risk low.
TRIGGERS = {
    "prepare_kidney_replacement": Trigger(risk=0.4),
    "multidisciplinary_care": Trigger(risk=0.1, egfr=15),
    "refer": Trigger(risk=0.05),
}
TRIGGER_YEARS = {"prepare_kidney_replacement": 2.0, "multidisciplinary_care": 2.0, "refer": 5.0}
