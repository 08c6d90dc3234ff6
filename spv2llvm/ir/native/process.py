"""Starts the helper process, and exchanges messages with it."""

from __future__ import annotations

import atexit
import errno
import os
import sys
import threading
from contextlib import suppress
from io import FileIO
from typing import TYPE_CHECKING

from spv2llvm import system
from spv2llvm.ir.native import helper

if TYPE_CHECKING:
    from subprocess import Popen


class Fork:
    """A copy of this process as the helper, with as much of `Popen` as is needed."""

    def __init__(self) -> None:
        (source, requests), (replies, sink) = system.large_pipe(), system.large_pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                os.setsid()
                for number, file in enumerate((source, sink, os.open(os.devnull, os.O_WRONLY))):
                    os.dup2(file, number)
                os.closerange(3, 1 << 16)
                helper.serve()
            finally:
                os._exit(0)
        os.close(source)
        os.close(sink)
        self.stdin, self.stdout = FileIO(requests, "w"), FileIO(replies)

    def poll(self) -> int | None:
        with suppress(ChildProcessError):
            if not os.waitpid(self.pid, os.WNOHANG)[0]:
                return None
        return 1

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, 9)

    def wait(self) -> None:
        with suppress(ChildProcessError):
            os.waitpid(self.pid, 0)


def _spawn() -> Popen[bytes]:
    import subprocess

    return subprocess.Popen(
        [sys.executable, "-I", "-S", helper.__file__, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        # Both keep Ctrl-C from it.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


may_fork = False  # the command sets this, as a program that calls the API may have threads
_process: Popen[bytes] | Fork | None = None
_has_started = False
_lock = threading.RLock()
_inherited: list[object] = []  # a parent's helper, which a forked child must leave alone


def start(is_early: bool = False) -> Popen[bytes] | Fork:
    """Calling this early lets LLVM load while we do other work.

    While it `is_early`, the command has one thread and little memory. It then forks, to save time.
    """
    global _process, _has_started
    with _lock:
        if _process is None or _process.poll() is not None:
            _stop()
            forks = may_fork and is_early and not _has_started and sys.platform == "linux"
            _process, _has_started = Fork() if forks else _spawn(), True
        return _process


def _stop() -> None:
    global _process
    process, _process = _process, None
    if process and process.stdin and process.stdout:
        process.stdin.close()
        process.stdout.close()
        process.kill()
        process.wait()


def _forget() -> None:
    global _process, _has_started, _lock
    _inherited.append(_process)
    _process, _has_started, _lock = None, False, threading.RLock()


atexit.register(_stop)
system.at_fork(after_in_child=_forget)


def _exchange(request: bytes, data: bytes) -> tuple[bytes, bytes]:
    process = start()
    assert process.stdin and process.stdout
    with open(process.stdin.fileno(), "wb", closefd=False) as requests:
        requests.writelines([helper.HEADER.pack(request, len(data)), data])
    with open(process.stdout.fileno(), "rb", closefd=False) as replies:
        header = replies.read(helper.HEADER.size)
        if len(header) < helper.HEADER.size:
            raise BrokenPipeError(errno.EPIPE, "")
        outcome, size = helper.HEADER.unpack(header)
        answer = replies.read(size)
        if len(answer) < size:
            raise BrokenPipeError(errno.EPIPE, "")
        return outcome, answer


def ask(request: bytes, data: bytes) -> tuple[bytes, bytes]:
    """The outcome and the answer. If the helper ends, that is a refusal with no reason."""
    with _lock:
        try:
            return _exchange(request, data)
        except BaseException as error:
            _stop()
            # Windows calls a write to a closed pipe an invalid argument.
            if not isinstance(error, OSError) or error.errno not in (errno.EPIPE, errno.EINVAL):
                raise
            return helper.REFUSED, b""
