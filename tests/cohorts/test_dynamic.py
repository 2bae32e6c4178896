"""Who has a row on which day, and what it holds. Days count from the first landmark allowed; the last is day 3000."""

import math
import random
from dataclasses import replace

import pandas as pd
import pytest
from patients import DAY_0, PERIOD, Patient, diagnosis, egfr, lab, matches, on, plain, procedure, visit

import nephrisk
from nephrisk.tables import read_cohort

RUN = egfr({0: 40, 100: 38})


def low(*records, **details):
    """Someone whose landmarks are days 100, 465, 830, 1196 and so on. The first eGFRs serve for two of them."""
    return Patient([*RUN, *records], **details)


DAYS = {
    "an eGFR serves for 365 days": (low(), [100, 465]),
    "but not for 366": (low(*egfr({464: 38})), [100, 465]),
    "a later one serves the next": (low(*egfr({465: 38})), [100, 465, 830]),
    "a year is 365.25 days": (low(*egfr({1100: 38})), [100, 465, 1196]),
    "90 days below 45": (Patient(egfr({0: 40, 90: 38})), []),
    "stage G5 from the start": (Patient(egfr({0: 12, 100: 11})), [100, 465]),
    "ill before the records' third year": (Patient(egfr({-700: 40, -600: 38, 100: 38})), [130]),
    "two years into their own records": (low(started=-265), [465]),
    "a day short of that": (low(started=-264), []),
    "a recovery to >59": (low(*egfr({400: ">59"})), [100]),
    "a recovery to 59.9": (low(*egfr({400: 59.9})), [100, 465]),
    "a recovery to 60": (low(*egfr({400: 60})), [100]),
    "died the day after": (low(died=466), [100, 465]),
    "died on the day": (low(died=465), [100]),
    "left on the day": (low(left=465), [100, 465]),
    "left the day before": (low(left=464), [100]),
    "a transplant the day after": (low(procedure(466, "50360")), [100, 465]),
    "a transplant on the day": (low(procedure(465, "50360")), [100]),
    "dialysis 90 days before": (low(procedure(375, "90935")), [100]),
    "dialysis 91 days before": (low(procedure(374, "90935")), [100, 465]),
    "91 days below 10": (low(*egfr({200: 9, 291: 9})), [100]),
    "a fall of 35%": (low(*egfr({400: 40, 450: 26})), [100]),
    "a fall of less": (low(*egfr({400: 40, 450: 26.1})), [100, 465]),
    "much worse in hospital since": (low(lab("egfr", 460, 20, setting="inpatient")), [100]),
    "urine tests that disagree": (low(lab("acr", 200, 30), lab("dipstick", 300, "3+")), [100]),
    "an unreadable latest eGFR": (low(lab("egfr", 400, "lost")), [100]),
    "on the study's last day": (Patient(egfr({2900: 40, 3000: 40})), [3000]),
}
STAYS = [visit(99, 99), visit(101, 104), visit(103, 104), visit(105, 106), visit(465, 470)]
ON_DAY_465 = {
    "no urine test": (low(), {"age": 25_465 / 365.25, "egfr": 38, "years_since_index": 1, "admissions": 0}),
    "outcomes run from the landmark": (
        low(procedure(600, "50360"), died=700),
        {"status": 1, "time_years": 135 / 365.25, "death": 1, "death_time_years": 235 / 365.25},
    ),
    "diseases so far": (low(diagnosis(465, "I50.9"), diagnosis(466, "I10")), {"cvd": 1, "hypertension": 0}),
    # The weights are 1/2^(100/365.25) = 0.82715 and 1, and the results are 0.27379 years apart.
    "mean and slope": (low(), {"egfr_mean": 38.90540, "egfr_slope": -0.23975}),
    "the mean of ACRs alone": (
        low(lab("acr", 100, 100), lab("pcr", 200, 300), lab("acr", 465, 400), lab("acr", 466, 9)),
        {"acr_mg_g": 400, "log_acr_mean": (0.50024 * math.log(100) + math.log(400)) / 1.50024},
    ),
    "stays that follow on are one": (low(*STAYS, visit(300, None, "emergency")), {"admissions": 2}),
    "blood tests of the last year": (
        low(lab("albumin", 100, 35, "g/L"), lab("hemoglobin", 300, 11), lab("hemoglobin", 400, 8, setting="inpatient")),
        {"albumin_g_dl": 3.5, "hemoglobin_g_dl": 11},
    ),
}
PEOPLE = {name: patient for name, (patient, _) in (DAYS | ON_DAY_465).items()}
PEOPLE |= {"turns 120": low(born=-43_500), "an eGFR under 1": low(*(lab("creatinine", day, 40) for day in (380, 464)))}


def build(records, **options):
    cohort = nephrisk.cohort(**records, study="dynamic", max_unusable=0.5, **options)
    days = [(day - DAY_0).days for day in cohort.table["landmark_date"]]
    return replace(cohort, table=cohort.table.assign(day=days))


@pytest.fixture(scope="module")
def built(engine):
    return build(engine.load(plain(PEOPLE)), **PERIOD)


@pytest.mark.parametrize("name", DAYS)
def test_landmarks(built, name):
    assert list(built.table.query("id == @name")["day"]) == DAYS[name][1]


@pytest.mark.parametrize("name", ON_DAY_465)
def test_a_row(built, name):
    (row,) = built.table.query("id == @name and day == 465").to_dict("records")
    assert matches(row, ON_DAY_465[name][1], rel=1e-4), row


def test_what_is_not_known_is_blank_or_absent(built):
    rows = built.table.query("id == 'no urine test'")
    assert rows[["acr_mg_g", "acr_source", "log_acr_mean", "albumin_g_dl"]].isna().all(axis=None)
    assert "calcium_mg_dl" not in rows
    assert set(rows["study"]) == {"dynamic"}


def test_a_row_with_an_impossible_value_does_not_stop_training(built):
    assert read_cohort(built.table, ["age", "egfr"]).left_out == {"age": 1, "egfr": 1}


def test_the_flow_counts_people_and_the_account_their_days(built):
    assert list(built.flow["remaining"].iloc[[0, -1]]) == [len(PEOPLE), built.table["id"].nunique()]
    days = built.account.query("table == 'days on which a row was sought'").set_index("reason")["rows"]
    assert days["a row of the table"] == len(built.table)
    assert days[days.index.str.startswith("risk held back")].item() == 4


@pytest.mark.slow
def test_one_days_rows_are_that_days_landmarks(duck):
    records = duck.load(plain(PEOPLE))
    landmarks = build(records, **PERIOD).table.query("day == 465").set_index("id")
    one_day = build(records, as_of=on(465), study_end=PERIOD["study_end"]).table.set_index("id")
    assert set(one_day.index) - set(landmarks.index) == {"a day short of that", "ill before the records' third year"}
    pd.testing.assert_frame_equal(one_day.loc[landmarks.index], landmarks)
    with pytest.raises(nephrisk.InputError, match="say nothing of 2020-04-19"):
        build(records, as_of=on(3031))


def test_records_too_short_for_a_landmark(duck):
    with pytest.raises(nephrisk.InputError, match=r"span 2012-01-01 to 2012-04-10.*two years.*seven in all"):
        build(duck.load(plain({"a": low()})))


def generated(draw):
    days, level = sorted(draw.sample(range(-400, 3000), 60)), draw.uniform(12, 55)
    kinds = [
        *[lambda day: lab("egfr", day, round(level * draw.uniform(0.8, 1.2), 1))] * 30,
        *[lambda day: lab("acr", day, draw.choice([20, 80, "<3", 900, 0]))] * 8,
        lambda day: lab("egfr", day, draw.choice([8, 70, ">60", "lost"]), setting=draw.choice(["outpatient", "ip"])),
        lambda day: lab("dipstick", day, draw.choice(["trace", "2+"])),
        *[lambda day: lab("albumin", day, round(draw.uniform(3, 4.5), 1))] * 4,
        *[lambda day: visit(day, day + draw.randrange(20))] * 4,
        *[lambda day: diagnosis(day, draw.choice(["E11.9", "I50.9", "I10"]))] * 4,
    ]
    records = [draw.choice(kinds)(day) for day in days]
    start = draw.randrange(6000)
    records += [procedure(day, "90935") for day in range(start, min(start + draw.randrange(200), 3000), 20)]
    return Patient(
        records, died=draw.choice([None, draw.randrange(3000)]), left=draw.choice([None, draw.randrange(3000)])
    )


def until(patient, day):
    """The records as they stood that evening."""
    records = [each for each in patient.records if each[1] <= day]
    records = [visit(each[1], min(each[2], day)) if each[0] == "visits" else each for each in records]
    died, left = (end if end is not None and end <= day else None for end in (patient.died, patient.left))
    return Patient(records, died=died, left=left)


def test_no_record_dated_after_a_landmark_changes_its_row(duck):
    draw = random.Random(1)
    people = {str(n): generated(draw) for n in range(150)}
    cuts = {name: draw.randrange(3000) for name in people}
    whole = build(duck.load(plain(people)), **PERIOD).table
    cuts |= dict(whole.sample(frac=1, random_state=1).drop_duplicates("id").head(80)[["id", "day"]].to_numpy())
    cut = build(duck.load(plain({name: until(each, cuts[name]) for name, each in people.items()})), **PERIOD).table

    def known(table):
        outcomes = ["time_years", "status", "death_time_years", "death"]
        return table[table["day"] <= table["id"].map(cuts)].drop(columns=outcomes).reset_index(drop=True)

    assert len(known(whole)) > 200
    assert len(read_cohort(whole, ["age", "egfr"])) == len(whole), "its outcomes must not contradict each other"
    pd.testing.assert_frame_equal(known(cut), known(whole))
