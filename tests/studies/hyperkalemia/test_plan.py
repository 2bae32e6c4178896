"""A simulated plan from claims to the care manager's list, by the commands."""

import json

import numpy as np
import pandas as pd
import pytest
from reading import first_page, text
from sklearn.metrics import roc_auc_score

import nephrisk
from nephrisk.simulate.claims.truth import LEVELS, SLOPES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    truth = nephrisk.simulate_claims(200_000, 0, folder / "claims", years=2, format="parquet")["truth"]
    nephrisk.simulate_claims(15_000, 1, folder / "other")
    return folder, truth.set_index(truth.id.astype(str)), nephrisk.hyperkalemia(folder / "claims", 2016, folder / "out")


def test_the_true_model_is_found(plan):
    _, truth, analysis = plan
    assert truth.hyperkalemia.mean() == pytest.approx(0.0144, abs=0.001)
    kept = set(analysis.results["odds_ratios"].predictor[1:])
    assert kept >= {*SLOPES, *LEVELS}
    assert len(kept) <= len(SLOPES) + len(LEVELS) + 2
    tested = truth.loc[analysis.members.table.id[analysis.held_out]]
    best, areas = roc_auc_score(tested.hyperkalemia, tested.hyperkalemia_1y), analysis.results["models"].auroc
    risks = analysis.model.predict(analysis.members.table[analysis.held_out]).hyperkalemia_1y
    assert areas[8] == pytest.approx(roc_auc_score(tested.hyperkalemia, risks), abs=1e-5)
    assert areas[8] == pytest.approx(best, abs=0.01)
    assert (areas[:8] < areas[8]).all()
    assert (areas[9:] > best - np.array([0.01, 0.06, 0.03])).all()  # the LASSO, the tree and the network
    top = risks >= np.sort(risks)[len(risks) * 8 // 10]
    assert analysis.results["gains"].share_of_cases[1] == pytest.approx(
        tested.hyperkalemia[top.to_numpy()].sum() / tested.hyperkalemia.sum()
    )


def test_the_report(plan):
    report = (plan[0] / "out" / "report.html").read_text(encoding="utf-8")
    for words in ("SIMULATED DATA", "no potassium result may look safer", "Those who died in the prediction year"):
        assert words in first_page(report)
    for words in (
        "Adjusted odds ratios",
        "ROC curves of the nine models",
        "LASSO",
        "Gains",
        "What outreach costs",
        "Potassium tested: no",
    ):
        assert words in text(report)


def test_the_list(plan, cli):
    folder, model = plan[0], plan[0] / "out" / "model.nephrisk"
    claims = ("cohort", folder / "other", "--study", "hyperkalemia", "--baseline-year")
    assert cli(*claims, 2018, "--features-only", "--out", folder / "members.csv").code == 0
    assert cli("predict", folder / "members.csv", "--model", model, "--out", folder / "list.csv").code == 0
    members, listed = (pd.read_csv(folder / name, index_col="id") for name in ("members.csv", "list.csv"))
    assert sorted(listed.index) == sorted(members.index)
    members, prior = members.loc[listed.index], members.prior_hyperkalemia.sum()
    assert prior > 100
    assert members.prior_hyperkalemia[:prior].all()
    assert set(listed.note[:prior]) == {"already had hyperkalemia: treat as high risk (not scored)"}
    unscored = (members.prior_hyperkalemia | members.part_year).sum()
    assert unscored > prior
    assert members.part_year[prior:unscored].all()
    assert listed.note[prior:unscored].str.contains("enrolled all year .*unknown, not low").all()
    assert listed[:unscored].drop(columns=["rank", "note"]).isna().all(axis=None)
    scored, members = listed[unscored:], members[unscored:]
    assert scored.hyperkalemia_1y.notna().all()
    assert scored.note.str.contains("potassium was over 5.0").equals(members.potassium_band == "over 5.0")
    assert np.diff(scored.hyperkalemia_1y).max() < 1e-12
    assert scored.tenth.is_monotonic_decreasing
    assert scored.note.str.contains("no potassium result").equals(members.potassium_tested == "no")
    assert set(scored.contributor_1[members.potassium_band == "over 5.0"]) == {"Highest potassium: over 5.0"}

    values = [f"--set={name}={members[name].iloc[0]}" for name in (each.name for each in plan[2].model.inputs)]
    one = json.loads(cli("predict", "--model", model, *values, "--json").out)
    assert one == scored.drop(columns="rank").iloc[0].to_dict() | {
        "hyperkalemia_1y": pytest.approx(scored.hyperkalemia_1y.iloc[0])
    }

    assert cli(*claims, 2017, "--out", folder / "later.csv").code == 0
    assert (
        cli(
            "evaluate",
            folder / "later.csv",
            "--model",
            model,
            "--by",
            "potassium_tested",
            "--exact",
            "--out",
            folder / "test",
        ).code
        == 0
    )
    metrics = pd.read_csv(folder / "test" / "metrics.csv").set_index(["group", "metric"])
    later = pd.read_csv(folder / "later.csv")
    risks = plan[2].model.predict(later).hyperkalemia_1y
    assert metrics.estimate["all", "auc"] == pytest.approx(roc_auc_score(later.hyperkalemia, risks), abs=1e-5)
    assert metrics.lower["all", "oe_ratio"] < 1 < metrics.upper["all", "oe_ratio"]
    assert ("potassium_tested: no", "auc") in metrics.index


def test_the_command(small_plan, cli, tmp_path):
    result = cli(
        "hyperkalemia",
        small_plan[1],
        "--baseline-year",
        2016,
        "--person-columns",
        "Region",
        "--exact",
        "--out",
        tmp_path / "r",
    )
    assert result.code == 0
    assert "SIMULATED members" in result.out
    assert "of 49 predictors" in result.out
    assert "not to leave the enclave" in result.out
    assert (tmp_path / "r" / "NOT-TO-LEAVE-THE-ENCLAVE.txt").exists()
    assert "exact" not in nephrisk.load_model(tmp_path / "r").origin.settings
    result = cli("hyperkalemia", small_plan[1], "--baseline-year", 2017, "--out", tmp_path / "late")
    assert (result.code, "must cover both 2017 and 2018" in result.err) == (2, True)
    assert not (tmp_path / "late").exists()
