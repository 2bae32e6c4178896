"""Training on the paper-scale cohort: `make benchmark` installs the peers and runs this. It needs two idle cores."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import splits
from benchmarks.measuring import nephrisk, paper_scale
from nephrisk.clinical.predictors import predictor_columns
from nephrisk.stats.superlearner.race import Race
from nephrisk.stats.superlearner.run import SelectionRun
from nephrisk.stats.superlearner.runners import open_runner
from nephrisk.studies.prognosis.learning import Plan, training_data_of
from nephrisk.studies.prognosis.training import in_canonical_order
from nephrisk.tables import read_cohort

PEOPLE = 51_496
MAN = ("--age", 80, "--sex", "male", "--egfr", 30, "--acr", "100 mg/g", "--diabetes", "no", "--cvd", "no")


def racing(cohort_file):
    """CPU seconds of 500 splits, raced and in full. The fits to everyone are counted once in each."""
    cohort = in_canonical_order(read_cohort(cohort_file, predictor_columns(6)))
    data = training_data_of(cohort, Plan(np.arange(1.0, 6)))
    tasks, learners = range(len(data.tasks)), range(len(data.learners))
    marks = [time.process_time()]
    with open_runner(data) as runner:
        for task in tasks:
            for learner in learners:
                data.fitter(task, learner)
        marks.append(time.process_time())
        for count, raced in ((10, False), (500, True)):
            for task in tasks:
                Race(SelectionRun(runner, task), count, raced).run()
            marks.append(time.process_time())
    once, ten, raced = np.diff(marks)
    raced, full = once + raced, once + 50 * ten
    yield (
        "Racing, against --no-race (CPU seconds)",
        raced,
        full,
        full / raced,
        f"{len(learners)} learners, two outcomes",
    )


def commands(cohort_file):
    folder = cohort_file.parent

    def train(file, jobs):
        return nephrisk("train", file, "--predictors", 6, "--jobs", jobs, "--out", folder / "out", "--force")

    one, two = train(cohort_file, 1), train(cohort_file, 2)
    yield "train, two cores against one (seconds)", two.seconds, one.seconds, one.seconds / two.seconds, "whole command"
    predict = statistics.median(nephrisk("predict", "--model", folder / "out", *MAN).seconds for _ in range(5))
    print(f"Predicting one patient with that Model: {predict:.2f} seconds.")
    large = train(paper_scale(10 * PEOPLE, folder / "large.csv"), 2)
    yield (
        "train, ten times the people (seconds)",
        large.seconds,
        two.seconds,
        large.seconds / two.seconds,
        "at most 13x",
    )
    yield (
        "train, ten times the people (GB)",
        large.gigabytes,
        two.gigabytes,
        large.gigabytes / two.gigabytes,
        "at most 10x",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        simulated = paper_scale(PEOPLE, Path(scratch) / "cohort.csv")
        print(f"{f'{PEOPLE:,} simulated people':42} {'nephrisk':>10} {'against':>10} {'ratio':>10}")
        for part in (splits.compare, racing, commands):
            splits.show(part(simulated))
