"""The Charlson-Deyo index: each condition's code list and original weight."""

WEIGHTS = {
    "charlson_myocardial_infarction": 1,
    "charlson_heart_failure": 1,
    "charlson_peripheral_vascular": 1,
    "charlson_cerebrovascular": 1,
    "charlson_dementia": 1,
    "charlson_pulmonary": 1,
    "charlson_rheumatic": 1,
    "charlson_peptic_ulcer": 1,
    "charlson_mild_liver": 1,
    "charlson_diabetes": 1,
    "charlson_complicated_diabetes": 2,
    "charlson_paralysis": 2,
    "charlson_renal": 2,
    "charlson_malignancy": 2,
    "charlson_severe_liver": 3,
    "charlson_metastasis": 6,
    "charlson_hiv": 6,
}
# The milder form of a disease doesn't count beside the graver one.
CANCELLED_BY = {
    "charlson_diabetes": "charlson_complicated_diabetes",
    "charlson_mild_liver": "charlson_severe_liver",
    "charlson_malignancy": "charlson_metastasis",
}
