"""Against R's answers: survival 3.8, riskRegression 2026.3, and the forests of comprisk and randomForestSRC."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from support import TIED

import nephrisk

LIBRARY = TIED / "library.toml"


@pytest.fixture(scope="module")
def leicester(shared):
    return pd.read_csv(shared / "data" / "leicester" / "cohort.csv").query("15 <= egfr < 45")


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("source", ["tied", "leicester"])
def test_cox_risks_match_r(request, source, position, tmp_path):
    if source == "tied":
        cohort, answers = pd.read_csv(TIED / "cohort.csv"), TIED
    else:
        cohort, answers = request.getfixturevalue("leicester"), request.getfixturevalue("shared") / "reference" / source
    text = "[[cox]]" + LIBRARY.read_text().split("[[cox]]")[position + 1]
    (tmp_path / "one.toml").write_text(text)
    expected = pd.read_csv(answers / f"risks_{tomllib.loads(text)['cox'][0]['name']}.csv").drop(columns="id")
    found = nephrisk.train(cohort, library=tmp_path / "one.toml", splits=1).model.predict(cohort)
    assert np.abs(found[list(expected)].to_numpy() - expected.to_numpy()).max() < 1e-6


def test_the_leaderboard_matches_r_s_leave_one_out_bootstrap(leicester):
    board = nephrisk.train(leicester, library=LIBRARY, splits=200, race=False).leaderboard
    found = board.query("outcome == 'kidney_failure'").set_index("learner").mean_brier.to_dict()
    assert found == pytest.approx({"linear": 0.015195, "splines": 0.015149, "strata": 0.015214}, abs=3e-5)
    assert board.query("selected")[["outcome", "learner"]].to_numpy().tolist() == [
        ["kidney_failure", "splines"],
        ["death_before_kidney_failure", "splines"],
    ]


def test_the_forest_is_no_worse_than_its_peers(leicester):
    X = leicester[["age", "sex", "egfr"]].assign(log_acr=np.log(leicester.acr_mg_g))
    y, risks = leicester[["time_years", "status"]], np.empty((len(X), 5))
    for fold in range(5):
        test = (leicester.id % 5 == fold).to_numpy()
        risks[test] = nephrisk.CompetingRisksForest(min_leaf=15).fit(X[~test], y[~test]).predict(X[test])
    assert nephrisk.brier_score(y.time_years, y.status, risks, range(1, 6)).mean() <= 0.0156


@pytest.mark.slow
def test_the_default_super_learner_beats_the_kfre_when_chosen_within_each_fold(leicester, tmp_path):
    folds = [leicester.id % 5 == fold for fold in range(5)]
    risks = pd.concat([nephrisk.train(leicester[~fold]).model.predict(leicester[fold]) for fold in folds])
    risks.to_csv(tmp_path / "ours.csv", index=False)
    kfres = ["kfre-original", "kfre-non-north-american", "kfre-uk"]
    metrics = nephrisk.evaluate(leicester, models=kfres, risks=[tmp_path / "ours.csv"]).metrics
    rows = metrics.query("outcome == 'kidney_failure' and horizon == 5 and group == 'all' and metric == 'ipa'")
    ipa = rows.set_index("model").estimate
    assert ipa["ours"] >= 0.27
    assert ipa[kfres].tolist() == pytest.approx([0.141, 0.190, 0.232], abs=5e-4)
