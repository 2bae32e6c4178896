"""The limits in the clinical rules of `features`."""

SETTINGS = ("outpatient", "inpatient", "emergency")

CHRONIC_DAYS = 90  # a low eGFR, or dialysis, is chronic once it has lasted longer
CKD_EGFR, ENTRY_EGFR, STAGE_G5_EGFR, FAILURE_EGFR = 60, 45, 15, 10
DIALYSIS_GAP_DAYS = 30
DIABETES_DAYS = 730
LONGEST_STAY_DAYS = 90  # a visit that seems to go on longer was never closed
LONGEST_EMERGENCY_DAYS = 7  # of a visit that has no end, and is not known to be an admission
ENTRY_MODEL_DAYS = 366  # after the index, for which a Model that was trained at entry holds: any calendar year
ADMISSION_DAYS = 365
ALBUMINURIA_DAYS, BLOOD_TEST_DAYS = 1095, 365  # the greatest age of a result

SUDDEN_FALL = 0.35
ACUTE_DAYS = 7  # KDIGO's window for acute injury: a repeat within it may be of the same injury
# Two urine tests clearly disagree if the ACRs that they stand for are this many times apart, by the newer test.
# Anything under NORMAL_ACR counts as that, since ratios of small values are mostly noise.
DISAGREEING_FACTORS = {"acr": 5, "pcr": 5, "dipstick": 10}
NORMAL_ACR = 30

REPLACEMENT_LISTS = ("kidney_transplant", "dialysis", "dialysis_status", "eskd_dialysis", "eskd", "acute_dialysis")
# The code lists that show each condition.
CONDITIONS = {
    "diabetes": ("diabetes",),
    "hypertension": ("hypertension",),
    "cvd": ("heart_failure", "myocardial_infarction", "stroke_or_tia", "peripheral_vascular_disease"),
    "lung_disease": ("lung_disease",),
    "cancer": ("cancer",),
}
