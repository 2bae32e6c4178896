"""From published ratios to points, against cases worked by hand."""

import re
from decimal import Decimal
from math import log
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nephrisk

EXAMPLE = Path(__file__).parents[3] / "examples" / "ratios.toml"
LOWEST = {"age": 30, "acr_mg_g": 0.1, "sex": "female", "egfr": 45, "frailty": "None", "admissions": 0}
LOWEST |= {"hemoglobin_g_dl": 14}
HIGHEST = {"age": 99, "acr_mg_g": 9000, "sex": "male", "egfr": 14, "frailty": "severe", "admissions": 9}
HIGHEST |= {"hemoglobin_g_dl": 7}


@pytest.fixture
def build(tmp_path):
    """The study's result for a specification of one predictor, `x`."""

    def run(keys, top="", name="x", **options):
        entry = "\n".join(['citation = "Invented"', *keys.split("; ")])
        path = tmp_path / "spec.toml"
        path.write_text(f'name = "s"\noutcome = "death"\n{top}\n[predictors.{name}]\n{entry}', encoding="utf-8")
        return nephrisk.woodpecker(path, rate=0.1, horizon=1, expression="logistic", **options or {"mean_score": 5})

    return run


def odds_ratios(model, rows):
    risks = model.predict(pd.DataFrame(rows)).filter(like="death_").iloc[:, 0]
    odds = risks / (1 - risks)
    return odds / odds[0]


def test_each_kind_keeps_its_ratio_on_a_scale_of_0_to_10():
    result = nephrisk.woodpecker(EXAMPLE, rate=0.1, horizon=3, mean_score=4, expression="logistic")
    # The least-squares slope over 0, 1, 2, 3.
    admission = np.exp((-0.5 * log(1.3) + 0.5 * log(1.8) + 1.5 * log(2.2)) / 5)
    cases = [
        ({}, 1),
        ({"age": 55}, 1.6**1.5),
        ({"acr_mg_g": 80}, 1.1**3),
        ({"sex": "male"}, 1 / 0.8),
        ({"egfr": 30}, 1.4),
        ({"egfr": 29.9}, 2.2),
        ({"frailty": "mild"}, 1.5),
        ({"admissions": 2}, admission**2),
        ({"hemoglobin_g_dl": 11}, 1.15**2),
        (HIGHEST, highest := 1.15**5 * 1.6**5 * 1.1**8 / 0.8 * 3.5 * 1.5**2 * admission**3),
    ]
    rows, ratios = [LOWEST | change for change, _ in cases], [ratio for _, ratio in cases]
    assert_allclose(odds_ratios(result.model, rows), ratios)
    assert_allclose(result.model.predict(pd.DataFrame(rows)).score, 10 * np.log(ratios) / log(highest), atol=1e-10)
    table = result.points.set_index(["predictor", "when"]).points * log(highest) / 10
    assert table["Age", "each year above 40, up to 90 years"] == pytest.approx(log(1.6) / 10)
    assert table["Albuminuria", "each doubling above 10, up to 2560 mg/g"] == pytest.approx(log(1.1))
    assert table["Stage", "eGFR 15 to under 30 mL/min/1.73 m²"] == pytest.approx(log(2.2))
    assert table["Sex"].to_dict() == pytest.approx({"female": 0, "male": -log(0.8)})
    outside = result.model.predict(
        pd.DataFrame([LOWEST | {"egfr": 60}, LOWEST | {"age": 17}, LOWEST | {"admissions": -1}])
    )
    assert outside.death_3y.isna().all()


@pytest.mark.parametrize(
    ("keys", "values", "ratios", "words"),
    [
        (
            'kind = "continuous"; ratio = 0.5; per = 10; origin = 10; cap = 30',
            [40, 20, 0],
            [1, 2, 4],
            "each unit below 30",
        ),
        (
            'kind = "continuous"; ratio = 2; per = -10; origin = 10; cap = 30',
            [30, 20, 10],
            [1, 2, 4],
            "each unit below 30",
        ),
        (
            'kind = "continuous"; ratio = 0.5; per = "doubling"; origin = 1; cap = 4',
            [4, 2, 0],
            [1, 2, 4],
            "each halving",
        ),
        (
            'kind = "continuous"; log_ratio = 1; origin = -1; cap = 1; unit = "kg"',
            [-2, 0],
            [1, np.e],
            "each kg above -1",
        ),
        ('kind = "yes_no"; ratio = 3; below = 0', [0, -1], [1, 3], "under 0"),
        ('kind = "yes_no"; ratio = 0.25', ["yes", "no"], [1, 4], "no"),
        ('kind = "ordered"; ratio = 2; at_least = [1, 5]', [0, 1, 5], [1, 2, 4], "5 or over"),
        ('kind = "ordered"; ratio = 2; levels = [2, 3, 4]', [2, 3, 4], [1, 2, 4], "4"),
        ('kind = "ordered"; ratios = [1, 0.5, 3]; levels = ["a", "b", "c"]', ["b", "a", "c"], [1, 2, 6], "c"),
        (
            'kind = "continuous"; per = "doubling"; origin = 1; cap = 16; '
            "by_category = {values = [1, 4], ratios = [1, 9]}",
            [1, 2],
            [1, 3],
            "each doubling",
        ),
        (  # The paper's way: ratios on a line of slope 1.33 give a ratio of 1.33.
            'kind = "count"; cap = 5; by_category = {values = [1, 2, 3], ratios = [1.4, 2.73, 4.06], fit = "linear"}',
            [0, 1, 7],
            [1, 1.33, 1.33**5],
            "each one, up to 5",
        ),
    ],
)
def test_ways_to_give_a_ratio(build, keys, values, ratios, words):
    result = build(keys)
    assert_allclose(odds_ratios(result.model, {"x": values}), ratios)
    assert result.model.predict({"x": values[0]}).score[0] == pytest.approx(0, abs=1e-12)
    assert result.points.when.iloc[-1].startswith(words)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('kind = "yes_no"; ratio = 0', "ratio: expected a ratio above 0"),
        ('kind = "yes_no"; ratio = -0.3', "as log_ratio"),
        ('kind = "yes_no"; ratio = true', "ratio: Input should be a valid number"),
        ('kind = "yes_no"; ratio = nan', "finite"),
        ('kind = "ordered"; ratios = [1, 0]; below = [3]', "ratios 2: expected a ratio above 0"),
        ('kind = "yes_no"; hr = 2', "unknown key 'hr'. Use one of:"),
        ('kind = "count"; ratio = 2; capp = 2', "unknown key 'capp'"),
        ('kind = "yes_no"', "exactly one of ratio, log_ratio"),
        ('kind = "binary"; ratio = 2', "'continuous', 'count', 'yes_no', 'ordered'"),
        ("ratio = 2", "'kind'"),
        ('kind = "count"; ratio = 2', "no upper bound to scale by. Add cap"),
        ('kind = "continuous"; ratio = 2; origin = 0; cap = inf', "no upper bound to scale by. Add cap"),
        ('kind = "continuous"; ratio = 2; origin = 60; cap = 15', "origin below the cap"),
        ('kind = "continuous"; ratio = 1.5; origin = 20; cap = 100', "millionfold"),
        ('kind = "yes_no"; log_ratio = 1e300', "millionfold"),
        ('kind = "continuous"; ratio = 2; per = "doubling"; origin = 0; cap = 9', "origin above 0"),
        ('kind = "ordered"; ratio = 2; below = [15, 30]', "fall for below"),
        ('kind = "ordered"; ratios = [2, 3]; below = [30, 15]', "3 ratios"),
        ('kind = "yes_no"; ratio = 2; column = "sex"', "with a level"),
        ('kind = "yes_no"; ratio = 2; column = "smoking"; level = "male"', "level is only for sex"),
        ('kind = "yes_no"; ratio = 2; level = "current"', 'use kind = "ordered" with levels'),
        ('kind = "yes_no"; ratio = 2; column = "sex"; level = "man"', '"female" or "male"'),
        (
            'kind = "yes_no"; ratio = 2; column = "albumin_g_l"; below = 35; unit = "µmol/L"',
            "Convert this entry's cuts",
        ),
        ('kind = "yes_no"; ratio = 2; column = "egfr"', "give at_least or below"),
        ('kind = "yes_no"; ratio = 2; column = "acr"; at_least = 30', 'column = "acr_mg_g"'),
        ('kind = "yes_no"; ratio = 2; column = "acr_mg_g"; at_least = 30; unit = "mg/mmol"', 'column = "acr_mg_mmol"'),
        ('kind = "yes_no"; ratio = 2; column = "death"', "not an outcome"),
        ('kind = "count"; cap = 2; by_category = {values = [0, 1], ratios = [1, 1.2], fit = "linear"}', 'fit = "log"'),
    ],
)
def test_a_bad_entry_is_named_with_its_fix(build, keys, message):
    with pytest.raises(nephrisk.InputError, match=f"spec.toml, predictors x.*{re.escape(message)}"):
        build(keys)


@pytest.mark.parametrize(
    ("ratio", "top", "message"),
    [(1, "", "other than 1"), (2, "rate = 0.1", "unknown key 'rate'"), (2, "limits.bmi = [1, 2]", "limits bmi")],
)
def test_a_bad_specification(build, ratio, top, message):
    with pytest.raises(nephrisk.InputError, match=message):
        build(f'kind = "yes_no"; ratio = {ratio}', top)


def test_a_count_takes_no_fraction(build):
    risks = build('kind = "count"; ratio = 2; cap = 4').model.predict(pd.DataFrame({"x": [2.0, 2.5, 4.5]}))
    assert list(risks.note) == ["", *["not scored: x is not a whole number"] * 2]
    assert_allclose(risks.score, [5, np.nan, np.nan])


def test_a_later_entry_for_a_column_keeps_its_studied_range(build):
    first = '[predictors.y]\ncolumn = "x"\nkind = "yes_no"\nat_least = 3\nratio = 2\ncitation = "Invented"'
    model = build('kind = "yes_no"; at_least = 6; ratio = 2; studied = [1, 9]', top=first).model
    assert list(model.predict(pd.DataFrame({"x": [8.9, 9]})).note) == [
        "",
        "x is beyond the studied range (1 to under 9)",
    ]


@pytest.mark.parametrize(
    ("first", "second", "factor", "cuts"),
    [
        ("acr_mg_mmol", "acr_mg_g", "8.84", "3 3.4 30 33.9 70"),
        ("pcr_mg_mmol", "pcr_mg_g", "8.84", "15 50 100 350"),
        ("albumin_g_dl", "albumin_g_l", "10", "2.3 2.8 2.9 3.3 3.4 3.5 3.8 4.1"),
        ("creatinine_mg_dl", "creatinine_umol_l", "88.4", "0.7 1.1 1.2 1.3 1.5 2.3 3"),
        ("phosphate_mg_dl", "phosphate_mmol_l", "0.3229", "2.5 3.5 4.5 5.5"),
        ("calcium_mg_dl", "calcium_mmol_l", "0.2495", "8.4 9.5 10.2"),
    ],
)
def test_a_value_at_a_cut_is_past_it_whichever_units_the_two_are_in(build, first, second, factor, cuts):
    exact = [Decimal(cut) for cut in cuts.split()]
    by_column = {first: [float(cut) for cut in exact], second: [float(cut * Decimal(factor)) for cut in exact]}
    steps = np.arange(len(exact))
    for column, own in by_column.items():
        model = build(f'kind = "ordered"; ratio = 2; column = "{column}"; at_least = {own}').model
        for given, values in by_column.items():
            scores = model.predict(pd.DataFrame({given: [*values, *np.subtract(values, 0.001)]})).score
            assert_allclose(scores * len(exact) / 10, [*(steps + 1), *steps])


def test_an_entrys_numbers_are_all_in_its_columns_unit(build):
    keys = 'kind = "continuous"; column = "Creatinine (µmol/L)"; ratio = 1.2; per = 50; origin = 80; cap = 400'
    result = build(f"{keys}; possible = [20, 1500]; studied = [60, 700]", "limits.creatinine_umol_l = [30, 900]")
    assert [(each.name, each.unit) for each in result.model.inputs] == [("creatinine_mg_dl", "mg/dL")]
    assert result.points.when[0] == "each µmol/L above 80, up to 400 µmol/L"
    assert_allclose(odds_ratios(result.model, {"creatinine_mg_dl": [0.5, 2, 5]}), 1.2 ** np.array([0, 1.936, 6.4]))
    notes = {19: "impossible", 20: "is for", 30: "studied", 60: "^$", 699: "^$", 700: "studied", 900: "is for"}
    notes |= {1500: "is for", 1501: "impossible"}
    found = result.model.predict(pd.DataFrame({"creatinine_umol_l": list(notes)})).note
    assert all(map(re.search, notes.values(), found))
    albumin = build('kind = "yes_no"; column = "albumin_g_l"; below = 35; ratio = 2').model
    assert (
        albumin.predict({"albumin_g_l": 3.5}).note[0]
        == "not scored: albumin_g_l is impossible (it must be 5 to 70 g/L)"
    )


def test_a_number_that_tells_no_one_apart_is_refused_unless_its_range_vouches_for_its_unit(build, tmp_path):
    age = '[predictors.age]\nkind = "yes_no"\nat_least = 65\nratio = 2\ncitation = "Invented"'
    anemia, rows = 'kind = "yes_no"; unit = "g/dL"; below = 11; ratio = 2', pd.DataFrame({"age": range(40, 90)})
    with pytest.raises(nephrisk.InputError, match=r"x gives the same points.*\(g/dL\).*possible = "):
        build(anemia, age, population=rows.assign(x=rows.age + 60))
    result = build(f"{anemia}; possible = [3, 22]", age, population=rows.assign(x=14), out=tmp_path / "out")
    (failure,) = result.failures
    assert failure in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert build(anemia, age, population=rows.assign(x=rows.age / 5)).failures == []


def test_levels_that_the_file_lacks_are_listed(build):
    keys, rows = 'kind = "ordered"; ratio = 2; levels = ["never", "former"]', pd.DataFrame({"x": ["Never", "Ex"] * 20})
    with pytest.raises(nephrisk.InputError, match=r"x is not never or former in rows 2, 4.*`levels`"):
        build(keys, population=rows)


@pytest.mark.parametrize(
    ("name", "column", "label"),
    [("NYHA", "", "NYHA"), ("nt_proBNP", "", "nt proBNP"), ("acr", "acr_mg_mmol", "ACR"), ("egfr", "", "eGFR")],
)
def test_a_label_is_the_name_as_typed_or_the_concepts(build, name, column, label):
    result = build(f'kind = "yes_no"; ratio = 2; at_least = 3; column = "{column}"', name=name)
    assert set(result.points.predictor) == {label}
