"""One split on one thread, beside riskRegression, comprisk and randomForestSRC. Times are CPU seconds."""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.measuring import RSCRIPT, paper_scale, run
from nephrisk import brier_score
from nephrisk.clinical.predictors import predictor_columns
from nephrisk.stats.person_index import PersonIndex
from nephrisk.stats.superlearner.race import score_splits
from nephrisk.stats.superlearner.splits import split
from nephrisk.stats.survival.cox import CoxLearner
from nephrisk.stats.survival.forest import ForestLearner
from nephrisk.stats.survival.task import PredictionTask
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.studies.prognosis.predictors import design_of
from nephrisk.studies.prognosis.training import in_canonical_order
from nephrisk.tables import read_cohort

PEERS = Path(__file__).parent / "peers"
COMPRISK_PYTHON = os.environ.get("NEPHRISK_COMPRISK_PYTHON", sys.executable)
HORIZONS = np.arange(1.0, 6)
COX = CoxLearner(
    name="nine terms", splines={"age": 3, "egfr": 3, "log_acr": 3}, interactions=(("age", "egfr"), ("egfr", "log_acr"))
)
FOREST = ForestLearner(name="forest", trees=100, min_leaf=15, features_per_split=2)
FOREST_SPLITS = 10


def ours(cohort, learner, targets, splits):
    """The training data, and a split's seconds, with its share of the set-up and of the fit to everyone."""
    for count in (1, splits):  # the first pass loads the compiled code
        start = time.process_time()
        data = TrainingData(
            design_of(cohort), [PredictionTask(cohort.outcomes["kidney_failure"], HORIZONS, targets)], [learner]
        )
        assert not score_splits(data, 0, 0, 0, 0, count).failure
    return data, (time.process_time() - start) / splits


def compare(cohort_file):
    """Rows of the work, our figure, the peer's, their ratio, and a remark."""
    cohort = in_canonical_order(read_cohort(cohort_file, predictor_columns(4)))
    follow_up, drawn = (
        cohort.outcomes["kidney_failure"],
        [split(PersonIndex(len(cohort)), 0, k) for k in range(FOREST_SPLITS)],
    )

    def brier(risks, cause=1):
        people = [follow_up[each.left_out] for each in drawn[: len(risks)]]
        return np.mean(
            [brier_score(p.time, p.status, r[cause - 1].T, HORIZONS, cause) for p, r in zip(people, risks, strict=True)]
        )

    with threadpool_limits(1):
        cox, cox_seconds = ours(cohort, COX, 1, 500)
        # The peers' forests predict both causes, so this one does too.
        forest, forest_seconds = ours(cohort, FOREST, 2, FOREST_SPLITS)
    table = {name: cox.design.columns[name] for name in cox.design.predictors}
    table |= {f"term{j}": cox.design.columns[name] for j, name in enumerate(COX.terms(cox.design))}
    table |= {f"train{k}": each.train.astype(int) for k, each in enumerate(drawn)}
    shared, saved = cohort_file.with_name("terms.csv"), cohort_file.with_name("risks.npy")
    pd.DataFrame(table).assign(time_years=follow_up.time, status=follow_up.status).to_csv(shared, index=False)

    r_seconds, r_brier = run(RSCRIPT, PEERS / "split.R", shared, "cox").numbers
    remark = f"Brier {brier([cox.fitter(0, 0).risks(*drawn[0])]):.6f} and {r_brier:.6f}"
    yield "Cox split, riskRegression", cox_seconds, r_seconds, r_seconds / cox_seconds, remark

    (seconds,) = run(COMPRISK_PYTHON, PEERS / "comprisk_split.py", shared, saved).numbers
    sides = [forest.fitter(0, 0).risks(*each) for each in drawn], np.load(saved)
    remark = "Brier {:.6f} and {:.6f}; for death, {:.5f} and {:.5f}".format(
        *(brier(s, k) for k in (1, 2) for s in sides)
    )
    yield "Forest split, comprisk", forest_seconds, seconds, seconds / forest_seconds, remark

    seconds, _ = run(RSCRIPT, PEERS / "split.R", shared, "forest").numbers
    yield "Forest split, randomForestSRC", forest_seconds, seconds, seconds / forest_seconds, "from 1 and 4 trees"


def show(rows):
    for work, own, peer, ratio, remark in rows:
        print(f"{work:42} {own:10.4g} {peer:10.4g} {ratio:9.2f}x  {remark}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        show(compare(paper_scale(51_496, Path(folder) / "cohort.csv")))
