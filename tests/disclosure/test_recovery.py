"""Attempts to get counts back from what a run writes. Each must fail by default, and succeed under --exact.

The cohort has no censoring and one horizon, which is when figures say most about their counts.
"""

import base64
import re
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from reading import first_page, text
from scipy.stats import beta
from support import TIED

import nephrisk
from nephrisk.disclosure.rule import EXACT_MARK

PEOPLE, KEYS = 902, ["outcome", "group"]
COUNTS = ["people", "events", "referred", "cases_caught"]


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    people = nephrisk.simulate_cohort(PEOPLE, seed=2)
    risks = [people.true_kidney_failure_5y + 0.05, people.true_death_5y / 3]
    status = np.zeros(PEOPLE, int)
    for code, (risk, events) in enumerate(zip(risks, (57, 93), strict=True), 1):
        free = np.flatnonzero(status == 0)
        status[rng.choice(free, events, replace=False, p=risk[free] / risk[free].sum())] = code
    return people[["id", "age", "sex", "egfr", "acr_mg_g"]].assign(
        time_years=np.where(status, rng.uniform(0.1, 1.9, PEOPLE), 3),
        status=status,
        unit=rng.choice(list("abcdefg"), PEOPLE),
    )


@pytest.fixture(scope="module")
def runs(cohort, tmp_path_factory):
    def run(exact):
        folder = tmp_path_factory.mktemp("run") / "out"
        options = {"library": TIED / "library.toml", "splits": 20, "horizons": [2], "by": "unit", "jobs": 1}
        training = nephrisk.train(cohort, folder, exact=exact, **options)
        files = {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}
        own = {name: t[t.model == training.model.name] if "model" in t else t for name, t in files.items()}
        report = (folder / "report.html").read_text(encoding="utf-8")
        return SimpleNamespace(folder=folder, training=training, files=files, report=report, **own)

    return SimpleNamespace(default=run(False), exact=run(True))


@pytest.fixture(scope="module")
def truth(cohort):
    """Events by outcome and group, counted from the rows."""
    age = pd.cut(
        cohort.age, [0, 65, 75, 85, 200], right=False, labels=["under 65", "65 to 74", "75 to 84", "85 or over"]
    )
    groups = [pd.Series("all", cohort.index), "sex: " + cohort.sex, "unit: " + cohort.unit, "age: " + age.astype(str)]
    counts = {
        outcome: pd.concat([(cohort.status == code).groupby(each.astype(str)).sum() for each in groups])
        for code, outcome in enumerate(["kidney_failure", "death_before_kidney_failure"], 1)
    }
    return pd.concat(counts, names=KEYS)


def checks(run):
    return run.checks.set_index(KEYS)


def metric(run, name):
    return run.metrics[run.metrics.metric == name].set_index(KEYS)


def overall(events):
    return events.to_frame("events").assign(group="all").set_index("group", append=True).events


def risk_from_variance(variance):
    return (1 - np.sqrt(1 - 4 * variance)) / 2


def from_risks(run):
    return checks(run).eval("observed * people")


def from_ratios(run):
    return checks(run).eval("oe_ratio * expected * people")


def from_brier_and_ipa(run):
    return risk_from_variance(metric(run, "brier").estimate / (1 - metric(run, "ipa").estimate)) * checks(run).people


def from_limits(run):
    rows, events = run.observed.set_index("outcome"), np.arange(1, 200)[:, None]
    limits = beta.ppf(0.025, events, rows.people.to_numpy() - events + 1)
    return overall(pd.Series(1 + np.abs(limits - rows.lower.to_numpy()).argmin(axis=0), rows.index))


def from_net_benefit(run):
    curves = run.decision_curves.dropna(subset="treat_all").groupby("outcome").first()
    return overall((curves.treat_all * (1 - curves.threshold) + curves.threshold) * run.observed.people[0])


def from_the_leaderboard(run):
    winners, ipa = run.leaderboard.query("selected").set_index("outcome"), run.selection.set_index("outcome").winner_ipa
    return overall(risk_from_variance(winners.mean_brier / (1 - ipa)) * run.observed.people[0])


def from_the_models_mean_risk(run):
    return overall(run.calibration.assign(n=lambda t: t.predicted * t.people).groupby("outcome").n.sum())


@pytest.mark.parametrize(
    "recover",
    [
        from_risks,
        from_ratios,
        from_brier_and_ipa,
        from_limits,
        from_net_benefit,
        from_the_leaderboard,
        from_the_models_mean_risk,
    ],
)
def test_no_figure_gives_its_events_back(runs, truth, recover):
    found = {name: recover(run).dropna() for name, run in vars(runs).items()}
    known = truth[truth.index.isin(found["exact"].index)]
    assert len(known) >= 2
    assert (found["exact"][known.index].round() == known).all()
    shown = known[known.index.isin(found["default"].index)]
    assert shown.min() >= 5
    assert (shown % 5 > 0).sum() >= 2
    # All that is learned is the rounded count, give or take the last digit of two figures, or of a Brier score.
    digits = 0.05 if recover is from_brier_and_ipa else 0.01
    np.testing.assert_allclose(found["default"][shown.index], 5 * np.rint(shown / 5), rtol=digits)


def test_counts_that_round_alike_give_the_same_limits_and_standard_errors():
    def published(events, exact):
        people = pd.DataFrame({"id": range(201), "death_time_years": 2, "death": np.arange(201) < events})
        tables = nephrisk.evaluate(people, risks=people[["id"]].assign(death_2y=0.04), exact=exact).tables()
        ratio = tables["metrics"].query("metric == 'oe_ratio'")[["estimate", "lower", "upper", "se"]]
        limits = tables["checks"][["oe_ratio", "lower", "upper"]]
        return [*ratio.iloc[0], *limits.iloc[0]]

    assert np.ptp([published(events, False) for events in (8, 12)], axis=0).max() < 0.011
    assert np.ptp([published(events, True) for events in (8, 12)], axis=0).min() > 0.05


def test_no_percent_gives_its_count_back(runs, cohort):
    def men(run):
        return run.baseline.query("level == 'male'").percent.item() / 100 * run.baseline.people[0]

    count = (cohort.sex == "male").sum()
    assert count % 5
    assert (round(men(runs.exact)), round(men(runs.default))) == (count, 5 * round(count / 5))


def test_the_dots_of_a_figure_lie_where_the_published_risks_put_them(runs):
    def misfit(run):
        """How far the last panel's dots are from a straight function of the tenths' exact risks."""
        svg = re.search(r'<img alt="Bars of predicted risk[^>]*base64,([^"]+)"', run.report)[1]
        panel = base64.b64decode(svg).decode().partition('<g id="axes_2">')[2].partition('<g id="legend_1">')[0]
        heights = [float(y) for y in re.findall(r'<use [^>]* y="([\d.]+)" style="fill: #1c2530', panel)]
        shown = run.calibration.query("outcome != 'kidney_failure'").dropna(subset="observed")
        assert len(heights) == len(shown) >= 6
        exact = runs.exact.calibration.observed[shown.index]
        return [np.abs(np.polyval(np.polyfit(x, heights, 1), x) - heights).max() for x in (shown.observed, exact)]

    assert misfit(runs.exact)[1] < 0.01
    from_published, from_exact = misfit(runs.default)
    assert from_published < 0.01 < 1 < from_exact


def small_differences(tables):
    counts = np.unique(pd.concat([table[name] for table in tables for name in COUNTS if name in table]).dropna())
    return np.isin(np.diff([0, *counts]), (1, 2, 3, 4)).any()


def test_no_two_counts_differ_by_a_small_one(runs):
    assert not small_differences(runs.default.files.values())
    assert small_differences(runs.exact.files.values())


@pytest.mark.parametrize("options", [(), ("--exact",)])
@pytest.mark.slow
def test_nor_do_those_of_two_nearly_equal_outcomes(cli, tmp_path, options):
    case = TIED.parent / "count-between-outcomes"
    run = cli("evaluate", case / "cohort.csv", "--risks", case / "risks.csv", "--out", tmp_path, *options)
    assert run.code == 0, run.err
    deaths = pd.read_csv(tmp_path / "observed.csv").query("horizon == 2 and outcome != 'kidney_failure'").events
    assert deaths.tolist() == ([137, 136] if options else [135, 135])
    assert small_differences(map(pd.read_csv, tmp_path.glob("*.csv"))) == bool(options)
    assert ("not to leave the enclave" in run.out) == bool(options)


def test_only_an_exact_report_has_the_number_of_people_and_it_is_marked(runs):
    for run, exact in ((runs.default, False), (runs.exact, True)):
        assert bool(re.search(rf"(?<![\d.]){PEOPLE}\b", text(run.report))) == exact
        assert ("not to leave the enclave" in first_page(run.report)) == exact
        assert ('content: "EXACT FIGURES' in run.report) == exact  # on every printed page
        assert (run.folder / EXACT_MARK).exists() == exact
        assert (" --exact --min-count 5 " in text(run.report)) == exact
    assert runs.exact.calibration.observed.notna().sum() == 20


def test_the_model_is_published_even_from_an_exact_run_and_python_gets_exact_results(runs):
    assert runs.exact.training.model == runs.default.training.model
    with zipfile.ZipFile(runs.exact.folder / "model.nephrisk") as file:
        assert not re.search(rf"(?<![\w.]){PEOPLE}\b", file.read("model.json").decode())
    model, tested = runs.exact.training.model, runs.default.training.assessment.out_of_sample
    assert (model.origin.people, tested.people) == (900, PEOPLE)
    assert "about 900 people" in model.testing.method
    assert tested.observed.events.tolist() == [57, 93]


def test_a_fitted_models_quartiles_are_hidden_with_the_events(cohort):
    few = cohort.assign(status=cohort.status.mask((cohort.status == 1) & ((cohort.status == 1).cumsum() > 4), 0))
    cells = nephrisk.train(few, library="quick", splits=20, horizons=[2], jobs=1).tables()["risks_by_stage"]
    own = cells[~cells.model.str.startswith("kfre")].groupby("outcome")["median"].count()
    assert own["kidney_failure"] == 0 < own["death_before_kidney_failure"]
