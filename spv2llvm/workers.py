"""How many cores there are, and spreading jobs over them as processes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
