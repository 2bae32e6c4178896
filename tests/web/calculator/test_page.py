"""What can be checked without a browser."""

import pytest

from nephrisk import load_model
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model import Input
from nephrisk.stats.forms import LinearForm
from nephrisk.web.calculator import calculator_page
from nephrisk.web.calculator.fields import fields_of


def test_the_page_says_who_the_model_is_for_where_it_is_from_and_how_it_tested(models):
    page = calculator_page(models["cox"])
    for words in (
        "Adults at their first documented G3b or G4.",
        "age 18 years or over, and eGFR 15 to under 45 mL/min/1.73 m²",
        "trained on about 12,345 people (entered 2010 to 2018)",
        "Northtown",
        "too high at site E",
        "(0.78 to 0.84)",
        "not a cleared medical device",
    ):
        assert words in page
    assert "SIMULATED" not in page
    assert "SIMULATED" in calculator_page(models["claims"])


def test_a_rounded_brier_score_gains_no_digit_and_loses_none(models):
    testing = models["cox"].testing
    brier = testing.performance[0].replace(metric="brier", estimate=0.0046, lower=0.0034, upper=0.13)
    page = calculator_page(models["cox"].replace(testing=testing.replace(performance=(brier,))))
    assert '0.0046 <span class="interval">(0.0034 to 0.13)' in page


@pytest.mark.parametrize(
    ("name", "picture", "kfre"),
    [("cox", True, True), ("mix", True, True), ("linear mix", False, False), ("kfre8", False, False)],
)
def test_the_picture_needs_both_risks_and_the_kfre_is_not_set_beside_itself(models, name, picture, kfre):
    page = calculator_page(models[name])
    assert ('id="picture"' in page, 'id="kfre"' in page) == (picture, kfre)


@pytest.mark.parametrize(
    ("study", "words"), [("prognosis", "only within a year"), ("dynamic", "on any day"), (None, "")]
)
def test_the_page_says_when_to_use_the_model_on_screen_and_on_paper(models, study, words):
    page = calculator_page(models["cox"].replace(population=models["cox"].population.replace(study=study)))
    assert page.count(f"Use it {words}") == (2 if study else 0)


def test_intervals_are_spoken_of_only_where_there_are_some(models):
    both, one, none = (calculator_page(models[name]).partition("<script")[0] for name in ("forest", "history", "mix"))
    assert ("Its diamond" in both, "no interval" in both, "95%" in none.partition("<body>")[2]) == (True, False, False)
    assert ("Its diamond" in one, "no interval for death from any cause" in one) == (False, True)


def test_the_result_behind_a_trend_is_asked_for_even_if_the_model_has_only_the_trend(models):
    inputs = [each for each in models["history"].inputs if each.name in ("egfr_slope", "log_acr_mean")]
    form = LinearForm(score="egfr_slope", link="logit", intercepts=(0, 0))
    population = models["logit"].population.replace(limits=())
    parts = [models["logit"].parts[0].replace(form=form)]
    fields = fields_of(models["logit"].replace(inputs=inputs, terms=(), parts=parts, population=population))
    needed = {field.input.name: not field.optional for field in fields}
    assert needed == {"egfr": True, "acr_mg_g": False, "age": False, "sex": False}


def test_diagnoses_are_defined_and_a_description_ends(models):
    model = models["cox"]
    population = model.population.replace(description="Adults with low eGFR")
    page = calculator_page(model.replace(inputs=(*model.inputs, Input.of(CONCEPTS["cvd"])), population=population))
    assert "stroke or TIA, or peripheral vascular disease; not angina alone" in page
    assert "Adults with low eGFR.\nIt gives a risk" in page


@pytest.mark.parametrize("command", ["calculator", "serve"])
@pytest.mark.parametrize(("version", "words"), [("french", "non-north-american or uk"), ("uk", "--model kfre-uk")])
def test_a_kfre_version_that_cannot_be_shown_is_refused(cli, tmp_path, command, version, words):
    rest = ["--out", tmp_path / "page.html"] if command == "calculator" else ["--port", "0"]
    result = cli(command, "--model", "kfre-original", "--kfre", version, *rest)
    assert (result.code, words in result.err) == (2, True)


def test_the_command_writes_the_page_and_replaces_it_only_when_forced(cli, tmp_path):
    out = tmp_path / "page.html"
    assert cli("calculator", "--model", "kfre-uk", "--out", out).code == 0
    assert out.read_bytes() == calculator_page(load_model("kfre-uk")).encode()
    again = cli("calculator", "--model", "kfre-original", "--out", out)
    assert (again.code, "--force" in again.err, b"kfre-uk" in out.read_bytes().lower()) == (2, True, True)
    assert cli("calculator", "--model", "kfre-original", "--out", out, "--force").code == 0
    assert b"kfre-uk" not in out.read_bytes().lower()


@pytest.mark.parametrize(
    ("model", "out", "words"), [("kfre-uk", "page", "End the name in .html"), ("absent", "page.html", "no model")]
)
def test_a_mistake_is_explained_and_writes_nothing(cli, tmp_path, model, out, words):
    result = cli("calculator", "--model", model, "--out", tmp_path / out)
    assert result.code == 2
    assert words in result.err
    assert not list(tmp_path.iterdir())
