"""An ordered map over tasks: in this process, or on Dask workers.

A verb takes `workers`, `scheduler` and `threads` (the command's `Workers`, `Scheduler` and `Threads`), and runs

    with open_farm(workers, scheduler, threads) as farm:
        for result in farm.map(partial(work, settings), tasks):
            write(result)

- `work` and each task are pickled, so use a module's function or a `partial` of one. They travel with every
  task: send paths and row ranges, not data, and keep what is slow to build in a `functools.cache`.
- A worker may have another working directory. Send absolute paths.
- A task whose worker dies runs again elsewhere. It must give the same result, and write only atomically.
- Results come in the order of the tasks. Only a few for each worker are under way or waiting, so memory stays
  flat. A task should take a second or so: each costs Dask some milliseconds.
- An `InputError` or `OSError` from a task is raised here as itself, when its turn comes. A lost
  cluster is an `OSError` too: the input was sound, so finished work is worth keeping.
- `threads` limits each process that works. The default is one on a worker, and no new limit without workers.
"""

import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any
from uuid import uuid4

from nuscint import __version__
from nuscint.errors import InputError
from nuscint.process import reuse_freed_memory
from nuscint.progress import log
from nuscint.threads import limit_threads, thread_limit

# An address, or in Python a Dask client or cluster.
SchedulerLike = Any

_TASKS_AHEAD_PER_WORKER = 3
_CONNECT_TIMEOUT_S = 10
# How often a long wait checks that there are workers.
_PATIENCE_S = 30


@dataclass(frozen=True)
class Farm:
    """`client` is None if the work stays in this process."""

    client: Any = None
    threads: int = 1
    # Whether the workers were started here, so that nobody else will replace them.
    is_local: bool = False

    @property
    def size(self) -> int:
        """How many tasks can run at once just now; at least 1."""
        return 1 if self.client is None else max(sum(self.client.nthreads().values()), 1)

    def map[Task, Result](self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Like `map`. `tasks` is read only a little ahead of the results."""
        if self.client is None:
            yield from map(work, tasks)
            return
        import cloudpickle

        running: deque[Any] = deque()
        try:
            for number, task in enumerate(tasks):
                # A worker dies of a task that it cannot unpickle. Unpickled by a lambda, the task only fails.
                call = cloudpickle.dumps(partial(_on_worker, work, task, self.threads, __version__))
                key = f"nuscint-{uuid4().hex}"
                running.append(
                    self.client.submit(lambda call: pickle.loads(call)(), call, key=key, priority=-number)
                )
                while len(running) >= _TASKS_AHEAD_PER_WORKER * self.size:
                    yield self._result(running.popleft())
            while running:
                yield self._result(running.popleft())
        finally:
            for future in running:
                future.release()

    def _result(self, future: Any) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            self._wait_for(future)
            result = future.result()
        except KilledWorker:
            raise ChildProcessError("Several workers died on the same task. Give each more memory.") from None
        except CancelledError:
            raise ConnectionError(
                "The Dask scheduler went away. Start it again, and repeat the command."
            ) from None
        except ImportError as error:
            raise ChildProcessError(
                f"A worker failed: {error}. Start workers from this environment."
            ) from None
        if isinstance(result, _Refusal):
            raise result.error
        return result

    def _wait_for(self, future: Any) -> None:
        checks_in_vain = 0
        while True:
            with suppress(TimeoutError):
                future.exception(timeout=_PATIENCE_S)
                return
            checks_in_vain = 0 if self.client.nthreads() else checks_in_vain + 1
            if checks_in_vain == 2:
                if self.is_local:
                    raise ChildProcessError("All workers have died. Repeat the command, with fewer of them.")
                log.info("The scheduler has no workers. Waiting for some.")


@contextmanager
def open_farm(
    workers: int | None = None, scheduler: SchedulerLike | None = None, threads: int | None = None
) -> Iterator[Farm]:
    """Start `workers` processes on this machine, or join a `scheduler`, or with neither stay in this process."""
    if workers is not None and scheduler is not None:
        raise InputError("Give --workers to start workers here, or --scheduler to join a cluster, not both.")
    if any(count is not None and count < 1 for count in (workers, threads)):
        raise InputError("--workers and --threads must be at least 1.")
    with thread_limit(threads), ExitStack() as stack:
        if workers is None and scheduler is None:
            yield Farm()
            return
        if find_spec("distributed") is None:
            raise InputError("--workers and --scheduler need Dask. Install nuscint with its extra `dask`.")
        if workers is not None:
            scheduler = stack.enter_context(_local_cluster(workers))
        yield Farm(_client(scheduler, stack), threads or 1, is_local=workers is not None)


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    from distributed import LocalCluster

    environment = dict(os.environ)
    try:
        with LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            # Even with no dashboard, a scheduler serves its health on this address.
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        ) as cluster:
            yield cluster
    finally:
        # Dask sets its workers' limits in our own environment, where they would slow all later work.
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


def _client(scheduler: SchedulerLike, stack: ExitStack) -> Any:
    from distributed import Client

    client = scheduler
    if not isinstance(scheduler, Client):
        try:
            client = stack.enter_context(Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"{scheduler}: no Dask scheduler answers there ({error}). Check the address."
            ) from None
    if not client.nthreads():
        log.info("The scheduler has no workers yet. Waiting for them.")
    return client


@dataclass(frozen=True)
class _Refusal:
    """Sent back as a result, since a worker prints a traceback for whatever a task raises."""

    error: Exception


def _on_worker[Task, Result](
    work: Callable[[Task], Result], task: Task, threads: int, version: str
) -> Result | _Refusal:
    if version != __version__:
        return _Refusal(InputError(f"A worker has nuscint {__version__}. Install {version} there too."))
    limit_threads(threads)
    reuse_freed_memory()
    try:
        return work(task)
    except (InputError, OSError) as error:
        return _Refusal(error)
