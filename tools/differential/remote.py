"""Calls functions in a process that stays alive between calls, and survives its crash or hang."""

import importlib
import multiprocessing.connection
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

MOST_CALLS = 2000  # then the process is replaced, as drivers leak memory


class RemoteError(Exception):
    """The function raised an exception, or ended its process, or did not return."""


class Remote:
    def __init__(self, variables, patience):
        self.variables, self.patience = variables, patience
        self.process, self.calls = None, 0

    def start(self):
        self.connection, other = multiprocessing.connection.Pipe()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (`stop` closes it)
        with other:
            self.process = subprocess.Popen(
                [sys.executable, __file__, str(other.fileno())],
                env=os.environ | self.variables,
                pass_fds=[other.fileno()],
                stdout=self.log,
                stderr=self.log,
            )

    def stop(self):
        """Gives the end of what the process printed."""
        self.process.kill()
        self.process.wait()
        self.connection.close()
        self.process, self.calls = None, 0
        with self.log:
            self.log.seek(0)
            return self.log.read().decode(errors="replace")[-600:].strip()

    def __call__(self, function, *args, **options):
        """`function` is "module.name"."""
        if self.calls == MOST_CALLS:
            self.stop()
        if not self.process:
            self.start()
        self.calls += 1
        self.connection.send((function, args, options))
        if not any(self.connection.poll(1) for _ in range(self.patience)):
            self.stop()
            raise RemoteError(f"hang: no answer in {self.patience} s")
        try:
            answer, error = self.connection.recv()
        except (EOFError, ConnectionResetError):
            status = self.process.wait()
            cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            raise RemoteError(f"crash: {cause}\n{self.stop()}") from None
        if error:
            raise RemoteError(error)
        return answer


def serve(connection):
    """Ends with an EOFError when the caller is gone."""
    sys.path.append(str(Path(__file__).parents[1]))  # for `runtimes`
    while True:
        function, args, options = connection.recv()
        module, name = function.split(".")
        try:
            reply = getattr(importlib.import_module(module), name)(*args, **options), None
        except Exception as error:
            reply = None, f"{type(error).__name__}: {error}\n{traceback.format_exc(limit=-4)}"
        connection.send(reply)


if __name__ == "__main__":
    serve(multiprocessing.connection.Connection(int(sys.argv[1])))
