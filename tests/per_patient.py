"""The cohort rules for one patient at a time, in plain loops: a second version to hold the queries against."""

from statistics import mean, median, median_low

from patients import ENTRY_START, STUDY_END

from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G, acr_from_pcr
from nephrisk.clinical.egfr import ckd_epi

NEVER = float("inf")


def daily_egfr(patient, equation):
    days = {}
    for day, test, value in outpatient_tests(patient):
        if test == "creatinine":
            value = float(ckd_epi(value, (day - patient.born) / 365.25, patient.sex == "male", equation))
        if test in ("creatinine", "egfr"):
            days.setdefault(day, {}).setdefault(test, []).append(value)
    return {day: mean(days[day].get("creatinine") or days[day]["egfr"]) for day in sorted(days)}


def outpatient_tests(patient):
    return [
        (day, test, value)
        for day, test, value, _, setting in patient.rows("labs")
        if setting == "outpatient" and (day - patient.born) / 365.25 >= 18
    ]


def sustained(daily, limit):
    """The days of tests that are more than 90 days into a run below the limit."""
    start = None
    for day, value in daily.items():
        start = None if value >= limit else day if start is None else start
        if start is not None and day - start > 90:
            yield day


def days_of(patient, *codes):
    return sorted({row[0] for row in patient.rows("diagnoses") + patient.rows("procedures") if row[1] in codes})


def maintenance_dialysis(patient, up_to):
    start = previous = None
    for day in days_of(patient, "90935", "90960"):
        if day > up_to or day in days_of(patient, "G0491"):
            continue
        if previous is None or day - previous > 30:
            start = day
        if day - start > 90 or day in days_of(patient, "90960", "N18.6"):
            return start
        previous = day
    return NEVER


def albuminuria(patient, index):
    for wanted in ("acr", "pcr", "dipstick"):
        found = [(day, v) for day, test, v in outpatient_tests(patient) if test == wanted and 0 <= index - day <= 1095]
        values = [value for day, value in found if day == max(day for day, _ in found)]
        if values and wanted == "dipstick":
            return median_low(DIPSTICK_ACR_MG_G[grade] for grade in values), wanted
        if values:
            middle = median(float(str(v).lstrip("<>")) / (2 if str(v)[0] == "<" else 1) for v in values)
            return (middle if wanted == "acr" else float(acr_from_pcr(middle))), wanted
    return None


def has_diabetes(patient, index):
    rows = [(day, setting) for day, code, _, setting in patient.rows("diagnoses") if code == "E11.9" and day <= index]
    return any(setting == "inpatient" for _, setting in rows) or any(0 < b - a <= 730 for a, _ in rows for b, _ in rows)


def cohort_row(patient):
    """The patient's row, or the number of the step of the flow chart that leaves them out."""
    daily = daily_egfr(patient, "2009")
    index = next((day for day in sustained(daily, 45) if daily[day] >= 15), None)
    if index is None:
        return 3 if daily else 2
    died, left = (NEVER if day is None else day for day in (patient.died, patient.left))
    transplant = min(days_of(patient, "50360"), default=NEVER)
    exclusions = [
        index < ENTRY_START,
        index > STUDY_END,
        min(died, left) < index,
        min(transplant, maintenance_dialysis(patient, index), next(sustained(daily, 15), NEVER)) <= index,
        albuminuria(patient, index) is None,
    ]
    if any(exclusions):
        return 4 + exclusions.index(True)
    end = min(died, left, STUDY_END)
    failure = min(transplant, max(maintenance_dialysis(patient, NEVER), index), next(sustained(daily, 10), NEVER))
    return {
        "index": index,
        "age": (index - patient.born) / 365.25,
        "sex": patient.sex,
        "egfr": daily[index],
        "egfr_2021": daily_egfr(patient, "2021")[index],
        **dict(zip(["acr_mg_g", "acr_source"], albuminuria(patient, index), strict=True)),
        "diabetes": int(has_diabetes(patient, index)),
        "cvd": int(any(day <= index for day in days_of(patient, "I50.9"))),
        "days": min(failure, end) - index,
        "status": 1 if failure <= end else 2 if died == end else 0,
        "death_days": end - index,
        "death": int(died == end),
    }
