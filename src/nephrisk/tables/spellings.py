"""How people spell headers and values. Words are given as `value_key` leaves them."""

import re
import unicodedata
from functools import lru_cache

from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, BLOOD_TESTS, TESTS

# In a category, "none" and "unknown" may be levels; in a number, a date or a yes/no they can only mean missing.
MISSING_TEXT = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "(null)", "\\n", "--", *".-–—?"]
)
MISSING = MISSING_TEXT | {"none", "missing", "unknown", "not recorded", "not available", "not done"}
BLANK = MISSING_TEXT - {"?", "#n/a", "#na"}  # how programs write a cell that was left empty

YES_NO = {
    **dict.fromkeys(("1", "yes", "y", "true", "t"), 1.0),
    **dict.fromkeys(("0", "no", "n", "false", "f"), 0.0),
}
SEX = {**dict.fromkeys(("female", "f", "woman"), 0.0), **dict.fromkeys(("male", "m", "man"), 1.0)}
STATUS = {
    **dict.fromkeys(("censored", "censor", "censoring", "alive", "no event"), 0.0),
    **dict.fromkeys(("kidney failure", "renal failure", "eskd", "esrd", "krt", "dialysis", "transplant"), 1.0),
    **dict.fromkeys(("death", "dead", "died", "death before kidney failure"), 2.0),
}

# The yes/no columns that add up to `comorbidities`, each with its spellings.
COMORBIDITIES = (
    ("diabetes",),
    ("hypertension",),
    ("coronary_disease",),
    ("stroke",),
    ("heart_failure",),
    ("copd_asthma",),
    ("anemia", "anaemia"),
    ("cancer",),
    ("liver_disease",),
    ("osteoporosis",),
    ("arthritis",),
    ("thyroid_disease",),
    ("hyperphosphatemia", "hyperphosphataemia"),
)

# Headers that are read in place of an absent one of ours. The first id is best: the last two may number the rows.
OTHER_IDS = (
    *("patient_id", "person_id", "participant_id", "subject_id", "member_id", "usubjid", "subj_id", "pat_id", "pt_id"),
    *("mrn", "medical_record_number", "nhs_number", "seqn", "study_id", "record_id"),
)
SPECIMENS = {
    **dict.fromkeys(ALBUMINURIA_TESTS, ("u", "urine_", "urinary_")),
    **dict.fromkeys(("creatinine", *BLOOD_TESTS), ("serum_",)),
}
_TEST_AND_UNIT = re.compile(rf"((?:u|urine_|urinary_|serum_)?({'|'.join(SPECIMENS)})_)([^_]+)_(?:per_)?(.+)")
A_RESULT = r"(?is)(?![a-z]\d$|\d+[-/.]\w+[-/.]\d).*\d.*"  # has a digit, but is no date, nor a category such as A2
CENSORING_FLAGS = ("cnsr", "censored")

# Text that a spreadsheet would run. It is written behind one more apostrophe, and read back without it.
FORMULA = r"'*[=+\-@\t\r]"


@lru_cache(maxsize=4096)
def column_key(text: str) -> str:
    """A header without its case, spaces and punctuation: "ACR (mg/g)" is acr_mg_g, and "ACR, mg per g creat" too."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    key = re.sub(r"[\W_]+", "_", plain).strip("_")
    key = re.sub(r"^(egfr(?:_2009|_2021)?_ml_(?:min|s))(?:(?:_per)?_1_?73(?:_?m_?2?)?)?$", r"\1", key)
    key = re.sub(r"^(egfr(?:_2009|_2021)?)_ml_min$", r"\1", key)
    if (parts := _TEST_AND_UNIT.fullmatch(key)) and (unit := TESTS[parts[2]].known_unit(f"{parts[3]}/{parts[4]}")):
        return parts[1] + column_key(unit)
    return re.sub(r"^age_(?:in_)?(?:years|yrs|yr|y)$", "age", key)


def code_key(text: str) -> str:
    """As `value_key`, and a number without the zeros that end its decimals: 1.0 is 1."""
    key = value_key(text)
    number = re.fullmatch(r"(-?\d+)[.,]0+|(-?\d+\.\d*[1-9])0+", key)
    return number[1] or number[2] if number else key


def value_key(text: str) -> str:
    """A word or a level without its case and spare spaces."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
