"""Real signals while a result is put in place, and failures that nobody foresaw."""

import os
import signal
import subprocess
import sys
import warnings
from itertools import product

import pytest

from nephrisk import InputError
from nephrisk.tables import output_files, output_folder
from nephrisk.tables.output import EARLIER

STOPPED_AT_A_RENAME = """
import itertools, os, sys
from nephrisk.cli import main
number, at, renames, rename = int(sys.argv.pop()), int(sys.argv.pop()), itertools.count(), os.rename
os.rename = lambda *paths: os.kill(os.getpid(), number) if next(renames) == at else rename(*paths)
main()
"""


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def out(tmp_path):
    with output_folder(tmp_path / "out", force=False) as draft:
        (draft / "labs.csv").write_text("earlier")
    return tmp_path / "out"


def stop(out, at, how):
    command = ["simulate", "records", "--n", 5, "--out", out, "--force", at, int(how)]
    return subprocess.run([sys.executable, "-c", STOPPED_AT_A_RENAME, *map(str, command)], check=False).returncode


@pytest.mark.slow
def test_a_stop_between_two_renames_is_undone(out):
    before = contents(out.parent)
    assert stop(out, 1, signal.SIGTERM) == 128 + signal.SIGTERM
    assert contents(out.parent) == before


@pytest.mark.slow
@pytest.mark.parametrize("at", [1, 2])
def test_a_kill_between_two_renames_costs_no_file_and_the_next_run_says_where_they_are(cli, out, at):
    (out / "notes").write_text("mine")
    before = contents(out)
    assert stop(out, at, signal.SIGKILL) == -signal.SIGKILL
    assert f"is in {out}{EARLIER}." in cli("simulate", "records", "--n", 5, "--out", out, "--force").err
    if at == 1:
        assert not out.exists()
        assert contents(out.with_name(f"out{EARLIER}")) == before
    else:  # the new result is in place, and the user's file has yet to join it
        assert {"labs.csv", "persons.csv"} <= contents(out).keys()
        assert contents(out.parent)[f"out{EARLIER}/notes"] == b"mine"


def test_a_live_run_is_left_alone(out):
    with output_folder(out, force=True) as draft:
        (draft / "labs.csv").write_text("new")
        with output_folder(out.with_name("other"), force=False):
            pass
    assert (out / "labs.csv").read_text() == "new"


@pytest.mark.parametrize(("step", "failing"), [*product(["fsync"], range(3)), *product(["rename"], range(6))])
def test_files_that_belong_together_are_replaced_together(tmp_path, monkeypatch, step, failing):
    paths, calls, usual = [tmp_path / name for name in "abc"], iter(range(99)), getattr(os, step)

    def write(text):
        with output_files(paths, force=True) as drafts:
            for draft in drafts:
                draft.write_text(text)

    def full_once(*arguments):
        if next(calls) == failing:
            raise OSError(28, "No space left on device")
        usual(*arguments)

    write("earlier")
    monkeypatch.setattr(os, step, full_once)
    with pytest.raises(InputError, match="disk is full"):
        write("new")
    assert contents(tmp_path) == dict.fromkeys("abc", b"earlier")


@pytest.mark.filterwarnings("always::UserWarning")
@pytest.mark.parametrize("kind", [ValueError, KeyError, OSError, MemoryError])
def test_a_library_s_own_words_are_withheld(cli, monkeypatch, kind):
    def score_one(model, patient):
        warnings.warn(str(patient), stacklevel=1)
        raise kind(str(patient)) from TypeError(patient)

    monkeypatch.setattr("nephrisk.api.predict.score_one", score_one)
    result = cli("predict", "--model", "kfre-uk", "--age", "61.80339", "--sex", "F", "--egfr", "30", "--acr", "9 mg/g")
    assert result.code == 1
    assert "80339" not in result.out + result.err
    assert "UserWarning at" in result.err
    wanted = ["not enough memory"] if kind is MemoryError else [kind.__name__, "in score_one"]
    assert all(words in result.err for words in wanted)
