"""Running on a Dask cluster. Each worker gets the cohort once, and drops it when the run ends, however it ends."""

import errno
import logging
import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, cast

from distributed import Client, Future, KilledWorker, Scheduler, SchedulerPlugin, Worker, WorkerPlugin, get_worker
from distributed.comm.core import CommClosedError
from threadpoolctl import threadpool_limits

from nephrisk import __version__
from nephrisk.errors import InputError
from nephrisk.stats.survival.training_data import TrainingData

log = logging.getLogger(__name__)

CONNECT_SECONDS = 15
WORKER_SECONDS = 600  # how long to go on waiting while the cluster has no workers


class _DataPlugin(WorkerPlugin):
    """The scheduler hands a plugin to every worker, also to those that join later."""

    def __init__(self, data: TrainingData) -> None:
        self._pickled = pickle.dumps(data)

    def setup(self, worker: Worker) -> None:
        self.data = pickle.loads(self._pickled)
        self._limits = threadpool_limits(1)

    def teardown(self, worker: Worker) -> None:
        self._limits.restore_original_limits()


@dataclass
class _Cleaner(SchedulerPlugin):
    """Removes the cohort when its client goes, even if that was killed."""

    name: str
    client: str

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client:
            scheduler.loop.add_callback(self._clean, scheduler)

    async def _clean(self, scheduler: Scheduler) -> None:
        scheduler.remove_plugin(self.name)
        if self.name in scheduler.worker_plugins:
            await scheduler.unregister_worker_plugin(None, self.name)


def _run(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(cast(_DataPlugin, get_worker().plugins[name]).data, *arguments)


@dataclass(frozen=True)
class _Call:
    future: "Future[Any]"
    client: Client

    def result(self) -> Any:
        while True:
            try:
                return self.future.result(timeout=30)
            except TimeoutError:
                _wait_for_a_worker(self.client)

    def cancel(self) -> None:
        self.future.release()


def _wait_for_a_worker(client: Client) -> None:
    if client.nthreads():
        return
    log.info("The cluster has no workers. Waiting for one.")
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise ConnectionError(errno.ENOTCONN, "No worker joined the cluster") from None


def _check_versions(client: Client) -> None:
    # Defined here, so that it is sent by value and runs where nephrisk is missing.
    def version() -> str:
        return __import__("nephrisk").__version__ if find_spec("nephrisk") else "none"

    if others := {client.run_on_scheduler(version), *client.run(version).values()} - {__version__}:
        raise InputError(
            f"This is nephrisk {__version__}, but the cluster has: {', '.join(sorted(others))}. "
            "Install the same version on the scheduler and every worker."
        )


@contextmanager
def connect(data: TrainingData, address: str) -> Iterator[tuple[Callable[..., _Call], Callable[[], int]]]:
    """Gives a way to submit calls, and a way to count the cluster's threads."""
    try:
        # Given no address, Dask would start a cluster of its own.
        client = Client(address.strip() or "tcp://", timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address!r}. Give its address as tcp://HOST:PORT.") from None
    name = f"nephrisk-{uuid.uuid4().hex}"

    def submit(function: Callable[..., Any], *arguments: Any) -> _Call:
        return _Call(client.submit(_run, name, function, *arguments, pure=False), client)

    with client:
        try:
            _wait_for_a_worker(client)
            _check_versions(client)
            client.register_plugin(_Cleaner(name, client.id), name=name)
            client.register_plugin(_DataPlugin(data), name=name)
            yield submit, lambda: max(1, sum(client.nthreads().values()))
        except (CancelledError, CommClosedError, KilledWorker) as error:
            raise ConnectionError(errno.ECONNABORTED, f"The cluster lost the work ({type(error).__name__})") from None
