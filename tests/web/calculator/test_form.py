"""The page as a clinician uses it, in Chromium."""

import json
import re
from datetime import date, timedelta
from importlib.resources import files
from itertools import combinations, product

import pytest
from support import assert_accessible

from nephrisk import predict_one
from nephrisk.clinical.numbers import lone_number, ordinary
from nephrisk.model import Input, Outcome, Part, PointScale
from nephrisk.stats.forms import LinearForm

pytestmark = pytest.mark.slow


def test_nothing_is_chosen_for_a_patient_and_a_new_patient_starts_empty(visit, models):
    page = visit(models["cox"])
    assert "Still needed: Age, Sex, eGFR, ACR." in page.result
    page.type("ACR", "100")
    page.press("Show the risks")
    assert "Choose the unit: mg/g or mg/mmol" in page.result
    assert page.box("Age").evaluate("box => box === document.activeElement")
    assert page.patient().figures
    page.choose("Protein in the urine", "Dipstick")
    assert not page.figures
    page.choose("Dipstick", "2+")
    assert page.figures
    page.press("New patient")
    assert not page.figures
    assert "Still needed: Age, Sex, eGFR, Dipstick." in page.result
    page.choose("Protein in the urine", "ACR")
    assert page.box("ACR").input_value() == ""
    assert page.page.get_by_role("radio", name="mg/g").is_checked()


def test_a_bad_value_clears_the_result_at_once_and_says_why(visit, models):
    page = visit(models["cox"]).patient()
    good = page.figures
    for label, text, why in [
        ("ACR", "1,200", "Type 1200 or 1,2."),
        ("ACR", "1.234", "Type 1234 or 1.2340."),
        ("ACR", "10.000", "Type 10000 or 10."),
        ("ACR", "1,200.5", "Type just a number"),
        ("ACR", "11 mg/mmol", "Type just a number"),
        ("ACR", "0x10", "Type just a number"),
        ("ACR", "-1", "impossible. It must be from 0 to 100000 mg/g."),
        ("ACR", "0,0", "Type the laboratory’s limit, such as <3."),
        ("ACR", " ", "Still needed: ACR."),
        ("Age", "121", "impossible. It must be from 0 to 120 years."),
        ("Age", "17", "only for age 18 years or over."),
        ("eGFR", ">30", ">30 is a limit, not a value"),
        ("eGFR", "45", "only for eGFR 15 to under 45 mL/min/1.73 m²."),
    ]:
        before = page.box(label).input_value()
        page.type(label, text)
        assert not page.figures
        assert "%" not in page.result
        page.box(label).press("Enter")
        assert why in page.result
        assert page.box(label).get_attribute("aria-invalid") == "true"
        page.type(label, before)
        assert page.figures == good


def test_a_typed_number_means_what_it_does_in_python(chromium):
    """The form takes fewer spellings: none with an exponent or a thousands separator."""
    texts = ["".join(signs) for length in range(1, 7) for signs in product("10.,−e ", repeat=length)]
    script = files("nephrisk.web.calculator").joinpath("assets/patient.js").read_text(encoding="utf-8")
    with chromium.new_page() as page:
        read = f"texts => {{ {script}; return JSON.stringify(texts.split('|').map(t => parseNumber(t).value)); }}"
        values = json.loads(page.evaluate(read, "|".join(texts)))
    for text, value in zip(texts, values, strict=True):
        plain = not set(text) & set("e ") and text.count(".") + text.count(",") <= 1
        assert value == (lone_number(ordinary(text), may_be_thousands=True) if plain else None), text


def test_creatinine_in_the_wrong_unit_or_out_of_scope_is_told_without_a_key_press(visit, models):
    page = visit(models["cox"]).patient()
    page.choose("Kidney function", "Creatinine")
    page.type("Creatinine", "186", "mg/dL")
    page.page.get_by_role("status").get_by_text("It must be from 0.1 to 40 mg/dL").wait_for(state="attached")
    page.type("Creatinine", "1")
    page.page.locator(".refusal").get_by_text("This gives eGFR 76.1").wait_for()


def test_a_change_of_unit_never_rereads_a_typed_value(visit, models):
    page = visit(models["cox"]).patient()
    page.choose("Unit of ACR", "mg/mmol")
    assert page.box("ACR").input_value() == ""
    assert not page.figures
    assert "100 mg/g was removed" in page.page.locator("form").inner_text()
    page.type("ACR", "<0,4")
    wanted = predict_one(models["cox"], age=80, sex="male", egfr=30, acr_mg_mmol="<0.4")
    assert page.figures["death_5y"] == pytest.approx(wanted["death_5y"], abs=1e-9)
    assert "<0,4 mg/mmol, taken as 0.2" in page.result
    assert "ACR is beyond the range that the model was trained on (0.2262 to 339.4 mg/mmol)" in page.result


def test_the_keyboard_alone_reaches_a_result_that_is_announced(visit, models):
    page = visit(models["cox"])
    for key in "Tab Tab 8 0 Tab ArrowRight Tab Tab 3 0 Tab Tab 1 0 0 Tab Space Tab Enter".split():  # noqa: SIM905
        page.page.keyboard.press(key)
    assert page.figures["kfre_5y"] == pytest.approx(0.104688, abs=1e-6)
    assert page.page.evaluate("document.activeElement.textContent") == "The result"
    assert "are expected to have kidney failure within 5 years" in page.page.get_by_role("status").text_content()


def test_a_score_has_its_tier_and_a_limit_holds_for_what_the_model_does_not_use(visit, models):
    page = visit(models["claims"]).member()
    flags = {f"f{n}": "yes" if n == 3 else "no" for n in range(45)}
    known = {"region": "d", "plan": "public", "change": -2.5, "calcium_mmol_l": 2.3, "bicarbonate_mmol_l": 24}
    wanted = predict_one(models["claims"], **known, **flags)
    assert f"Score {wanted['score']:.1f}: {wanted['tier']}" in page.result
    assert "Condition number 3 Yes The other 44 questions No" in page.result
    assert page.figures["hyperkalemia_1y"] == pytest.approx(wanted["hyperkalemia_1y"], abs=1e-9)
    page.type("Age", "12")
    assert not page.figures


def test_a_range_with_one_end_and_a_score_without_tiers_are_explained(visit, models):
    model = models["logit"]
    marker = Input(name="marker", label="Marker", unit="ng/L", possible=(0, 1e15))
    page = visit(model.replace(inputs=(*model.inputs, marker), scale=PointScale(term="marker"))).patient()
    page.type("Marker", "-1")
    page.press("Show the risk")
    assert "It must be 0 ng/L or more." in page.result
    page.type("Marker", "6.5")
    assert "Score 6.5 points" in page.result
    assert "More points mean a higher risk" in page.result


def test_a_high_kfre_does_not_squeeze_the_patients_own_diamonds(visit, models):
    form = LinearForm(score="x", link="logit", intercepts=(-9, -8, -7, -6, -5))
    model = models["cox"]
    page = visit(model.replace(parts=[Part(outcomes=("kidney_failure",), form=form), model.parts[1]])).patient()
    page.type("eGFR", "15")
    page.type("ACR", "5000")
    labels = page.page.locator("#picture text").all_text_contents()
    assert f"KFRE 5 y: {page.figures['kfre_5y']:.1%} →" in labels
    assert labels[:4] == ["0%", "5%", "10%", "15%"]


def test_extreme_risks_are_never_none_or_all(visit, models):
    form = LinearForm(score="x", link="logit", intercepts=(-30, 30))
    page = visit(models["logit"].replace(parts=[Part(outcomes=("stroke",), form=form)])).patient()
    for words in ("under 0.1%", "over 99.9%", "More than 99 in 100"):
        assert words in page.result
    page.choose("Years ahead", "0.5")
    assert "Fewer than 1 in 100" in page.result


def test_death_before_kidney_failure_is_always_called_that(visit, models):
    page = visit(models["forest"]).patient()
    assert "die before kidney failure" in page.result
    assert "any cause" not in page.page.content()


def test_a_models_words_stay_text(visit, models):
    words = "</script><img src=x>\"'{{7*7}}&amp;腎"
    model = models["logit"]
    extra = Input(name="__proto__", label=words, kind="category", levels=(words, "b"), possible=(0, 1))
    page = visit(
        model.replace(
            name=words,
            inputs=(*model.inputs, extra),
            parts=[model.parts[0].replace(outcomes=(words,))],
            outcomes={words: Outcome()},
            scale=PointScale(term="age", cuts=(80.04,), tiers=(words, "high")),
        )
    ).patient()
    page.choose(words, words)
    page.type("Age", "80.04")
    assert "Score 80.04: high" in page.result  # 80.0 would seem to be under the cut
    assert f"to have {words} within" in page.result
    assert page.page.locator("img").count() == 0


@pytest.mark.parametrize("width", [320, 1280])
@pytest.mark.parametrize("name", ["cox", "claims", "history"])
def test_axe_finds_nothing_and_nothing_overflows(visit, models, name, width):
    page = visit(models[name], width)
    page.type("Age", "200")
    page.press("Show the risk")
    assert_accessible(page.page)
    page.type("Age", "99")
    if name == "cox":
        page.patient().type("Age", "99")
        page.page.get_by_text("Test results").click()
    elif name == "history":
        page.current_patient().dated("eGFR", f"{date.today()}", ("34", f"{date.today() - timedelta(200)}"))
        page.page.get_by_text("Other blood tests").click()
    else:
        page.member()
    assert page.figures
    assert_accessible(page.page)


def test_an_interval_that_only_repeats_its_risk_is_left_out(visit, models):
    form = LinearForm(score="x", link="logit", intercepts=(-30, -30, -30, -30, -1))
    model = models["cox"]
    page = visit(model.replace(parts=[Part(outcomes=("kidney_failure",), form=form), model.parts[1]])).patient()
    cells = page.page.locator("#table td:nth-child(2)").all_inner_texts()
    assert [each.strip() for each in cells[:4]] == ["under 0.1%"] * 4
    assert re.fullmatch(r"[\d.]+% \([\d.]+% to [\d.]+%\)", cells[4])


@pytest.mark.parametrize("lowest", [-9, -6, -4.5])
def test_a_low_risk_patients_labels_do_not_pile_up_on_a_phone(visit, models, lowest):
    form = LinearForm(score="x", link="logit", intercepts=[lowest + 0.4 * year for year in range(5)])
    parts = [part.replace(form=form) for part in models["cox"].parts]
    page = visit(models["cox"].replace(parts=parts), 320).patient()
    labels = page.page.locator("#picture .mark text")
    years = [re.findall(r"\d", each) for each in labels.all_text_contents()]
    assert [year for own in years for year in range(int(own[0]), int(own[-1]) + 1)] == [1, 2, 3, 4, 5]
    for a, b in combinations([each.bounding_box() for each in labels.all()], 2):
        shared = [min(a[at] + a[by], b[at] + b[by]) - max(a[at], b[at]) for at, by in (("x", "width"), ("y", "height"))]
        assert min(shared) <= 3  # the text's halo and leading
    assert lowest > -9 or labels.all_text_contents() == ["Years 1 to 5"]


def test_a_range_is_kept_to_as_in_python_and_named_for_how_it_was_fitted(visit, models):
    model = models["cox"]
    inputs = [each.replace(trained=(18, 43)) if each.name == "egfr" else each for each in model.inputs]
    model = model.replace(inputs=inputs, origin=model.origin.replace(study="recalibration"))
    page = visit(model).patient()
    for egfr, beyond in [("17.9", True), ("18", False), ("43.9", False), ("44", True)]:
        page.type("eGFR", egfr)
        assert ("beyond the range that the model was recalibrated on (18 to 43 " in page.result) == beyond
        note = predict_one(model, age=80, sex="male", egfr=egfr, acr="100 mg/g")["note"]
        assert ("beyond the recalibration range (18 to 43)" in note) == beyond
    assert "Recalibrated on\nAge 35 to 95 years; eGFR 18 to 43" in page.page.locator("#about").inner_text()
