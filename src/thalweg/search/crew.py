"""Shares a search's work among threads, processes or a user's executor. The objective goes to each worker once."""

import atexit
import math
import os
import time
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.threads import usable_cores
from thalweg.search.terrain import Terrain

Job = Callable[[Terrain, Any, Clock], Any]

TASK_SECONDS = 0.1  # a longer share is split, so that a slow part of it holds up no worker
WORK_FOR_THREADS = 2e4  # below this, an evaluation is over before a thread has woken
IDLE_SECONDS = 60  # after which a process ends

# In a worker, by key: the terrains that were sent to it, and those that live in its own process.
RECEIVED: dict[str, Terrain] = {}
_AT_HOME: weakref.WeakValueDictionary[str, Terrain] = weakref.WeakValueDictionary()
# By process and size, each with the times of the modules that it may have imported. Starting one takes a second.
_pools: dict[tuple[int, int], tuple[Any, dict[str, float]]] = {}


def serve(key: str, parcel: Terrain | None, job: Job, share: Any, clock: Clock) -> Any:
    """Runs in a worker. None says that it has yet to be sent the terrain."""
    if parcel is not None:
        for old in list(RECEIVED)[:-3]:
            RECEIVED.pop(old, None)
        RECEIVED[key] = parcel
    terrain = parcel or _AT_HOME.get(key) or RECEIVED.get(key)
    with np.errstate(all="ignore"):
        return None if terrain is None else job(terrain, share, clock)


class Crew:
    def __init__(self, terrain: Terrain, executor: Executor | None = None, size: int = 1, is_own: bool = False) -> None:
        self.is_own = is_own  # its processes are ours, so we may set their globals
        self.terrain, self.executor, self.size, self.key = terrain, executor, size, uuid.uuid4().hex
        self._seconds: dict[Job, float] = {}  # for one item, at the last try
        _AT_HOME[self.key] = terrain

    @cached_property
    def parcel(self) -> Any:
        from thalweg.search.parcel import pack

        return pack(self.terrain, self.is_own)

    def map(self, job: Job, items: Any, clock: Clock, grain: int = 1, guess: float = 0.0) -> Sequence[Any]:
        """The job's result for each of some consecutive shares of the items. `guess` is at an item's seconds."""
        if self.executor is None or len(items) == 1:
            return [job(self.terrain, items, clock)]
        began, n_grains = time.monotonic(), -(-len(items) // grain)
        rounds = 1 + int(self._seconds.get(job, guess) * len(items) / TASK_SECONDS) if clock.deadline == math.inf else 1
        count = min(self.size * min(rounds, 8), n_grains)
        ends = [grain * (n_grains * k // count) for k in range(count + 1)]
        results = self.each(job, [items[ends[k] : ends[k + 1]] for k in range(count)], clock)
        self._seconds[job] = (time.monotonic() - began) / len(items)
        return results

    def each(self, job: Job, shares: list[Any], clock: Clock) -> list[Any]:
        """The job's result for each share, from one task apiece."""
        results: list[Any] = [None] * len(shares)
        self.stream(job, shares, clock, results.__setitem__, len(shares))
        return results

    def stream(
        self, job: Job, shares: Iterable[Any], clock: Clock, take: Callable[[int, Any], None], ahead: int = 0
    ) -> None:
        """`take` gets each share's number and result as they come. Only a few shares are read before their turn."""
        if self.executor is None:
            for number, share in enumerate(shares):
                take(number, job(self.terrain, share, clock))
            return
        waiting, pending = enumerate(shares), dict[Future[Any], tuple[int, Any]]()
        try:
            while True:
                for task in islice(waiting, max(ahead, 2 * self.size) - len(pending)):
                    pending[self.executor.submit(serve, self.key, None, job, task[1], clock)] = task
                if not pending:
                    return
                for future in wait(pending, 0.2, FIRST_COMPLETED).done:
                    task = pending.pop(future)
                    if (result := future.result()) is None:
                        pending[self.executor.submit(serve, self.key, self.parcel, job, task[1], clock)] = task
                    else:
                        take(task[0], result)
                clock.check()
        except BaseException:
            clock.deadline = -math.inf  # threads share this clock
            for future in pending:
                future.cancel()
            raise


@contextmanager
def hire(terrain: Terrain, workers: int | None, executor: Any) -> Iterator[Crew]:
    if type(executor).__module__.startswith("distributed."):
        from thalweg.search.cluster import hire_cluster

        with hire_cluster(terrain, executor) as crew:
            yield crew
    elif executor is not None:
        yield Crew(terrain, executor, workers or getattr(executor, "_max_workers", None) or usable_cores())
    elif workers is None or workers == 1 or terrain.work < WORK_FOR_THREADS:
        yield Crew(terrain)
    elif terrain.work < math.inf:
        with ThreadPoolExecutor(workers, "thalweg") as threads:
            yield Crew(terrain, threads, workers)
    else:
        with _processes(workers) as pool:
            yield Crew(terrain, pool, workers, is_own=True)


@atexit.register
def _dismiss() -> None:
    for owner, size in list(_pools):
        if owner == os.getpid():
            _pools.pop((owner, size))[0].shutdown()


@contextmanager
def _processes(size: int) -> Iterator[Executor]:
    """Kept for the next call, unless this one is broken off: its workers may then be dead or busy."""
    from joblib.externals.loky import ProcessPoolExecutor

    from thalweg.search.parcel import source_times

    (pool, known), times = _pools.pop((os.getpid(), size), (None, {})), source_times()
    if pool is not None and any(known[path] != times[path] for path in known.keys() & times.keys()):
        pool.shutdown()  # its workers hold old code
        pool = None
    pool = pool or ProcessPoolExecutor(size, timeout=IDLE_SECONDS)
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    _pools[os.getpid(), size] = pool, known | times
