"""Whether `monitor` catches drift and stays quiet without it, whether updating mends it, and whether forecasts hold.

python -m benchmarks.monitoring [--regions 40] [--keep DIR] [--halved]

One Model, trained on a region of its own, serves every region. Each has about 20,000 current patients and is simulated
once. It is steady to the end of 2021, which tests forecasts made in 2016 and false alarms in 2021. From 2022 deaths are
up 40% and kidney failures halved, and each change must be caught in that year by its own outcome's overall check. The
Model is then recalibrated on 2022, and monitored in 2023. Its records are read once, and `monitor`'s checks are run on
that table. The simulation has a registry of dialysis, so no event is known only from later records.

The simulation averts half of the kidney failures by letting those kidneys rally. That lowers the hazard by more than
half, and further in the second year. So --halved instead halves the hazard exactly, in the steady years 2020 and 2021.
"""

import argparse
import logging
import tempfile
import time
from datetime import date
from pathlib import Path

import pandas as pd

import nephrisk
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, EGFR_TESTS, lab_test
from nephrisk.cohorts.building import CohortPlan, build_cohort, read_for_cohort
from nephrisk.evaluation.checks import FAILURES
from nephrisk.model.narrowing import with_outcomes
from nephrisk.progress import silent
from nephrisk.records.reading import open_records
from nephrisk.studies.monitoring.checks import Followed
from nephrisk.studies.monitoring.months import Span
from nephrisk.studies.monitoring.study import recent_checks
from nephrisk.studies.worklist.forecast import forecast
from nephrisk.tables import read_table

PEOPLE = 48_000  # by the end of 2019
SHIFT = {"shift_from": "2022-01-01", "death_factor": 1.4, "kidney_failure_factor": 0.5, "last_day": "2023-12-31"}
PLANS = {
    "landmarks": CohortPlan("dynamic", entry_start=date(2016, 1, 1), study_end=date(2023, 12, 31)),
    "2016": CohortPlan("dynamic", as_of=date(2016, 12, 31)),
    "2022": CohortPlan("dynamic", as_of=date(2022, 12, 31)),
}


def built(records, plans, first_day):
    """Without the rows that can't bear on these tables: other blood tests, and those of people who had died."""
    labs, persons = records["labs"], records["persons"]
    wanted = [
        each for each in labs.test.unique() if getattr(lab_test(each), "name", "") in EGFR_TESTS + ALBUMINURIA_TESTS
    ]
    alive = persons.person_id[(persons.death_date >= first_day).fillna(True)]
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (records | {"labs": labs[labs.test.isin(wanted)]}).items():
            table[table.person_id.isin(alive)].to_parquet(Path(folder) / f"{name}.parquet")
        with open_records(folder) as opened:
            kidney = read_for_cohort(opened, (), silent)
            histories = list(kidney.histories())
            kidney.histories = lambda: iter(histories)
            return {name: build_cohort(kidney, plan).table for name, plan in plans.items()}


def region_tables(seed, folder):
    paths = {name: folder / f"{seed}-{name}.parquet" for name in PLANS}
    if not all(path.exists() for path in paths.values()):
        for name, table in built(nephrisk.simulate_records(PEOPLE, seed, **SHIFT), PLANS, date(2016, 1, 1)).items():
            table.to_parquet(paths[name])
    return {name: pd.read_parquet(path) for name, path in paths.items()}


def trained(folder):
    if not (path := folder / "model.nephrisk").exists():
        plans = {"": CohortPlan("dynamic", entry_start=date(2010, 1, 1))}
        (table,) = built(nephrisk.simulate_records(PEOPLE, 0), plans, date(2010, 1, 1)).values()
        nephrisk.train(table, predictors="history", splits=5, jobs=1).model.save(path)
    return nephrisk.load_model(path)


def cut(table, day):
    left = (pd.Timestamp(day) - pd.to_datetime(table.landmark_date)).dt.days / 365.25
    for time_column, status in (("time_years", "status"), ("death_time_years", "death")):
        ended = table[time_column] <= left + 1e-9
        table = table.assign(**{time_column: table[time_column].where(ended, left), status: table[status] * ended})
    return table[left >= 0]


def look(name, model, table, year):
    """What `monitor` finds at the end of a year."""
    span = Span(date(year, 1, 1), date(year, 12, 31))
    table = table[table.landmark_date.between(date(year - 6, 12, 30), span.last)]  # the others have no time in it
    checks = recent_checks(Followed.of(model, read_table(table), ()), dict.fromkeys(model.outcomes, span))
    failed, overall = checks[checks.result.isin(FAILURES)], checks[checks.group == "all"].set_index("outcome")
    found = {f"{name}: alarm": len(failed) > 0, f"{name}: failed": "; ".join(failed.outcome + " " + failed.group)}
    for outcome, check in overall.iterrows():
        found |= {f"{name}: {outcome} ratio": check.oe_ratio, f"{name}: {outcome} fails": check.result in FAILURES}
    return found


def forecasts(name, model, patients, years):
    """The truth is the number whose kidneys fail in the region. Some leave it first."""
    found = {f"{name}: patients": len(patients)}
    for each in forecast(model.predict(patients), model).query("horizon <= @years").itertuples():
        true, key = ((patients.status == 1) & (patients.time_years <= each.horizon)).sum(), f"{name}, {each.horizon} y"
        found |= {f"{key}: holds": each.lower <= true <= each.upper, f"{key}: ratio": true / each.expected}
        found[f"{key}: half width"] = (each.upper - each.lower) / 2 / each.expected
    return found


def halved(tables, model):
    """From 2020, half of the kidney failures become censoring, which halves the hazard exactly."""
    table = tables["landmarks"]
    days = pd.to_datetime(table.landmark_date) + pd.to_timedelta((table.time_years * 365.25).round(), "D")
    spared = (table.status == 1) & (days >= "2020") & (pd.util.hash_array(table.id.to_numpy()) % 2 == 0)
    spared &= (table.death == 0) | (table.time_years < table.death_time_years)
    thinned = cut(table.assign(status=table.status.mask(spared, 0)), "2021-12-31")
    only = {"outcomes": "kidney_failure", "horizons": [1, 2, 3, 4]}  # by 2020, no row has reached 5 years
    updated = nephrisk.recalibrate(cut(thinned, "2020-12-31"), model, since="2020-01-01", **only).model
    return {
        **look("halved", with_outcomes(model, ["kidney_failure"]), thinned, 2020),
        **look("halved and updated", updated, thinned, 2021),
    }


def region(tables, model):
    landmarks = tables["landmarks"]
    updated = nephrisk.recalibrate(cut(landmarks, "2022-12-31"), model, since="2022-01-01").model
    return {
        **look("steady", model, landmarks, 2021),
        **look("shifted", model, landmarks, 2022),
        **look("updated", updated, landmarks, 2023),
        **forecasts("forecast", model, tables["2016"], 5),
        **forecasts("updated forecast", updated, tables["2022"], 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regions", type=int, default=40)
    parser.add_argument("--keep", type=Path, help="Keep the Model and the tables here, for the next run to use.")
    parser.add_argument("--halved", action="store_true")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        model, test = trained(folder), halved if options.halved else region
        rows = pd.DataFrame(test(region_tables(seed, folder), model) for seed in range(1, options.regions + 1))
        rows.to_csv(folder / "regions.csv", index=False)
    for name, column in rows.select_dtypes(["bool", "number"]).items():
        spread = f"mean {column.mean():.3f}, from {column.min():.3f} to {column.max():.3f}"
        print(f"{name:40} {f'{column.sum()} of {len(column)}' if column.dtype == bool else spread}")
    print(f"{time.process_time() / 60:.1f} CPU minutes")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
