"""Each rule, as a few patients and what should become of them.

Days count from the start of entry. The study ends on day 3000.
"""

from collections import Counter

import pytest
from patients import PERIOD, Patient, by_id, diagnosis, egfr, lab, matches, plain, procedure, registered, visit

import nephrisk

# The steps of the flow chart.
NO_DETAILS, NO_TESTS, NO_INDEX, NOT_NEW, TOO_LATE, GONE, FAILED_ALREADY, NO_ALBUMINURIA = range(1, 9)
CENSORED, KIDNEY_FAILURE, DIED = 0, 1, 2
RUN = egfr({900: 40, 1000: 38})


def tested(*records, **details):
    """Someone with an ACR, and these records."""
    return Patient([lab("acr", -50, 30), *records], **details)


def entering(*records, **details):
    """Someone whose index test is on day 1000."""
    return Patient([*RUN, lab("acr", 950, 30), *records], **details)


def with_urine(*records):
    return Patient([*RUN, *records])


def sessions(*days):
    return [procedure(day, "90935") for day in days]


tested.__test__ = False
ENTRY = {
    "90 days below 45 is not enough": (tested(*egfr({0: 40, 90: 40})), NO_INDEX),
    "91 days is": (tested(*egfr({0: 40, 91: 39})), {"index": 91, "egfr": 39}),
    "the first test past 90 days is the index": (tested(*egfr({0: 40, 60: 41, 95: 42, 200: 20})), {"index": 95}),
    "45 breaks a run": (tested(*egfr({0: 40, 50: 45, 100: 40})), NO_INDEX),
    "44.9 does not": (tested(*egfr({0: 40, 50: 44.9, 100: 40})), {"index": 100}),
    "a new run counts from its own start": (tested(*egfr({0: 40, 50: 60, 60: 40, 150: 40, 151: 40})), {"index": 151}),
    "recovery after the index changes nothing": (tested(*egfr({0: 40, 100: 40, 101: 90})), {"index": 100}),
    "an index of 15 is in": (tested(*egfr({0: 40, 100: 15})), {"index": 100}),
    "an index of 14.9 is not": (tested(*egfr({0: 40, 100: 14.9})), NO_INDEX),
    "a later test of the run may be": (tested(*egfr({0: 40, 100: 14, 120: 18})), {"index": 120, "egfr": 18}),
    "a run may begin below 15": (tested(*egfr({0: 12, 100: 20})), {"index": 100}),
    "hospital tests start no run": (tested(lab("egfr", 0, 20, setting="inpatient"), *egfr({100: 40})), NO_INDEX),
    "nor do tests that the map ignores": (tested(lab("egfr", 0, 20, setting="hospice"), *egfr({100: 40})), NO_INDEX),
    "emergency tests break no run": (entering(lab("egfr", 950, 80, setting="emergency")), {"index": 1000}),
    "a test on a stay's last day": (entering(visit(990, 1000)), NO_INDEX),
    "a test on its first": (entering(visit(1000, 1010)), NO_INDEX),
    "a test between two stays": (entering(visit(990, 999), visit(1001, 1010)), {"index": 1000}),
    "a short stay within a long one": (entering(visit(950, 1000), visit(960, 961)), NO_INDEX),
    "an emergency visit with no end lasts a day": (entering(visit(1000, None, "emergency")), NO_INDEX),
    "and no longer": (entering(visit(999, None, "emergency")), {"index": 1000}),
    "a stay that was never closed lasts 90 days": (entering(visit(910, 32_000)), NO_INDEX),
    "and not 91": (entering(visit(909, 32_000), lab("acr", 900, 30)), {"index": 1000}),
    "a visit of an unknown kind is no stay": (entering(visit(990, 1010, "telehealth")), {"index": 1000}),
    "a placeholder date starts no run": (tested(*egfr({-15_340: 40, 100: 40})), NO_INDEX),  # 1970-01-01
    "a creatinine of 0 is no result": (entering(lab("creatinine", 1000, 0)), {"egfr": 38}),
    "a clinic visit is no stay": (entering(visit(990, 1010, "outpatient")), {"index": 1000}),
    "a reported <60 says nothing of a run below 45": (entering(*egfr({950: "<60"})), {"index": 1000}),
    "a bound is no index": (tested(*egfr({0: 40}), lab("creatinine", 100, ">2")), NO_INDEX),
    "one day's values are averaged": (tested(*egfr({0: 40, 100: 38}), lab("egfr", 100, 50)), {"egfr": 44}),
    "a mean of 45 is not low": (tested(*egfr({0: 40, 100: 40}), lab("egfr", 100, 50)), NO_INDEX),
    "a reported >60 breaks a run": (tested(*egfr({0: 40, 50: ">60", 100: 40})), NO_INDEX),
    "creatinine outranks a reported eGFR": (entering(lab("creatinine", 1000, 0.7)), NO_INDEX),
    # At 80: 141 × (1.8 / 0.9)^-1.209 × 0.993^80, and 142 × (1.8 / 0.9)^-1.2 × 0.9938^80.
    "eGFR comes from both equations": (
        tested(lab("creatinine", 0, 1.8), lab("creatinine", 100, 159.12, "µmol/L"), born=100 - 29_220, sex="M"),
        {"age": 80, "sex": "male", "egfr": 34.77072, "egfr_2021": 37.58130},
    ),
    "a test at 17 starts no run": (tested(*egfr({0: 40, 100: 40}), born=-6574), NO_INDEX),
    "a test at 18 does": (tested(*egfr({0: 40, 100: 40}), lab("acr", 0, 30), born=-6575), {"index": 100}),
    "someone with no records": (Patient(), NO_TESTS),
    "someone with no birth date": (entering(born=None), NO_DETAILS),
    "a birth on 1 January 1900 stands for none": (entering(born=-40_907), NO_DETAILS),
    "so does 1 January 1901": (entering(born=-40_542), NO_DETAILS),
    "but not the day after": (entering(born=-40_541), {"index": 1000}),
    "someone of unknown sex": (entering(sex="U"), NO_DETAILS),
}
EXCLUSIONS = {
    "index on the day before entry starts": (tested(*egfr({-100: 40, -1: 40, 200: 40})), NOT_NEW),
    "index on the day it starts": (tested(*egfr({-100: 40, 0: 40})), {"index": 0}),
    "729 days after their own records start": (entering(started=271), NOT_NEW),
    "730 days after": (entering(started=270), {"index": 1000}),
    "on dialysis in an acute injury": (entering(diagnosis(500, "Z99.2", setting="inpatient")), {"status": CENSORED}),
    "index on the study's last day": (Patient([*egfr({0: 40, 3000: 40}), lab("acr", 3000, 9)]), {"days": 0}),
    "index a day later": (Patient([*egfr({0: 40, 3001: 40}), lab("acr", 3000, 9)]), TOO_LATE),
    "died the day before": (entering(died=999), GONE),
    "died on the day": (entering(died=1000), {"status": DIED, "days": 0}),
    "left the day before": (entering(left=999), GONE),
    "left on the day": (entering(left=1000), {"status": CENSORED, "days": 0}),
    "transplant on the day": (entering(procedure(1000, "50360")), FAILED_ALREADY),
    "living with a transplant": (entering(diagnosis(10, "V42.0", "icd9")), FAILED_ALREADY),
    "ESKD care on the day": (entering(procedure(1000, "90960")), FAILED_ALREADY),
    "91 days of dialysis by the index": (entering(*sessions(909, 939, 969, 999, 1000)), FAILED_ALREADY),
    "a short spell of dialysis": (entering(*sessions(500, 502, 504)), {"status": CENSORED}),
    "91 days below 15": (tested(*egfr({0: 14, 91: 14, 200: 20})), FAILED_ALREADY),
    "90 days below 15": (tested(*egfr({0: 14, 90: 14, 200: 20})), {"index": 200}),
    "only the first reason counts": (Patient([*RUN, procedure(0, "50360")], died=999), GONE),
}
ALBUMINURIA = {
    "none": (with_urine(), NO_ALBUMINURIA),
    "1095 days before": (with_urine(lab("acr", -95, 30)), {"acr_mg_g": 30, "acr_source": "acr"}),
    "1096 days before": (with_urine(lab("acr", -96, 30)), NO_ALBUMINURIA),
    "on the index day": (with_urine(lab("acr", 1000, 30)), {"acr_mg_g": 30}),
    "the day after": (with_urine(lab("acr", 1001, 30)), NO_ALBUMINURIA),
    "in hospital": (with_urine(lab("acr", 990, 30, setting="inpatient")), NO_ALBUMINURIA),
    "on the day of an emergency visit": (with_urine(lab("acr", 990, 30), visit(990, 990, "emergency")), NO_ALBUMINURIA),
    "the latest": (with_urine(lab("acr", 10, 30), lab("acr", 20, 70)), {"acr_mg_g": 70}),
    "an old ACR before a new PCR": (with_urine(lab("acr", 10, 30), lab("pcr", 990, 900)), {"acr_mg_g": 30}),
    # Sumida's constant: exp(5.3920) at a PCR of 500 mg/g.
    "an old PCR before a new dipstick": (
        with_urine(lab("pcr", 10, 0.5, "g/g"), lab("dipstick", 990, "3+")),
        {"acr_mg_g": 219.6422, "acr_source": "pcr"},
    ),
    "the median of three": (with_urine(*(lab("acr", 10, v) for v in (90, 10, 20))), {"acr_mg_g": 20}),
    "the median of four": (with_urine(*(lab("acr", 10, v) for v in (90, 10, 20, 40))), {"acr_mg_g": 30}),
    "the lower middle grade": (
        with_urine(*(lab("dipstick", 10, grade) for grade in ("3+", "NEG.", "+", "++"))),
        {"acr_mg_g": 66.55975, "acr_source": "dipstick"},
    ),
    "a dipstick in mg/dL": (with_urine(lab("dipstick", 10, 100, "mg/dL")), {"acr_mg_g": 337.4104}),
    "an ACR of 0 is none": (with_urine(lab("acr", 10, 1200), lab("acr", 70, 0)), {"acr_mg_g": 1200}),
    "but 0.1 is one": (with_urine(lab("acr", 10, 1200), lab("acr", 70, 0.1)), {"acr_mg_g": 0.1}),
    "nor is a PCR of 0": (with_urine(lab("pcr", 70, "0.0")), NO_ALBUMINURIA),
    "a dipstick of 0 is negative": (with_urine(lab("dipstick", 70, 0, "mg/dL")), {"acr_source": "dipstick"}),
    "mg/mmol": (with_urine(lab("acr", 10, 10, "mg/mmol")), {"acr_mg_g": 88.4}),
    "<3 is 1.5": (with_urine(lab("acr", 10, "<3")), {"acr_mg_g": 1.5}),
    ">300 is 300": (with_urine(lab("acr", 10, "> 300")), {"acr_mg_g": 300}),
    "a thousands separator": (with_urine(lab("acr", 10, "1,234.5")), {"acr_mg_g": 1234.5}),
    "text is no result": (with_urine(lab("acr", 10, 70), lab("acr", 20, "it's \\ lost")), {"acr_mg_g": 70}),
    "nor is a number with no unit": (with_urine(lab("acr", 10, 30, None)), NO_ALBUMINURIA),
    "nor one in an odd unit": (with_urine(lab("acr", 10, 30, "mg'\\%")), NO_ALBUMINURIA),
    "nor one below zero": (with_urine(lab("acr", 10, -1)), NO_ALBUMINURIA),
    "nor one from an unknown setting": (with_urine(lab("acr", 10, 30, setting=None)), NO_ALBUMINURIA),
}
DISEASES = {
    "no codes": (entering(), {"diabetes": 0, "cvd": 0, "lung_disease": 0, "cancer": 0}),
    "diabetes once in hospital": (entering(diagnosis(1000, "E11.9", setting="inpatient")), {"diabetes": 1}),
    "diabetes once elsewhere": (entering(diagnosis(10, "E11.9", setting="emergency")), {"diabetes": 0}),
    "diabetes in the problem list": (entering(diagnosis(10, "E11.9", setting="problem_list")), {"diabetes": 1}),
    "twice on one day": (entering(diagnosis(10, "E11.9"), diagnosis(10, "E11.2")), {"diabetes": 0}),
    "twice, 730 days apart": (entering(diagnosis(0, "25000", "icd9"), diagnosis(730, "e119")), {"diabetes": 1}),
    "twice, 731 days apart": (entering(diagnosis(0, "E11.9"), diagnosis(731, "E11.9")), {"diabetes": 0}),
    "the second after the index": (entering(diagnosis(990, "E11.9"), diagnosis(1001, "E11.9")), {"diabetes": 0}),
    "heart failure on the index day": (entering(diagnosis(1000, "I50.9")), {"cvd": 1}),
    "heart failure a day later": (entering(diagnosis(1001, "I50.9")), {"cvd": 0}),
    "an infarction": (entering(diagnosis(0, "22298006", "SNOMED CT")), {"cvd": 1}),
    "a TIA": (entering(diagnosis(0, "G459", "ICD-10-CM")), {"cvd": 1}),
    "transient amnesia is no TIA": (entering(diagnosis(0, "G45.4")), {"cvd": 0}),
    "041.04 without its zero is not 410.4": (entering(diagnosis(0, "41.04", "icd9")), {"cvd": 0}),
    "a code counts where tests are ignored": (entering(diagnosis(0, "I50.9", setting="hospice")), {"cvd": 1}),
    "claudication": (entering(diagnosis(0, "443.9", "icd9")), {"cvd": 1}),
    "ICD-10 V42.0 is a car crash": (entering(diagnosis(0, "V42.0")), {"index": 1000}),
    "a blank code matches nothing": (entering(diagnosis(0, None, setting="inpatient")), {"diabetes": 0, "cvd": 0}),
    "COPD and cancer": (entering(diagnosis(0, "J44.9"), diagnosis(0, "C18.9")), {"lung_disease": 1, "cancer": 1}),
}
OUTCOMES = {
    "nothing happens": (entering(), {"status": CENSORED, "days": 2000, "death": 0, "death_days": 2000}),
    "death": (entering(died=1500), {"status": DIED, "days": 500, "death": 1, "death_days": 500}),
    "death on the study's last day": (entering(died=3000), {"status": DIED, "days": 2000}),
    "death a day later": (entering(died=3001), {"status": CENSORED, "days": 2000, "death": 0}),
    "death after leaving": (entering(left=1200, died=1500), {"status": CENSORED, "days": 200, "death": 0}),
    "death after a transplant": (
        entering(procedure(1100, "0TY00Z0", "icd10"), died=1500),
        {"status": KIDNEY_FAILURE, "days": 100, "death": 1, "death_days": 500},
    ),
    "failure on the day of death": (entering(procedure(1500, "55.69", "icd9"), died=1500), {"status": KIDNEY_FAILURE}),
    "failure after leaving": (entering(procedure(1500, "50360"), left=1499), {"status": CENSORED, "days": 499}),
    "an autotransplant": (entering(procedure(1500, "50380")), {"status": CENSORED}),
    "90 days below 10": (entering(*egfr({1100: 9, 1190: 9})), {"status": CENSORED}),
    "91 days below 10": (entering(*egfr({1100: 9, 1191: 9, 1300: 5})), {"status": KIDNEY_FAILURE, "days": 191}),
    "10 breaks that run": (entering(*egfr({1100: 9, 1150: 10, 1200: 9})), {"status": CENSORED}),
    "<15 is not below 10": (entering(*egfr({1100: "<15", 1200: "<15"})), {"status": CENSORED}),
    "ESKD care": (entering(procedure(1100, "90960")), {"status": KIDNEY_FAILURE, "days": 100}),
    "sessions that lead to ESKD care": (entering(*sessions(1080), procedure(1100, "90960")), {"days": 80}),
    "a session coded as ESKD": (entering(*sessions(1100), diagnosis(1100, "N18.6")), {"days": 100}),
    "a dialysis status alone": (entering(diagnosis(1100, "Z99.2"), diagnosis(1100, "N17.9")), {"status": CENSORED}),
    "a dialysis status with ESKD": (entering(diagnosis(1100, "Z99.2"), diagnosis(1100, "N18.6")), {"days": 100}),
    "a status for 90 days": (
        entering(*(diagnosis(d, "Z99.2") for d in (1100, 1130, 1160, 1190))),
        {"status": CENSORED},
    ),
    "a status for 91": (entering(*(diagnosis(d, "Z99.2") for d in (1100, 1130, 1160, 1190, 1191))), {"days": 100}),
    "ESKD with no treatment": (entering(diagnosis(1100, "N18.6")), {"status": CENSORED}),
    "90 days of sessions": (entering(*sessions(1100, 1130, 1160, 1190)), {"status": CENSORED}),
    "91 days, dated from the first": (entering(*sessions(1100, 1130, 1160, 1190, 1191)), {"days": 100, "status": 1}),
    "a gap of 31 days": (entering(*sessions(1100, 1131, 1160, 1190, 1200)), {"status": CENSORED}),
    "a second series": (entering(*sessions(1010, 1100, 1130, 1160, 1190, 1200)), {"days": 100}),
    "dialysis for acute injury": (
        entering(*sessions(1100, 1130, 1160, 1190, 1200), procedure(1100, "G0491", "hcpcs")),
        {"status": CENSORED},
    ),
    "a series confirmed after the index": (entering(*sessions(950, 980, 1010, 1040, 1041)), {"status": 1, "days": 0}),
    "the earliest kind of failure": (
        entering(*egfr({1100: 9, 1200: 9}), procedure(1150, "90960"), procedure(1400, "50360")),
        {"days": 150},
    ),
}
CASES = ENTRY | EXCLUSIONS | ALBUMINURIA | DISEASES | OUTCOMES
REGISTRY = {
    "registered dialysis": (entering(registered(1100, "dialysis")), {"status": KIDNEY_FAILURE, "days": 100}),
    "registered on the index day": (entering(registered(1000, "Transplant")), FAILED_ALREADY),
    "their own row gives the date": (entering(procedure(1100, "90960"), registered(1150, "dialysis")), {"days": 150}),
    "codes count without one": (entering(procedure(1100, "90960")), {"status": KIDNEY_FAILURE, "days": 100}),
    "a later row undoes no exclusion": (entering(procedure(900, "90960"), registered(1150, "hd")), FAILED_ALREADY),
    "a transplant from elsewhere still counts": (entering(diagnosis(10, "Z94.0")), FAILED_ALREADY),
}


def build(engine, cases, **options):
    tables = plain({name: patient for name, (patient, _) in cases.items()}, **options)
    return nephrisk.cohort(
        **engine.load(tables),
        **PERIOD,
        max_unusable=0.5,
        accept_surge=True,
        site_map={"settings": {"hospice": "ignore"}},
    )


@pytest.fixture(scope="module")
def built(engine):
    return build(engine, CASES), build(engine, REGISTRY, registry=True)


@pytest.mark.parametrize("name", [*CASES, *REGISTRY])
def test_rule(built, name):
    _, expected = (CASES | REGISTRY)[name]
    row = by_id(built[name in REGISTRY].table).get(name)
    if isinstance(expected, int):
        assert row is None
    else:
        assert matches(row, expected, rel=1e-6), row


def test_flow_counts_each_person_once_under_their_reason(built):
    for cohort, cases in zip(built, (CASES, REGISTRY), strict=True):
        steps = Counter(expected for _, expected in cases.values() if isinstance(expected, int))
        assert list(cohort.flow["excluded"]) == [steps[step] for step in range(9)]
        assert list(cohort.flow["remaining"].iloc[[0, -1]]) == [len(cases), len(cohort.table)]


@pytest.mark.slow
def test_a_registry_of_transplants_leaves_dialysis_to_the_codes(engine):
    cases = {"transplant": entering(registered(1100, "transplant")), "dialysis": entering(procedure(1200, "90960"))}
    cohort = build(engine, {name: (patient, None) for name, patient in cases.items()}, registry=True)
    rows = by_id(cohort.table)
    assert matches(rows["transplant"], {"status": KIDNEY_FAILURE, "days": 100}, rel=1e-9)
    assert matches(rows["dialysis"], {"status": KIDNEY_FAILURE, "days": 200}, rel=1e-9)
    assert cohort.dialysis_from == "diagnosis and procedure codes"
    assert cohort.table["diabetes"].isna().all(), "a table of diagnoses with no rows is no sign of health"


def test_account_names_each_fault(built):
    acr = built[0].account.query("item == 'acr'").set_index("reason")["rows"]
    once = [
        "text for a number",
        "no unit",
        "unknown unit",
        "impossible value",
        "no known setting",
        "not at age 18 to 120",
    ]
    once += ["converted from another unit", "given as less than a limit", "given as more than a limit"]
    assert dict(acr[once]) == dict.fromkeys(once, 1) | {"not at age 18 to 120": 2}
    assert acr.sum() == sum(row[1] == "acr" for patient, _ in CASES.values() for row in patient.rows("labs"))


def test_no_case_hides_another():
    assert len(CASES) == sum(map(len, (ENTRY, EXCLUSIONS, ALBUMINURIA, DISEASES, OUTCOMES)))
