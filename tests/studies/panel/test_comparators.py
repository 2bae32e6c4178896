import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import nephrisk
from nephrisk.studies.panel.findings import comparisons
from nephrisk.studies.panel.people import shuffled
from nephrisk.tables import read_table


@pytest.fixture(scope="module")
def compared(study, _trial):
    """No one is censored, so each C-statistic is a plain AUC."""
    trial = _trial.query("primary == 1 or primary_time_years >= 2").reset_index(drop=True)
    trial = trial.assign(event=(trial.primary == 1) & (trial.primary_time_years <= 2), wellness=-trial.igfbp7)
    options = {"clinical": "age", "biomarkers": "acr_mg_g,igfbp7", "comparators": "wellness,kfre-uk", "horizon": 2}
    order = np.split(shuffled(read_table(trial), 0), [round(0.6 * len(trial))])
    panel = study(trial, **options)
    c_statistics = panel.frames["c_statistics"].query("sample == 'held out'").set_index("model").estimate
    return panel, c_statistics, trial.iloc[order[0]], trial.iloc[order[1]]


def test_the_clinical_model_has_egfr_and_acr_wherever_they_are_named(compared):
    panel, c_statistics, training, held = compared

    def columns(rows):
        return np.column_stack([rows.age, rows.egfr, np.log(rows.acr_mg_g)])

    plain = LogisticRegression(C=1e6, max_iter=500).fit(columns(training), training.event)
    area = roc_auc_score(held.event, plain.decision_function(columns(held)))
    assert c_statistics["Clinical variables alone"] == pytest.approx(area, abs=0.003)
    assert "The clinical variables are eGFR, ACR and Age" in panel.comparators


def test_an_existing_score_is_a_column_either_way_up_or_a_model(compared):
    panel, c_statistics, _, held = compared
    assert c_statistics["Existing score: wellness"] == pytest.approx(roc_auc_score(held.event, held.igfbp7))
    assert "A lower wellness counts as a higher risk" in panel.comparators
    kfre = nephrisk.predict(held, "kfre-uk").kidney_failure_2y.dropna()
    assert 0 < len(kfre) < len(held)
    assert c_statistics["Existing score: kfre-uk"] == pytest.approx(roc_auc_score(held.event[kfre.index], kfre))


def test_the_verdict_follows_the_table(compared):
    panel = compared[0]
    p_values = panel.frames["c_statistics"].query("sample == 'held out'").set_index("model").p_value
    assert p_values["ACR alone"] < 0.05 < p_values["Plain Cox model"]
    (verdict,) = comparisons(panel)
    better, others = verdict.split(", but not clearly better than ")
    assert "clearly better than ACR alone" in better
    assert "the plain Cox model" in others
