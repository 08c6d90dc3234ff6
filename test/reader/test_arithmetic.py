"""Matrix operations and extended arithmetic, run against NumPy and Python's integers."""

import itertools

import numpy as np
import pytest
from reader.modules import check, type_of


@pytest.mark.parametrize("lanes", [0, 3])
@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_extended_arithmetic(bits, lanes):
    size, dtype = 1 << bits, f"u{bits // 8}"
    edges = [0, 1, 2, size // 2 - 1, size // 2, size // 2 + 1, size - 2, size - 1, size // 3]
    a, b = np.array(list(itertools.product(edges, edges)), object).T
    if lanes:
        a, b = a.reshape(-1, lanes), b.reshape(-1, lanes)
    signed_a, signed_b = (a + size // 2) % size - size // 2, (b + size // 2) % size - size // 2
    exact = {"IAddCarry": a + b, "ISubBorrow": a - b, "UMulExtended": a * b}
    exact["SMulExtended"] = signed_a * signed_b
    inputs = {"a": a.astype(dtype), "b": b.astype(dtype)}
    type, body, expected = type_of(inputs["a"]), "", {}
    for op, value in exact.items():
        high = abs(value >> bits) if op == "ISubBorrow" else (value >> bits) % size
        expected |= {f"{op}0": (value % size).astype(dtype), f"{op}1": high.astype(dtype)}
        body += f"%{op} = Op{op} %pair %a %b\n"
        body += "".join(f"%{op}{at} = OpCompositeExtract {type} %{op} {at}\n" for at in (0, 1))
    check(body, inputs, expected, declarations=f"%pair = OpTypeStruct {type} {type}")


@pytest.mark.parametrize(
    ("columns", "rows", "dtype"),
    [(2, 2, "f4"), (3, 3, "f4"), (4, 4, "f4"), (2, 3, "f8"), (4, 3, "f4"), (2, 4, "f2")],
)
def test_matrices(columns, rows, dtype):
    """Small whole numbers make every result exact. Matrices are indexed by column first."""
    rng = np.random.default_rng(columns * rows)
    shapes = {"m": (columns, rows), "n": (2, columns), "c": (rows,), "r": (columns,), "s": ()}
    inputs = {
        name: rng.integers(-9, 9, (5, *shape)).astype(dtype) for name, shape in shapes.items()
    }
    cases = {
        "Transpose": ("m", "icr->irc"),
        "MatrixTimesScalar": ("ms", "icr,i->icr"),
        "VectorTimesScalar": ("cs", "ir,i->ir"),
        "MatrixTimesVector": ("mr", "icr,ic->ir"),
        "VectorTimesMatrix": ("cm", "ir,icr->ic"),
        "MatrixTimesMatrix": ("mn", "icr,ikc->ikr"),
        "OuterProduct": ("cr", "ir,ic->icr"),
        "Dot": ("cc", "ir,ir->i"),
    }
    body, expected = "", {}
    for op, (operands, formula) in cases.items():
        expected[op] = np.einsum(formula, *(inputs[name] for name in operands))
        body += f"%{op} = Op{op} {type_of(expected[op])} %{' %'.join(operands)}\n"
    check(body, inputs, expected)
