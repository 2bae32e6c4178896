"""What a patient's record must show. A cohort and a chart at the bedside are read by the same criteria."""

CHRONIC_DAYS = 90  # a low eGFR, or dialysis, is chronic once it has lasted longer
ALBUMINURIA_DAYS = 1095  # the greatest age of a result

CKD_EGFR = 60
SETTINGS = ("outpatient", "inpatient", "emergency")

# The code lists that show each condition.
CONDITIONS = {
    "cvd": ("heart_failure", "myocardial_infarction", "stroke_or_tia", "peripheral_vascular_disease"),
    "lung_disease": ("lung_disease",),
    "cancer": ("cancer",),
}
