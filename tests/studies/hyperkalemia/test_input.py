"""Other layouts, public data, and records that can't be used."""

import runpy
import sys
from datetime import date
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from claims import Member, build, day, dx, egfr, fill, lab, plain, potassium, procedure, visits
from patients import table

import nephrisk
from nephrisk import InputError
from nephrisk.clinical import drugs
from nephrisk.features import claims
from nephrisk.records.history import NEVER, as_date, as_day
from nephrisk.records.reading import open_records
from nephrisk.records.site_map import read_site_map
from nephrisk.studies.hyperkalemia.cohort import coverage, medicines, read_products

EXAMPLES = Path(__file__).parents[3] / "examples"
SCORING = {"features_only": True}
USUAL = {"a": Member(potassium("03-01", 4) + potassium("2019-03-01", 4) + fill("03-01", "00001000203"))}


def omop():
    """Member 1 has only standard concepts, 2 only source codes, and 3 is enrolled for one year."""
    person, one_year, two_years = {"person_id": int}, (day("01-01"), day("12-31")), (day("01-01"), day("2019-12-31"))
    drugs = [(1, "01-01", 11, 90, 180), (1, "03-01", 11, 90, 90), (1, "03-01", 13, 30, 1), (2, "03-01", 12, 30, 60)]
    conditions = [(1, "03-01", 443612, None), (1, "2019-02-01", 434610, None), (2, "03-01", 0, "N183")]
    conditions += [(2, "03-01", 0, "428.0"), (3, "03-01", 443612, None)]
    names = {
        13: "diclofenac 0.01 MG/MG Topical Gel",
        21: "lisinopril",
        22: "sacubitril",
        23: "valsartan",
        24: "diclofenac",
    }
    return {
        "person": table([(n, 8507, 1950) for n in (1, 2, 3)], **person, gender_concept_id=int, year_of_birth=int),
        "death": table([], **person, death_date=date),
        "payer_plan_period": table(
            [(1, *two_years), (2, *two_years), (3, *one_year)],
            **person,
            payer_plan_period_start_date=date,
            payer_plan_period_end_date=date,
        ),
        "measurement": table(
            [(1, day("03-01"), 3023103, 4.8, 8753), (1, day("2019-03-01"), 3023103, 5.3, 9557)],
            **person,
            measurement_date=date,
            measurement_concept_id=int,
            value_as_number=float,
            unit_concept_id=int,
        ),
        "condition_occurrence": table(
            [(n, day(when), *rest) for n, when, *rest in conditions],
            **person,
            condition_start_date=date,
            condition_concept_id=int,
            condition_source_value=str,
        ),
        "drug_exposure": table(
            [(n, day(when), *rest) for n, when, *rest in drugs],
            **person,
            drug_exposure_start_date=date,
            drug_concept_id=int,
            days_supply=int,
            quantity=float,
        ),
        "drug_strength": table(
            [(11, 21, 40, 8576), (12, 22, 97, 8576), (12, 23, 103, 8576), (13, 24, None, None)],
            drug_concept_id=int,
            ingredient_concept_id=int,
            amount_value=float,
            amount_unit_concept_id=int,
        ),
        "visit_occurrence": table(
            [(2, 1, 9201, day("03-01"))], **person, visit_occurrence_id=int, visit_concept_id=int, visit_start_date=date
        ),
        "concept": table(
            [(key, name, "RxNorm", str(key)) for key, name in names.items()],
            concept_id=int,
            concept_name=str,
            vocabulary_id=str,
            concept_code=str,
        ),
    }


@pytest.mark.slow
def test_omop(engine):
    found = build(engine.load(omop())).table
    expected = {
        "id": ["1", "2"],
        "ckd_stage": ["G4", "G3"],
        "potassium_band": ["4.6 to 5.0", "not tested"],
        "raas_dose": ["maximum", "maximum"],
        "arni": [0, 1],
        "nsaid": [0, 0],
        "heart_failure": [0, 1],
        "hospital_stays": [0, 1],
        "hyperkalemia_time_years": [59 / 365.25, 1],
    }
    assert found[list(expected)].to_dict("list") == expected
    assert found["days_covered"][0] == pytest.approx(180 / 365)


def without(*names, members=USUAL):
    return {name: rows for name, rows in plain(members).items() if name not in names}


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (without("labs"), {}, "no table labs, and so no potassium"),
        (without("enrollment"), {}, "no enrollment"),
        (without("diagnoses"), {}, "no diagnoses"),
        (plain({"a": Member(egfr("03-01", 40) + potassium("03-01", 4), ckd=False)}), SCORING, "no diagnoses in 2018"),
        (plain({"a": Member(dx("03-01", "") + potassium("03-01", 4), ckd=False)}), SCORING, "no diagnoses in 2018"),
        (plain({"a": Member(potassium("2017-03-01", 4) + dx("2019-03-01", "I10"))}), {}, "no potassium.* 2018 or 2019"),
        (plain({"a": Member(lab("03-01", "LYTE", 4, "mmol/L"))}), SCORING, r'(?s)no potassium.*"LYTE" ='),
        (plain({"a": Member(potassium("03-01", 4) + lab("04-01", "K+", 6, "mmol/L"))}), SCORING, r'"K\+" ='),
        (plain(USUAL), {"baseline_year": 2017}, "Nobody is enrolled on 2017-01-01.*both 2017 and 2018"),
        (plain(USUAL), {"baseline_year": 2019}, "no diagnoses in 2019.*--baseline-year"),
        (plain({"a": Member(potassium("03-01", 4))}), {}, "no claims or results in 2019.*nephrisk worklist"),
        (plain(USUAL), {}, "with no drug map.*--drug-map"),
        (plain(USUAL), {"drug_map": pd.DataFrame({"ndc": ["7"], "ingredient": "x", "strength_mg": 1})}, "No product"),
        (plain(USUAL), {"drug_map": pd.DataFrame({"ndc": ["7"], "ingredient": "x"})}, "needs the columns"),
        (plain(USUAL), {"person_columns": "death_date"}, "death_date can't be among"),
        (plain(USUAL), {"person_columns": "income"}, "no column income"),
        (plain(USUAL), {"baseline_year": 18}, "four digits"),
        (plain(USUAL), {"baseline_year": None}, "needs --baseline-year"),
        (plain(USUAL), {"study": "prognosis"}, "Add --study hyperkalemia"),
    ],
)
def test_refusals(duck, tables, options, message):
    with pytest.raises(InputError, match=message):
        build(duck.load(tables), **options)


@pytest.mark.parametrize(
    ("first", "last", "message"),
    [(0, 640, "almost no dispensings in October 2019 and 2 later months"), (365, 730, "no dispensings in 2018")],
)
def test_a_feed_that_stops_short(first, last, message):
    period = coverage.Period.of(2018, 2)
    whole = dict.fromkeys(range(period.first, period.last + 1), 5)
    coverage.check_coverage({"diagnoses": whole, "dispensings": {period.first: 3}}, period, "")
    with pytest.raises(InputError, match=message):
        coverage.check_coverage(
            {"diagnoses": whole, "dispensings": dict.fromkeys(list(whole)[first:last], 5)}, period, ""
        )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("1", "lisinopril", "20/12.5")], "strength_mg is not a number"),
        ([("1", "lisinopril", "0")], "0 or less"),
        ([("1", "", "10")], "is blank"),
        ([("6.81801E+10", "lisinopril", "10")], "lost its digits"),
        ([("1", "spironolacton", "25")], "looks like spironolactone in row 1"),
        ([("1", "SOD ZIRC CYCLOSIL", "")], "looks like sodium zirconium"),
        ([("1", "lisinopril", "10"), ("01", "lisinopril", "20")], "second strength in row"),
    ],
)
def test_a_faulty_drug_map(rows, message):
    with pytest.raises(InputError, match=message):
        read_products(pd.DataFrame(rows, columns=["ndc", "ingredient", "strength_mg"]))


def test_a_drug_map_whose_codes_are_numbers_and_strengths_have_units():
    products = read_products(pd.DataFrame({"ndc": [68180051703.0], "ingredient": "lisinopril", "strength_mg": "40 MG"}))
    assert {code: each.strength_mg for code, each in products.items()} == {"68180051703": 40}


def fills_of(duck, records, drug_map=None):
    products = drug_map and read_products(
        pd.DataFrame(drug_map, columns=["code", "ingredient"]).assign(strength_mg=None)
    )
    with open_records(duck.load(plain({"a": Member(records)}))["records"]) as opened:
        fills, cautions, _ = medicines.read_fills(opened, opened.dispensings(), products)
        return opened.source.frame(fills), cautions


@pytest.mark.parametrize(
    ("records", "message"),
    [
        *[(fill("03-01", drug), "No drug, or a code") for drug in ("6.81801E+10", "6,81801E+10", None, "#REF!")],
        (fill("03-01", "Newpril") * 200, "No dispensing is of a RAAS inhibitor"),
        (fill("03-01", "losartan") * 99 + fill("03-01", "patiromir 8.4 g"), r"(?s)binder.* patiromir,patiromer,\n"),
    ],
)
def test_drugs_that_would_be_lost(duck, records, message):
    with pytest.raises(InputError, match=message):
        fills_of(duck, records)


@pytest.mark.parametrize(("ingredient", "thiazide"), [("hydrochlorothiazide", True), ("other", False)])
def test_the_drug_map_settles_a_near_miss(duck, ingredient, thiazide):
    fills, _ = fills_of(duck, fill("03-01", "LISINOPRIL-HYDROCHLOROT 20-25"), [("hydrochlorot", ingredient)])
    ((number, classes),) = fills[["ingredient", "classes"]].to_numpy()
    assert (list(drugs.MAXIMUM_MG)[number], classes >> drugs.CLASSES.index("thiazide") & 1) == ("lisinopril", thiazide)


def test_cautions_about_fills(duck):
    records = fill("03-01", "11", supply=None) + fill("03-01", "222") * 5 + fill("03-01", "333")
    unmapped, supply, dose = fills_of(duck, records, [("11", "losartan")])[1]
    assert unmapped.endswith("The commonest are 222.")
    assert ("no days_supply" in supply, "neither daily_dose_mg" in dose) == (True, True)


@pytest.mark.slow
def test_a_map_of_the_persons_columns_draws_no_warning(duck, caplog):
    tables = plain({"a": Member(potassium("03-01", 4))})
    tables["persons"] = tables["persons"].rename_columns({"birth_date": "dob", "region": "state"})
    site_map = {"columns": {"persons": {"birth_date": "dob", "region": "state"}}}
    assert build(duck.load(tables), site_map=site_map, **SCORING).table.region.tolist() == ["South"]
    assert "is not read" not in caplog.text


@pytest.mark.slow
def test_codes_that_never_match_get_a_caution(duck):
    members = {str(n): Member(dx("03-01", "DN184") + egfr("03-01", 25), ckd=False) for n in range(20)}
    members["tested"] = Member(potassium("03-01", 4), ckd=False)
    assert "may not match the built-in lists" in build(duck.load(plain(members)), **SCORING).cautions[-1]


LAST_YEAR = [
    *potassium("2017-12-31", 4) + egfr("2017-12-31", 40) + fill("2017-12-31", "lisinopril"),
    *visits("inpatient", "2017-12-31") + procedure("2017-12-31", "99213"),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("absent", "records"),
    [(["labs", "dispensings", "visits", "procedures"], []), ([], []), ([], LAST_YEAR)],
    ids=["absent", "empty", "of another year"],
)
def test_without_labs_drugs_or_visits_nothing_looks_normal(duck, absent, records):
    members = {"a": Member(records), "b": Member(dx("03-01", "E875") + dx("04-01", "E875"))}
    built = build(duck.load(without(*absent, members=members)), features_only=True)
    assert built.table[["prior_hyperkalemia", "potassium_tested"]].to_numpy().tolist() == [[0, "no"], [1, "no"]]
    assert built.table[["ace_inhibitor", "raas_dose", "hospital_stays"]].isna().all(axis=None)
    assert [caution.split(",")[0].split(" no ")[1] for caution in built.cautions] == [
        f"{name} in 2018"
        for name in ("potassium results", "dispensings", "eGFR or creatinine results", "visits", "procedures")
    ]


@pytest.mark.slow
def test_dispensings_of_the_prediction_year_alone_give_the_outcome_and_no_predictor(duck):
    found = build(duck.load(plain({"a": Member(potassium("03-01", 4) + fill("2019-03-01", "patiromer"))}))).table
    assert found.hyperkalemia.tolist() == [1]
    assert found[["ace_inhibitor", "raas_dose", "pharmacy_days"]].isna().all(axis=None)


@pytest.mark.slow
def test_an_empty_cohort(duck):
    place = duck.load(plain({"a": Member(dx("03-01", "I10") + potassium("2019-03-01", 4), ckd=False)}))
    assert build(place).table.empty
    with pytest.raises(InputError, match="Nobody is in the cohort"):
        nephrisk.hyperkalemia(place["records"], 2018)


def run_example(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", ["to_plain.py", *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / name / "to_plain.py"))


@pytest.mark.slow
def test_the_tuva_example(shared, tmp_path, monkeypatch):
    data, folder = shared / "data" / "tuva_claims", tmp_path / "claims"
    run_example(monkeypatch, "tuva", data, folder)
    medical, pharmacy, spans = (
        pd.read_csv(data / f"{name}.csv.gz", dtype=str) for name in ("medical_claim", "pharmacy_claim", "eligibility")
    )
    medical, pharmacy = medical[medical.claim_start_date >= "2018"], pharmacy[pharmacy.dispensing_date >= "2018"]
    ndc = pharmacy.ndc_code.mode()[0]
    made_up = pd.DataFrame({"ndc": [ndc], "ingredient": "lisinopril", "strength_mg": 10})
    found = build({"records": folder}, features_only=True, max_gap=180, drug_map=made_up).table.set_index("id")

    def coded(*prefixes):
        codes = medical.set_index("patient_id").filter(regex=r"^diagnosis_code_\d").stack().dropna()
        return set(codes[codes.str.startswith(prefixes)].index.get_level_values(0))

    days = {key: set() for key in spans.patient_id}
    for span in spans.itertuples():
        days[span.patient_id] |= set(pd.date_range(span.enrollment_start_date, span.enrollment_end_date))
    enrolled = {key for key, own in days.items() if len(set(pd.date_range("2018-01-01", "2018-12-31")) - own) <= 180}
    lost = set(spans.patient_id[spans.death_date.notna()]) | set(medical.patient_id[medical.bill_type_code == "811"])
    current = {key for key, own in days.items() if pd.Timestamp("2018-12-31") in own}
    members = (coded("N18", "I12", "I13", "E1122") & (enrolled | current)) - lost - coded("Z515")
    assert set(found.index[found.part_year == 1]) == members - enrolled
    assert set(found.index) == members
    assert len(members) >= 5
    assert set(found.index[found.diabetes == 1]) == coded("E08", "E09", "E10", "E11", "E13") & members
    assert set(found.index[found.ace_inhibitor == 1]) == set(pharmacy.patient_id[pharmacy.ndc_code == ndc]) & members
    assert found.pharmacy_days.to_dict() == {
        key: pharmacy.dispensing_date[pharmacy.patient_id == key].nunique() for key in members
    }
    assert set(found.raas_adherence) == {"not measured"}  # no fill has a days' supply
    with pytest.raises(InputError, match="no table labs"):
        nephrisk.hyperkalemia(folder, 2017)


@pytest.mark.slow
def test_the_outcome_in_mimic_agrees_with_a_plain_count(shared, tmp_path, monkeypatch):
    """Dates are shifted by a different amount for each patient, so each patient's year becomes a member of its own."""
    data, folder = shared / "data" / "mimic4_demo", tmp_path / "records"
    labs, codes, stays, orders = (
        pd.read_csv(data / "hosp" / f"{name}.csv.gz", low_memory=False)
        for name in ("labevents", "diagnoses_icd", "admissions", "prescriptions")
    )
    high = labs[labs.itemid.isin([50971, 50822]) & (labs.valuenum > 5) & (labs.valuenum <= 12)]
    coded = codes[codes.icd_code.isin(["E875", "2767"])].merge(stays)
    binders = orders[orders.drug.str.contains("polystyrene|patiromer|zirconium", case=False)]
    evidence = [
        (person, when[:10], kind)
        for kind, rows, column in (
            ("high", high, "charttime"),
            ("claim", coded, "dischtime"),
            ("binder", binders, "starttime"),
        )
        for person, when in zip(rows.subject_id, rows[column], strict=True)
    ]
    expected, seen = {}, {}
    for person, when, kind in sorted(set(evidence)):
        seen[person, when[:4]] = pieces = seen.get((person, when[:4]), 0) + (2 if kind == "binder" else 1)
        if pieces >= 2:
            expected.setdefault((person, int(when[:4])), as_day(date.fromisoformat(when)))

    run_example(monkeypatch, "mimic", data, folder)
    orders.rename(columns={"subject_id": "person_id", "starttime": "date"}).to_csv(folder / "dispensings.csv")
    with open_records(folder, read_site_map(EXAMPLES / "mimic" / "map.toml")) as records:
        fills, *_ = medicines.read_fills(records, records.dispensings(), None)
        results, codes = records.labs(["potassium"], None).recorded, records.events(["hyperkalemia"])
        (history,) = records.histories(["hyperkalemia"], [], results=results, codes=codes, fills=fills)
    asked = list(product(range(len(history)), range(2100, 2220)))
    windows = np.array([(person, *coverage.Period.of(year)) for person, year in asked])
    days = claims.hyperkalemia_day(history.window(*windows.T))
    ids = history.details["id"].astype(int)
    assert {
        (ids[person], year): day for (person, year), day in zip(asked, days, strict=True) if day < NEVER
    } == expected
    assert (len(expected), len({person for person, _ in expected})) == (51, 37)


def test_twelve_months_to_any_day_may_end_with_late_claims_but_have_no_hole():
    period = coverage.Period.up_to(date(2020, 2, 29))
    assert (as_date(period.first), period.days) == (date(2019, 3, 1), 366)
    period = coverage.Period.up_to(date(2019, 6, 2))  # whose first and last calendar months are in part
    days = range(period.first, period.last + 1)
    coverage.check_coverage({"diagnoses": dict.fromkeys(days, 5)}, period, "")
    coverage.check_coverage({"diagnoses": dict.fromkeys(days[:-90], 5)}, period, "", late_months=3)
    with pytest.raises(InputError, match="almost no diagnoses in February 2019"):
        coverage.check_coverage({"diagnoses": dict.fromkeys(days[:-120], 5)}, period, "", late_months=3)
