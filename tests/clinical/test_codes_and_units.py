import pytest

from nephrisk.clinical.codes import code_lists, codes_in
from nephrisk.clinical.lab_tests import TESTS, lab_test, resembled_test


@pytest.mark.parametrize(
    ("system", "cells", "codes"),
    [
        ("cpt", ["90935", "90935-25", "90935 25 GT", "9093525", "90935.0", "90935,0", '="90935"'], ["90935"]),
        ("cpt", ["90935-25, G0257", "90935 G0257"], ["90935", "G0257"]),
        ("icd9proc", ["39,95", "'39.95"], ["39.95"]),
        ("icd9", ["250,4", "250.4 diabetes"], ["250.4"]),
        ("icd9", ["250,401", "250; 401"], ["250", "401"]),
        ("icd9", ["4280.0"], ["4280"]),
        ("icd10", ["I10,I50.22", "i10 I50,22", "I10|I50.22*", "I10 and I50.22"], ["I10", "I50.22"]),
        ("icd10", ["N18 3", "\uff2e183"], ["N183"]),
        ("icd10", ["428.0", "heart failure", "I10 with E11.9", "###", "I10,428.0"], None),
        ("icd9", ["I50.22", "42"], None),
        ("snomed", ["4.6E+14"], None),
        ("read", ["C10E."], ["C10E."]),
    ],
)
def test_the_codes_in_a_cell(system, cells, codes):
    assert [codes_in(system, cell) for cell in cells] == [codes] * len(cells)


def test_every_listed_code_has_its_systems_shape():
    listed = {(system, code) for each in code_lists().values() for system, own in each.codes.items() for code in own}
    assert all(codes_in(system, code) == [code] for system, code in listed)


@pytest.mark.parametrize(
    ("test", "names"),
    [
        ("potassium", "Potassium, Serum|K+|S-Kalium|POC K"),
        ("creatinine", "CREA-S|Kreatinin|Creatinine [Mass/volume] in Blood|SCr"),
        ("egfr", "eGFR (CKD-EPI)|Glomerular filtration rate by Creatinine-based formula"),
        ("acr", "UACR|Microalbumin/Creatinine [Mass Ratio] in Urine|Alb/Cr"),
        ("pcr", "Urine PCR|Protein/Creatinine Ratio"),
        ("dipstick", "Protein [Presence] in Urine by Test strip|UA protein"),
        (None, "Creatinine, Urine|Creatine kinase|BUN/Creatinine ratio|Creatinine clearance|Pancreatic lipase|2161-8"),
        (None, "Potassium, 24 h urine|Vitamin K|SARS-CoV-2 PCR|EGFR mutation|Total protein|Macrocytes|3017250"),
        (None, "eGFR by cystatin C|Calcium/Creatinine|Chromium (Cr)|Calcium, ionized|Albumin/globulin ratio|Cr Cl"),
        ("albumin", "Albumin|Albumin [Mass/volume] in Serum or Plasma"),
        ("bicarbonate", "HCO3|Bicarbonate, venous"),
    ],
)
def test_names_that_look_like_a_test(test, names):
    assert set(map(resembled_test, names.split("|"))) == {test}


@pytest.mark.parametrize(
    ("name", "system", "inside", "outside"),
    [
        ("diabetes", "icd10", ["E08.22", "e119", "E14  "], ["E07", "E15", "O24.4", "", "."]),
        ("diabetes", "snomed", ["44054006"], ["440540061", "250"]),
        ("stroke_or_tia", "icd9", ["433.11", "43491"], ["433.10", "433.1"]),
        ("peripheral_vascular_disease", "icd10", ["I70.213", "I70.7"], ["I70.1", "I70.8"]),
        ("cancer", "icd9", ["140.0", "174.9", "199.1", "208.9"], ["173.3", "209.0"]),
        ("eskd_dialysis", "cpt", ["90951", "90970"], ["90950", "90971", "909601"]),
        ("kidney_transplant", "icd10pcs", ["0TY00Z0", "0TY10Z2"], ["0TY00Z3"]),
        ("kidney_transplant", "icd9", ["V42.0"], ["55.69", "V59.4"]),
    ],
)
def test_code_lists(name, system, inside, outside):
    assert [code for code in inside + outside if code_lists()[name].matches(system, code)] == inside


def test_every_list_names_its_source():
    assert all(each.source for each in code_lists().values())


def test_loinc_codes_pass_their_check_digit():
    for test in TESTS.values():
        for code in test.loinc:
            digits = [int(digit) * (1 + at % 2) for at, digit in enumerate(reversed(code.replace("-", "")))]
            assert sum(digit // 10 + digit % 10 for digit in digits) % 10 == 0, code
            assert lab_test(code) is test
    assert lab_test("2161-8") is None  # creatinine in urine


@pytest.mark.parametrize(
    ("test", "spellings", "factor"),
    [
        ("creatinine", ["umol/L", "µmol/l", "\N{GREEK SMALL LETTER MU}mol/L", "micromol/L", "UMOL / L"], 1 / 88.4),
        ("egfr", ["mL/min/{1.73_m2}", "ml/min/1.73m^2", "mL/min/1,73 m²", "mL/min", "mL/min/1.73"], 1),
        ("acr", ["mg/g{creat}", "mg/g creatinine", "mg/gCr", "mcg/mg", "ug/mg"], 1),
        ("acr", ["mg/mmol", "g/mol", "mg/mmol{creat}"], 8.84),
        ("pcr", ["g/g", "mg/mg"], 1000),
        ("acr", ["mg/L", "mg/dL", "ratio", "{ratio}", "mg/24h", ""], None),
    ],
)
def test_units(test, spellings, factor):
    assert {TESTS[test].units.get(TESTS[test].known_unit(spelling)) for spelling in spellings} == {factor}


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        ("I21.4 NSTEMI, D62 anemia", ["I21.4", "D62"]),
        ("I25.10 3-vessel disease", ["I25.10"]),
        ("D51.9 Vitamin B12 deficiency", ["D51.9"]),
        ("N18.4 CKD, stage 4", ["N18.4"]),
        ("diabetes E11", None),
    ],
)
def test_a_description_may_hold_digits(cell, codes):
    assert codes_in("icd10", cell) == codes


@pytest.mark.parametrize("name", ["Creatinine concentration", "Créatinine"])
def test_names_that_look_like_creatinine(name):
    assert resembled_test(name) == "creatinine"
