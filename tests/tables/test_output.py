import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nephrisk.errors import InputError
from nephrisk.tables import check_output, output_file, output_files, output_folder, read_table, write_table
from nephrisk.tables.output import MANIFEST


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def publish(path, files, force=True):
    with output_folder(path, force=force) as draft:
        fill(draft, files)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != MANIFEST)
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_a_file_is_replaced_only_with_force(tmp_path):
    path = tmp_path / "new" / "risks.csv"
    with output_file(path, force=False) as draft:
        draft.write_text("first")
        assert not path.exists()
    with pytest.raises(InputError, match="--force"):
        check_output(path, force=False)
    with output_file(path, force=True) as draft:
        draft.write_text("second")
    assert contents(tmp_path) == {"new/risks.csv": "second"}


def test_only_its_owner_can_read_a_draft_or_a_table_of_patients(tmp_path):
    paths = [tmp_path / "cohort.csv", tmp_path / "flow.csv"]
    for path in paths:
        path.touch()
        path.chmod(0o664)
    with output_files(paths, force=True) as drafts:
        for draft in drafts:
            draft.touch()
            assert draft.parent.stat().st_mode & 0o777 == 0o700
    with output_file(tmp_path / "risks.parquet", force=False, table=True) as draft:
        draft.touch()
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {"cohort.csv": 0o600, "flow.csv": 0o664, "risks.parquet": 0o600}


def test_a_mount_point_is_filled_but_not_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr("os.path.ismount", lambda path: path == tmp_path)
    publish(tmp_path, {"a": "1", "sub/b": "1"}, force=False)
    with pytest.raises(InputError, match="mount point"):
        publish(tmp_path, {"a": "2"})
    assert contents(tmp_path) == {"a": "1", "sub/b": "1"}


def test_a_result_that_appears_meanwhile_is_not_replaced(tmp_path):
    def race():
        with output_file(tmp_path / "a.csv", force=False) as draft:
            draft.write_text("ours")
            fill(tmp_path, {"a.csv": "theirs"})

    with pytest.raises(InputError, match="already exists"):
        race()
    assert contents(tmp_path) == {"a.csv": "theirs"}


def test_inputs_and_the_current_folder_are_never_replaced(tmp_path, monkeypatch):
    fill(tmp_path, {"data/in.csv": "x", "work/here/a": "x"})
    source = tmp_path / "data" / "in.csv"
    (tmp_path / "link.csv").symlink_to(source)
    monkeypatch.chdir(tmp_path / "work" / "here")
    for path, folder in ((source, False), (tmp_path / "link.csv", False), (source.parent, True)):
        with pytest.raises(InputError, match="is an input"):
            check_output(path, force=True, inputs=[None, pd.DataFrame(), "kfre-uk", source], folder=folder)
    with pytest.raises(InputError, match="in the input folder"):
        check_output(source, force=True, inputs=[source.parent])
    for path in (".", ".."):
        with pytest.raises(InputError, match="current folder"):
            check_output(path, force=True, folder=True)


def test_unusable_places_are_refused_at_entry(tmp_path):
    fill(tmp_path, {"file": "x"})
    for path, options, message in (
        (tmp_path, {}, "not a plain file"),
        (tmp_path / "file", {"folder": True}, "not a folder"),
        (tmp_path / "file" / "a.csv", {}, "can't be written"),
        (tmp_path / "a.xlsx", {}, "End the name with"),
        (tmp_path / "a.txt", {"table": True}, "End the name with"),
    ):
        with pytest.raises(InputError, match=message):
            check_output(path, force=True, **options)


def test_force_replaces_a_whole_earlier_result(tmp_path):
    (tmp_path / "out").mkdir()
    publish(tmp_path / "out", {"a": "1", "sub/stale": "1"}, force=False)
    with pytest.raises(InputError, match="--force"):
        publish(tmp_path / "out", {"a": "2"}, force=False)
    publish(tmp_path / "out", {"a": "2"})
    assert contents(tmp_path) == {"out/a": "2"}


def test_force_keeps_the_users_own_files(tmp_path):
    publish(tmp_path / "out", {"a": "1", "edited": "1", "stale": "1", "sub/b": "1"})
    fill(tmp_path / "out", {"notes": "mine", "sub/c": "mine", "edited": "mine", "clash": "mine", "dir": "mine"})
    fill(tmp_path / "out", {"clash.kept1": "mine", "both/mine": "mine"})
    (tmp_path / "out" / "link").symlink_to("notes")
    publish(tmp_path / "out", {"a": "2", "edited": "2", "clash": "2", "dir/d": "2", "both/ours": "2"})
    assert contents(tmp_path / "out") == {
        **dict.fromkeys(["a", "edited", "clash", "dir/d", "both/ours"], "2"),
        **dict.fromkeys(["notes", "sub/c", "edited.kept1", "clash.kept1", "dir.kept1"], "mine"),
        **dict.fromkeys(["clash.kept2", "both/mine", "link"], "mine"),
    }


def test_a_manifest_reaches_nothing_outside_its_folder(tmp_path):
    publish(tmp_path / "out", {"a": "1"})
    checksum = json.loads((tmp_path / "out" / MANIFEST).read_text())["a"]
    names = ["../outside", str(tmp_path / "outside")]
    fill(tmp_path, {"outside": "1", f"out/{MANIFEST}": json.dumps(dict.fromkeys(names, checksum))})
    publish(tmp_path / "out", {"b": "2"})
    assert contents(tmp_path) == {"outside": "1", "out/a": "1", "out/b": "2"}


@pytest.mark.parametrize("own", [{}, {"notes": "mine"}])
def test_a_failure_at_any_move_restores_the_earlier_result(tmp_path, monkeypatch, own):
    publish(tmp_path / "out", {"a": "1", "b": "1"})
    fill(tmp_path / "out", own)
    before, rename = contents(tmp_path), Path.rename
    for failing in range(2):
        calls = iter(range(99))

        def full_once(source, destination, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            return rename(source, destination)

        monkeypatch.setattr(Path, "rename", full_once)
        with pytest.raises(InputError, match="disk is full"):
            publish(tmp_path / "out", {"a": "2", "b": "2"})
        assert contents(tmp_path) == before


def test_a_kill_harms_no_earlier_result_and_the_next_run_removes_its_draft(tmp_path):
    publish(tmp_path / "out", {"a": "1"})
    code = """
import os, sys
from nephrisk.tables import output_folder
with output_folder(sys.argv[1], force=True) as draft:
    (draft / "a").write_text("2")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "out"], check=False).returncode == 9
    assert contents(tmp_path / "out") == {"a": "1"}
    assert len(contents(tmp_path)) == 2
    publish(tmp_path / "other", {"a": "3"})
    assert contents(tmp_path) == {"out/a": "1", "other/a": "3"}


def test_csv_is_safe_in_a_spreadsheet(tmp_path):
    frame = pd.DataFrame({"=x": ["=1+1", "@a", "-1.5", "\tb", 'a,"b"', None], "n": [-1.5, 0.1, 2, np.nan, 1e-9, 3]})
    write_table(frame, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == (
        b'\'=x,n\n\'=1+1,-1.5\n\'@a,0.1\n-1.5,2\n"\'\tb",\n"a,""b""",1e-9\n,3\n'
    )


IDS = st.text("'=+-@,;\"\t a0é", min_size=1, max_size=5).filter(lambda text: text == text.strip())


@given(
    rows=st.lists(st.tuples(IDS, st.floats(allow_nan=False, allow_infinity=False)), min_size=1, max_size=5),
    suffix=st.sampled_from(["csv", "tsv", "parquet"]),
)
def test_what_is_written_reads_back_the_same(tmp_path, rows, suffix):
    write_table(pd.DataFrame(rows, columns=["id", "risk"]), tmp_path / f"a.{suffix}")
    table = read_table(tmp_path / f"a.{suffix}")
    assert list(zip(table.ids(), table.numbers("risk"), strict=True)) == rows
