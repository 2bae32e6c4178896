import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.errors import InputError
from nephrisk.tables import describe_variable, has_variable, quantity, read_table, read_values

NAN = np.nan
# A man of 60 whose creatinine is twice kappa.
EGFR = {"2009": 141 * 2**-1.209 * 0.993**60, "2021": 142 * 2**-1.2 * 0.9938**60}


def table(**columns):
    return read_table(pd.DataFrame(columns))


def read(name, equation="2009", /, **columns):
    return read_values(table(**columns), [CONCEPTS[name]], equation)


def problems(values):
    return {problem.reason: list(np.flatnonzero(problem.rows)) for problem in values.problems}


def test_a_cell_is_usable_missing_or_a_problem():
    values = read("age", age=["120", "", "NA", "old", "121", "-1"])
    assert_array_equal(values.columns["age"], [120, NAN, NAN, NAN, NAN, NAN])
    assert list(values.missing["age"]) == [False, True, True, False, False, False]
    assert problems(values) == {"age is not a number": [3], "age is impossible (it must be 0 to 120 years)": [4, 5]}


def test_albuminuria_is_the_first_that_a_row_has():
    values = read(
        "acr_mg_g",
        acr_mg_g=["10", None, None, None, None, "-1", "<3", "> 300", None],
        acr_mg_mmol=[99, 10, None, None, None, 10, None, None, None],
        pcr_mg_g=[99, 99, 500, None, None, None, None, None, None],
        pcr_mg_mmol=[99, 99, 99, 500 / 8.84, None, None, None, None, None],
        dipstick=["what", "+", "+", "+", "Trace", "+", None, None, None],
    )
    from_pcr, trace = np.exp(5.392), np.exp(2.4738 + 0.7539)
    assert_allclose(values.columns["acr_mg_g"], [10, 88.4, from_pcr, from_pcr, trace, NAN, 1.5, 300, NAN])
    assert problems(values) == {"acr_mg_g is impossible (it must be 0 to 100000 mg/g)": [5]}
    assert list(np.flatnonzero(values.missing["acr_mg_g"])) == [8]


def test_dipstick_dashes_and_numbers():
    assert_allclose(read("acr_mg_g", dipstick=["-", "++"]).columns["acr_mg_g"], [11.867, 337.41], rtol=1e-4)
    assert list(read("acr_mg_g", dipstick=["-", "neg", "++"]).missing["acr_mg_g"]) == [True, False, False]
    assert list(problems(read("acr_mg_g", dipstick=[0, 1])).values()) == [[0, 1]]


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("acr_mg_g", {"acr": [3], "dipstick": ["+"]}),
        ("acr_mg_g", {"pcr": [3]}),
        ("egfr", {"creatinine": [3]}),
        ("albumin_g_dl", {"albumin": [3]}),
    ],
)
def test_a_column_without_a_unit_is_refused(name, columns):
    with pytest.raises(InputError, match=r"has no unit.*--column"):
        read(name, **columns)


def test_an_absent_column_is_refused():
    assert not has_variable(table(age=[1]), CONCEPTS["egfr"])
    assert has_variable(table(creatinine_umol_l=[1]), CONCEPTS["egfr"])
    with pytest.raises(InputError, match="egfr, creatinine_mg_dl or creatinine_umol_l, or name yours: --column egfr="):
        read("egfr", age=[1])


@pytest.mark.parametrize("equation", EGFR)
def test_egfr_from_creatinine(equation):
    values = read(
        "egfr",
        equation,
        egfr=[30, None, None, None, None, None],
        creatinine_umol_l=[1, 1.8 * 88.4, 1.8, 100, 100, None],
        age=[None, 60, 60, None, 200, 60],
        sex="M",
    )
    assert_allclose(values.columns["egfr"], [30, EGFR[equation], NAN, NAN, NAN, NAN])
    assert list(np.flatnonzero(values.missing["egfr"])) == [3, 5]
    assert problems(values) == {
        "creatinine_umol_l is impossible (it must be 8.84 to 3536 µmol/L)": [2],
        "age is impossible (it must be 0 to 120 years)": [4],
    }


def test_egfr_by_another_equation():
    stated = {"egfr": [30], "egfr_equation": "CKD-EPI 2009", "age": 60, "sex": "male"}
    assert read("egfr", "2009", **stated, egfr_2021=33).columns["egfr"] == [30]
    assert read("egfr", "2021", **stated, egfr_2021=33).columns["egfr"] == [33]
    values = read("egfr", "2021", **stated, creatinine_mg_dl=1.8)
    assert (values.columns["egfr"][0], values.other_equation) == (pytest.approx(EGFR["2021"]), False)
    assert read("egfr", None, **stated | {"egfr_equation": "MDRD"}).columns["egfr"] == [30]
    for changed, fix in ((stated | {"egfr_equation": "MDRD"}, "creatinine"), ({"egfr_2009": [30]}, "age and sex")):
        values = read("egfr", "2021", **changed)
        assert np.isnan(values.columns["egfr"][0])
        assert fix in values.problems[0].fix


@pytest.mark.parametrize("asked", ["2009", "2021"])
def test_the_other_equations_egfr_gives_what_its_creatinine_would(asked):
    people = {"age": [25, 50, 70, 90], "sex": ["female", "male"] * 2}
    by = {
        name: read("egfr", name, **people, creatinine_mg_dl=[0.5, 0.8, 0.9, 4]).columns["egfr"]
        for name in ("2009", "2021")
    }
    mixed = {"egfr": [*by["2009"][:2], *by["2021"][2:]], "egfr_equation": ["2009", "2009", "2021", "2021"]}
    for given in (mixed, {"egfr_2009": by["2009"]}, {"egfr_2021": by["2021"]}):
        values = read("egfr", asked, **people, **given)
        assert values.columns["egfr"] == pytest.approx(by[asked], rel=1e-12)
        assert values.egfr_equation == asked


def test_sex():
    for columns in ({"sex": [" F", "MALE"]}, {"male": [0.0, 1.0]}, {"female": [True, False]}):
        assert list(read("sex", **columns).columns["sex"]) == [0, 1]
    assert problems(read("sex", sex=["f", "x", "1"])) == {"sex is not female or male": [1, 2]}
    with pytest.raises(InputError, match="--column male=sex"):
        read("sex", sex=[0, 1, None])


def test_si_units():
    assert_allclose(read("albumin_g_dl", albumin_g_l=[38]).columns["albumin_g_dl"], 3.8)
    assert_allclose(read("phosphate_mg_dl", phosphate_mmol_l=[1.5]).columns["phosphate_mg_dl"], 4.645401053)
    assert_allclose(read("calcium_mg_dl", calcium_mmol_l=[2.3]).columns["calcium_mg_dl"], 9.218436874)


def test_yes_no_and_categories():
    values = read("diabetes", diabetes=["Yes", "0.0", "unknown", "2"])
    assert_array_equal(values.columns["diabetes"], [1, 0, NAN, NAN])
    assert problems(values) == {"diabetes is not yes or no": [3]}
    smoking = Variable("smoking", "Smoking", "category", levels=("none", "Ex smoker"))
    values = read_values(table(smoking=["ex  SMOKER", "None", "pipe", "NA", "unknown"]), [smoking])
    assert_array_equal(values.columns["smoking"], [1, 0, NAN, NAN, NAN])
    assert problems(values) == {"smoking is a category that the model has not seen": [2]}


@pytest.mark.parametrize(
    ("cells", "kind", "levels"),
    [
        ([1.5, 2, None], "number", ()),
        ([0, 1, None], "yes_no", ()),
        (["Y", "no", "unknown"], "yes_no", ()),
        (["b", "B ", "a", "unknown", "NA"] * 5, "category", ("a", "b", "unknown")),
        (["2", "3a", "4"] * 5, "category", ("2", "3a", "4")),
    ],
)
def test_describe(cells, kind, levels):
    variable = describe_variable(table(x=cells), "X")
    assert (variable.name, variable.kind, variable.levels) == ("x", kind, levels)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2", "secret", "4"], "mostly numbers, but is not a number in row 3"),
        (["a"] * 5 + ["secret"] * 4, "fewer than 5 people in rows 6, 7, 8 and 1 more"),
        ([f"secret{n}" for n in range(51)] * 5, "51 different values"),
        ([None, ""], "is empty"),
    ],
)
def test_columns_that_cannot_be_described(cells, message):
    with pytest.raises(InputError, match=message) as raised:
        describe_variable(table(x=cells), "x")
    assert "secret" not in str(raised.value)


def test_quantity():
    assert quantity("acr", "100 mg/g") == ("acr_mg_g", "100")
    assert quantity("acr", "<3g/mol") == ("acr_g_mol", "<3")
    assert quantity("pcr", "11,3 mg / mmol") == ("pcr_mg_mmol", "11,3")
    assert quantity("creatinine", "150 µmol/L") == ("creatinine_umol_l", "150")
    for text in ("100", "mg/g", "100 mg/L"):
        with pytest.raises(InputError, match="mg/g or mg/mmol"):
            quantity("acr", text)


def test_one_patient():
    variables = [CONCEPTS["age"], CONCEPTS["acr_mg_g"]]
    values = read_values(read_table({"Age": 80, "acr": "11,5 mg/mmol", "pcr": None}), variables)
    assert values.columns == {"age": [80], "acr_mg_g": [11.5 * 8.84]}
    with pytest.raises(InputError, match="decimals or thousands"):
        read_values(read_table({"age": 80.5, "acr": "1,234 mg/g"}), variables)
    with pytest.raises(InputError, match="age is needed"):
        read_values(read_table({"acr_mg_g": 3}), variables)


def test_a_label_is_the_header_as_typed():
    given = table(**{"NT-proBNP\n(pg/mL)": [5, 7], "BMI": [20, 30], "SSCYST": [2, 3], "AGE": [50, 60]})
    given = read_table(given, {"Cystatin C": "sscyst"}).subset([1])
    labels = [describe_variable(given, name).label for name in ("nt_probnp_pg_ml", "bmi", "cystatin_c", "age")]
    assert labels == ["NT-proBNP (pg/mL)", "BMI", "Cystatin C", "Age"]


def test_a_predictor_that_one_patient_gives_with_a_unit_needs_it_in_its_name():
    with pytest.raises(InputError, match="albumin needs its unit in its name: albumin_g_dl or albumin_g_l"):
        describe_variable(table(Albumin=[3.5, 4]), "Albumin")
