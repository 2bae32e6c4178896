"""The analysis of a small simulated plan, against statsmodels, R and the simulation's own facts."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from reading import first_page, text
from statsmodels.stats.outliers_influence import variance_inflation_factor
from support import TIED

import nephrisk
from nephrisk import InputError
from nephrisk.disclosure import DEFAULT_RULE, Disclosure
from nephrisk.progress import silent
from nephrisk.report import render
from nephrisk.studies.hyperkalemia import tables
from nephrisk.studies.hyperkalemia.analysis import analyze
from nephrisk.studies.hyperkalemia.coding import code
from nephrisk.studies.hyperkalemia.fitting import split
from nephrisk.studies.hyperkalemia.model import model_of
from nephrisk.studies.hyperkalemia.predictors import PREDICTORS, STAGE
from nephrisk.studies.hyperkalemia.report import hyperkalemia_report, summary_text


def with_outcome(members, happened, **columns):
    outcome = {"hyperkalemia": np.asarray(happened, int), "hyperkalemia_time_years": np.where(happened, 0.5, 1)}
    return replace(members, table=members.table.assign(**outcome, **columns))


def test_the_rules_recover_the_simulated_members(small_plan, members):
    truth = small_plan[0].astype({"id": str}).drop(columns=["baseline_year", "hyperkalemia_1y"])
    expected = truth.sort_values("id").astype(dict.fromkeys(truth.select_dtypes(bool), int))
    assert members.table[list(expected)].to_dict("list") == expected.to_dict("list")


@pytest.fixture(scope="module")
def fitted(members):
    """With an outcome common enough that numbers, yes/nos and categories are all kept."""
    t, rng = members.table, np.random.default_rng(0)
    log_odds = -6 + 0.05 * t.age + t.diabetes + 0.5 * t.hospital_stays + 1.5 * (t.potassium_band == "over 5.0")
    t = with_outcome(members, rng.logistic(size=len(t)) < log_odds + (t.region == "West")).table
    t.loc[:9, "hospital_stays"] = 40
    t.loc[:3, "region"] = "Atlantis"
    halves = split(t, members.person_columns, rng)
    chosen = halves.select()
    return t, halves, chosen, model_of(halves, chosen, nephrisk.model.Origin(study="test"), "2009")


def test_bands_by_another_equation_are_refused(members):
    outcome = np.random.default_rng(0).random(len(members.table)) < 0.1 + 0.4 * (members.table.ckd_stage == "G4")
    t = with_outcome(members, outcome).table
    halves = split(t, (), np.random.default_rng(0))
    model = model_of(halves, halves.select(), nephrisk.model.Origin(study="test"), "2009")
    assert model.score(t).scored.all()
    with pytest.raises(InputError, match=r"ckd_stage.* 2009 equation.* says 2021.*--egfr 2009"):
        model.score(t.assign(egfr_equation=2021))


def test_odds_ratios_and_the_model_match_statsmodels(fitted):
    t, halves, chosen, model = fitted
    ratios = tables.odds_ratios(halves, chosen)
    assert set(ratios.predictor) >= {"age", "diabetes", "hospital_stays", "potassium_band", "region"}
    numbers = {"age": t.age / 10, "hospital_stays": t.hospital_stays.clip(upper=5)}
    columns = [
        numbers.get(
            row.predictor, t[row.predictor] if row.level == "yes" else t[row.predictor].isin(row.level.split("; "))
        )
        for row in ratios[1:].itertuples()
    ]
    x, learned = sm.add_constant(np.column_stack(columns).astype(float)), ~halves.held_out
    expected = sm.Logit(t.hyperkalemia[learned].to_numpy(), x[learned]).fit(disp=False, tol=1e-12)
    assert ratios.odds_ratio[1:].tolist() == pytest.approx(np.exp(expected.params[1:]))
    units = {"age": 10, "hospital_stays": 1}
    at = [float(row.reference) / units[row.predictor] if row.kind == "number" else 0 for row in ratios[1:].itertuples()]
    assert ratios.coefficient[0] == pytest.approx(expected.params @ [1, *at])
    assert ratios[["lower", "upper"]][1:].to_numpy() == pytest.approx(np.exp(expected.conf_int()[1:]))
    assert ratios.p_value[1:].tolist() == pytest.approx(expected.pvalues[1:], rel=1e-5, abs=0)
    assert ratios.vif[1:].tolist() == pytest.approx(
        [variance_inflation_factor(x[learned], at) for at in ratios.index[1:]]
    )
    fit = tables.fit_tests(halves, chosen, np.zeros(halves.held_out.sum())).set_index("measure")
    assert fit.value.iloc[:5].tolist() == pytest.approx(
        [expected.llf, -2 * expected.llf, expected.aic, expected.bic, expected.llr]
    )

    risks = model.predict(t)
    assert risks.hyperkalemia_1y[4:].tolist() == pytest.approx(expected.predict(x)[4:])
    assert risks.note[:4].str.contains("region is a category that the model has not seen").all()
    assert "Atlantis" not in str(model.model_dump())
    assert risks.tenth[learned].value_counts(normalize=True).tolist() == pytest.approx([0.1] * 10, abs=0.015)


def test_the_held_out_half_teaches_nothing(fitted):
    t, halves, *_ = fitted
    again = split(t, ["region"], np.random.default_rng(5))
    changed = t.assign(age=t.age.mask(again.held_out, 30), diabetes=t.diabetes.mask(again.held_out, t.hyperkalemia))
    other = split(changed, ["region"], np.random.default_rng(5))
    assert other.select().fit.coefficients.tolist() == again.select().fit.coefficients.tolist()
    assert abs(2 * halves.outcome[halves.held_out].sum() - halves.outcome.sum()) <= 1


def test_areas_match_proc():
    """a <- roc(d$status == 1, -d$egfr, direction = "<"); b likewise of d$acr_mg_g; ci.auc(a); roc.test(a, b)"""
    d = pd.read_csv(TIED / "cohort.csv")
    scores = {"a": -d.egfr.to_numpy(), "b": d.acr_mg_g.to_numpy()}
    row = tables.discrimination(d.status.to_numpy() == 1, scores, "b").iloc[0]
    assert row[["lower", "auroc", "upper"]].tolist() == pytest.approx([0.5917466571, 0.6588380282, 0.7259293993])
    contrast = row[["difference_lower", "difference_upper", "p_value"]].tolist()
    assert contrast == pytest.approx([-0.231899058800, -0.057572772186, 0.001135704523])


@pytest.mark.parametrize(
    ("cases", "labels", "separates"),
    [
        ([5, 9, 5, 5, 5], ["G3", "G1-G2", "G4", "G5", "not stated"], False),
        ([5, 9, 5, 4, 0], ["G3; not stated", "G1-G2", "G4; G5"], True),
        ([1, 9, 3, 2, 5], ["G1-G2; G3", "G4; G5", "not stated"], False),
    ],
)
def test_rare_levels_join_their_neighbors(cases, labels, separates):
    others = [300, 900, 100, 20, 50]
    values, outcome = np.repeat([*range(5)] * 2, cases + others), np.repeat([True, False], [sum(cases), sum(others)])
    coded = code(next(each for each in PREDICTORS if each.variable == STAGE), values.astype(float), outcome)
    assert (coded.labels(), coded.separates) == (labels, separates)


@pytest.mark.parametrize(("events", "message"), [(0, "Nobody in the cohort has hyperkalemia"), (9, "at least 10")])
def test_too_few_events(members, events, message):
    with pytest.raises(InputError, match=message):
        analyze(with_outcome(members, members.table.index < events), 0, "", {}, DEFAULT_RULE, silent)


@pytest.mark.slow
def test_separation_is_named_and_an_empty_selection_says_so(members):
    """Everyone is alike, but for one drug that only cases take."""
    happened = np.arange(600) < 60
    alike = members.table.iloc[[0] * 600].assign(id=range(600), trimethoprim=(np.arange(600) < 30).astype(int))
    analysis = analyze(with_outcome(replace(members, table=alike), happened), 0, "", {}, DEFAULT_RULE, silent)
    assert "Fails: Separation in trimethoprim:" in str(analysis.model)
    page = first_page(render(hyperkalemia_report(analysis)))
    assert "Separation in trimethoprim:" in page
    assert "No predictor was kept" in page
    assert "intercept only" in str(analysis.model)
    risks = nephrisk.predict(members.table, analysis.model)
    assert risks.hyperkalemia_1y.tolist() == pytest.approx([0.1] * len(risks))
    assert risks.note.str.contains("no predictor was kept").all()
    assert risks[["tenth", "contributor_1"]].isna().all(axis=None)


@pytest.fixture(scope="module")
def analysis(members):
    return analyze(members, 0, "", {}, Disclosure(exact=True), silent)


def test_exact_tables_are_the_results_and_the_model_is_still_published(analysis):
    published = analysis.tables()
    for name, exact in analysis.results.items():
        pd.testing.assert_frame_equal(published[name], exact[list(published[name])])
    assert f"Of {len(analysis.held_out):,} members, {analysis.members.table.hyperkalemia.sum()} " in summary_text(
        analysis
    )
    assert analysis.model.origin.people == 5 * round((~analysis.held_out).sum() / 5)
    assert f"about {5 * round(analysis.held_out.sum() / 5):,} members" in analysis.model.testing.method
    assert (analysis.model.population.study, analysis.model.origin.data_end) == ("hyperkalemia", "2017-12")
    usual = replace(analysis, disclosure=DEFAULT_RULE)
    assert list(map(str, analysis.model.failures)) == list(usual.failures)
    assert "Fails: Separation in" in str(analysis.model)


def test_outreach_counts_contacts_and_cases_down_the_list():
    """The cases are the first 10, ten more by the 50th, 9 by the 100th, 1 by the 200th, and 10 last."""
    risks, outcome = np.linspace(0.5, 0.0005, 1000), np.zeros(1000, bool)
    outcome[np.r_[:10, 40:50, 91:100, 150, 990:1000]] = True
    risks[10:12] = risks[9]  # tied with the last of the top 1%
    exact = tables.outreach(outcome, risks)
    assert (exact.contacts.tolist(), exact.cases.tolist()) == ([12, 50, 200, 1000], [10, 20, 30, 40])
    assert exact.lowest_risk.tolist() == pytest.approx([0.4955, 0.4755, 0.4005, 0])
    assert exact.contacts_per_case.tolist() == pytest.approx([1.2, 2.5, 200 / 30, 25])
    assert exact.contacts_per_extra_case.tolist() == pytest.approx([1.2, 3.8, 15, 80])
    assert exact.share_of_cases.tolist() == [0.25, 0.5, 0.75, 1]
    published = DEFAULT_RULE.table(exact, tables.KINDS["outreach"])
    assert published.contacts_per_extra_case.tolist() == [1, 4, 15, 80]


def test_gains_and_curves_are_published_from_rounded_counts(analysis):
    exact, tables = analysis.results["gains"], replace(analysis, disclosure=DEFAULT_RULE).tables()
    gains, small = tables["gains"], exact.cases.between(1, 4).to_numpy(bool)
    assert 0 < small.sum() < len(small)
    assert gains.loc[small, ["cases", "observed"]].isna().all(axis=None)
    shown = gains[~small]
    assert shown.observed.tolist() == pytest.approx(list(shown.cases / shown.people), rel=5e-3)  # three digits
    fives = round(exact.cases.sum() / 5)
    so_far = (gains.cases.astype(float).cumsum(skipna=False) / (5 * fives)).clip(upper=1)
    assert list(gains.share_of_cases) == pytest.approx([*so_far[:-1], 1], rel=5e-4, nan_ok=True)  # four digits
    steps = tables["roc"].sensitivity * fives
    assert list(steps) == pytest.approx(list(steps.round()), rel=5e-3)
    assert not tables["roc"].duplicated().any()
    for name, table in tables.items():
        counts = table.filter(regex="^(people|events|cases|referred|cases_caught)$").astype(float).fillna(0)
        assert (counts % 5 == 0).all(axis=None), name


@pytest.mark.slow
def test_a_report_in_which_nearly_everything_is_hidden(analysis):
    strict = replace(analysis, disclosure=Disclosure(500))
    words = text(render(hyperkalemia_report(strict))) + summary_text(strict)
    assert "fewer than 500 had hyperkalemia" in words
    assert not re.search(r"\bnan\b|<NA>", words)
    assert strict.tables()["odds_ratios"].select_dtypes("number").isna().all(axis=None)
