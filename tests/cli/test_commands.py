import inspect
import json
import subprocess
import sys

import pandas as pd
import pytest
import typer
from support import TIED

import nephrisk
from nephrisk.api.results import ResultFolder
from nephrisk.cli import app, console

MAN = ["--age", 80, "--sex", "male", "--egfr", 30, "--acr", "100 mg/g"]


def test_train_then_predict(cli, tmp_path):
    cohort, out, risks = tmp_path / "cohort.csv", tmp_path / "out", tmp_path / "risks.csv"
    table = pd.read_csv(TIED / "cohort.csv").rename(columns={"age": "Years Old"})
    table.loc[:6, "egfr"] = None
    table.to_csv(cohort, index=False)
    mapped = ["--column", "age=years old"]
    train = ["train", cohort, "--out", out, "--library", TIED / "library.toml", "--splits", 20, *mapped]

    trained = cli(*train)
    assert trained.code == 0
    assert "Winner for kidney failure" in trained.out
    assert "Left out under 10% of the rows, for a missing value: egfr under 10%" in trained.err
    board = pd.read_csv(out / "leaderboard.csv")
    assert list(board)[:5] == ["outcome", "learner", "splits", "mean_brier", "selected"]
    assert "<html" in (out / "report.html").read_text()
    again = cli(*train)
    assert (again.code, "--force" in again.err) == (2, True)

    model = ["--model", out / "model.nephrisk"]
    assert cli("predict", cohort, *model, "--out", risks, *mapped).code == 0
    written = pd.read_csv(risks)
    assert written.id.tolist() == table.id.tolist()
    assert written.death_5y.isna().sum() == 7
    one = json.loads(cli("predict", *model, *MAN, "--json").out)
    assert list(one) == list(written)[1:]
    assert f"{one['death_5y']:.1%}  (95% interval" in cli("predict", *model, *MAN).out
    assert cli("predict", cohort, *model, "--out", cohort, "--force", *mapped).code == 2

    described = cli("models", out / "model.nephrisk").out
    assert "egfr 15 to under 45" in described
    assert "diabetes" not in described


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "--model", "kfre-uk", *MAN[:6], "--acr", "100"], "unit"),
        (["predict", "--model", "kfre6-original", *MAN], "also needs diabetes, hypertension"),
        (["predict", "--model", "kfre", *MAN], "one of: kfre-original"),
        (["predict", "--model", "kfre-uk", TIED / "cohort.csv"], "a FILE and --out"),
        (["models", TIED / "cohort.csv"], "not a model file"),
        (["train", TIED / "cohort.csv", "--out", "out", "--horizons", "1;2"], "numbers with commas"),
        (["train", TIED / "cohort.csv", "--out", "out", "--library", "fast"], "default, quick, or a TOML file"),
        (["train", TIED / "cohort.csv", "--out", "out", "--predictors", "5"], "Predictors are 4, 6"),
        (["train", TIED / "cohort.csv", "--out", "out", "--by", "ward"], "ward"),
        (["train", "absent.csv", "--out", "out"], "absent.csv"),
    ],
)
def test_a_mistake_exits_with_2_and_leaves_nothing(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert not list(tmp_path.iterdir())


def test_a_tiny_risk_is_not_shown_as_zero(cli):
    shown = cli("predict", "--model", "kfre-uk", "--age", 95, "--sex", "F", "--egfr", 59, "--dipstick", "negative").out
    assert "under 0.1%" in shown
    assert "  ACR: 11.87 mg/g" in shown  # exp(2.4738)
    assert "treats death as censoring" in shown


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip() for line in imports.splitlines()}


def test_help_loads_no_work_and_python_loads_no_command_line():
    assert not imported("-m", "nephrisk", "train", "--help") & {"numpy", "pandas"}
    assert "typer" not in imported("-c", "from nephrisk import cohort, train")


def test_shared_options_are_real_parameters():
    assert inspect.signature(nephrisk.hyperkalemia).parameters["egfr"].default == "2009"
    with pytest.raises(TypeError, match="memory"):
        nephrisk.cohort("records", memory=2)


def arguments_of(function, *args, **kwargs):
    given = inspect.signature(function).bind(*args, **kwargs)
    given.apply_defaults()
    return given.arguments


def test_the_repeat_command_holds_no_folder_address_or_password():
    options = {"race": False, "horizons": [2.0, 2.5], "by": ["a", "b"], "columns": {"age": "my age"}}
    options["recode"] = {"status": {None: 0, "RRT": 1}}
    given = arguments_of(nephrisk.train, "/home/me/c.csv", library="/home/me/l.toml", scheduler="host:1", **options)
    assert str(ResultFolder(nephrisk.train, given, []).run(seed=3)) == (
        "nephrisk train c.csv --predictors 4 --missing keep --library l.toml --splits 500 --no-race --horizons 2,2.5 "
        "--by a --by b --column 'age=my age' --recode status:blank=0,RRT=1 --seed 3 --min-count 5"
    )
    given = arguments_of(nephrisk.hyperkalemia, "postgres://me:secret@host/db", 2016, site_map={}, schema="ours")
    assert str(ResultFolder(nephrisk.hyperkalemia, given, []).run()) == (
        "nephrisk hyperkalemia RECORDS --baseline-year 2016 --seed 0 --min-count 5 --egfr 2009 --max-gap 0 "
        "--map SITE_MAP"
    )


def test_predicting_one_patient_loads_nothing_heavy():
    loaded = imported("-m", "nephrisk", "predict", "--model", "kfre-uk", *MAN)
    assert "pydantic" in loaded
    assert not loaded & {"numba", "scipy", "sklearn", "matplotlib", "ibis", "duckdb"}


def commands(command, path=()):
    yield path
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, (*path, name))


@pytest.mark.parametrize("path", list(commands(typer.main.get_command(app))), ids=" ".join)
def test_every_help_has_an_example(cli, path):
    assert "Example" in cli(*path, "--help").out


def test_progress_in_a_log_gives_the_time_left(monkeypatch, capsys):
    clock = iter([0, 0, 5, 30, 100, 101, 130])
    monkeypatch.setattr(console.time, "monotonic", lambda: next(clock))
    with console.progress_display() as progress:
        for done in (0, 5, 25) * 2:  # the second time is timed afresh
            progress("Death", done, 100)
    monkeypatch.undo()
    assert capsys.readouterr().err == "Death: 25%, about 0:01:30 left\n" * 2


@pytest.mark.slow
def test_the_demo_goes_from_records_to_a_report(cli, tmp_path):
    result = cli("demo", "--out", tmp_path / "demo")
    assert result.code == 0
    assert "SIMULATED" in result.out
    assert str(tmp_path / "demo" / "report.html") in result.out
    assert {"records", "cohort.csv", "model.nephrisk", "report.html", "calculator.html"} <= {
        p.name for p in (tmp_path / "demo").iterdir()
    }
    assert (
        nephrisk.load_model(tmp_path / "demo" / "dynamic").id in (tmp_path / "demo/worklist/summary.html").read_text()
    )
