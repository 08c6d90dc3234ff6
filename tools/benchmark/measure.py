"""Times one workload on every runtime that takes it, and checks their results."""

from dataclasses import dataclass, field
from statistics import median

from worker import OURS, RunError


@dataclass
class Row:
    """Milliseconds by column. A column that went wrong has an error instead."""

    launch: dict = field(default_factory=dict)
    first: dict = field(default_factory=dict)
    errors: dict = field(default_factory=dict)


def measure(workload, workers, rounds, seconds):
    """The runtimes take turns, and share the seconds."""
    workers = [worker for worker in workers if worker.column.api in workload.launches]
    row, first, turns = Row(), {}, {worker.column: [] for worker in workers}

    def check(buffers, when):
        if problem := workload.mismatch(buffers):
            raise RunError(f"{when}, {problem}")

    def begin(worker):
        launch = workload.launches[worker.column.api]
        first[worker.column], buffers = worker.ask("first_launch", *launch)
        check(buffers, "after the first launch")
        worker.ask("warm_up")

    def take_turn(worker):
        turns[worker.column].append(worker.ask("fastest_launch", seconds / rounds / len(workers)))

    def end(worker):
        if worker.column in OURS:  # the code that was timed need not be that of the first launch
            check(worker.ask("launch_afresh"), "after the last launch")
        row.first[worker.column] = 1e3 * first[worker.column]
        row.launch[worker.column] = 1e3 * median(turns[worker.column])

    for step in [begin, *[take_turn] * rounds, end]:
        for worker in workers:
            try:
                if worker.column not in row.errors:
                    step(worker)
            except RunError as error:
                row.errors[worker.column] = str(error)
    return row
