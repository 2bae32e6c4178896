"""However a run is cut short, and wherever it runs, it ends in the same Model."""

import errno
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from support import TIED, need

import nephrisk
from nephrisk.model.file import model_bytes
from nephrisk.stats.superlearner import checkpoints

OPTIONS = {"library": "quick", "splits": 50, "ensemble": True}


@pytest.fixture(scope="module")
def cohort():
    return pd.read_csv(TIED / "cohort.csv")


@pytest.fixture(scope="module")
def expected(cohort):
    return model_bytes(nephrisk.train(cohort, **OPTIONS).model)


@pytest.fixture
def train(cohort, tmp_path, monkeypatch):
    """Trains into a folder without its report. `stop` names the stage in which to press Ctrl-C."""
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr("nephrisk.api.train.write_training", lambda folder, training: None)

    def run(table=cohort, stop=None, **changes):
        def progress(stage, done, total):
            run.stages.append(stage)
            if stage == stop and done > total / 2:
                raise KeyboardInterrupt

        run.stages = []
        return nephrisk.train(table, tmp_path / "out", progress=progress, **OPTIONS | changes).model

    return run


@pytest.mark.parametrize("stop", ["Kidney failure", "Kidney failure, ensemble", "Death from any cause, intervals"])
def test_a_run_goes_on_from_its_private_checkpoint(train, expected, tmp_path, caplog, stop):
    caplog.set_level("INFO", "nephrisk")
    with pytest.raises(KeyboardInterrupt):
        train(stop=stop)
    (folder,) = tmp_path.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}

    assert model_bytes(train()) == expected
    assert "Going on from a checkpoint" in caplog.text
    assert ("Kidney failure, intervals" in train.stages) == (not stop.startswith("Death"))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize(
    "change", ["cohort", {"seed": 1}, {"splits": 60}, {"race": False}, {"horizons": [1, 2, 3, 4, 4.5]}], ids=str
)
@pytest.mark.slow
def test_a_changed_cohort_or_setting_starts_afresh(train, cohort, caplog, change):
    caplog.set_level("INFO", "nephrisk")
    with pytest.raises(KeyboardInterrupt):
        train(stop="Kidney failure")
    changes = {"table": cohort.assign(age=cohort.age + 1e-6 * (cohort.id == 9))} if change == "cohort" else change
    with pytest.raises(KeyboardInterrupt):
        train(stop="Kidney failure", **changes)
    assert "Going on" not in caplog.text


@pytest.mark.slow
def test_a_full_disk_harms_no_checkpoint_and_a_damaged_one_is_not_used(train, expected, tmp_path, monkeypatch, caplog):
    def full(arrays, file, secret):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(KeyboardInterrupt):
        train(stop="Death from any cause")
    saved = {file: file.read_bytes() for file in tmp_path.glob("*/*")}
    with monkeypatch.context() as patched:
        patched.setattr(checkpoints, "_encrypt", full)
        with pytest.raises(OSError, match="No space"):
            train()
    assert {file: file.read_bytes() for file in tmp_path.glob("*/*")} == saved

    file, data = next(iter(saved.items()))
    file.write_bytes(data[:-100])
    assert model_bytes(train()) == expected
    assert "damaged" in caplog.text


def test_what_an_abandoned_run_leaves_is_noise_without_the_cohort(tmp_path, caplog):
    def opened(cohort):
        return checkpoints.Checkpoints(tmp_path).open((cohort,), done=np.zeros((), int), losses=np.zeros((3, 400_000)))

    first = opened("one cohort")
    first["losses"][:] = 0.25
    first.tick()
    first.save()
    (file,) = tmp_path.iterdir()
    assert np.bincount(np.fromfile(file, np.uint8)).max() < 1.1 * file.stat().st_size / 256
    assert (opened("one cohort")["losses"] == 0.25).all()

    other = opened("another")
    other.tick()
    other.save()
    file.replace(next(path for path in tmp_path.iterdir() if path != file))
    assert not opened("another")["losses"].any()
    assert "damaged" in caplog.text


def test_a_second_run_into_one_folder_is_told_of_the_first_and_harms_nothing(tmp_path):
    folder = tmp_path / "checkpoints"
    with checkpoints.checkpoints_in(folder):
        (folder / "own.checkpoint").touch()
        for _ in range(2):
            with pytest.raises(nephrisk.InputError, match="Another run"), checkpoints.checkpoints_in(folder):
                pass
        assert (folder / "own.checkpoint").exists()
    assert not folder.exists()


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.mark.slow
def test_the_command_survives_ctrl_c_and_then_kill_9(cohort, tmp_path):
    command = [
        "nephrisk",
        "train",
        TIED / "cohort.csv",
        "--out",
        tmp_path / "out",
        "--splits",
        60,
        "--no-race",
        "--jobs",
        1,
    ]

    def saved():
        return {(file, file.stat().st_mtime_ns) for file in tmp_path.glob(".out*/" + "?" * 64 + ".checkpoint")}

    for how in (signal.SIGINT, signal.SIGKILL):
        before = saved()
        with running(*command, stderr=subprocess.PIPE, text=True) as process:
            wait_until(lambda before=before: saved() != before)
            process.send_signal(how)
            assert "Traceback" not in process.communicate()[1]
        assert process.returncode
        assert not (tmp_path / "out").exists()
    with running(*command, stderr=subprocess.PIPE, text=True) as process:
        assert "Going on from a checkpoint" in process.communicate()[1]
    assert nephrisk.load_model(tmp_path / "out") == nephrisk.train(cohort, splits=60, race=False).model
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes, all on loopback."""
    need(find_spec("distributed"), "the dask extra")
    from distributed import Client

    log = tmp_path / "cluster.log"
    with ExitStack() as stack:
        output = {"stderr": stack.enter_context(log.open("w")), "cwd": tmp_path}
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        stack.enter_context(running("distributed.cli.dask_scheduler", "--port", 0, *local, **output))
        address = wait_until(lambda: re.search(r"Scheduler at: +(\S+)", log.read_text()))[1]
        worker = ["distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path]
        workers = [stack.enter_context(running(*worker, *local, **output)) for _ in range(2)]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield address, workers, client


def cohorts_held(client):
    held = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    held = [*held, client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))]
    return [sum(name.startswith("nephrisk") for name in names) for names in held]


@pytest.mark.slow
def test_a_cluster_gives_the_local_model_though_a_worker_is_killed(cohort, expected, cluster):
    address, workers, client = cluster
    seen = []

    def progress(stage, done, total):
        if stage.endswith("ensemble") and done == 10 and not seen:
            seen.append(cohorts_held(client))
            seen.append(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
            workers[0].kill()

    assert model_bytes(nephrisk.train(cohort, scheduler=address, progress=progress, **OPTIONS).model) == expected
    assert seen[0] == [1, 1, 1]
    assert min(seen[1]) > 0
    wait_until(lambda: cohorts_held(client) == [0, 0])


@pytest.mark.slow
def test_a_killed_client_leaves_no_cohort_on_the_cluster(cluster, tmp_path):
    address, _, client = cluster
    with running("nephrisk", "train", TIED / "cohort.csv", "--out", tmp_path / "out", "--scheduler", address):
        wait_until(lambda: cohorts_held(client) == [1, 1, 1])
    wait_until(lambda: cohorts_held(client) == [0, 0, 0])
