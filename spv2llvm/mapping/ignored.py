"""The one table of what is left out on purpose, each row with the reason why that is safe.

Everything else that a module can say is honoured, or carried into the output, or refused by name.
The tests build a module for each enumerant of the grammar, and hold every stage to this table.
"""

from __future__ import annotations

Reasons = dict[str, str]  # by name


def _because(reason: str, names: str) -> Reasons:
    return dict.fromkeys(names.split(), reason)


# SPIR-V that does not come back from the reader and the writer, by the grammar's kind of operand.
ROUND_TRIP: dict[str, Reasons] = {}

# LLVM IR that the writer leaves out, by kind.
WRITER: dict[str, Reasons] = {}

# SPIR-V that makes no difference to what the JIT computes, by the grammar's kind of operand.
JIT: dict[str, Reasons] = {}
