"""The folder that `worklist` writes, the week after, and records that can't give a list."""

import shutil
from datetime import date

import openpyxl
import pandas as pd
import pytest
from engines import write_folder
from patients import Patient, diagnosis, egfr, lab, on, plain
from reading import text

import nephrisk
from nephrisk.clinical.variables import Variable
from nephrisk.model import Failure, Input

ODD_IDS = ["=1+1", "007", "7", "</script><b>", "12345678901234567890", "{=A1}"]
KFRE = nephrisk.load_model("kfre-uk")
MODEL = KFRE.replace(failures=(Failure(text="Its risks are too low.", outcome="kidney_failure"),))


def patient(*later):
    return Patient([*egfr({700: 35, 900: 35}), lab("acr", 900, 10), *later])


@pytest.fixture(scope="module")
def weeks(tmp_path_factory):
    """Two lists. In between, 007 gets worse, 7 gets better, and two people join."""
    folder = tmp_path_factory.mktemp("weeks")
    people = {name: patient() for name in [*ODD_IDS, *(f"p{number}x" for number in range(12))]}
    people["007"] = patient(lab("acr", 1000, 3000))
    people["7"] = patient(lab("acr", 910, 3000), lab("acr", 1000, 10))
    people["joins untested"] = Patient(egfr({900: 40, 1000: 40}))
    people["joins well"] = Patient([*egfr({900: 40, 1000: 40}), lab("acr", 900, 10)])
    tables = plain(people)
    tables["persons"] = tables["persons"].append_column("clinic", [["Dr Rare"] + ["<i>North"] * (len(people) - 1)])
    records = write_folder(tables, folder / "records")
    nephrisk.worklist(records, MODEL, folder / "first", as_of=on(950))
    return folder, nephrisk.worklist(records, MODEL, folder / "second", previous=folder / "first")


def test_new_marks_a_more_urgent_action(weeks):
    _, second = weeks
    rows = second.table.set_index("id")
    assert second.as_of == on(1000)
    assert set(rows.index[rows["new"] == 1]) == {"007", "joins untested"}
    assert rows.loc[["007", "7", "=1+1"], "previous_action"].tolist() == ["none", "refer", "none"]


def test_users_text_stays_text(weeks):
    folder, second = weeks
    sheet = openpyxl.load_workbook(folder / "second" / "worklist.xlsx")["Worklist"]
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(name, "s") for name in second.table["id"]]
    header = [cell.value for cell in sheet[1]]
    first = dict(zip(header, (cell.value for cell in sheet[2]), strict=True))
    assert (first["kidney_failure_5y"], first["egfr_date"].date()) == (
        pytest.approx(second.table["kidney_failure_5y"][0]),
        on(900),
    )
    assert "'=1+1" in pd.read_csv(folder / "second" / "worklist.csv", dtype=str)["id"].tolist()
    assert "</script><b>" not in (folder / "second" / "worklist.html").read_text()


def test_only_the_lists_hold_patients_and_only_their_owner_reads_them(weeks):
    folder, _ = weeks
    for path in (folder / "second").iterdir():
        if path.name in ("worklist.csv", "worklist.xlsx", "worklist.html"):
            assert path.stat().st_mode & 0o077 == 0
        else:
            assert not any(word in path.read_text() for word in ("p11x", "joins", "Dr Rare")), path.name
    actions = pd.read_csv(folder / "second" / "actions.csv", index_col="action")["people"]
    assert (actions["none"], actions["all"], actions.isna()["refer"]) == (20, 20, True)


def test_the_models_failures_are_on_every_page(weeks):
    folder, _ = weeks
    about = openpyxl.load_workbook(folder / "second" / "worklist.xlsx").active
    pages = [(folder / "second" / name).read_text() for name in ("summary.html", "worklist.html")]
    for words in (*map(text, pages), " ".join(cell.value for cell in about["A"])):
        assert "Its risks are too low." in words


def test_a_previous_list_that_cannot_serve_is_refused(weeks, tmp_path):
    folder, _ = weeks
    with pytest.raises(nephrisk.InputError, match="made by another model, kfre-uk"):
        nephrisk.worklist(folder / "records", "kfre-original", previous=folder / "first")
    with pytest.raises(nephrisk.InputError, match="takes the folder of an earlier worklist"):
        nephrisk.worklist(folder / "records", MODEL, previous=folder / "records")
    with pytest.raises(nephrisk.InputError, match="after this one's day"):
        nephrisk.worklist(folder / "records", MODEL, previous=folder / "second", as_of=on(950))
    edited = shutil.copytree(folder / "first", tmp_path / "edited") / "worklist.csv"
    edited.write_text(edited.read_text().replace("\n007,", "\n7,"))
    with pytest.raises(nephrisk.InputError, match="Give the list as it was written"):
        nephrisk.worklist(folder / "records", MODEL, previous=edited.parent)


def test_a_day_beyond_the_records_is_refused(weeks, cli, tmp_path):
    folder, _ = weeks
    command = ["worklist", folder / "records", "--model", "kfre-uk", "--out", tmp_path / "list", "--as-of"]
    refused = cli(*command, on(1031))
    assert (refused.code, "say nothing of" in refused.err, (tmp_path / "list").exists()) == (2, True, False)
    assert "No new action: about 20" in cli(*command, on(1030)).out


def test_a_model_whose_inputs_the_records_lack_is_refused(weeks):
    folder, _ = weeks
    with pytest.raises(nephrisk.InputError, match=r"needs albumin_g_dl, .* which these records lack"):
        nephrisk.worklist(folder / "records", "kfre8-original")
    smoking = KFRE.replace(inputs=(*KFRE.inputs, Input.of(Variable("smoking", "Smoking", "yes_no", possible=(0, 1)))))
    with pytest.raises(nephrisk.InputError, match="needs smoking, which nephrisk can't work out"):
        nephrisk.worklist(folder / "records", smoking)


def test_a_lab_feed_that_has_stopped_is_refused(duck):
    going_on = {"a": patient(*(diagnosis(day, "I10") for day in range(931, 951)))}
    with pytest.raises(nephrisk.InputError, match=f"results end on {on(900)}, but the diagnoses go on"):
        nephrisk.worklist(**duck.load(plain(going_on)), model=KFRE)
    # One small laboratory goes on sending.
    people = {
        str(number): patient(*egfr(dict.fromkeys(range(600, 900 if number else 1000), 35))) for number in range(10)
    }
    with pytest.raises(nephrisk.InputError, match="under half of its usual results"):
        nephrisk.worklist(**duck.load(plain(people)), model=KFRE)


@pytest.mark.slow
def test_one_kind_of_test_that_stops_is_not_hidden_by_the_others(duck):
    def listed(blood_days, urine_days):
        own = Patient([*egfr(dict.fromkeys(blood_days, 35)), *(lab("acr", day, 10) for day in urine_days)])
        return nephrisk.worklist(**duck.load(plain(dict.fromkeys("abcdefghij", own))), model=KFRE)

    with pytest.raises(nephrisk.InputError, match=f"after {on(881)} it holds under half"):
        listed(range(600, 882), [*range(600, 1000)] * 2)
    cautions = listed(range(600, 1000), range(600, 882, 7)).cautions
    assert any(f"the urine results fall to under half on {on(881)}" in each for each in cautions)


@pytest.mark.slow
def test_a_result_that_is_dated_in_the_future_does_not_move_the_list_there(duck):
    today = date.today()
    day = (today - on(0)).days
    records = plain({"a": Patient([*egfr({day - 200: 35, day - 1: 35, day + 20: 12}), lab("acr", day - 1, 10)])})
    built = nephrisk.worklist(**duck.load(records), model=KFRE)
    assert today <= built.as_of <= date.today()
    assert built.table.egfr.tolist() == [35]
