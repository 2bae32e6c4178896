import hashlib
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from reading import first_page, text
from support import TIED, need

import nephrisk
from nephrisk.api.train import write_training
from nephrisk.disclosure import Disclosure
from nephrisk.model import outcome_label
from nephrisk.report import render
from nephrisk.report.targets import Target
from nephrisk.studies.prognosis.report import training_report
from nephrisk.studies.prognosis.report.summary import kfre_verdict

HOSTILE = ["<script>document.title='ran'</script>", "<img src=missing.png>", "$\\frac{1}$ 腎 " + "W" * 150]
QUICK = {"library": TIED / "library.toml", "splits": 5, "jobs": 1}


def report(cohort, **options):
    training = nephrisk.train(cohort, **QUICK | options)
    return render(training_report(training.fit, training.assessment))


@pytest.fixture(scope="module")
def sites():
    """Three sites with hostile names, at one of which most deaths go unrecorded; no deaths after kidney failure."""
    cohort = nephrisk.simulate_cohort(4000, seed=3).drop(columns=["death", "death_time_years"])
    random = np.random.default_rng(0)
    cohort["site"] = random.choice(HOSTILE, len(cohort))
    lost = (cohort["site"] == HOSTILE[0]) & (cohort["status"] == 2) & (random.random(len(cohort)) < 0.8)
    cohort.loc[lost, "status"] = 0
    return nephrisk.train(cohort, site="site", test_from="2015-01-01", **QUICK)


@pytest.fixture(scope="module")
def html(sites, tmp_path_factory):
    write_training(folder := tmp_path_factory.mktemp("sites"), sites)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_first_page_says_who_it_is_for_how_it_compares_and_where_it_fails(html):
    summary = first_page(html)
    assert "eGFR 15 to under 45" in summary
    assert len(re.findall(r"At [25] years: [a-z ]+ the best KFRE", summary)) == 2
    assert "The risk of death before kidney failure does not carry from one site to another" in summary
    assert "Signature" in summary
    assert "SIMULATED" in summary


def test_the_model_holds_every_failure_of_the_first_page_with_its_outcome(sites, html):
    failures = sites.model.failures
    box = html.partition("Where it fails")[2].partition("</aside>")[0]
    assert text(f"<body>{box}") == " ".join(" ".join(map(str, failures)).split())
    assert "does not carry" in failures[0].text
    assert all(outcome_label(each.outcome) in each.text for each in failures if each.outcome)
    assert failures[0].outcome == "death_before_kidney_failure"
    assert re.fullmatch(r"20\d\d-\d\d", sites.model.origin.data_end)


def test_death_before_kidney_failure_is_never_called_death_from_any_cause(html):
    assert not re.search("any cause|all.cause|mortality|risk of death(?! before)", text(html), re.IGNORECASE)


def test_every_section_that_is_cited_exists_and_no_gap_is_a_nan(html):
    titles = set(re.findall(r"<h2>\d+\. ([^<]+)</h2>", html))
    cited = set(re.findall(r"(?:[Ss]ee|in|and|read) “([A-Z][^”]+)”", text(html)))
    assert len(cited) > 5
    assert cited <= titles
    assert not re.search(r"\b(nan|NaN|inf|NA)\b", text(html))


@pytest.mark.slow
def test_the_command_in_the_report_repeats_the_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TIED / "library.toml", ".")
    nephrisk.simulate_cohort(1500, seed=4, out="people.csv")
    nephrisk.train("people.csv", "first", horizons=[1, 3], race=False, seed=7, place="St Mary's", **QUICK)
    first = (tmp_path / "first/report.html").read_text(encoding="utf-8")
    command = re.search("nephrisk (train people.csv .*?) --out DIR", text(first))[1]
    assert cli(*shlex.split(command), "--out", "again", "--jobs", 1).code == 0
    assert (tmp_path / "again/report.html").read_text(encoding="utf-8") == first
    assert "There is no comparison with the KFRE" in first_page(first)
    checksum = hashlib.sha256((TIED / "library.toml").read_bytes()).hexdigest()
    assert f"SHA-256 of library.toml {checksum}" in text(first)
    assert checksum not in nephrisk.load_model("first/model.nephrisk").origin.model_dump_json()


@pytest.mark.slow
def test_a_tiny_cohort_says_what_it_cannot_show():
    cohort = nephrisk.simulate_cohort(300, seed=2)
    cohort.loc[:2, "egfr"] = np.nan
    training = nephrisk.train(cohort, library="quick", splits=20, jobs=1)
    assert [each.outcome for each in training.model.failures if "too few events" in each.text] == ["kidney_failure"]
    tiny = render(training_report(training.fit, training.assessment))
    summary = first_page(tiny)
    assert "too few events of kidney failure within 5 years to learn a reliable model" in summary
    assert "is unconfirmed for sex female, age under 65" in summary
    assert "At 2 years: not judged" in summary
    assert "has no figures at 1 year: hidden to protect a small count" in summary
    assert "No interval: it needs 10 people with the event" in text(tiny)
    assert "not tested at a site that it had not learned from or on people who entered later" in summary
    assert "No failure was found" not in summary
    assert "297" not in text(tiny).replace(".297", "")
    assert "egfr is missing – a" in text(tiny)
    assert "Learners that failed" in text(tiny)


@pytest.mark.slow
def test_a_comparison_that_leaves_out_a_few_people_does_not_give_their_number_away():
    cohort = nephrisk.simulate_cohort(2000, seed=5)
    cohort.loc[:2, "egfr"] = 70
    html = report(cohort, horizons=[5])
    assert "scores fewer than 5 more people" in first_page(html)
    assert "Accuracy among those for whom the KFRE gives a risk" in text(html)
    assert "1,997" not in text(html)


def contrasts(ipa, brier, auc=(-1, 1)):
    """The Model against a good and a poor KFRE, with these intervals for its differences from the good one."""
    key = {"outcome": "kidney_failure", "horizon": 5.0, "group": "all"}
    scores = {"ours": 0.2 + np.mean(ipa), "poor": -0.5, "good": 0.2}
    found = [("good", "ipa", ipa), ("good", "brier", brier), ("good", "auc", auc)]
    found += [("poor", "ipa", (0.3, 0.9)), ("poor", "brier", (-0.2, -0.1))]
    pairs = [("ours", other, metric, np.mean(limits), *limits) for other, metric, limits in found]
    tables = SimpleNamespace(
        models=tuple(scores),
        metrics=pd.DataFrame({"model": list(scores), "metric": "ipa", "estimate": scores.values(), **key}),
        contrasts=pd.DataFrame(pairs, columns=["model", "reference", "metric", "estimate", "lower", "upper"]).assign(
            **key
        ),
    )
    return SimpleNamespace(**vars(tables), exact=tables)


@pytest.mark.parametrize(
    ("evaluation", "verdict", "ending"),
    [
        (contrasts((0.02, 0.06), (-2, -1)), "more accurate than", "(+4.0 points; 95% interval +2.0 to +6.0)."),
        (contrasts((0.001, 0.06), (-2, -1)), "more accurate than", "luck in choosing the winning learner."),
        (contrasts((0.02, 0.06), (-2, -1), (-2, -1)), "more accurate than", "But good ranks people better (AUC)."),
        (contrasts((-0.01, 0.06), (-2, 1)), "not distinguishable from", "It is more accurate than poor."),
        (contrasts((-0.06, -0.02), (1, 2)), "less accurate than", "It is more accurate than poor."),
        (contrasts((-0.06, -0.02), (-1, 2)), "perhaps less accurate than", "It is more accurate than poor."),
        (contrasts((0.02, 0.06), (-2, 1)), "perhaps more accurate than", "It is more accurate than poor."),
    ],
)
def test_the_verdict_is_against_the_best_kfre_and_follows_the_intervals(evaluation, verdict, ending):
    paragraph = kfre_verdict(evaluation, Target("kidney_failure", 5), optimism=0.005)
    assert paragraph.lead == f"At 5 years: {verdict} the best KFRE."
    assert "against 20.0% for good" in paragraph.text
    assert paragraph.text.endswith(ending)


@pytest.mark.slow
def test_in_a_browser_it_asks_for_nothing_names_stay_text_and_the_summary_fits_one_sheet(sites, html, tmp_path):
    need(shutil.which("chromium") and shutil.which("pdftotext"), "Chromium and Poppler")
    from playwright.sync_api import sync_playwright

    reports = {"plain": html}
    for name, words, number in (("many", 5, 60), ("long", 120, 9), ("full", 16, 4)):
        sentences = tuple(f"Finding {each} is {'rather bad ' * (words // 2)}." for each in range(number))
        page = training_report(sites.fit, replace(sites.assessment, failures=sentences, gaps=sentences, sites=None))
        reports[name], reports[f"{name} exact"] = render(page), render(replace(page, disclosure=Disclosure(exact=True)))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for name, content in reports.items():
            (file := tmp_path / f"{name}.html").write_text(content, encoding="utf-8")
            requests.clear()
            page.goto(file.as_uri())
            assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
            assert page.locator("script, img:not([src^='data:'])").count() == 0
            assert all(site in page.inner_text("main") for site in HOSTILE)
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
            for paper in ("A4", "Letter"):
                page.pdf(path=(pdf := tmp_path / f"{name}-{paper}.pdf"), format=paper, page_ranges="1")
                printed = subprocess.run(["pdftotext", pdf, "-"], capture_output=True, text=True, check=True).stdout
                assert "Made with nephrisk" in printed, (name, paper)
                assert "Contents" not in printed
                assert printed.count("not to leave the enclave") == (2 if "exact" in name else 0)  # banner and margin
            # Anything wider than the paper would make the browser shrink every page.
            page.set_viewport_size({"width": 672, "height": 900})
            page.emulate_media(media="print")
            assert page.evaluate("document.documentElement.scrollWidth") <= 672
            page.emulate_media(media="null")
