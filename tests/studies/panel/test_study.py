import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import nephrisk
from nephrisk.model.file import model_bytes
from nephrisk.simulate.trial import MARKERS, PLANTED
from nephrisk.stats.follow_up import FollowUp
from nephrisk.stats.survival.comparisons import cox_regression
from nephrisk.studies.panel.people import shuffled, until
from nephrisk.studies.panel.scored import Scored
from nephrisk.studies.panel.trial import curve_rows, interaction_rows
from nephrisk.tables import read_outcome, read_table, write_table


def held_out_rows(trial, seed=0):
    return np.sort(shuffled(read_table(trial), seed)[round(0.6 * len(trial)) :])


def c_statistic(panel, sample="held out"):
    return panel.frames["c_statistics"].set_index(["sample", "model"]).loc[sample, "Panel"]


@pytest.mark.parametrize("ids", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_changing_the_40_percent_changes_only_the_models_failures(study, trial, ids):
    trial = (
        trial[:1200].assign(region=np.where(trial.bmi[:1200] > 31, "north", "south")).drop(columns=["id"] * (not ids))
    )
    options = {"clinical": "age,region,systolic_bp,egfr", "bootstraps": 20}
    held, changed = held_out_rows(trial), trial.copy()
    others = nephrisk.simulate_trial(len(held), seed=9, signal=False).drop(columns="id").set_axis(held)
    changed.loc[held, others.columns] = others
    changed.loc[held[:40], "gdf15"], changed.loc[held[40:80], "nt_probnp"] = np.nan, 1e-6
    changed.loc[held[80:100], "region"], changed.loc[held[100:120], "primary"] = "east", np.nan
    before, after = study(trial, **options), study(changed, **options)
    assert model_bytes(after.model.replace(failures=())) == model_bytes(before.model.replace(failures=()))
    assert ["no better than chance" in str(each.model) for each in (before, after)] == [False, True]
    assert c_statistic(after).estimate < 0.6 < 0.7 < c_statistic(before).estimate
    lost = 20 + 40 * len({"gdf15", "nt_probnp"} & set(after.variables)) + 20 * ("region" in str(after.variables))
    assert after.frames["samples"].people.tolist() == [720, 480 - lost]


def test_row_order_leaves_no_trace_but_the_seed_does(study, trial):
    first, again = study(trial), study(trial.sample(frac=1, random_state=0))
    assert model_bytes(again.model) == model_bytes(first.model)
    pd.testing.assert_frame_equal(again.frames["hazard_ratios"], first.frames["hazard_ratios"])
    assert len(np.intersect1d(held_out_rows(trial), held_out_rows(trial, 1))) == pytest.approx(0.16 * 2711, rel=0.1)


def test_it_finds_the_planted_variables_among_decoys(study):
    # At the paper's size one of the seven is often missed; benchmarks/panel.py has the rates.
    panel = study(nephrisk.simulate_trial(6000, seed=1, decoys=40), biomarkers=[*MARKERS, "marker_*"], bootstraps=20)
    shares = panel.frames["selection"].set_index("variable").bootstrap_share.dropna()
    assert len(shares) == 59
    assert set(PLANTED) <= set(panel.variables)
    assert len(panel.variables) <= 8
    assert shares[list(PLANTED)].min() >= 0.8 > shares.drop(list(PLANTED)).max()


@pytest.mark.slow
def test_with_no_signal_it_says_so(study, tmp_path):
    panels = [study(nephrisk.simulate_trial(1500, seed, signal=False), seed=seed) for seed in range(8)]
    assert np.mean([c_statistic(each).estimate for each in panels]) == pytest.approx(0.5, abs=0.02)
    assert all("chance" in " ".join(each.failures) or not each.variables for each in panels)
    seed = next(seed for seed, each in enumerate(panels) if not each.variables)
    trial = nephrisk.simulate_trial(1500, seed, signal=False)
    empty = study(trial, seed=seed, out=tmp_path / "out", bootstraps=20, treatment="arm", repeat="_1y")
    assert "No candidate earned a place" in empty.model.failures[0].text
    assert empty.model.predict(trial).primary_3y.nunique() == 1


def test_the_interaction_test_holds_its_level_and_has_power():
    def p_value(seed, interaction):
        rng = np.random.default_rng(seed)
        scores, treated = rng.normal(5, 1.5, 500), rng.random(500) < 0.5
        time = rng.exponential(10 / np.exp((0.6 + interaction * treated) * (scores - 5) - 0.3 * treated))
        people = Scored(until(FollowUp.checked(time, np.ones(500)), 3), 3, scores / 10, scores)
        return next(interaction_rows(people, treated, {}))["p_value"]

    assert binomtest(sum(p_value(seed, 0) < 0.05 for seed in range(500)), 500, 0.05).pvalue > 0.05
    assert p_value(0, 0.5) < 0.01


def test_the_treatment_curve_finds_the_true_effect_and_its_intervals_cover_it():
    def curve(seed):
        rng = np.random.default_rng(seed)
        scores, treated = rng.uniform(1, 9, 1500), rng.random(1500) < 0.5
        time = rng.exponential(10 / np.exp((0.3 - 0.2 * treated) * (scores - 5)))
        people = Scored(until(FollowUp.checked(time, np.ones(1500)), 3), 3, scores / 10, scores)
        return pd.DataFrame(curve_rows(people, treated))

    found = pd.concat(map(curve, range(60)))
    control, treated = (10 * np.exp(slope * (found.score - 5)) for slope in (0.3, 0.1))
    assert (found.control_rate / control).mean() == pytest.approx(1, abs=0.02)
    for covered in (
        (treated - control).between(found.difference_lower, found.difference_upper),
        (treated / control).between(found.lower, found.upper),
    ):
        assert covered.mean() == pytest.approx(0.95, abs=0.03)


def test_the_tables_follow_from_the_models_own_predictions(found, trial):
    tables, held = found.frames, trial.iloc[held_out_rows(trial)]
    scores, outcome = found.model.predict(held), read_outcome(read_table(held), "primary").follow_up()
    tiers = tables["tiers"].query("sample == 'held out'").set_index("tier")
    curves = tables["kaplan_meier"].query("sample == 'held out'").set_index(["tier", "years"])
    for tier, row in tiers.iterrows():
        own = outcome[(scores.tier == tier).to_numpy()]
        assert (row.people, row.events) == (len(own), np.sum((own.status == 1) & (own.time <= 3)))
        assert row.estimate == pytest.approx(nephrisk.aalen_johansen(own.time, own.status, 3))
        for years, point in curves.loc[tier].iterrows():
            assert point.risk == pytest.approx(nephrisk.aalen_johansen(own.time, own.status, years), abs=1e-12)
            assert pd.isna(point.at_risk) or point.at_risk == np.sum(own.time >= years)
    operating = tables["operating_characteristics"].set_index(["sample", "cut", "measure"]).estimate
    assert operating["held out", "high tier", "ppv"] == pytest.approx(tiers.estimate["high"])
    assert operating["training", "above the low tier", "npv"] >= 0.9
    ratios = tables["hazard_ratios"].set_index(["sample", "comparison"]).estimate
    assert ratios["held out", "per point"] == pytest.approx(cox_regression(until(outcome, 3), scores.score).ratio(0)[0])


def test_without_censoring_the_figures_are_plain_shares(study, trial):
    trial = trial.query("primary == 1 or primary_time_years >= 2").reset_index(drop=True)
    panel, held = study(trial, horizon=2), trial.iloc[held_out_rows(trial)]
    event, scores = ((held.primary == 1) & (held.primary_time_years <= 2)).to_numpy(), panel.model.predict(held)
    assert not panel.censored
    assert c_statistic(panel).estimate == pytest.approx(roc_auc_score(event, scores.primary_2y))
    above = (scores.score >= panel.cuts.youden).to_numpy()
    shares = [above[event].mean(), 1 - above[~event].mean(), event[above].mean(), 1 - event[~above].mean()]
    operating = panel.frames["operating_characteristics"].query("sample == 'held out'").set_index("cut").estimate
    assert operating["Youden"].tolist() == pytest.approx(shares)
    for cut, above in {"above the low tier": scores.tier != "low", "high tier": scores.tier == "high"}.items():
        shares = [above[event].mean(), 1 - above[~event].mean(), event[above].mean(), 1 - event[~above].mean()]
        assert operating[cut].tolist() == pytest.approx(shares)
    distribution = panel.frames["distribution"].query("sample == 'held out'")
    counts = [np.histogram(scores.score[own], range(11))[0] for own in (event, ~event)]
    assert distribution.share.tolist() == pytest.approx(np.concatenate([each / each.sum() for each in counts]))


def test_the_formula_file_alone_gives_the_risks_and_scores(study, trial, tmp_path):
    early = (trial.primary == 1) & (trial.index % 3 == 0)
    trial = trial.assign(frail=early | (trial.index % 7 == 0), site=np.where(early.shift(fill_value=False), "a", "b"))
    trial.loc[(trial.primary == 1) & (trial.index % 3 == 1), "site"] = "a"
    panel = study(trial, clinical="age,frail,site", biomarkers="nt_probnp,igfbp7")
    write_table(panel.tables()["formula"], tmp_path / "formula.csv")
    formula, total = pd.read_csv(tmp_path / "formula.csv", index_col="variable"), 0
    assert {"frail", "site: a", "nt_probnp"} < set(formula.index)
    for name, row in formula.drop(["(intercept)", "(score)"]).fillna({"center": 0, "scale": 1}).iterrows():
        column, _, level = name.partition(": ")
        x = trial[column] == level if level else trial[column]
        x = x if pd.isna(row.floor) else np.log(x.clip(lower=row.floor)).clip(row.low, row.high)
        total += row.weight * (x - row.center) / row.scale
    found, points = panel.model.predict(trial), formula.loc["(score)"]
    assert found.primary_3y.tolist() == pytest.approx(list(1 / (1 + np.exp(-total - formula.weight["(intercept)"]))))
    assert found.score.tolist() == pytest.approx(list(((total - points.center) / points.scale).clip(0, 10)))
    assert "arms" not in panel.model.population.description


def test_treatment_and_change_worked_from_the_rows(found, trial):
    tables, treated = found.frames, trial.arm == "treated"
    event, years = (trial.primary == 1) & (trial.primary_time_years <= 3), trial.primary_time_years.clip(upper=3)
    rates = 100 * event.groupby(treated).sum() / years.groupby(treated).sum()
    assert tables["treatment"].difference[0] == pytest.approx(rates[True] - rates[False])
    later = trial.assign(**{name: trial[f"{name}_1y"] for name in PLANTED if name != "age"})
    change = found.model.predict(later).score - found.model.predict(trial).score
    by_arm = tables["change"].set_index("arm")
    assert by_arm["median"]["treated"] == pytest.approx(change[treated].median(), rel=1e-9)
    percent = 100 * change / found.model.predict(trial).score
    assert tables["percent_change"].set_index("arm").q3["control"] == pytest.approx(percent[~treated].quantile(0.75))
    assert by_arm.p_value.dropna().to_dict() == {"treated against control": pytest.approx(0, abs=0.001)}
    assert "average the two arms" in found.model.population.description
    quartiles, at_risk = tables["change_and_events"], change.notna() & (years > 1)
    assert (quartiles.people.sum(), quartiles.events.sum()) == (at_risk.sum(), event[at_risk].sum())
    assert quartiles.adjusted_lower.iloc[-1] > 1


def test_the_data_end_with_the_follow_up(study, trial):
    dated = trial[:600].assign(index_date="2015-01-01", primary_time_years=trial.primary_time_years.clip(upper=3.2))
    assert study(dated).model.origin.data_end == "2018-03"


def test_the_model_holds_only_rounded_numbers(found, trial):
    for term in found.model.terms:
        for number in pd.Series(term.model_dump()).explode():
            assert not isinstance(number, float) or float(f"{number:.5g}") == number
    scores = found.model.predict(trial.drop(held_out_rows(trial))).score
    assert 0 < scores.min() < 0.2
    assert 9.8 < scores.max() < 10


@pytest.mark.slow
def test_the_nhanes_example(shared):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "panel_nhanes.py"))
    earlier, later = example["cohorts"](shared / "data" / "nhanes" / "nhanes_1999_2004_adults.csv")
    panel = example["study"](earlier, later, bootstraps=0)
    assert panel.frames["samples"].people[:2].sum() == len(earlier) == 2246
    assert c_statistic(panel, "external").estimate >= 0.79
    earlier, later = example["complete"](earlier, later)
    medians = example["over_seeds"](earlier, later)[0]["median"]
    assert len(earlier) == 1686
    assert medians["Panel"] >= 0.79
    assert medians["ACR alone"] == pytest.approx(0.616, abs=0.002)  # from R
    # Without eGFR and ACR, the clinical variables reach 0.746 in R, which would double the panel's gain.
    assert medians["Panel"] - medians["Clinical variables alone"] == pytest.approx(0.024, abs=0.005)
