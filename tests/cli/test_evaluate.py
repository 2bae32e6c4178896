import csv

import numpy as np
import pandas as pd
import pytest
from support import TIED

import nephrisk


def test_evaluate_writes_a_folder_in_which_users_text_stays_text(cli, tmp_path):
    cohort = pd.read_csv(TIED / "cohort.csv").rename(columns={"egfr": "kidney"})
    cohort.assign(unit=np.tile(["=1+1", "<script>x</script>"], 750)).to_csv(tmp_path / "cohort.csv", index=False)
    arguments = ["evaluate", tmp_path / "cohort.csv", "--model", "kfre-uk", "--risks", TIED / "risks_linear.csv"]
    arguments += ["--by", "unit", "--horizons", "5", "--column", "egfr=kidney", "--out", tmp_path / "out"]
    run = cli(*arguments)
    assert run.code == 0, run.err
    assert "      5  risks_linear     0.042     22.2%     0.861" in run.out
    header = (tmp_path / "out" / "metrics.csv").read_text().splitlines()[0]
    assert header == "model,outcome,horizon,group,metric,estimate,lower,upper,se,note"
    cells = {
        c for file in (tmp_path / "out").glob("*.csv") for row in csv.reader(file.read_text().splitlines()) for c in row
    }
    assert {"unit: =1+1", "'=1+1"} <= cells
    assert not {cell for cell in cells if cell.startswith("=") or cell.lower() in ("nan", "<na>", "inf")}
    assert "<script>x" not in (tmp_path / "out" / "report.html").read_text()
    again = cli(*arguments)
    assert (again.code, "--force" in again.err) == (2, True)


@pytest.mark.slow
def test_recalibrate_writes_a_model_that_fits_the_cohort(cli, tmp_path):
    run = cli("recalibrate", TIED / "cohort.csv", "--model", "kfre-original", "--out", tmp_path / "local")
    assert run.code == 0, run.err
    assert "For kidney failure, recalibrating" in run.out
    assert {"report.html", "gain.csv", "coefficients.csv"} <= {file.name for file in (tmp_path / "local").iterdir()}
    risks = nephrisk.load_model(tmp_path / "local").predict(TIED / "cohort.csv")
    observed = pd.read_csv(TIED / "aalen_johansen.csv").kidney_failure.iloc[-1]
    assert 0.8 < observed / risks.kidney_failure_5y.mean() < 1.25


@pytest.mark.slow
def test_the_screen_names_every_failure_that_the_report_does(cli, tmp_path):
    backward = pd.read_csv(TIED / "risks_linear.csv")
    backward.assign(id=backward.id.to_numpy()[::-1]).to_csv(tmp_path / "risks.csv", index=False)
    run = cli("evaluate", TIED / "cohort.csv", "--risks", tmp_path / "risks.csv", "--out", tmp_path / "out")
    assert "The risk of kidney failure is less accurate than giving everyone the average risk." in run.out
