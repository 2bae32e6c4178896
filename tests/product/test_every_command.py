"""Every command that writes, under a full disk, a kill, --exact, and input whose ids and values carry a marker."""

import io
import os
import re
import resource
import shlex
import shutil
import sys
import zipfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from reading import text
from support import TIED

import nephrisk
from nephrisk.api.cohort import cohort_files
from nephrisk.cli import main
from nephrisk.disclosure.rule import EXACT_MARK
from nephrisk.tables import output, output_folder
from nephrisk.tables.output import EARLIER, PARTIAL

pytestmark = pytest.mark.slow

WORD, DIGITS = "Zqmarker", "6180339"
MARKER = re.compile(f"{WORD}|{DIGITS}000|9{DIGITS}|\\.\\d\\d{DIGITS}\\b".encode(), re.IGNORECASE)

# By name: the arguments, with inputs in braces, and --out.
COMMANDS = {
    "simulate cohort": ("simulate cohort --n 50", "out.parquet"),
    "simulate records": ("simulate records --n 50", "out"),
    "simulate claims": ("simulate claims --n 50 --format parquet", "out"),
    "simulate trial": ("simulate trial --n 50", "out.csv"),
    "simulate copy": ("simulate copy {cohort}", "out.csv"),
    "cohort": ("cohort {records}", "rows.csv"),
    "cohort of claims": ("cohort {claims} --study hyperkalemia --baseline-year 2016", "rows.csv"),
    "describe": ("describe {cohort} {cohort}", "out"),
    "train": ("train {cohort} --library quick --splits 2 --horizons 2 --jobs 1", "out"),
    "woodpecker": ("woodpecker --population {cohort} --rate 0.2 --horizon 2", "out"),
    "hyperkalemia": ("hyperkalemia {claims} --baseline-year 2016", "out"),
    "panel": (
        "panel {trial} --outcome primary --horizon 3 --clinical age,sex --biomarkers gdf15,nt_probnp --bootstraps 0",
        "out",
    ),
    "predict": ("predict {cohort} --model kfre-uk", "rows.csv"),
    "evaluate": ("evaluate {cohort} --model kfre-uk", "out"),
    "recalibrate": ("recalibrate {cohort} --model kfre-uk", "out"),
    "monitor": ("monitor {records} --model kfre-uk --since 2019-01-01", "out"),
    "calculator": ("calculator --model kfre-uk", "out.html"),
    "demo": ("demo", "out"),
}
READERS = [name for name, (arguments, _) in COMMANDS.items() if "{" in arguments]


REPORTERS = [
    "cohort",
    "cohort of claims",
    "describe",
    "train",
    "woodpecker",
    "hyperkalemia",
    "panel",
    "evaluate",
    "recalibrate",
    "monitor",
    "demo",
]


def run(name, inputs, folder, *options):
    arguments, out = COMMANDS[name]
    arguments = [word.format(**inputs) for word in arguments.split()]
    said = io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(said), redirect_stderr(said):
        patch.setattr(sys, "argv", ["nephrisk", *arguments, *options, "--out", str(folder / out), "--force"])
        patch.setattr("nephrisk.api.demo.PEOPLE", 2500)
        patch.setattr("nephrisk.api.demo.train", partial(nephrisk.train, library="quick"))
        patch.setattr("nephrisk.api.demo.SPLITS", 2)
        patch.setattr("nephrisk.api.demo.LANDMARK_SPLITS", 2)
        with pytest.raises(SystemExit) as stopped:
            main()
    return SimpleNamespace(code=stopped.value.code or 0, said=said.getvalue())


def marked(table, *columns):
    ids = {name: WORD + table[name].astype(str) for name in ("id", "person_id") if name in table}
    numbers = {name: pd.to_numeric(table[name], errors="coerce") for name in columns if name in table}
    values = {
        name: each.map(f"{{:.2f}}{DIGITS}".format).where(each.notna(), table[name]) for name, each in numbers.items()
    }
    return table.assign(**ids, **values)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    cohort = pd.read_csv(TIED / "cohort.csv").assign(smoking=lambda t: t.cvd, comorbidities=lambda t: t.id % 4)
    marked(cohort, "age", "egfr", "acr_mg_g", "time_years", "death_time_years").to_csv(folder / "c.csv", index=False)
    marked(nephrisk.simulate_trial(900), "age", "gdf15", "nt_probnp").to_csv(folder / "t.csv", index=False)
    plan = nephrisk.simulate_claims(6000, years=2)
    for name, tables in {"records": nephrisk.simulate_records(200), "claims": plan}.items():
        (folder / name).mkdir()
        for stem in tables.keys() - {"truth"}:
            marked(tables[stem], "value").to_csv(folder / name / f"{stem}.csv", index=False)
    return {
        "cohort": folder / "c.csv",
        "trial": folder / "t.csv",
        **{name: folder / name for name in ("records", "claims")},
    }


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def visible(folder):
    return {path: data for path, data in contents(folder).items() if not path.parts[0].startswith(".")}


def outputs(name, folder):
    out = folder / COMMANDS[name][1]
    return cohort_files(out) if name.startswith("cohort") else [out]


def place_earlier_result(name, folder):
    for path in outputs(name, folder):
        if path.suffix:
            path.write_text("earlier")
        else:
            with output_folder(path, force=False) as draft:
                (draft / "report.html").write_text("earlier")
    return contents(folder)


@pytest.fixture(scope="module")
def watched(inputs, tmp_path_factory):
    """A command's one whole run, with a copy of its folder as a kill would leave it before each rename."""
    runs = {}

    def watch(name):
        folder, copies = tmp_path_factory.mktemp("run"), []
        before = place_earlier_result(name, folder)

        def copying_first(move):
            def moved(source, destination):
                if Path(source).is_relative_to(folder) and str(source).count(PARTIAL) < 2:
                    copies.append(shutil.copytree(folder, tmp_path_factory.mktemp("killed") / "copy"))
                move(source, destination)

            return moved

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "rename", copying_first(os.rename))
            patch.setattr(os, "replace", copying_first(os.replace))
            result = run(name, inputs, folder)
        assert result.code == 0, result.said
        return SimpleNamespace(folder=folder, before=before, after=contents(folder), copies=copies, said=result.said)

    return lambda name: runs.get(name) or runs.setdefault(name, watch(name))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_leaves_no_partial_result_and_all_of_the_earlier_one(watched, name):
    whole, out = watched(name), Path(COMMANDS[name][1])
    assert whole.copies
    assert b"earlier" not in whole.after.values()
    assert not any(path.parts[0].startswith(".") for path in whole.after)
    for copy in whole.copies:
        assert visible(copy) == whole.before or not (copy / out).exists()
        kept = {(Path(str(path).replace(EARLIER, "")), data) for path, data in visible(copy).items()}
        assert kept >= whole.before.items()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_leaves_the_earlier_result_and_nothing_else(inputs, tmp_path, monkeypatch, name):
    before, private_folder = place_earlier_result(name, tmp_path), output.private_folder

    @contextmanager
    def with_little_room(*arguments):
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        with private_folder(*arguments) as folder:
            resource.setrlimit(resource.RLIMIT_FSIZE, (300, usual[1]))  # the kernel fails a write part way
            try:
                yield folder
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    monkeypatch.setattr(output, "private_folder", with_little_room)
    result = run(name, inputs, tmp_path)
    assert (result.code, "The disk is full" in result.said) == (2, True), result.said
    assert PARTIAL not in result.said
    left = {path: data for path, data in contents(tmp_path).items() if path.suffix != ".checkpoint"}
    assert left == before


@pytest.mark.parametrize("name", ["train", "woodpecker", "hyperkalemia", "panel", "evaluate", "recalibrate"])
def test_the_command_in_each_report_gives_the_same_files(watched, inputs, cli, tmp_path, monkeypatch, name):
    first = {path.relative_to("out"): data for path, data in watched(name).after.items()}
    monkeypatch.chdir(inputs["cohort"].parent)
    command = re.search(f"nephrisk ({name} .*?) --out DIR", text(first[Path("report.html")].decode()))[1]
    assert cli(*shlex.split(command.replace("RECORDS", "claims")), "--out", tmp_path / "again").code == 0
    assert contents(tmp_path / "again") == first


def counts_in(folder):
    """Every count in the tables that a command wrote, but for the tables of patients' rows."""
    paths = [
        path for path in folder.rglob("*.csv") if path.stem not in ("rows", "cohort") and path.parent.name != "records"
    ]
    names = "(^|_)(people|events|cases|referred|caught|at_risk|excluded|remaining|rows)$"
    columns = [column for path in paths for _, column in pd.read_csv(path).filter(regex=names).items()]
    return pd.to_numeric(
        pd.concat([each for each in columns if not each.name.startswith("share")]), errors="coerce"
    ).dropna()


@pytest.mark.parametrize("name", REPORTERS)
def test_counts_are_exact_only_when_asked_and_the_results_then_say_so(inputs, tmp_path, name):
    def marks(said):
        pages = [path for path in tmp_path.rglob("*.html") if path.name not in ("calculator.html", "worklist.html")]
        return {
            any(tmp_path.rglob(f"*{EXACT_MARK}")),
            *(
                "not to leave the enclave" in each
                for each in (said, *(text(path.read_text("utf-8")) for path in pages))
            ),
        }

    def models():
        return [path.read_bytes() for path in tmp_path.rglob("*.nephrisk")]

    exact = run(name, inputs, tmp_path, "--exact", "--min-count", "12")
    assert exact.code == 0, exact.said
    assert (counts_in(tmp_path) % 5).any()
    assert marks(exact.said) == {True}
    stored = models()

    published = run(name, inputs, tmp_path, "--min-count", "12")  # which replaces the exact results
    assert published.code == 0, published.said
    counts = counts_in(tmp_path)
    assert not (counts % 5).any()
    assert counts[counts > 0].min() >= 15
    assert marks(published.said) == {False}
    assert models() == stored


def leaks(files, said):
    """What holds the marker, other than a table of patients' rows that the user asked for."""
    found = {"log": said.encode(), **{str(path): data for path, data in files.items() if path.name != "rows.csv"}}
    for name, data in list(found.items()):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:
            for member in archive.namelist():
                data = archive.read(member)
                if member.startswith("arrays"):
                    data = str(np.frombuffer(data, "<f8", len(data) // 8).tolist()).encode()
                found[f"{name}/{member}"] = data
    return {
        name: data[max(0, hit.start() - 99) : hit.end()] for name, data in found.items() if (hit := MARKER.search(data))
    }


@pytest.mark.parametrize("name", READERS)
def test_good_input_leaves_no_marker(watched, name):
    whole = watched(name)
    assert not leaks(whole.after, whole.said)
    if rows := whole.after.get(Path("rows.csv")):
        assert leaks({Path("aggregates.csv"): rows}, "")


def spoiled_tables(path):
    table = pd.read_csv(path, dtype=str)
    used = ("age", "sex", "egfr", "acr_mg_g", "time_years", "status", "death", "death_time_years", "smoking")
    columns = [name for name in (*used, "gdf15", "primary", "primary_time_years") if name in table]
    for value in (WORD, f"-9{DIGITS}", f"9{DIGITS} {WORD}"):
        for start in (0, 2, 4):  # the first fault hides those after it
            spoiled = table.copy()
            spoiled.loc[7, columns[start:]] = value
            yield spoiled.to_csv(index=False)
    yield pd.concat([table, table[:1]]).to_csv(index=False)
    yield table.to_csv(index=False, header=False)
    yield table.to_csv(index=False) + f"{WORD}," * 99 + "\n"
    yield table.to_csv(index=False) + f'"{WORD}\n{WORD}'


def spoiled_folders(source, folder):
    for stem, column in (("persons", "birth_date"), ("labs", "date"), ("labs", "value"), ("persons", None)):
        shutil.copytree(source, folder, dirs_exist_ok=True)
        table = pd.read_csv(source / f"{stem}.csv", dtype=str)
        text = table.assign(**{column: WORD + table.person_id}).to_csv(index=False) if column else None
        (folder / f"{stem}.csv").write_text(text or table.to_csv(index=False) + f"{WORD}," * 99 + "\n")
        yield


@pytest.mark.parametrize("name", READERS)
def test_bad_input_leaves_no_marker(inputs, tmp_path, name):
    kind = re.search(r"{(\w+)}", COMMANDS[name][0])[1]
    source, spoiled, out = inputs[kind], tmp_path / inputs[kind].name, tmp_path / "results"
    codes = set()
    for _ in spoiled_folders(source, spoiled) if source.is_dir() else map(spoiled.write_text, spoiled_tables(source)):
        result = run(name, {kind: spoiled}, out)
        assert not leaks(contents(out), result.said)
        codes.add(result.code)
    assert codes - {0} == {2}
