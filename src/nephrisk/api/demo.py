"""`nephrisk demo`"""

import logging
from typing import Annotated, Any

from nephrisk.api.cohort import cohort
from nephrisk.api.options import Exact, Force, MinCount, Option, Seed, documented
from nephrisk.api.simulate import simulate_records
from nephrisk.api.train import Training, train, write_training
from nephrisk.api.web import calculator
from nephrisk.api.worklist import worklist
from nephrisk.arguments import Location, whole_number
from nephrisk.progress import Progress, silent

log = logging.getLogger(__name__)

PEOPLE = 12_000
SPLITS, LANDMARK_SPLITS = 50, 20
PLACE = "simulated records"


@documented
def demo(
    out: Annotated[Location, Option("DIR", "The folder to write the results in.")],
    *,
    seed: Seed = 0,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
) -> Training:
    """Simulate health records, and run the main commands on them.

    `out` gets the records, a cohort, a model with its report and calculator, a landmark model in `dynamic`, and that
    model's `worklist`.

    Returns:
        The first model's `Training`.
    """
    from nephrisk.tables import output_folder

    whole_number(min_count, "--min-count")  # before the long work
    shared: dict[str, Any] = {"exact": exact, "min_count": min_count, "progress": progress}
    with output_folder(out, force=force) as folder:
        log.info("1. Simulating the health records of %s people.", f"{PEOPLE:,}")
        simulate_records(PEOPLE, seed, folder / "records")
        log.info("2. Building the cohort.")
        cohort(folder / "records", folder / "cohort.csv", **shared)
        log.info("3. Training and testing the super learner. The first run also compiles it.")
        training = train(folder / "cohort.csv", splits=SPLITS, place=PLACE, seed=seed, **shared)
        write_training(folder, training)
        calculator(training.model, folder / "calculator.html")
        log.info("4. Training a model for any day, on a row for each person and year.")
        cohort(folder / "records", folder / "landmarks.csv", study="dynamic", **shared)
        quick: dict[str, Any] = {"predictors": 6, "library": "quick", "splits": LANDMARK_SPLITS}
        dynamic = train(folder / "landmarks.csv", folder / "dynamic", place=PLACE, seed=seed, **quick, **shared)
        log.info("5. Listing who needs what.")
        worklist(folder / "records", dynamic.model, folder / "worklist", **shared)
    return training
