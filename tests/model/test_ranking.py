import pandas as pd
from ranked import MODEL

import nephrisk

PATIENTS = pd.DataFrame(
    [
        ("untested", 0, "untested", 60, 0),
        ("no age", 0, "low", None, 0),
        ("high", 0, "high", 70, 1),
        ("prior", 1, "untested", None, 0),
        ("average", 0, "low", 60.5, 0),
    ],
    columns=["id", "prior", "band", "age", "diabetes"],
)


def test_the_list(tmp_path):
    MODEL.save(tmp_path / "model.nephrisk")
    nephrisk.predict(PATIENTS, tmp_path / "model.nephrisk", tmp_path / "list.csv")
    listed = pd.read_csv(tmp_path / "list.csv", dtype=str, keep_default_na=False).drop(columns="event_1y")
    assert listed.to_numpy().tolist() == [
        ["prior", "1", "", "", "", "", "act now"],
        ["no age", "2", "", "", "", "", "not scored: age is missing"],
        ["high", "3", "9", "Band: high", "Age", "Diabetes", ""],
        ["average", "4", "6", "", "", "", ""],
        ["untested", "5", "4", "", "", "", "test them"],
    ]


def test_rows_stay_in_order_on_request_and_without_ids():
    assert nephrisk.predict(PATIENTS, MODEL, keep_order=True)["rank"].tolist() == [5, 2, 3, 1, 4]
    assert nephrisk.predict(PATIENTS.drop(columns="id"), MODEL)["rank"].tolist() == [5, 2, 3, 1, 4]
    assert MODEL.predict(PATIENTS)["id"].tolist() == PATIENTS["id"].tolist()
    assert nephrisk.predict(PATIENTS, MODEL).sort_index()["id"].tolist() == PATIENTS["id"].tolist()


def test_someone_who_cannot_be_scored_is_still_flagged():
    notes = nephrisk.predict(PATIENTS.assign(band="untested"), MODEL).set_index("id").note
    assert notes["no age"] == "not scored: age is missing; test them"
