"""LLVM's own parser, verifier and printers, out of harm's way in a helper process."""

from __future__ import annotations

import re

from spv2llvm.errors import InvalidModuleError
from spv2llvm.ir.native import helper, process

REPAIRABLE = rb"does not permit calls|Loop intrinsic cannot be preceded"


def _ask(request: bytes, source: bytes | str, repairs: bool = False) -> bytes:
    data = source.encode(errors="replace") if isinstance(source, str) else source
    is_bitcode = data.startswith(helper.BITCODE_MAGIC)
    if not is_bitcode and (at := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, at) + 1
        raise InvalidModuleError(f"line {line}: a NUL character")
    outcome, answer = process.ask(request, data)
    if outcome == helper.DONE:
        return answer
    if repairs and (not answer or re.search(REPAIRABLE, answer)):
        from spv2llvm.ir.text.repairs import repaired

        outcome, printout = process.ask(helper.UNVERIFIED_TEXT, data)
        text = printout.decode(errors="replace")
        if outcome == helper.DONE and (mended := repaired(text)) != text:
            return _ask(request, mended)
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
    return _ask(helper.TEXT, source, repairs=True).decode()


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
    elif quoted := re.findall(r"`(.*?)`", problem):
        # Several functions can have a line in common, so take the one that has most of them.
        parts = re.split(r"(?m)^(?=define )", text)
        found = max(parts, key=lambda part: sum(line in part for line in quoted))
        before = found if any(line in found for line in quoted) else ""
    functions = re.findall(r"^define [^@]*(@[^(]+)", before, re.MULTILINE)
    where = f"in the function {functions[-1]}" if functions else "in the module"
    return InvalidModuleError(f"{where}, as LLVM IR: {problem[place.end() if place else 0 :]}")
