"""Earlier results with their dates, in Chromium, against the rules that make a landmark table's rows."""

import re
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from nephrisk import load_model, predict_one
from nephrisk.clinical.albuminuria import ACR_FLOOR_MG_G
from nephrisk.clinical.lab_tests import DIPSTICK_MG_DL, TESTS
from nephrisk.features.eligibility import Doubt, Scope, doubts
from nephrisk.features.kidney_failure import first_chronic_day
from nephrisk.features.predictors import measurement, predictor
from nephrisk.features.results import as_acr
from nephrisk.records.history import NEVER, OUTPATIENT, TEST_NUMBERS, History, Results, as_day
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.stats.trends import weighted_trend

pytestmark = pytest.mark.slow

# For each test: its question and entry on the form, and a range to draw from, in its first unit.
ON_FORM = {
    "egfr": (2, 0, 6, 58),
    "creatinine": (2, 1, 1.4, 8),
    "acr": (3, 0, 0.05, 3000),
    "pcr": (3, 1, 20, 3000),
    "dipstick": (3, 2, 0, 0),
}
# Days before the latest result, on either side of each rule's edge.
GAPS = (0, 0, 7, 8, 90, 91, 200, 200, 200, 365, 366, 700, 1095, 1096)
FILL = """patients => patients.map(({ controls, earlier }) => {
  const form = document.forms[0];
  document.getElementById("clear").click();
  for (const [name, rows] of Object.entries(earlier)) {
    const entry = form.elements[`${name}-date`].closest(".entry");
    for (const row of rows) {
      entry.querySelector(".add").click();
      entry.querySelectorAll(".row:last-child :is(input, select)").forEach((box, at) => (box.value = row[at]));
    }
  }
  for (const [name, value] of Object.entries(controls)) form.elements[name].value = value;
  form.requestSubmit();
  const figures = [...document.querySelectorAll("data")].map(each => [each.dataset.name, Number(each.value)]);
  return [Object.fromEntries(figures), document.getElementById("no-result").textContent];
})"""


def ago(days):
    return (date.today() - timedelta(int(days))).isoformat()


def draw_results(test, random):
    """One test's results, the latest first: each as typed, in the test's own unit, and its days before today."""
    _, _, low, high = ON_FORM[test]
    gaps = np.array([0, *random.choice(GAPS, random.integers(1, 5))]) + random.integers(365)
    if test == "dipstick":
        grades = random.integers(len(DIPSTICK_MG_DL), size=len(gaps))
        return None, [
            (str(grade), list(DIPSTICK_MG_DL.values())[grade], gap) for grade, gap in zip(grades, gaps, strict=True)
        ]
    unit = None if test == "egfr" else int(random.integers(2))
    factor = list(TESTS[test].units.values())[unit or 0]
    logs = random.uniform(np.log(low), np.log(high)) + random.normal(0, 0.3 if ON_FORM[test][0] == 2 else 1, len(gaps))
    typed = np.round(np.exp(logs) / factor, 4)
    return unit, [(f"{each:.4f}", each * factor, gap) for each, gap in zip(typed, gaps, strict=True)]


def draw(random, people):
    """The same people as the form's controls, and as a History."""
    ages, male, today = random.integers(19, 95, people), random.integers(2, size=people), as_day(date.today())
    ages[:5] = 19  # whose earlier results may be a child's
    patients, rows = [], []
    for person in range(people):
        controls = {"field-0-0": str(ages[person]), "field-1-0": int(male[person]), "field-4-0": "1"}
        earlier = {}
        for test in (random.choice(["egfr", "creatinine"]), random.choice(["acr", "acr", "pcr", "dipstick", ""])):
            if not test:
                continue
            number, entry, *_ = ON_FORM[test]
            name, (unit, results) = f"field-{number}-{entry}", draw_results(test, random)
            controls |= {f"field-{number}-entry": entry, name: results[0][0], f"{name}-date": ago(results[0][2])}
            controls |= {} if unit is None else {f"{name}-unit": unit}
            earlier[name] = [(typed, ago(gap)) for typed, _, gap in results[1:]]
            rows += [(person, today - gap, TEST_NUMBERS[test], value, 0, OUTPATIENT) for _, value, gap in results]
        patients.append({"controls": controls, "earlier": earlier})
    results = Results.of(pd.DataFrame(rows, columns=["person", "day", "test", "value", "sign", "setting"]))
    return patients, History(today - ages * DAYS_PER_YEAR, male.astype(float), np.full(people, NEVER), results)


def inputs_today(history, equation):
    at = history.on(as_day(date.today()))
    inputs = {name: predictor(history, at, name, equation) for name in ("age", "egfr", "acr_mg_g")}
    trends = {}
    for name in ("egfr", "acr_mg_g"):
        daily, rows = measurement(history, at, name, equation)
        values = daily.value if name == "egfr" else np.log(np.maximum(as_acr(daily.test, daily.value), ACR_FLOOR_MG_G))
        years = (daily.day - daily.days(rows)[daily.person]) / DAYS_PER_YEAR
        trends[name] = weighted_trend(daily.person, years, values, len(history))
    inputs |= {
        "egfr_mean": trends["egfr"].mean,
        "egfr_slope": trends["egfr"].slope,
        "log_acr_mean": trends["acr_mg_g"].mean,
    }
    return pd.DataFrame(inputs).assign(male=history.male, admissions=1, albumin_g_dl=np.nan, hemoglobin_g_dl=np.nan)


def test_dated_results_give_pythons_trends_risks_and_refusals(visit, models):
    model = models["history"]
    patients, history = draw(np.random.default_rng(3), 70)
    inputs = inputs_today(history, "2021")
    risks = model.predict(inputs).drop(columns="note")
    kfre = load_model("kfre-original").predict(inputs_today(history, "2009"))
    wanted = risks.join(inputs[["egfr_mean", "egfr_slope", "log_acr_mean"]])
    wanted = wanted.assign(kfre_2y=kfre["kidney_failure_2y"], kfre_5y=kfre["kidney_failure_5y"])
    fallen = doubts(history, history.on(as_day(date.today())), "egfr", Scope("2021", 0)).doubt == Doubt.SUDDEN_FALL
    failed = first_chronic_day(history, 10, "2021") < NEVER
    scored = risks.notna().all(axis=1) & ~fallen & ~failed
    assert min(fallen.sum(), (failed & ~fallen).sum(), (scored & inputs.acr_mg_g.isna()).sum()) >= 2
    assert scored.sum() > 40

    for person, (figures, refusal) in enumerate(visit(model).page.evaluate(FILL, patients)):
        assert figures == pytest.approx(dict(wanted.loc[person].dropna()) if scored[person] else {}, abs=1e-9), refusal
        assert ("acute kidney injury" in refusal) == fallen[person]
        assert ("kidney failure already" in refusal) == (failed[person] and not fallen[person])


def test_no_trend_is_asked_for_and_one_result_is_its_own_mean(visit, models):
    page = visit(models["history"])
    assert not re.search("slope|mean", page.page.locator("form").inner_text())
    assert not page.box("Hemoglobin").is_visible()
    page.current_patient()
    known = {"age": 80, "sex": "male", "egfr": 30, "admissions": 0, "egfr_mean": 30, "egfr_slope": 0}
    wanted = predict_one(models["history"], **known, acr_mg_g=100, log_acr_mean=np.log(100))
    assert page.figures["kidney_failure_5y"] == pytest.approx(wanted["kidney_failure_5y"], abs=1e-9)
    assert "one day’s eGFR and ACR. Earlier results would sharpen it." in page.result
    assert "Not given: serum albumin and hemoglobin." in page.result

    # Weights 1 and w, for results 2 years apart. Two points have sum(w dt^2) = w / (1 + w) * dt^2.
    page.dated("eGFR", ago(0), ("42", ago(730)))
    years = 730 / 365.25
    share = 2**-years / (1 + 2**-years)
    assert page.figures["egfr_mean"] == pytest.approx(30 + 12 * share)
    assert page.figures["egfr_slope"] == pytest.approx(-12 * years * share / (share * years**2 + 1))
    assert "one day’s ACR." in page.result

    # A fault in a folded test is brought into sight.
    page.page.get_by_text("Other blood tests").click()
    page.type("Hemoglobin", "110", "g/dL")
    page.page.get_by_text("Other blood tests").click()
    page.press("Show the risks")
    assert page.box("Hemoglobin").evaluate("box => box === document.activeElement")


def test_a_bad_date_or_half_a_result_gives_no_risk_and_says_why(visit, models):
    page = visit(models["history"]).current_patient().dated("eGFR", ago(30), ("34", ago(100)))
    good = page.figures
    for label, text, why in [
        ("Date of the latest eGFR", ago(-1), "is in the future"),
        ("Date of the latest eGFR", "", "Earlier results are of use only with this date"),
        ("Date of the latest eGFR", ago(366), "over 1 year old is too old"),
        ("Date of earlier eGFR 1", ago(-1), "is in the future"),
        ("Date of earlier eGFR 1", ago(29), "is after the latest result"),
        ("Date of earlier eGFR 1", "0025-03-01", "The year 25 is before the patient was born"),
        ("Date of earlier eGFR 1", "", "Give the date of this result"),
        ("Earlier eGFR 1", "", "Give the result of this date"),
        ("Earlier eGFR 1", ">60", "is a limit, not a value"),
    ]:
        before = page.box(label).input_value()
        page.type(label, text)
        assert not page.figures
        page.box(label).press("Enter")
        assert why in page.page.locator("form").inner_text()
        assert label in page.result
        assert page.box(label).get_attribute("aria-invalid") == "true"
        page.type(label, before)
        assert page.figures == good

    page.dated("ACR", ago(0), ("50", ago(400))).type("ACR", "")
    assert "Still needed: ACR." in page.result
    page.type("ACR", "100")
    page.choose("Unit of ACR", "mg/mmol")
    assert page.box("Earlier ACR 1").input_value() == ""
    page.press("New patient")
    assert "one day’s eGFR and ACR" in page.current_patient().result


def test_the_keyboard_alone_adds_and_removes_a_result(visit, models):
    page = visit(models["history"]).current_patient()
    keyboard, alone = page.page.keyboard, page.figures
    page.box("eGFR").focus()
    for key in ("Tab", "Enter"):
        keyboard.press(key)
    keyboard.type(f"{date.today():%m%d%Y}")
    for text in ("36", "0101"):  # past the button of the date's calendar, and then to the date
        for _ in range(2 if text == "36" else 1):
            keyboard.press("Tab")
        keyboard.type(text)
    assert not page.figures
    keyboard.type(str(date.today().year - 2))
    assert page.figures["egfr_slope"] < 0
    for key in ("Tab", "Tab", "Enter"):
        keyboard.press(key)
    assert page.figures == alone
    assert page.page.evaluate("document.activeElement.textContent") == "Add an earlier eGFR"


def test_the_technical_copy_lists_the_results_used_on_one_page(visit, models):
    page = visit(models["history"], 375).current_patient()
    page.dated("eGFR", ago(0), ("33", ago(120)), ("37", ago(400)), ("41", ago(800)), ("55", ago(1200)))
    page.dated("ACR", ago(10), ("<3", ago(500)))
    printed = page.printed("technical copy")
    for start, days in [("30", 0), ("41", 800), ("Not used: 55", 1200), ("<3", 500)]:
        day = date.fromisoformat(ago(days))
        assert re.search(rf"{start} on {day.day} {day:%b}t? {day.year}", printed)
    assert "Use it on any day" in printed
