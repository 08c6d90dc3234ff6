"""Times launches on one runtime. It runs as a process of its own, which `Worker` speaks to."""

import contextlib
import importlib
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path

WARM_UP = 0.5  # seconds of launches, so that a JIT has made its best code


class Stopwatch:
    def __init__(self, module):
        self.runtime = importlib.import_module(f"runtimes.{module}")
        self.held = contextlib.ExitStack()

    def first_launch(self, launch, module):
        """The seconds from SPIR-V to the end of one launch, and the buffers after it."""
        self.held.close()
        self.launch = launch
        self.run, self.results = self.held.enter_context(self.runtime.prepared(launch, module))
        return self._timed(), self._buffers()

    def warm_up(self):
        """Every launch counts as the fastest one, so time that goes into compiling does not."""
        count, fastest = 1, self._timed()
        while count * fastest < WARM_UP:
            count, fastest = count + 1, min(fastest, self._timed())

    def fastest_launch(self, seconds):
        deadline, fastest = time.perf_counter() + seconds, self._timed()
        while time.perf_counter() < deadline:
            fastest = min(fastest, self._timed())
        return fastest

    def launch_afresh(self):
        """The buffers after a launch on the first inputs, for a runtime that works in place."""
        for buffer, (_, (initial,)) in zip(self._buffers(), self.launch.resources):
            buffer[...] = initial
        self.run()
        return self._buffers()

    def _buffers(self):
        return [array for (array,) in self.results()]

    def _timed(self):
        start = time.perf_counter()
        self.run()
        return time.perf_counter() - start


def serve(module, descriptor):
    """An exception ends the process, and the worker reports its last words."""
    stopwatch, channel = Stopwatch(module), Connection(int(descriptor))
    while True:
        method, arguments = channel.recv()
        channel.send(getattr(stopwatch, method)(*arguments))


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1]))  # for `runtimes`
    serve(*sys.argv[1:])
