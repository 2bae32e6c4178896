"""`nephrisk demo`"""

import logging
from typing import Annotated

from nephrisk.api.cohort import cohort
from nephrisk.api.options import OUT_FOLDER, Exact, Force, MinCount, Seed
from nephrisk.api.simulate import simulate_records
from nephrisk.api.train import Training, train, write_training
from nephrisk.api.web import calculator
from nephrisk.arguments import Location, whole_number
from nephrisk.progress import Progress, silent

log = logging.getLogger(__name__)

PEOPLE = 12_000
SPLITS = 100


def demo(
    out: Annotated[Location, OUT_FOLDER],
    *,
    seed: Seed = 0,
    exact: Exact = False,
    min_count: MinCount = 5,
    force: Force = False,
    progress: Progress = silent,
) -> Training:
    """The main job on simulated data. `out` gets the records, the cohort, the model, its report and calculator."""
    from nephrisk.tables import output_folder

    whole_number(min_count, "--min-count")  # before the long work
    with output_folder(out, force=force) as folder:
        log.info("1. Simulating the health records of %s people.", f"{PEOPLE:,}")
        simulate_records(PEOPLE, seed, folder / "records")
        log.info("2. Building the cohort.")
        cohort(folder / "records", folder / "cohort.csv", exact=exact, min_count=min_count, progress=progress)
        log.info("3. Training and testing the super learner. The first run also compiles it.")
        training = train(
            folder / "cohort.csv",
            splits=SPLITS,
            place="simulated records",
            seed=seed,
            exact=exact,
            min_count=min_count,
            progress=progress,
        )
        write_training(folder, training)
        calculator(training.model, folder / "calculator.html")
    return training
