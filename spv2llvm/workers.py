"""How many cores there are, and spreading jobs over them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from typing import Generic, TypeVar

from spv2llvm import system

Job = TypeVar("Job")
Result = TypeVar("Result")
MOST_TICKETS = 2048  # of two bytes each, which any pipe holds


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
    work: Callable[[Job], Result], jobs: Sequence[Job], most: int, progress: Callable[[int], None]
) -> list[Result]:
    """In the order of the jobs, which this process and its copies take as they come free.

    `progress` is told about how many are done. What a copy fails to give is done here.
    """
    copies, step = min(most, len(jobs)) - 1, -(-len(jobs) // MOST_TICKETS)
    tickets, sink = os.pipe()
    os.write(sink, b"".join(n.to_bytes(2) for n in range(-(-len(jobs) // step))))
    os.close(sink)

    def serve(progress: Callable[[int], None] = lambda _: None) -> dict[int, Result]:
        done: dict[int, Result] = {}
        while ticket := os.read(tickets, 2):
            start = step * int.from_bytes(ticket)
            progress(start)
            done |= {at: work(jobs[at]) for at in range(len(jobs))[start : start + step]}
        return done

    with open(tickets, "rb", buffering=0) as rest, forked([serve] * copies) as others:
        try:
            done = serve(progress)
        finally:
            rest.read()  # so that the others stop too, if this one is interrupted
        for theirs in others:
            done |= theirs or {}
    results = [done[at] if at in done else work(job) for at, job in enumerate(jobs)]
    progress(len(jobs))
    return results


def shares(items: Sequence[Job], sizes: Sequence[int], least: int, most: int) -> list[list[Job]]:
    """Runs of about the same total size: as many as are worth a `forked` process, or just one."""
    total = sum(sizes)
    count = min(most, total // least)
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

    def wait() -> Result | None:
        try:
            result: Result = pickle.load(source)
        except (EOFError, pickle.UnpicklingError):
            return None
        return result

    reading, writing = system.large_pipe()
    with open(reading, "rb") as source:
        with open(writing, "wb") as sink:
            try:
                child = os.fork()
            except (OSError, AttributeError):  # Windows cannot fork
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
            source.close()
            if child:
                with suppress(ChildProcessError):  # where SIGCHLD is ignored
                    os.waitpid(child, 0)
