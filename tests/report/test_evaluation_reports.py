import pandas as pd
import pytest
from reading import first_page, text

import nephrisk
from nephrisk.report import Bullets, Callout, Column, Table, accuracy, render
from nephrisk.report.evaluation import evaluation_report
from nephrisk.report.summary import first_page as summarize
from nephrisk.report.targets import Target, longest_targets, main_targets
from nephrisk.studies.recalibration.report import recalibration_report


@pytest.fixture(scope="module")
def cohort():
    return nephrisk.simulate_cohort(3000, seed=1)


def test_other_tools_risks_of_another_outcome_need_nothing_about_kidneys(cohort):
    died = (cohort["death"] == 1) & (cohort["death_time_years"] <= 1)
    people = pd.DataFrame({"id": cohort["id"], "fall": died * 1, "fall_time_years": cohort["death_time_years"]})
    true = pd.DataFrame({"id": cohort["id"], "fall_1y": cohort["true_death_1y"]})
    risks = {"_tripled": true.assign(fall_1y=(3 * true["fall_1y"]).clip(upper=1)), "<i>true</i>": true}
    html = render(evaluation_report(nephrisk.evaluate(people, risks=risks), []))

    summary = first_page(html)
    assert "Fall at 1 year: <i>true</i> has the highest accuracy" in summary
    assert "It is more accurate than _tripled." in summary
    assert "_tripled: The risk of fall is too high overall" in summary
    assert "_tripled: The risk of fall is less accurate than giving everyone the average risk." in summary
    assert "<i>true</i>: The risk" not in summary
    assert not {"kidney", "eGFR", "nan", "<NA>", "SIMULATED"} & set(text(html).split())


def test_an_outcome_that_the_cohort_lacks_is_a_named_gap(cohort):
    risks = pd.DataFrame({"id": cohort["id"], "death_2y": cohort["true_death_2y"], "stroke_2y": 0.1})
    summary = first_page(render(evaluation_report(nephrisk.evaluate(cohort, risks={"vendor": risks}), [])))
    assert "The risk of stroke from vendor was not tested at 2 years: the cohort has no columns for stroke." in summary
    assert "SIMULATED" in summary


def test_a_recalibration_shows_its_verdict_and_coefficients(cohort):
    result = nephrisk.recalibrate(cohort, "kfre-original")
    html = render(recalibration_report(result))
    assert result.verdicts[0] in first_page(html)
    for intercept in result.model.outcomes["kidney_failure"].recalibration.intercepts:
        assert f"{intercept:.3f}".replace("-", "−") in text(html)


def test_a_contrast_is_turned_round_for_the_other_model(cohort):
    evaluation = nephrisk.evaluate(cohort, ["kfre-original", "kfre-uk"], exact=True).published
    target = Target("kidney_failure", 5)
    ipa = accuracy.ranking(evaluation, target)
    forward = accuracy.contrast(evaluation, target, "kfre-original", "kfre-uk")
    backward = accuracy.contrast(evaluation, target, "kfre-uk", "kfre-original")
    assert backward.estimate == pytest.approx(ipa["kfre-uk"] - ipa["kfre-original"])
    assert (backward.lower, backward.upper) == (-forward.upper, -forward.lower)


@pytest.mark.parametrize(
    ("horizons", "known", "chosen"),
    [([1, 2, 5, 10], 10, [2, 5]), ([1, 2, 3, 4, 5], 4, [2, 4]), ([1, 3, 10], 10, [3, 10]), ([1], 1, [1])],
)
def test_figures_prefer_the_guidelines_horizons_if_they_have_results(horizons, known, chosen):
    frame = pd.DataFrame({"outcome": "x", "horizon": horizons, "value": [1 if t <= known else None for t in horizons]})
    assert [target.horizon for target in main_targets(frame, "value")] == chosen


def test_a_brief_table_is_of_a_horizon_that_has_results():
    frame = pd.DataFrame({"outcome": "x", "horizon": [1, 2, 5], "value": [0.1, None, None]})
    assert longest_targets(frame, "value") == [Target("x", 1)]


def test_a_group_is_called_by_its_variables_label():
    groups = ["acr_mg_g: missing", "cvd: yes", "sex: male", "nt_probnp: missing", "site: a: b"]
    labels = ["ACR: missing", "Cardiovascular disease: yes", "Sex: male", "nt_probnp: missing", "Site: a: b"]
    assert list(map(accuracy.group_label, groups)) == labels


def test_findings_that_the_first_page_cannot_hold_are_counted_there_and_listed_after_it():
    table = Table("Accuracy", pd.DataFrame({"a": ["x"]}), [Column("a", "A")])
    failures = [f"Failure {number}." for number in range(80)]
    summary, section = summarize(["Opening."], table, failures, ["A gap."], passed="")
    failed, unchecked = (block.items for block in summary if isinstance(block, Callout))
    assert failed[:-1] == failures[: len(failed) - 1]
    assert failed[-1].startswith(f"And {80 - len(failed) + 1} more")
    assert unchecked == ["A gap."]
    assert summary[1] == "“Accuracy” is the first table after this page."
    assert section.blocks[0] is table
    assert Bullets(failures) in section.blocks[1:]

    gaps = [f"Gap {number}." for number in range(80)]
    summary, section = summarize(["Opening."], table, failures[:2], gaps, passed="")
    assert summary[1] is table
    assert summary[2].items == failures[:2]
    assert section.blocks[-1] == Bullets(gaps)

    summary, section = summarize(["Opening."], table, failures[:2], [], passed="")
    assert summary[1] is table
    assert not section.blocks
