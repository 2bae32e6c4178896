import pytest

from nephrisk.clinical.codes import code_lists
from nephrisk.clinical.lab_tests import TESTS, lab_test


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
