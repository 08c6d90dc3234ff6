"""The process in which LLVM reads what it is given. Run as a script, by `native`.

Damaged bitcode, and a broken module that has debug information, make LLVM end its process.
"""

import struct
import sys

HEADER = struct.Struct("<cQ")  # a request or an outcome, and the length of what follows
VERIFY, TEXT, BITCODE = b"v", b"t", b"b"
DONE, REFUSED = b"+", b"-"
BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def _limit(size: int) -> None:
    """Damaged input may ask for any amount of memory and time."""
    if sys.platform == "linux":
        import resource
        import signal

        most = resource.getrlimit(resource.RLIMIT_AS)[1]
        wanted = (1 << 30) + 400 * size
        resource.setrlimit(resource.RLIMIT_AS, (wanted if most < 0 else min(wanted, most), most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.alarm(size and 10 + size // 20_000)


def serve() -> None:
    from llvmlite import binding

    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while header := requests.read(HEADER.size):
        request, size = HEADER.unpack(header)
        data = requests.read(size)
        _limit(size)
        context = binding.create_context()
        try:
            if data.startswith(BITCODE_MAGIC):
                module = binding.parse_bitcode(data, context)
            else:
                module = binding.parse_assembly(data.decode(errors="replace"), context)
            module.verify()
            outcome, answer = DONE, b""
            if request != VERIFY:
                answer = str(module).encode() if request == TEXT else module.as_bitcode()
        except RuntimeError as error:
            outcome, answer, module = REFUSED, str(error).encode(), None
        _limit(0)
        replies.write(HEADER.pack(outcome, len(answer)) + answer)
        replies.flush()
        if module:
            module.close()
        context.close()


if __name__ == "__main__":
    sys.path[:] = sys.argv[1:]
    serve()
