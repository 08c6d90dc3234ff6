"""The process in which LLVM reads and compiles what it is given. Started by `process`.

LLVM ends its process on damaged bitcode, on a broken module that has debug information, and when
valid IR trips one of its assertions.
"""

import gc
import io
import os
import struct
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from llvmlite import binding

HEADER = struct.Struct("<cQ")  # a request or an outcome, and the length of what follows
VERIFY, TEXT, BITCODE, UNVERIFIED_TEXT = b"v", b"t", b"b", b"u"
COMPILE = b"c"  # whose text follows a line with a `backend.Job` as JSON
DONE, REFUSED = b"+", b"-"
BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
LARGE = 300_000  # bytes


def _limit(size: int) -> None:
    """Damaged input may ask for any amount of memory and time. A size of 0 lifts the limits."""
    if sys.platform == "linux":
        import resource
        import signal

        most = resource.getrlimit(resource.RLIMIT_AS)[1]
        wanted = (1 << 30) + 400 * size
        is_tighter = size and (most < 0 or wanted < most)
        resource.setrlimit(resource.RLIMIT_AS, (wanted if is_tighter else most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # it may be inherited as ignored
        signal.alarm(size and 10 + size // 20_000)


def _verify_apart(module: "binding.ModuleRef", size: int) -> int:
    """Gives the copy of this process that verifies the module, or 0 if there is none."""
    try:
        if child := os.fork():
            return child
    except OSError:
        return 0
    try:
        _limit(size)
        module.verify()
        os._exit(0)
    finally:
        os._exit(1)


def _answer(request: bytes, module: "binding.ModuleRef", size: int) -> bytes:
    """A large module is verified while it is printed."""
    if request == UNVERIFIED_TEXT:
        return str(module).encode()
    is_large = request == TEXT and size > LARGE and sys.platform == "linux"
    if is_large and (child := _verify_apart(module, size)):
        answer = str(module).encode()
        if os.waitpid(child, 0)[1] == 0:
            return answer
    module.verify()
    if request == VERIFY:
        return b""
    return str(module).encode() if request == TEXT else bytes(module.as_bitcode())


def _compile(job: bytes, module: "binding.ModuleRef") -> bytes:
    import json

    from spv2llvm.ir.native import backend

    return backend.run(backend.Job(*json.loads(job)), module)


def serve() -> None:
    gc.disable()  # an import leaves no garbage to look for
    from llvmlite import binding

    gc.freeze()
    gc.enable()
    requests, replies = io.BufferedReader(io.FileIO(0)), io.BufferedWriter(io.FileIO(1, "w"))
    skips_checks = False
    while header := requests.read(HEADER.size):
        request, size = HEADER.unpack(header)
        job = requests.readline() if request == COMPILE else b""
        data = requests.read(size - len(job))
        _limit(0 if job else size)
        # Upgrading debug information verifies it, and drops it without an error if it is broken.
        if skips_checks != (request in (UNVERIFIED_TEXT, VERIFY)):
            skips_checks = not skips_checks
            binding.set_option("", f"-disable-auto-upgrade-debug-info={int(skips_checks)}")
        context, module = binding.create_context(), None
        try:
            if data.startswith(BITCODE_MAGIC):
                module = binding.parse_bitcode(data, context)
            else:
                module = binding.parse_assembly(data.decode(errors="replace"), context)
            outcome, answer = DONE, _compile(job, module) if job else _answer(request, module, size)
        except RuntimeError as error:
            outcome, answer = REFUSED, str(error).encode()
        _limit(0)
        replies.writelines([HEADER.pack(outcome, len(answer)), answer])
        replies.flush()
        if request == TEXT and size > LARGE:
            requests.peek()  # freeing waits, as the writer now needs every core
        if module:
            module.close()
        context.close()


if __name__ == "__main__":
    # The package's own folder is added, as an editable install is not found by the path.
    sys.path[:] = [*sys.argv[1:], os.path.join(os.path.dirname(__file__), "..", "..", "..")]
    serve()
