"""Where the work runs. Results come back in the order asked for, so sums don't depend on who finished first."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from nephrisk.errors import InputError
from nephrisk.stats.survival.training_data import TrainingData

T = TypeVar("T")
TASKS_AHEAD = 6  # for each core: enough to keep it busy, few enough that waiting results take little memory


@dataclass(frozen=True)
class Runner:
    """`submit(function, *arguments)` starts `function(data, *arguments)`, and gives a future."""

    data: TrainingData
    submit: Callable[..., Any]
    cores: Callable[[], int]

    def map(self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        started: deque[Any] = deque()
        window = TASKS_AHEAD * self.cores()
        try:
            for arguments in calls:
                started.append(self.submit(function, *arguments))
                if len(started) >= window:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            for future in started:
                future.cancel()


@contextmanager
def open_runner(data: TrainingData, jobs: int | None = None, scheduler: str | None = None) -> Iterator[Runner]:
    """Threads on this machine, on all cores unless `jobs` says otherwise, or a Dask cluster."""
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError("The number of jobs must be 1 or more. Leave it out to use every core.")
    # One thread for linear algebra, or its sums would depend on the number of cores.
    with threadpool_limits(1):
        if scheduler is not None:
            with _cluster(data, scheduler) as runner:
                yield runner
            return
        cores = min(jobs or 0, 4 * joblib.cpu_count()) if jobs and jobs > 0 else joblib.cpu_count()
        threads = ThreadPoolExecutor(cores)
        try:
            yield Runner(data, lambda function, *rest: threads.submit(function, data, *rest), lambda: cores)
        finally:
            threads.shutdown(cancel_futures=True)


@contextmanager
def _cluster(data: TrainingData, address: str) -> Iterator[Runner]:
    try:
        from nephrisk.stats.superlearner.cluster import connect
    except ModuleNotFoundError:
        raise InputError('A scheduler needs the dask extra: pip install "nephrisk[dask]"') from None
    with connect(data, address) as (submit, cores):
        yield Runner(data, submit, cores)
