"""The actions on a care manager's list, and the potassium results and risks that call for them."""

# In mmol/L. NHS Highland's primary-care guideline has 6.0 repeated within a working day. Mild hyperkalemia, from 5.5,
# is to be repeated within two weeks.
DANGEROUS_POTASSIUM, RECHECK_POTASSIUM = 6.0, 5.5
# The rest are nephrisk's own choices.
RECENT_DAYS = 30
VERY_HIGH_RISK = 0.2  # from here, a scored member comes before those who have already had hyperkalemia
RAAS_GRACE_DAYS = 90  # after a supply ends, for which someone still counts as a user

# Most urgent first.
ACTIONS = {
    "dangerous_potassium": "Call today",
    "recheck_potassium": "Recheck potassium",
    "high_risk": "High risk",
    "risk_unknown": "Review by hand",
    "test_due": "Test due",
    "none": "No action",
}
