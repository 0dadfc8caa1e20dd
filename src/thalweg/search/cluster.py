"""A crew on a Dask cluster. A plugin brings the objective to each worker, also to one that joins or restarts later."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distributed import Client, WorkerPlugin

from thalweg.search.crew import RECEIVED, Crew
from thalweg.search.terrain import Terrain


class Delivery(WorkerPlugin):
    def __init__(self, key: str, parcel: Terrain) -> None:
        self.key, self.parcel = key, parcel

    def setup(self, worker: Any) -> None:
        RECEIVED[self.key] = self.parcel

    def teardown(self, worker: Any) -> None:
        RECEIVED.pop(self.key, None)


@contextmanager
def hire_cluster(terrain: Terrain, given: Any) -> Iterator[Crew]:
    """`given` is a client, or its executor."""
    client = given if isinstance(given, Client) else given._client
    executor = client.get_executor(pure=False) if given is client else given
    crew = Crew(terrain, executor, max(sum(client.nthreads().values()), 1))
    client.register_plugin(Delivery(crew.key, crew.parcel), name=crew.key)
    try:
        yield crew
    finally:
        client.unregister_worker_plugin(crew.key)
