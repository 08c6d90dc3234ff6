"""Feeds mutated modules to spv2llvm. Any outcome but a translation or a spv2llvm.Error is a fault.

An InternalError is a fault too, as it wraps an exception that no check foresaw.

An input depends only on the seed files, --forms, --seed and its own number, so
`--first N --count 1` repeats input N. Needs fork and setrlimit.
"""

from __future__ import annotations

import argparse
import multiprocessing
import random
import re
import resource
import signal
import struct
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import spv2llvm
from spv2llvm import sources
from spv2llvm.errors import InternalError
from spv2llvm.ir.native import verifier
from spv2llvm.spirv import assembly, spt
from spv2llvm.spirv import module as spirv
from spv2llvm.spirv.grammar import OP

ROOT = Path(__file__).resolve().parent.parent
# How often each form is tried. Damaged bitcode is slow, as it often ends LLVM's process.
FORMS = {"spv": 45, "spvasm": 15, "spt": 12, "ll": 25, "bc": 3}
EDGES = (
    0, 1, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 64, 128, 255, 256, 4097, 0xFFFF, 0x10000, 0x3FFFFF,
    0x7FFFFFFF, 0x80000000, 0xFFFFFFFF,
)  # fmt: skip
OPCODES = sorted(OP.by_number)
COMMON_OPCODES = [number for number in OPCODES if number < 400]
TOKEN = re.compile(rb'"[^"\n]*"|[-\w.%@!$]+|\S')
ODD_TEXT = (b'"', b"\\", b"\0", b"\r", b"\xff", "²é".encode(), b"-", b"!", b"%", b"|", b"9" * 5000)


class Outcome(NamedTuple):
    """What became of one input."""

    form: str
    kind: str  # translated, refused, or fault
    fault: str = ""  # the same for each input that shows the same fault


def seed_files(places: Sequence[Path], largest: int) -> list[Path]:
    files = [file for place in places for file in (place, *sorted(place.rglob("*")))]
    return [file for file in files if file.suffix[1:] in FORMS and file.stat().st_size <= largest]


def _converted(data: bytes, form: str) -> bytes:
    given = sources.load(data)
    if form in ("ll", "bc"):
        text = str(spv2llvm.to_llvm(given)) if given.is_spirv else given.content
        return verifier.bitcode(text) if form == "bc" else verifier.canonical(text).encode()
    binary = spv2llvm.to_spirv(given)
    if form == "spv":
        return binary
    show = spt.format if form == "spt" else assembly.disassemble
    return show(spirv.decode(binary)).encode(errors="surrogateescape")


@cache
def in_form(file: Path, form: str) -> tuple[str, bytes]:
    """A seed that is refused stays in its own form."""
    try:
        return form, _converted(file.read_bytes(), form)
    except spv2llvm.Error:
        return file.suffix[1:], file.read_bytes()


def _rearrange(items: list[Any], rng: random.Random) -> None:
    at, other = rng.randrange(len(items)), rng.randrange(len(items))
    move = rng.randrange(3)
    if move == 0 and len(items) > 1:
        del items[at]
    elif move == 1:
        items.insert(at, items[other])
    else:
        items[at], items[other] = items[other], items[at]


def mutate_bytes(data: bytes, rng: random.Random) -> bytes:
    at = rng.randrange(len(data) + 1)
    if rng.random() < 0.15:
        return data[:at]
    flipped = bytes(
        byte ^ (1 << rng.randrange(8)) for byte in data[at : at + rng.choice((1, 1, 4))]
    )
    return data[:at] + flipped + data[at + len(flipped) :]


def mutate_words(data: bytes, rng: random.Random) -> bytes:
    """Keeps the word counts right, so that the damage gets past the decoder."""
    try:
        module = spirv.decode(data)
    except spv2llvm.Error:
        return mutate_bytes(data, rng)
    insts, choice = [list(inst) for inst in module.instructions], rng.random()
    if not insts or choice < 0.08:
        return mutate_bytes(data, rng)
    inst = rng.choice(insts)
    at = rng.randrange(len(inst))
    if choice < 0.25:
        _rearrange(insts, rng)
    elif choice < 0.33:
        inst[at + 1 :] = rng.choice((inst[at + 2 :], [], [rng.choice(EDGES), *inst[at + 1 :]]))
    elif at == 0:
        near = max(inst[0] % 0x10000 + rng.randint(-3, 3), 0)
        inst[0] = rng.choice((near, rng.choice(OPCODES), rng.choice(COMMON_OPCODES)))
    else:
        peers = [each[at] for each in insts if each[0] == inst[0] and at < len(each)]
        nearby = (inst[at] + rng.randint(-2, 2)) & 0xFFFFFFFF
        any_id = rng.randrange(module.bound + 1)
        inst[at] = rng.choice((rng.choice(peers), rng.choice(EDGES), nearby, any_id))
    words = [word for each in insts for word in spirv.instruction(each[0] & 0xFFFF, each[1:])]
    return struct.pack(f"{rng.choice('<<<>')}{5 + len(words)}I", *module.header, *words)


def _shape(token: bytes) -> bytes:
    return re.sub(rb"\d+", b"0", token)[: 1 if token[:1] in b'%@"' else 2]


def mutate_text(data: bytes, rng: random.Random) -> bytes:
    """Mostly puts a token in the place of one like it, so that the text still parses."""
    tokens, choice = list(TOKEN.finditer(data)), rng.random()
    words = [token for token in tokens if len(token[0]) > 1 or token[0].isalnum()]
    if not words or choice < 0.05:
        return mutate_bytes(data, rng)
    if choice < 0.25:
        lines = data.split(b"\n")
        _rearrange(lines, rng)
        return b"\n".join(lines)
    token = rng.choice(tokens if choice < 0.35 else words)
    if choice < 0.35:
        new = rng.choice((b"", rng.choice(tokens)[0], rng.choice(ODD_TEXT)))
    elif choice < 0.7 and re.search(rb"\d", token[0]):
        new = re.sub(rb"\d+", b"%d" % rng.choice(EDGES), token[0], count=1)
    else:
        shape = _shape(token[0])
        new = next(w[0] for w in rng.sample(words, len(words)) if _shape(w[0]) == shape)
    if choice > 0.93:  # everywhere, which changes a type without breaking its uses
        return TOKEN.sub(lambda each: new if each[0] == token[0] else each[0], data)
    return data[: token.start()] + new + data[token.end() :]


def make_input(
    files: Sequence[Path], forms: Sequence[str], seed: int, number: int
) -> tuple[str, bytes]:
    rng = random.Random(f"{seed}/{number}")
    form, data = in_form(rng.choice(files), rng.choices(forms, [FORMS[each] for each in forms])[0])
    mutate = {"spv": mutate_words, "bc": mutate_bytes}.get(form, mutate_text)
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        data = mutate(data, rng)
    return form, data


def _uses(data: bytes) -> Iterator[Callable[[], object]]:
    """The first one decides whether the input counts as translated."""
    if sources.load(data).is_spirv:
        made: list[object] = []
        env = ("SPV-IR", "SPV-IR", "CL1.2", "CL2.0")[len(data) // 4 % 4]
        yield lambda: made.append(spv2llvm.to_llvm(data, target_env=env))
        if made:
            yield lambda: spv2llvm.to_spirv(made[0])  # type: ignore[arg-type]
        yield lambda: _converted(data, ("spv", "spt", "spvasm")[len(data) % 3])
    else:
        yield lambda: spv2llvm.to_spirv(data)
        yield lambda: str(spv2llvm.to_llvm(data))
    yield lambda: str(spv2llvm.info(data))


def _signature(error: BaseException) -> str:
    """Names a fault by its exception and by the function of ours that raised it."""
    if isinstance(error, InternalError) and error.__cause__:
        error = error.__cause__
    frames = traceback.extract_tb(error.__traceback__)
    package = Path(spv2llvm.__file__).parent
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(package)] or frames
    file = "/".join(Path(ours[-1].filename).parts[-2:])
    return f"{type(error).__name__} in {file}, {ours[-1].name}"


def attempt(form: str, data: bytes) -> Outcome:
    refusals = []
    try:
        for use in _uses(data):
            try:
                use()
                refusals.append(False)
            except spv2llvm.Error:
                refusals.append(True)
    except spv2llvm.Error:
        return Outcome(form, "refused")
    except (Exception, OutOfTime) as error:
        return Outcome(form, "fault", _signature(error))
    return Outcome(form, "refused" if refusals[0] else "translated")


class OutOfTime(BaseException):
    """Not an Exception, so that nothing under test catches it."""


def _out_of_time(*_: object) -> None:
    raise OutOfTime


def work(pipe: Connection, files: list[Path], numbers: range, options: argparse.Namespace) -> None:
    """Sends each input before it is tried, and its outcome after."""
    most = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (options.megabytes << 20, most))
    signal.signal(signal.SIGPROF, _out_of_time)
    for number in numbers:
        form, data = make_input(files, options.forms, options.seed, number)
        pipe.send((form, data))
        signal.setitimer(signal.ITIMER_PROF, options.seconds)
        outcome = attempt(form, data)
        signal.setitimer(signal.ITIMER_PROF, 0)
        pipe.send(tuple(outcome))


def outcomes(files: list[Path], options: argparse.Namespace) -> Iterator[tuple[bytes, Outcome]]:
    """From a worker, which is replaced if it dies or stops answering."""
    context = multiprocessing.get_context("fork")
    number, end = options.first, options.first + options.count
    while number < end:
        ours, theirs = context.Pipe(duplex=False)
        worker = context.Process(target=work, args=(theirs, files, range(number, end), options))
        worker.start()
        theirs.close()
        try:
            while number < end:
                form, data = ours.recv()
                number += 1
                try:
                    if not ours.poll(12 * options.seconds):
                        raise EOFError
                    outcome = Outcome(*ours.recv())
                except EOFError:
                    yield data, Outcome(form, "fault", "the process died or hung")
                    break
                yield data, outcome
        finally:
            worker.kill()
            worker.join()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=Path, nargs="*", default=[ROOT / "test", ROOT / "examples"])
    parser.add_argument("--count", type=int, default=1000, help="how many inputs to try")
    parser.add_argument("--first", type=int, default=0, help="the number of the first input")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS), help="to try")
    parser.add_argument("--largest", type=int, default=20_000, help="bytes in a seed file")
    parser.add_argument("--seconds", type=float, default=5, help="CPU time for one input")
    parser.add_argument("--megabytes", type=int, default=2048, help="the worker's address space")
    parser.add_argument("--keep", type=Path, help="a folder for the first input of each fault")
    options = parser.parse_args()
    files = seed_files(options.seeds, options.largest)
    if not files:
        parser.error("there are no seed files")

    kinds: Counter[str] = Counter(translated=0, refused=0, fault=0)
    forms: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    try:
        for number, (data, outcome) in enumerate(outcomes(files, options), options.first):
            kinds[outcome.kind] += 1
            forms[outcome.form] += 1
            if outcome.fault and outcome.fault not in faults:
                print(f"input {number}.{outcome.form}: {outcome.fault}", flush=True)
                if options.keep:
                    options.keep.mkdir(parents=True, exist_ok=True)
                    (options.keep / f"{number}.{outcome.form}").write_bytes(data)
            faults.update([outcome.fault] * bool(outcome.fault))
    except KeyboardInterrupt:
        print("interrupted")
    for fault, count in faults.most_common():
        print(f"{count:7} {fault}")
    print(", ".join(f"{forms[form]} {form}" for form in FORMS))
    print(f"{kinds.total()} inputs: " + ", ".join(f"{n} {kind}" for kind, n in kinds.items()))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
