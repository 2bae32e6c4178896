"""The page's numbers, in Chromium, against Python's."""

import numpy as np
import pandas as pd
import pytest

from nephrisk import load_model, predict_one
from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G
from nephrisk.clinical.lab_tests import TESTS
from nephrisk.model.description import percent
from nephrisk.stats.terms import Cut
from nephrisk.tables.units import usual_columns
from nephrisk.web.calculator.fields import fields_of

pytestmark = pytest.mark.slow

TOLERANCE = 1e-9
PATIENTS = 60
# For each input, the columns that can hold it: the entry on the form, the unit's position, and a range to draw from.
COLUMNS = {
    "age": {"age": (0, None, 16, 105)},
    "egfr": {"egfr": (0, None, 14, 48), "creatinine_mg_dl": (1, 0, 1.3, 4), "creatinine_umol_l": (1, 1, 110, 350)},
    "acr_mg_g": {
        "acr_mg_g": (0, 0, 0.01, 9000),
        "acr_mg_mmol": (0, 1, 0.1, 900),
        "pcr_mg_g": (1, 0, 5, 9000),
        "pcr_mg_mmol": (1, 1, 1, 900),
        "dipstick": (2, None, 0, 0),
    },
    "change": {"change": (0, None, 0.1, 55)},
    "bicarbonate_mmol_l": {"bicarbonate_mmol_l": (0, None, 15, 30)},
    **{
        TESTS[name].concept: {
            column: (0, unit, low / factor, high / factor)
            for unit, (column, factor) in enumerate(zip(usual_columns(name), TESTS[name].units.values(), strict=False))
        }
        for name, low, high in [("albumin", 2, 5), ("phosphate", 2, 7), ("calcium", 7, 11)]
    },
}
FILL = """patients => patients.map(controls => {
  const form = document.forms[0];
  document.getElementById("clear").click();
  for (const [name, value] of Object.entries(controls)) form.elements[name].value = value;
  form.requestSubmit();
  const figures = [...document.querySelectorAll("data")];
  return Object.fromEntries(figures.map(each => [each.dataset.name, [Number(each.value), each.textContent]]));
})"""


def draw(model, random):
    """One patient, as a table's row and as the form's controls."""
    row, controls = {}, {}
    for number, field in enumerate(fields_of(model)):
        name, each = f"field-{number}", field.input
        if each.if_missing and random.random() < 0.4:
            row[each.name] = None
            continue
        if each.kind != "number":
            levels = each.levels or ("no", "yes")
            controls[f"{name}-0"] = code = int(random.integers(len(levels)))
            row[each.name] = levels[code]
            continue
        column = str(random.choice(list(COLUMNS[each.name])))
        entry, unit, low, high = COLUMNS[each.name][column]
        if len(field.entries) > 1:
            controls[f"{name}-entry"] = entry
        if unit is not None:
            controls[f"{name}-{entry}-unit"] = unit
        if column == "dipstick":
            controls[f"{name}-{entry}"] = code = int(random.integers(6))
            row[column] = list(DIPSTICK_ACR_MG_G)[code]
        else:
            value = np.exp(random.uniform(np.log(low), np.log(high)))
            row[column] = round(float(value), 0 if column in ("age", "egfr") else 2)
            controls[f"{name}-{entry}"] = str(row[column]).replace(".", random.choice([".", ","]))
    return row, controls


@pytest.mark.parametrize(
    "name",
    [
        "cox",
        "forest",
        "mix",
        "recalibrated",
        "updated",
        "identity",
        "logit",
        "cloglog",
        "linear mix",
        "claims",
        "optional",
        "kfre8",
    ],
)
def test_the_page_gives_pythons_risks_and_refusals(visit, models, name):
    model, random = models[name], np.random.default_rng(1)
    rows, controls = zip(*(draw(model, random) for _ in range(PATIENTS)), strict=True)
    patients = pd.DataFrame(rows)
    wanted = model.predict(patients).drop(columns=["note", "tier"], errors="ignore")
    scored = wanted.notna().all(axis=1)
    assert PATIENTS / 2 < scored.sum() < PATIENTS
    if "kidney_failure" in model.outcomes and name != "kfre8":
        kfre = load_model("kfre-original").predict(patients)[scored]
        wanted = wanted.assign(kfre_2y=kfre["kidney_failure_2y"], kfre_5y=kfre["kidney_failure_5y"])

    found = visit(model).page.evaluate(FILL, list(controls))
    for shown, (_, risks) in zip(found, wanted.iterrows(), strict=True):
        assert {key: value for key, (value, _) in shown.items()} == pytest.approx(dict(risks.dropna()), abs=TOLERANCE)
        assert all(text == percent(value) for key, (value, text) in shown.items() if key != "score")


def test_an_optional_input_may_be_blank_but_not_wrong(visit, models):
    page = visit(models["optional"]).patient()
    page.type("ACR", "")
    wanted = models["optional"].predict({"age": 80, "sex": "male", "egfr": 30})
    assert page.figures["death_5y"] == pytest.approx(wanted.death_5y[0], abs=TOLERANCE)
    assert "No urine test was given. A urine test would sharpen the risk." in page.result
    assert "The KFRE is not shown. It needs a urine test." in page.result
    assert "Why the KFRE differs" not in page.result
    page.type("ACR", "-5")
    assert not page.figures


def test_the_kfre_beside_gives_the_papers_figure_and_each_version(visit, models):
    page = visit(models["cox"]).patient()
    assert page.figures["kfre_5y"] == pytest.approx(0.104688, abs=1e-6)
    assert "It expects CKD-EPI 2009, but has the eGFR as typed" in page.result
    for title, name in [("UK", "kfre-uk"), ("Non-North American", "kfre-non-north-american")]:
        page.page.get_by_label("KFRE version").select_option(title)
        wanted = predict_one(name, age=80, sex="male", egfr=30, acr="100 mg/g")
        assert page.figures["kfre_2y"] == pytest.approx(wanted["kidney_failure_2y"], abs=TOLERANCE)
        assert f"Version: {title}." in page.result


def test_the_kfre_version_can_be_preset(visit, models):
    page = visit(models["cox"], kfre="uk").patient()
    wanted = predict_one("kfre-uk", age=80, sex="male", egfr=30, acr="100 mg/g")
    assert page.figures["kfre_5y"] == pytest.approx(wanted["kidney_failure_5y"], abs=TOLERANCE)
    assert "Version: UK." in page.result


def test_the_kfre_keeps_its_own_scope_and_a_low_creatinine_its_own_slope(visit, models):
    model = models["cox"].replace(population=models["cox"].population.replace(limits=()))
    page = visit(model).patient()
    page.choose("Kidney function", "Creatinine")
    page.type("Creatinine", "0.6", "mg/dL")
    for sex in ("Male", "Female"):
        page.choose("Sex", sex)
        wanted = predict_one(model, age=80, sex=sex, creatinine="0.6 mg/dL", acr="100 mg/g")
        del wanted["note"]
        assert page.figures == pytest.approx(wanted, abs=TOLERANCE)
    assert "It is only for eGFR under 60" in page.result


def test_a_stratum_that_was_not_fitted_gets_no_risk(visit, models):
    stage = Cut(name="stage", of="egfr", cuts=(30,), values=(0, 2))
    model = models["cox"].replace(terms=[stage if term.name == "stage" else term for term in models["cox"].terms])
    page = visit(model).patient()
    assert not page.figures
    assert "not fitted for this combination" in page.result


def test_each_diamond_spans_its_intervals_and_each_line_stands_at_its_threshold(visit, models):
    page = visit(models["cox"]).patient()
    drawn = page.page.evaluate(
        """() => {
          const all = (selector, read) => [...document.querySelectorAll("#picture " + selector)].map(read);
          const ends = line => ["x1", "y1", "x2", "y2"].map(name => line[name].baseVal.value);
          return {
            diamonds: all(".diamond", shape => [...shape.points].map(point => [point.x, point.y])),
            lines: all(".threshold", ends),
            axes: all(".axis, .grid", line => [...ends(line), parseFloat(line.nextSibling.textContent) / 100]),
          };
        }"""
    )
    # Read the picture as a person does, from its labelled grid lines.
    grid = np.array(drawn["axes"])
    upright = grid[:, 0] == grid[:, 2]
    across, up = np.polyfit(grid[upright, 0], grid[upright, 4], 1), np.polyfit(grid[~upright, 1], grid[~upright, 4], 1)
    figures = page.figures
    assert len(drawn["diamonds"]) == 5
    for year, corners in enumerate(np.array(drawn["diamonds"]), 1):
        failure = [figures[f"kidney_failure_{year}y{end}"] for end in ("_lower", "", "_upper", "")]
        death = [figures[f"death_{year}y{end}"] for end in ("", "_upper", "", "_lower")]
        assert np.polyval(across, corners[:, 0]) == pytest.approx(failure, abs=1e-5)
        assert np.polyval(up, corners[:, 1]) == pytest.approx(death, abs=1e-5)
    lines = [np.polyval(across, x1) if x1 == x2 else np.polyval(up, y1) for x1, y1, x2, _ in drawn["lines"]]
    assert lines == pytest.approx([0.1, 0.05, 0.2, 0.4], abs=1e-5)
    counts = [card.locator(".affected").count() for card in page.page.locator(".card").all()]
    assert counts == [round(100 * figures[key]) for key in ("kidney_failure_5y", "death_5y")]
    page.choose("Years ahead", "2")
    assert (
        f"About {round(100 * figures['death_2y'])} in 100\nare expected to die from any cause within 2" in page.result
    )
