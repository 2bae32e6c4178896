"""What is printed, and the warnings that go with each risk, in Chromium."""

import re

import pytest

from nephrisk.model import Failure

pytestmark = pytest.mark.slow

SMALLEST_POINTS = """() => Math.min(...[...document.querySelectorAll("body *")]
  .filter(each => each.checkVisibility() && [...each.childNodes].some(node => node.data?.trim()))
  .map(each => parseFloat(getComputedStyle(each).fontSize) * 0.75))"""


def test_the_patients_sheet_has_one_number_for_each_risk_in_large_plain_words(visit, models):
    page = visit(models["cox"]).patient()
    page.choose("Years ahead", "2")
    failure, death = (round(100 * page.figures[f"{name}_2y"]) for name in ("kidney_failure", "death"))
    sheet = page.printed("patient’s sheet")
    assert re.findall(r"(\d+) in 100\s+will (have kidney failure|die) in the next 2 years", sheet) == [
        (str(failure), "have kidney failure"),
        (str(death), "die"),
    ]
    pictures = page.page.locator("#sheet svg").all()
    assert [(each.locator("path").count(), each.locator(".affected").count()) for each in pictures] == [
        (100, failure),
        (100, death),
    ]
    assert page.page.evaluate(SMALLEST_POINTS) >= 12
    assert not re.search("%|AUC|KFRE|interval|sample", sheet)
    assert len(sheet.split()) < 220
    for words in ("Male, aged 80", "Yours is 30.", "Yours is 100 mg/g", "Kidney failure means", "ask your doctor"):
        assert words in sheet


def test_the_risk_of_death_can_be_left_off_the_sheet_and_its_margin(visit, models):
    page = visit(models["cox"]).patient()
    page.page.get_by_label("Leave the risk of death off").check()
    assert "die from any cause" in page.result
    assert "KFRE" in page.printed("technical copy")
    sheet = page.printed("patient’s sheet")
    margin = page.page.evaluate("dispatchEvent(new Event('beforeprint')), document.title")
    assert sheet.count("in 100") == 1
    assert not re.search(r"death|\bdie|dying|Take care", sheet + margin, re.IGNORECASE)


@pytest.mark.parametrize("name", ["forest", "claims"])
def test_the_sheet_is_one_page_with_every_warning_on_it(visit, models, name):
    model = models[name]
    page = visit(model.replace(origin=model.origin.replace(simulated=True), failures=[Failure(text="Bad.")]), 375)
    if name == "forest":
        page.patient().type("ACR", ">5000")
    else:
        page.member().type("Change in weight", "20")
    page.type("Age", "99")
    sheet = page.printed("patient’s sheet")
    assert sheet.count("Take care with this number") == len(model.outcomes)
    assert ("SIMULATED" in sheet, "less sure" in sheet, "eGFR" in sheet) == (True, True, name == "forest")
    technical = page.printed("technical copy")
    for words in ("Age 99 years", "SIMULATED", "Who it is for", "Bad.", "not a cleared medical device", "Printed"):
        assert words in technical


def test_no_sheet_outlasts_its_patient(visit, models):
    page = visit(models["cox"]).patient()
    page.type("eGFR", "50")
    page.page.emulate_media(media="print")
    assert not re.search("in 100|aged 80|Yours is", page.page.locator("body").inner_text())


def test_a_failure_stands_beside_the_risk_that_failed(visit, models):
    page = visit(models["cox"]).patient()
    assert "failed a test of its risk of death from any cause." in page.page.locator("header").inner_text()
    failure, death = page.page.locator(".card").all_inner_texts()
    assert ("Failed" in failure, "too high at site A" in death, "4 more" in death) == (False, True, True)
    assert page.page.locator("#table thead th").all_inner_texts()[1:3] == [
        "Kidney failure",
        "Death from any cause (failed a test)",
    ]
    assert "at site E" in page.printed("technical copy")


def test_a_result_over_a_limit_gives_a_minimum_and_a_dipstick_a_rough_risk(visit, models):
    def qualifiers(part):
        return [each.rsplit(" ", 3)[0] for each in page.page.locator(part).all_text_contents()]

    page = visit(models["cox"]).patient()
    assert qualifiers(".card strong") == qualifiers("#sheet .number") == ["About", "About"]
    page.type("ACR", ">300")
    assert qualifiers(".card strong") == qualifiers("#sheet .number") == ["At least", "Roughly"]
    assert "the risk of kidney failure is a minimum" in page.result
    page.choose("Protein in the urine", "Dipstick")
    page.choose("Dipstick", "2+")
    assert qualifiers(".card strong") == qualifiers("#sheet .number") == ["Roughly", "Roughly"]
    assert "the result is rough" in page.result
    assert "A dipstick is a rough test" in page.printed("patient’s sheet")
