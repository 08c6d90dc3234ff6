"""Random programs that move matrices about, so that a slot which is shared wrongly shows."""

import os
import random

import numpy as np
import pytest
from inference.harness import glsl, round_trips, run, spirv_opt

DECLARATIONS = """#define M coopmat<int, SCOPE, 8, 8, C>
struct Pair { int tag; M m; coopmat<int16_t, SCOPE, 8, 8, C> narrow; };
M kept;
M shifted(M m, inout M other) { other = other + m; return m * 3; }
M times(M m, M addend) {
    coopmat<int, SCOPE, 8, 8, A> a = coopmat<int, SCOPE, 8, 8, A>(m);
    coopmat<int, SCOPE, 8, 8, B> b;
    coopMatLoad(b, x, 0, 8, ROWS);
    return coopMatMulAdd(a, b, addend);
}
"""
# Each place, in GLSL and in the model. `n` is the counter of the innermost loop.
PLACES = {
    **{name: f"v['{name}']" for name in ("p", "q", "r", "kept", "pair.m")},
    "list[0]": "items[0]", "list[2]": "items[2]", "list[n % 3]": "items[n % 3]",
    "list[(n + x[1]) % 3]": "items[(n + 1) % 3]",
}  # fmt: skip
SIMPLE = list(PLACES)[:5]
# Each statement, in the same two ways.
STATEMENTS = [
    ("{0} = {1};", "{0} = {1}"),
    ("{0} = {1} - {2};", "{0} = {1} - {2}"),
    ("{0} = times({1}, {2});", "{0} = {1} @ x[0] + {2}"),
    ("{0} = times({1}, {0});", "{0} = {1} @ x[0] + {0}"),
    ("{{ M t = {0}; {0} = {1}; {1} = t; }}", "{0}, {1} = {1}, {0}"),
    ("{{ M t = {0}; {0} = t + t; {1} = t; }}", "t = {0}; {0} = t + t; {1} = t"),
    ("{0} = n % 2 == 0 ? {1} : {2};", "{0} = {1} if n % 2 == 0 else {2}"),
    ("{0} = M(n);", "{0} = np.full((8, 8), n, np.int32)"),
    ("p = shifted({1}, q);", "t = {1}; v['q'] = v['q'] + t; v['p'] = t * 3"),
    (
        "{{ M t = {0}; for (int e = 0; e < t.length(); e++) {0}[e] ^= 5; {1} = {1} + t; }}",
        "t = {0}; {0} = t ^ 5; {1} = {1} + t",
    ),
    (
        "{{ M old[3] = list; list[0] = {1}; list[1] = old[0]; list[2] = old[1]; }}",
        "items[:] = [{1}, *items[:2]]",
    ),
    (
        "{{ Pair old = pair; pair.m = {1}; pair.narrow[0] = 1s; r = old.m; }}",
        "t = v['pair.m']; v['pair.m'] = {1}; v['r'] = t",
    ),
]


def block(rng, depth):
    """Lines of GLSL, and of Python."""
    code, model = [], []
    for _ in range(rng.randint(2, 3)):
        if depth and rng.random() < 0.5:
            body, inner = block(rng, depth - 1)
            inner = [f"    {line}" for line in inner]
            if rng.random() < 0.6:
                code += ["for (int n = 0; n < x[3]; n++) {", *body, "}"]
                model += [f"outer{depth} = n", "for n in range(3):", *inner, f"n = outer{depth}"]
            else:
                code += ["if (n != x[1]) {", *body, "}"]
                model += ["if n != 1:", *inner]
        else:
            statement, meaning = rng.choice(STATEMENTS)
            places = [rng.choice(rng.choice([SIMPLE, list(PLACES)])) for _ in range(3)]
            code.append(statement.format(*places))
            model.append(meaning.format(*(PLACES[each] for each in places)))
    return code, model


@pytest.mark.parametrize("seed", range(int(os.environ.get("MATRIX_PROGRAMS", "4"))))
def test_a_random_program(seed):
    rng, scope = random.Random(seed), ["SUBGROUP", "GROUP"][seed % 2]
    code, model = block(rng, 2)
    names = [*SIMPLE, "list[0]", "list[1]", "list[2]"]
    loads = [f"coopMatLoad({name}, x, {64 * at}, 8, ROWS);" for at, name in enumerate(names)]
    stores = [f"coopMatStore({name}, y, {64 * at}, 8, ROWS);" for at, name in enumerate(names)]
    main = ["void main() { M p, q, r, list[3]; Pair pair; int n = 0;", *loads, *code, *stores, "}"]
    binary = glsl(DECLARATIONS.replace("SCOPE", scope) + "\n".join(main), 16, "int x", "int y")

    x = np.random.default_rng(seed).integers(-9, 9, (8, 8, 8), np.int32)
    x[0, 0] = range(8)
    state = {"np": np, "x": x, "n": 0, "v": dict(zip(SIMPLE, x)), "items": list(x[5:])}
    exec("\n".join(model), state)
    answer = [*state["v"].values(), *state["items"]]
    for each in (binary, spirv_opt(binary), round_trips(binary)[1]):
        np.testing.assert_array_equal(run(each, x, np.zeros_like(x), subgroup_size=8), answer)
