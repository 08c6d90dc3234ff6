"""What clang and the optimiser leave in a kernel's IR that no device can take."""

from __future__ import annotations

import re

INVOKE = r"addrspacecast \(ptr @\w+_block_invoke(?:_\d+)? to ptr addrspace\(4\)\)"
INDIRECT_CALL = r"\bcall [^@\n]* %[^ ]+\("
CHARACTERS = {"strlen": "i8", "wcslen": "i32"}
LENGTH = """define internal {size} @{name}(ptr %text) {{
start:
  br label %scan

scan:
  %length = phi {size} [ 0, %start ], [ %more, %scan ]
  %place = getelementptr {character}, ptr %text, {size} %length
  %character = load {character}, ptr %place, align 1
  %more = add {size} %length, 1
  %ends = icmp eq {character} %character, 0
  br i1 %ends, label %end, label %scan

end:
  ret {size} %length
}}"""


def _without_block_addresses(text: str) -> str:
    """clang keeps a block's function in its literal, but calls it by name.

    The address would need a vendor's extension, so it becomes null if no call can go through it.
    """
    if "_block_invoke" not in text or re.search(INDIRECT_CALL, text):
        return text
    return re.sub(rf"(?<=store ptr addrspace\(4\) ){INVOKE}|{INVOKE}(?= }})", "null", text)


def _with_lengths(text: str) -> str:
    """The optimiser turns a search for a zero into a call of the C library."""
    if not any(f"@{name}(" in text for name in CHARACTERS):
        return text
    return re.sub(
        r"(?m)^declare (i32|i64) @(strlen|wcslen)\(ptr(?! addrspace)[^,\n]*$",
        lambda found: LENGTH.format(size=found[1], name=found[2], character=CHARACTERS[found[2]]),
        text,
    )


def mended(text: str) -> str:
    """LLVM's printout, in the same form."""
    return _with_lengths(_without_block_addresses(text))
