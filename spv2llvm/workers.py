"""How many cores there are, and spreading jobs over them."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Task(threading.Thread, Generic[Result]):
    """A call that waits for another process, while this one goes on."""

    error: BaseException | None = None

    def __init__(self, call: Callable[[], Result]) -> None:
        super().__init__(daemon=True)
        self.call = call
        self.start()

    def run(self) -> None:
        try:
            self.value = self.call()
        except BaseException as error:
            self.error = error

    def result(self) -> Result:
        self.join()
        if self.error:
            raise self.error
        return self.value


def each_result(
    work: Callable[[Job], Result], jobs: Sequence[Job], most: int | None = None
) -> Iterator[Result]:
    """In the order of the jobs."""
    count = min(most or cores(), len(jobs))
    if count == 1:
        yield from map(work, jobs)
        return
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(count) as pool:
        yield from pool.map(work, jobs, chunksize=max(1, min(16, len(jobs) // (8 * count))))


def shares(items: Sequence[Job], sizes: Sequence[int], least: int, most: int) -> list[list[Job]]:
    """Runs of about the same total size: as many as are worth a `forked` process, or just one."""
    total = sum(sizes)
    count = min(most, total // least) if sys.platform == "linux" else 1
    if count < 2:
        return [list(items)]
    runs: list[list[Job]] = [[] for _ in range(count)]
    for item, size, end in zip(items, sizes, accumulate(sizes)):
        runs[(end - size // 2) * count // (total + 1)].append(item)
    return [run for run in runs if run]


@contextmanager
def forked(jobs: Sequence[Callable[[], Result]]) -> Iterator[Iterator[Result | None]]:
    """Starts each job in a copy of this process. Gives the results in order; None for a failure."""
    with ExitStack() as stack:
        waits = [stack.enter_context(_child(job)) for job in jobs]
        yield (wait() for wait in waits)


@contextmanager
def _child(job: Callable[[], Result]) -> Iterator[Callable[[], Result | None]]:
    import pickle
    import signal

    def wait() -> Result | None:
        try:
            result: Result = pickle.load(source)
        except (EOFError, pickle.UnpicklingError):
            return None
        return result

    reading, writing = os.pipe()
    with open(reading, "rb") as source:
        with open(writing, "wb") as sink:
            try:
                child = os.fork()
            except OSError:
                child = None
            if child == 0:
                try:
                    source.close()
                    sink.write(pickle.dumps(job()))
                    sink.flush()
                finally:
                    os._exit(0)
        try:
            yield wait
        finally:
            if child:
                with suppress(ChildProcessError, ProcessLookupError):  # where SIGCHLD is ignored
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)
