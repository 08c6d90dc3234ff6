"""The steps with which a group combines the values of its invocations."""

from __future__ import annotations

import math

from spv2llvm.ir import constants
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Value
from spv2llvm.library.integers import limits_of

ARITHMETIC = {
    "IAdd": "add", "FAdd": "fadd", "IMul": "mul", "FMul": "fmul", "SMin": "smin", "UMin": "umin",
    "FMin": "fmin", "SMax": "smax", "UMax": "umax", "FMax": "fmax", "BitwiseAnd": "and",
    "BitwiseOr": "or", "BitwiseXor": "xor", "LogicalAnd": "and", "LogicalOr": "or",
    "LogicalXor": "xor",
}  # fmt: skip
# Those that SPIR-V 1.0 has for groups, and AMD's extension too.
FIRST_ARITHMETIC = [name for name in ARITHMETIC if name.endswith(("Add", "Min", "Max"))]
# By OpenCL's instruction for a whole group: the last part of its name.
OF_GROUPS = {
    f"Group{name}" if name in FIRST_ARITHMETIC else f"Group{name}KHR": name for name in ARITHMETIC
}
REDUCE, INCLUSIVE, CLUSTERED, PARTITIONED = 0, 1, 3, 6  # of GroupOperation
PLAIN_SCANS = range(CLUSTERED)


def identity(step: str, type: Type) -> Value:
    is_float = type.kind == "float"
    least, most = (-math.inf, math.inf) if is_float else limits_of(type.width, step[0] == "s")
    values = {"mul": 1, "and": -1, "min": most, "max": least}
    return constants.number(type, values.get(step[-3:], 0))
