"""LLVM's own parser, verifier and printers, out of harm's way in a helper process."""

from __future__ import annotations

import atexit
import os
import re
import subprocess
import sys
import threading

from spv2llvm.errors import InvalidModuleError
from spv2llvm.llvm import helper

_process: subprocess.Popen[bytes] | None = None
_lock = threading.Lock()
_inherited: list[object] = []  # a parent's helper, which a forked child must leave alone


def start() -> subprocess.Popen[bytes]:
    """Calling this early lets LLVM load while we do other work."""
    global _process
    if _process is None or _process.poll() is not None:
        _stop()
        _process = subprocess.Popen(
            [sys.executable, "-I", "-S", helper.__file__, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,  # so that Ctrl-C reaches only us
        )
    return _process


def _stop() -> None:
    global _process
    process, _process = _process, None
    if process:
        with process:
            process.kill()


def _forget() -> None:
    global _process, _lock
    _inherited.append(_process)
    _process, _lock = None, threading.Lock()


atexit.register(_stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)


def _exchange(request: bytes, data: bytes) -> tuple[bytes, bytes]:
    process = start()
    assert process.stdin and process.stdout
    with open(process.stdin.fileno(), "wb", closefd=False) as requests:
        requests.writelines([helper.HEADER.pack(request, len(data)), data])
    with open(process.stdout.fileno(), "rb", closefd=False) as replies:
        header = replies.read(helper.HEADER.size)
        if len(header) < helper.HEADER.size:
            raise BrokenPipeError
        outcome, size = helper.HEADER.unpack(header)
        return outcome, replies.read(size)


def _ask(request: bytes, source: bytes | str) -> bytes:
    data = source.encode(errors="replace") if isinstance(source, str) else source
    is_bitcode = data.startswith(helper.BITCODE_MAGIC)
    if not is_bitcode and (at := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, at) + 1
        raise InvalidModuleError(f"line {line}: a NUL character")
    with _lock:
        try:
            outcome, answer = _exchange(request, data)
        except BaseException as error:
            _stop()
            if not isinstance(error, BrokenPipeError):
                raise
            outcome, answer = helper.REFUSED, b""
    if outcome == helper.DONE:
        return answer
    if not answer and not is_bitcode and b"Debug Info Version" in data:
        # Without this flag, LLVM says what is wrong instead of ending its process.
        _ask(helper.VERIFY, data.replace(b"Debug Info Version", b"Debug Info Absent"))
    kind = "bitcode" if is_bitcode else "text"
    raise InvalidModuleError(explain(answer.decode()) or f"LLVM's reader gave up on this {kind}")


def explain(message: str) -> str:
    """One line, from LLVM's several."""
    lines = [line.strip() for line in message.splitlines() if line.strip(" ^~")]
    if lines and lines[0].endswith("parsing error"):
        del lines[0]
    if not lines:
        return ""
    problem = re.sub(r"^<string>:(\d+):(\d+): error:", r"line \1, column \2:", lines[0])
    return problem + "".join(f" `{line[:160]}`" for line in lines[1:3])


def verify(source: bytes | str) -> None:
    _ask(helper.VERIFY, source)


def canonical(source: bytes | str) -> str:
    """Text or bitcode of any age: upgraded, verified, and printed in the one form we parse."""
    return _ask(helper.TEXT, source).decode()


def bitcode(source: bytes | str) -> bytes:
    return _ask(helper.BITCODE, source)


def verify_translation(text: str) -> None:
    """The reader leaves most checks of types to LLVM."""
    try:
        verify(text)
    except InvalidModuleError as error:
        raise translation_error(str(error), text) from None


def translation_error(problem: str, text: str) -> InvalidModuleError:
    """Names the function, as the user has not seen the lines that LLVM counts."""
    place = re.match(r"line (\d+), column \d+: ", problem)
    before = ""
    if place:
        before = "\n".join(text.split("\n")[: int(place[1])])
    elif quoted := re.search(r"`(.*?)`", problem):
        before = text.partition(quoted[1])[0]
    functions = re.findall(r"^define [^@]*(@[^(]+)", before, re.MULTILINE)
    where = f"in the function {functions[-1]}" if functions else "in the module"
    return InvalidModuleError(f"{where}, as LLVM IR: {problem[place.end() if place else 0 :]}")
