"""A Model of one simulated region's landmarks, tested on another region's current patients on one day."""

import argparse
import logging
import tempfile
from pathlib import Path

import pandas as pd

import nephrisk

DAY, LAST_DAY = "2019-12-31", "2025-06-30"  # the day of the test, and records enough to follow it for five years
KFRES = ["kfre-original", "kfre-non-north-american", "kfre-uk", "kfre6-original", "kfre6-non-north-american"]
KFRE8S = ["kfre8-original", "kfre8-non-north-american"]


def tables(people, folder):
    """The first region's entry cohort and landmarks, and the second's current patients."""
    here, there = Path(folder) / "here", Path(folder) / "there"
    nephrisk.simulate_records(people, seed=1, out=here, format="parquet")
    nephrisk.simulate_records(people, seed=2, out=there, format="parquet", last_day=LAST_DAY)
    return (
        nephrisk.cohort(here).table,
        nephrisk.cohort(here, study="dynamic").table,
        nephrisk.cohort(there, study="dynamic", as_of=DAY).table,
    )


def kidney_failure(frame, query):
    return frame.query(f"outcome == 'kidney_failure' and {query}")


def compare(title, patients, models):
    """On those whom all of the models score."""
    tested = nephrisk.evaluate(patients, models, horizons=(2, 5))
    ipa = kidney_failure(tested.metrics, "group == 'all' and metric == 'ipa'").set_index(["horizon", "model"])
    lead = kidney_failure(tested.contrasts, "group == 'all' and metric == 'ipa' and model == 'landmarks'")
    lead = lead.set_index(["horizon", "reference"]).rename_axis(ipa.index.names)[["estimate", "lower", "upper"]]
    table = ipa[["estimate"]].rename(columns={"estimate": "ipa"}).join(lead.rename(columns={"estimate": "lead"}))
    print(f"\nIPA in %, and the landmark Model's lead, in {tested.people:,} people {title}")
    print((100 * table).round(1).to_string(na_rep=""))
    return tested


def test(patients, ours, entry):
    scored = ours.predict(patients).kidney_failure_5y.notna()
    print(f"The landmark Model scores {scored.sum():,} of {len(patients):,} current patients.")
    everyone = compare("in all", patients, [ours])
    narrow = compare("whom the entry Model's ranges cover", patients, [ours, entry, *KFRES])
    compare("whom the KFREs score", patients, [ours, *KFRES])
    compare("with the eight-variable KFRE's blood tests", patients, [ours, *KFRE8S])
    checks = [
        kidney_failure(everyone.checks, "group in ('all', 'stage: G5', 'acr_mg_g: missing')"),
        kidney_failure(narrow.checks, "group == 'all' and model == 'landmarks'").assign(group="entry Model's ranges"),
    ]
    columns = ["group", "horizon", "people", "events", "oe_ratio"]
    print(f"\nObserved over expected\n{pd.concat(checks)[columns].round(2).to_string(index=False)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=60_000, help="in each region")
    parser.add_argument("--splits", type=int, default=50)
    options = parser.parse_args()
    logging.getLogger("nephrisk").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        entrants, landmarks, patients = tables(options.people, folder)
    entry = nephrisk.train(entrants, predictors=6, splits=options.splits).model
    ours = nephrisk.train(landmarks, predictors="history", splits=options.splits).model
    print(f"Trained on {landmarks.id.nunique():,} people with {len(landmarks):,} rows.")
    print(*(f"{part.outcomes[0]}: {part.learner}" for part in ours.parts), sep="\n")
    test(patients, ours.replace(name="landmarks"), entry.replace(name="entry"))


if __name__ == "__main__":
    main()
