"""What clang and the optimiser leave in a kernel's IR that no device can take."""

from __future__ import annotations

import re

from spv2llvm.ir.text.parser import without_bodies
from spv2llvm.mapping import refused
from spv2llvm.mapping.opencl import c_library

INVOKE = r"addrspacecast \(ptr @\w+_block_invoke(?:_\d+)? to ptr addrspace\(4\)\)"
INDIRECT_CALL = r"\bcall [^@\n]* %[^ ]+\("


def _without_block_addresses(text: str, outside: str) -> str:
    """clang keeps a block's function in its literal, but calls it by name.

    The address would need a vendor's extension, so it becomes null if no call can go through it.
    """
    if "_block_invoke" not in outside or re.search(INDIRECT_CALL, text):
        return text
    return re.sub(rf"(?<=store ptr addrspace\(4\) ){INVOKE}|{INVOKE}(?= }})", "null", text)


def mended(text: str) -> str:
    """LLVM's printout, in the same form. What cannot be translated at all is refused."""
    outside = without_bodies(text)[0]  # which is much quicker to search
    refused.check(outside)
    return c_library.with_routines(_without_block_addresses(text, outside), outside)
