"""A runtime's process. It runs only while it answers, so its idle threads slow no other."""

import functools
import signal
import subprocess
import sys
import tempfile
from multiprocessing import Pipe
from typing import NamedTuple

import numpy as np
import stopwatch
from small.case import Case

PATIENCE = 120  # seconds, for one answer


class Column(NamedTuple):
    runtime: str
    module: str  # in `runtimes`
    api: str


OURS = Column("spv2llvm", "product", "CL"), Column("spv2llvm", "product", "VK")
RIVALS = (
    Column("PoCL", "opencl_device", "CL"),
    Column("Intel", "opencl_device", "CL"),
    Column("lavapipe", "vulkan_device", "VK"),
)


class RunError(Exception):
    """A runtime refused a kernel, crashed, hung or gave a wrong result."""


@functools.cache
def _trivial():
    """Each process runs this first, so that no kernel is charged for loading the compiler."""
    ones, scalars = np.ones(64, np.int32), {"one": np.int32(1)}
    return Case("ones[ID(0)] = one;", {"ones": 0 * ones}, scalars, (64,), (64,), ones).workload()


class Worker:
    def __init__(self, column, machine):
        self.column, self.machine, self.process = column, machine, None

    def ask(self, method, *arguments):
        """Calls a method of `Stopwatch`. A process is started if there is none."""
        if not self.process:
            self._start()
        self.process.send_signal(signal.SIGCONT)
        try:
            self.channel.send((method, arguments))
            if not self.channel.poll(PATIENCE):
                self.close()
                raise RunError(f"no answer in {PATIENCE} s")
            answer = self.channel.recv()
        except (EOFError, OSError):
            self.log.seek(0)
            last_words = self.log.read().strip().rpartition("\n")[2]
            self.close()
            raise RunError(last_words or "the process died") from None
        self.process.send_signal(signal.SIGSTOP)
        return answer

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.channel.close()
            self.log.close()
            self.process = None

    def _start(self):
        self.channel, theirs = Pipe()
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, stopwatch.__file__, self.column.module, str(theirs.fileno())],
                env=self.machine.environment(self.column.runtime),
                stdout=self.log,
                stderr=self.log,
                pass_fds=[theirs.fileno()],
                process_group=0,  # if this process dies, the system ends a paused one
            )
        self.ask("first_launch", *_trivial().launches[self.column.api])
