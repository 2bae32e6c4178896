"""Each rule, as a member or two and what the cohort must say of them. All run in one query on each engine."""

import math
from dataclasses import replace

import pandas as pd
import pytest
from claims import Member, build, day, dx, egfr, fill, lab, plain, potassium, procedure, visits

from nephrisk.studies.hyperkalemia.predictors import PREDICTORS

NAN = math.nan
DRUG_MAP = pd.DataFrame(
    [
        ("0001-0002-03", "Lisinopril", 40),
        ("11111222233", "hydrochlorothiazide", 25),
        ("11111222233", "losartan potassium", 100),
        ("22222-333-44", "sodium polystyrene sulfonate", None),
        ("Zestril", "lisinopril", None),
    ],
    columns=["NDC", "Ingredient", "Strength mg"],
)


def event_on(when):
    return {"hyperkalemia": 1, "hyperkalemia_time_years": (day(when) - day("2019-01-01")) / 365.25}


NO_EVENT = {"hyperkalemia": 0, "hyperkalemia_time_years": 1}
AGE, COVER, CKD, PRIOR, DIALYSIS, HOSPICE = "aged", "enrolled", "CKD", "Hyperkalemia", "Dialysis", "Hospice"

# By the word in the reason for which each is left out.
LEFT_OUT = {
    "no birth date": (Member(born=None), "birth date"),
    "18 a day late": (Member(born="2000-01-02"), AGE),
    "a gap of one day": (Member(spans=(("01-01", "06-29"), ("07-01", None))), COVER),
    "a gap behind a nested span": (Member(spans=(("01-01", "06-29"), ("02-01", "02-05"), ("07-01", None))), COVER),
    "joins a day late": (Member(spans=(("01-02", None),)), COVER),
    "leaves a day early": (Member(spans=(("01-01", "2019-12-30"),)), COVER),
    "the same year twice": (Member(spans=(("01-01", "12-31"),) * 2), COVER),
    "never enrolled": (Member(spans=()), COVER),
    "dies with an open span": (Member(died="2019-12-30"), COVER),
    "no records": (Member(ckd=False), CKD),
    "CKD in other years": (Member(dx("2017-12-31", "N18.3") + egfr("2019-01-01", 30), ckd=False), CKD),
    "eGFR of 60": (Member(egfr("03-01", 60), ckd=False), CKD),
    "eGFR over a limit": (Member(egfr("03-01", ">59") + egfr("04-01", ">45"), ckd=False), CKD),
    "unspecified failure": (Member(dx("03-01", "N19"), ckd=False), CKD),
    "two high results": (Member(potassium("03-01", 5.1) + potassium("12-31", 5.5)), PRIOR),
    "a binder": (Member(fill("03-01", "Veltassa")), PRIOR),
    "one dialysis": (Member(procedure("12-31", "90935")), DIALYSIS),
    "a dialysis revenue code": (Member(procedure("05-01", "821", "revenue")), DIALYSIS),
    "dependence on dialysis": (Member(dx("05-01", "Z992")), DIALYSIS),
    "hospice at once": (Member(procedure("01-01", "Q5003")), HOSPICE),
    "palliative care at the end": (Member(dx("2019-12-31", "Z51.5")), HOSPICE),
    "a hospice bill": (Member(procedure("2019-05-01", "811", "bill_type")), HOSPICE),
}
ENTRY = {
    "18 on the day": (Member(born="2000-01-01"), {"age": 18, "sex": "female", "region": "South"}),
    "abutting spans": (Member(spans=(("07-01", "2019-12-31"), ("01-01", "06-30"))), {"age": 67}),
    "overlapping spans": (Member(spans=(("01-01", "10-01"), ("02-01", "02-05"), ("09-01", None))), NO_EVENT),
    "dies on the last day": (Member(died="2019-12-31"), NO_EVENT),
    "dialysis next year": (Member(procedure("2019-01-01", "90935")), NO_EVENT),
    "no region": (Member(region=None), {"region": "not given"}),
    "a region in capitals": (Member(region="SOUTH"), {"region": "South"}),
    "CKD implied": (Member(dx("03-01", "E1122"), ckd=False), {"ckd_stage": "not stated", "diabetes": 1}),
    "CKD in ICD-9": (Member(dx("03-01", "585.3", system="icd9"), ckd=False), {"ckd_stage": "G3", "charlson": 2}),
    "CKD by a creatinine over a limit": (
        Member(lab("06-15", "2160-0", ">176.8", "umol/L"), ckd=False),
        {"ckd_stage": "G4", "egfr_band": "under 30"},
    ),
    "CKD by one eGFR": (
        Member(egfr("03-01", 59.9) + egfr("09-01", 70), ckd=False),
        {"ckd_stage": "G1-G2", "egfr_band": "at least 60", "charlson": 0},
    ),
    # 141 × (2 / 0.7)^-1.209 × 0.993^68 × 1.018
    "CKD by creatinine": (
        Member(lab("06-15", "2160-0", 176.8, "umol/L") + egfr("06-15", 50), ckd=False),
        {"ckd_stage": "G4", "egfr_band": "under 30", "last_egfr": 25.021},
    ),
    "the latest stage coded": (
        Member(dx("01-05", "N18.4") + dx("12-05", "N1831") + egfr("12-05", 45)),
        {"ckd_stage": "G4"},
    ),
    "end-stage, without dialysis": (Member(dx("03-01", "N18.6")), {"ckd_stage": "G5"}),
}
OUTCOMES = {
    "two results": (Member(potassium("2019-03-01", 5.1) + potassium("2019-12-31", 6)), event_on("2019-12-31")),
    "results of 5.0": (Member(potassium("2019-03-01", 5.0) + potassium("2019-04-01", 5.1)), NO_EVENT),
    "results over a limit": (
        Member(potassium("2019-03-01", ">5.0") + potassium("2019-03-02", ">9")),
        event_on("2019-03-02"),
    ),
    "two results on a day": (Member(potassium("2019-03-01", 5.4) + potassium("2019-03-01", 5.6)), NO_EVENT),
    "an impossible result": (Member(potassium("2019-03-01", 5.4) + potassium("2019-04-01", 54)), NO_EVENT),
    "two claims": (
        Member(dx("2019-05-01", "E875") + dx("2019-02-01", "E87.5") + dx("2019-04-01", "276.7", system="icd9")),
        event_on("2019-04-01"),
    ),
    "a claim billed twice": (Member(dx("2019-05-01", "E875", "E875", "E87.5")), NO_EVENT),
    "look-alike codes": (
        Member(dx("2019-05-01", "E87.6") + dx("2019-06-01", "E875.0", system="icd9") + dx("2019-07-01", "E87.5")),
        NO_EVENT,
    ),
    "a claim and a result": (Member(dx("2019-08-01", "E875") + potassium("2019-02-01", 5.2)), event_on("2019-08-01")),
    "both on the first day": (Member(dx("2019-01-01", "E875") + potassium("2019-01-01", 5.2)), event_on("2019-01-01")),
    "evidence across the new year": (
        Member(potassium("12-31", 5.3) + potassium("2019-01-01", 5.3)),
        NO_EVENT | {"potassium_band": "over 5.0"},
    ),
    "one claim each year": (
        Member(dx("12-31", "E875") + dx("2019-01-01", "E875")),
        NO_EVENT | {"hyperkalemia_claim": 1},
    ),
    "evidence after the year": (Member(dx("2019-12-31", "E875") + dx("2020-01-01", "E875")), NO_EVENT),
    "a binder first": (
        Member(fill("2019-02-01", "V03AE10") + dx("2019-03-01", "E875") + dx("2019-04-01", "E875")),
        event_on("2019-02-01"),
    ),
    "a binder by NDC": (Member(fill("2019-02-01", "22222033344")), event_on("2019-02-01")),
    "a phosphate binder": (Member(fill("2019-02-01", "V03AE02") + fill("2019-02-01", "sevelamer")), NO_EVENT),
    "a reversed binder": (
        Member(fill("2019-02-01", "patiromer", supply=30) + fill("2019-02-01", "patiromer", supply=-30)),
        NO_EVENT,
    ),
}
EVERY_CHARLSON = "I21 I50 I70 I63 F03 J44 M05 K25 K74 E119 E1142 G81 C50 K721 C78 B20"
DISEASES = {
    "Charlson, worked": (Member(dx("05-01", "N18.4", "E11.9", "E11.22", "I50.9", "C50.9", "C78.0")), {"charlson": 11}),
    "Charlson, everything": (Member(dx("05-01", *EVERY_CHARLSON.split())), {"charlson": 29, "hiv": 1, "dementia": 1}),
    "Charlson, mild forms": (Member(dx("05-01", "E11.9", "K74.60", "C50.9") * 2), {"charlson": 6, "liver_disease": 1}),
    "Charlson, two systems": (
        Member(dx("05-01", "K74.60", "I50.9") + dx("06-01", "5722", "428.0", "042", system="ICD-9-CM")),
        {"charlson": 2 + 3 + 1 + 6, "heart_failure": 1},
    ),
    "conditions of other years": (
        Member(dx("2017-12-31", "I10") + dx("01-01", "I48.0") + dx("2019-01-01", "N17.9")),
        {"hypertension": 0, "atrial_fibrillation": 1, "acute_kidney_injury": 0},
    ),
}


def covered(share):
    return {"days_covered": share, "raas_adherence": "at least 80%" if share >= 0.8 else "under 80%"}


def fills(drug, *whens, **details):
    return [row for when in whens for row in fill(when, drug, **details)]


UNMEASURED = {"days_covered": NAN, "raas_adherence": "not measured"}
DRUGS = {
    "no drugs": (Member(), UNMEASURED | {"raas_dose": "no RAAS inhibitor", "pharmacy_days": 0, "ace_inhibitor": 0}),
    "the third fill shifts": (Member(fills("lisinopril", "03-25", "07-05", "09-25")), covered(270 / 282)),
    "an early refill": (Member(fills("lisinopril", "01-01", "03-01")), covered(180 / 365)),
    "a switch": (Member(fill("01-01", "lisinopril") + fill("03-01", "losartan")), covered(149 / 365)),
    "supply past the year": (Member(fills("lisinopril", "09-01", "11-15")), covered(1)),
    "one ingredient, two spellings": (
        Member(fill("01-01", "C09AA03") + fill("03-01", "LISINOPRIL 10 MG")),
        covered(180 / 365),
    ),
    "a stockpile": (Member(fills("ramipril", "01-01", "01-02", "01-03", "12-30")), covered(272 / 365)),
    "just 80%": (Member(fills("ramipril", "01-01", "06-01", supply=146)), covered(0.8)),
    "repeated lines": (
        Member(fills("lisinopril", "01-01", "01-01", "03-01")),
        covered(180 / 365) | {"pharmacy_days": 2},
    ),
    "one day of fills": (Member(fill("01-01", "lisinopril") + fill("01-01", "losartan")), UNMEASURED),
    "started 91 days before": (Member(fills("lisinopril", "10-01", "12-01")), covered(1)),
    "started 90 days before": (Member(fills("lisinopril", "10-02", "12-01")), UNMEASURED),
    "a missing supply": (
        Member(fills("lisinopril", "01-01", "04-01") + fill("07-01", "lisinopril", supply=None)),
        UNMEASURED | {"ace_inhibitor": 1, "raas_dose": "dose not known"},
    ),
    "an MRA alone": (
        Member(fills("spironolactone", "01-01", "04-01", dose=25)),
        UNMEASURED | {"mra": 1, "raas_dose": "below maximum"},
    ),
    "end-stage on an ARB": (Member(fills("losartan", "01-01", "04-01") + dx("05-01", "N186")), UNMEASURED),
    "the maximum once": (
        Member(fill("01-01", "lisinopril", 80) + fill("06-01", "lisinopril", 20)),
        {"raas_dose": "maximum"},
    ),
    "half of it, billed twice": (Member(fill("01-01", "lisinopril", 40) * 2), {"raas_dose": "below maximum"}),
    "plain valsartan": (Member(fill("01-01", "valsartan", 206)), {"raas_dose": "below maximum", "arni": 0}),
    "with sacubitril": (
        Member(fills("sacubitril/valsartan", "01-01", "04-01", dose=206)),
        UNMEASURED | {"raas_dose": "maximum", "arni": 1, "arb": 1},
    ),
    "an NDC without its zeros": (Member(fill("01-01", "1000203", supply=30, quantity=60)), {"raas_dose": "maximum"}),
    "an NDC, once a day": (
        Member(fill("01-01", "00001000203", supply=30, quantity=30)),
        {"raas_dose": "below maximum"},
    ),
    "a combination's NDC": (
        Member(fill("01-01", "11111-2222-33", quantity=90)),
        {"raas_dose": "maximum", "arb": 1, "thiazide": 1, "potassium_supplement": 0},
    ),
    "a brand in the map": (Member(fill("01-01", "ZESTRIL", 10)), {"ace_inhibitor": 1}),
    "a wrapped NDC": (
        Member(fill("01-01", '="00001000203"') + fill("02-01", "'11111222233")),
        {"ace_inhibitor": 1, "arb": 1},
    ),
    "days at the pharmacy, less reversals": (
        Member(
            [
                *fill("01-01", "aspirin") + fill("01-01", "aspirin", supply=-90),
                *fill("02-01", "aspirin") + fill("02-01", "insulin", supply=-90),
                *fill("03-01", "aspirin", supply=-90) + fill("04-01", "aspirin"),
            ]
        ),
        {"pharmacy_days": 2},
    ),
    "several codes in a cell": (Member(dx("03-01", "I10,I50.22")), {"hypertension": 1, "heart_failure": 1}),
    "an unmapped NDC": (Member(fill("01-01", "99999999999")), {"raas_dose": "no RAAS inhibitor", "pharmacy_days": 1}),
    "drugs of other years": (Member(fills("tacrolimus", "2017-12-31", "2019-01-01")), {"calcineurin_inhibitor": 0}),
}
USE_AND_LABS = {
    "visits": (
        Member(
            visits("outpatient", "01-01", "01-01", "01-02", "2019-01-01")
            + visits("ED", "03-01")
            + visits("inpatient", "03-01", "03-02", "03-03", "03-05")
        ),
        {"outpatient_visits": 2, "emergency_visits": 1, "hospital_stays": 2},
    ),
    "no tests": (
        Member(),
        {"potassium_tested": "no", "potassium_tests": 0, "hospital_stays": 0}
        | dict.fromkeys(["potassium_band", "egfr_band", "albuminuria"], "not tested"),
    ),
    "the highest potassium": (
        Member(potassium("01-01", 5.0) + potassium("01-01", 4) + potassium("06-01", 4.2) + potassium("07-01", 45)),
        {"potassium_band": "4.6 to 5.0", "potassium_tests": 2, "potassium_tested": "yes", "highest_potassium": 5},
    ),
    "potassium of 4.0": (Member(lab("01-01", "potassium", 4.0, "mEq/L")), {"potassium_band": "up to 4.0"}),
    "potassium of 4.5": (Member(potassium("01-01", 4.5)), {"potassium_band": "4.1 to 4.5"}),
    "the last day's eGFR": (
        Member(egfr("01-01", 20) + egfr("06-01", 40) + egfr("06-01", 50)),
        {"egfr_band": "45 to 59"},
    ),
    "ACR before PCR": (
        Member(lab("01-01", "acr", 4, "mg/mmol") + lab("06-01", "pcr", 3000, "mg/g")),
        {"albuminuria": "A2"},
    ),
    "PCR before a dipstick": (
        Member(lab("01-01", "pcr", 1, "g/g") + lab("06-01", "dipstick", "neg", None)),
        {"albuminuria": "A3"},
    ),
    "a dipstick": (Member(lab("06-01", "dipstick", "neg", None)), {"albuminuria": "A1"}),
}
IN_COHORT = ENTRY | OUTCOMES | DISEASES | DRUGS | USE_AND_LABS
MEMBERS = {name: member for name, (member, _) in (LEFT_OUT | IN_COHORT).items()}
# Something for every predictor, on the first day after the baseline year.
FUTURE = [
    *dx(
        "2019-01-01", *EVERY_CHARLSON.split(), "N18.5", "N18.6", "I10", "E78.0", "I48", "N17", "E27.1", "Z94.0", "E87.5"
    ),
    *(
        row
        for drug in ["C09AA03", "C09DX04", "C09XA02", "C03DA01", "C03EA01", "C03CA01", "M01AE01"]
        for row in fill("2019-01-01", drug, 999)
    ),
    *(
        row
        for drug in ["C07AB02", "L04AD02", "J01EE01", "A12BA01", "patiromer"]
        for row in fill("2019-01-01", drug, supply=None)
    ),
    *(row for setting in ("outpatient", "emergency", "inpatient") for row in visits(setting, "2019-01-01")),
    *potassium("2019-01-01", 6) + egfr("2019-01-01", 5) + lab("2019-01-01", "acr", 5000, "mg/g"),
]
TWINS = {f"{name}, later": replace(member, records=member.records + FUTURE) for name, (member, _) in IN_COHORT.items()}


def check(row, expected):
    for name, value in expected.items():
        assert row[name] == (value if isinstance(value, str) else pytest.approx(value, rel=1e-4, nan_ok=True)), name


@pytest.fixture(scope="module")
def built(engine):
    return build(engine.load(plain(MEMBERS | TWINS)), drug_map=DRUG_MAP)


@pytest.fixture(scope="module")
def table(built):
    return built.table.set_index("id")


@pytest.mark.parametrize("name", IN_COHORT)
def test_rule(table, name):
    check(table.loc[name], IN_COHORT[name][1])


def test_who_is_left_out_and_why(built, table):
    assert sorted(table.index) == sorted(IN_COHORT | TWINS)
    for step, excluded in built.flow[["step", "excluded"]][1:].itertuples(index=False):
        assert excluded == sum(word in step for _, word in LEFT_OUT.values()), step


def test_nothing_in_the_prediction_year_changes_a_predictor(table):
    assert table.loc[list(TWINS), "hyperkalemia"].all()
    features = table.drop(columns=["hyperkalemia", "hyperkalemia_time_years"])
    assert {each.name for each in PREDICTORS} < set(features)
    assert features.loc[list(TWINS)].reset_index(drop=True).equals(features.loc[list(IN_COHORT)].reset_index(drop=True))


@pytest.mark.parametrize(
    ("heading", "reason", "rows"),
    [
        ("enrollment in", "overlaps", 6),
        ("enrollment in", "day after", 2),
        ("labs", "impossible", 4),
        ("diagnoses in", "ICD-9, without", 4),
        ("diagnoses in", "ICD-9, with a", 8),
        ("diagnoses in", "repeats", 8),
        ("dispensings in", "drug map lacks", 2),
        ("dispensings of", "repeats", 4),
        ("dispensings of", "reversal", 4),
        ("dispensings of", "no days' supply", 2 + 5 * len(TWINS)),
    ],
)
def test_faults_are_counted(built, heading, reason, rows):
    """Each member's rows come twice: their twin has them too."""
    account = built.account
    assert (
        account["rows"][account["table"].str.startswith(heading) & account["reason"].str.contains(reason)].sum() == rows
    )


@pytest.mark.slow
def test_last_years_predictors_are_only_of_those_who_are_still_members(duck):
    members = {
        "stays": Member(potassium("03-01", 4) + potassium("2019-03-01", 4)),
        "leaves later": Member(spans=(("01-01", "2019-03-01"),)),
        "is back": Member(spans=(("01-01", "12-31"), ("2019-02-01", None))),
        "has left": Member(spans=(("01-01", "2019-02-28"),)),
        "has died": Member(died="2019-01-05"),
    }
    table = build(duck.load(plain(members)), features_only=True).table
    assert sorted(table["id"]) == ["is back", "leaves later", "stays"]


@pytest.mark.slow
def test_current_members_need_only_the_baseline_year(duck):
    prior = potassium("03-01", 5.1) + potassium("04-01", 5.5)
    others = {
        "prior, with a gap": Member(prior, spans=(("02-01", None),)),
        "prior, and gone": Member(prior, spans=(("01-01", "11-30"),)),
        "a short gap": Member(spans=(("01-01", "03-31"), ("05-01", None))),
        "a long gap": Member(spans=(("01-01", "03-30"), ("05-01", None))),
        "joins on the last day": Member(spans=(("12-31", None),)),
        "joins next year": Member(spans=(("2019-01-01", None),)),
        "joins late, and dies": Member(spans=(("06-01", None),), died="12-01"),
    }
    members = {
        name: replace(each, records=[row for row in each.records if row[1] < day("2019-01-01")])
        for name, each in (MEMBERS | others).items()
    }
    table = build(
        duck.load(plain(members)), drug_map=DRUG_MAP, features_only=True, max_gap=30, max_unusable=0.1
    ).table.set_index("id")
    assert "hyperkalemia" not in table
    assert sorted(table.index[table["prior_hyperkalemia"] == 1]) == [
        "a binder",
        "prior, with a gap",
        "two high results",
    ]
    assert {"a short gap", "leaves a day early", "a hospice bill"} < set(table.index)
    assert sorted(table.index[table["part_year"] == 1]) == ["a long gap", "joins on the last day", "prior, with a gap"]
    gone = {"prior, and gone", "joins next year", "joins late, and dies", "never enrolled", "dies with an open span"}
    assert {*gone, "one dialysis", "hospice at once"}.isdisjoint(table.index)
    for name, (_, expected) in (DISEASES | DRUGS | USE_AND_LABS).items():
        check(table.loc[name], expected)
