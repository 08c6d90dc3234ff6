"""Times the command beside llvm-spirv, in both directions. See docs/speed.md."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

import toolchain

OURS = Path(sys.executable).with_name("spv2llvm")
RIVAL = {
    "read": "llvm-spirv-19 -r $0 -o - | llvm-dis-19 -o out/$0.ll",
    "write": "llvm-spirv-19 $0 -o out/$0.spv",
}
SUFFIXES = {"read": ".spv", "write": ".bc"}
# The language, how many files, and how many functions in each.
INPUTS = {
    "one kernel": ("cl", 1, 1),
    "1,000 kernels in one file": ("cl", 1, 1000),
    "200 files of one kernel": ("cl", 200, 1),
    "a shader of 1,000 functions": ("glsl", 1, 1000),
}


def body(rng: random.Random, fmax: str) -> str:
    """Twelve statements that are both OpenCL C and GLSL."""
    statements = [
        rng.choice((
            f"x = x * y + {rng.random():f}f - b[g + {at}];",
            f"h = (h ^ h >> {at + 1}) * {rng.randrange(1 << 30)}u + c[h & 255u];",
            f"if (x > {rng.random():f}f) {{ a[g + {at}] = sqrt(x) + y; y *= x; }}",
            f"for (int i = 0; i < n; i++) y += b[i * {at + 2}] * x;",
            f"y = {fmax}(y, x) + exp(x);",
        ))
        for at in range(12)
    ]  # fmt: skip
    return (
        f"float x = b[g], y = a[g]; uint h = c[g]; {' '.join(statements)} a[g] = x + y; c[g] = h;"
    )


def make(language: str, functions: int, rng: random.Random, path: Path) -> None:
    if language == "cl":
        head = "(global float *a, global const float *b, global uint *c, int n)"
        source = "\n".join(
            f"kernel void k{k}{head} {{ size_t g = get_global_id(0); {body(rng, 'fmax')} }}"
            for k in range(functions)
        )
        path.with_suffix(".bc").write_bytes(toolchain.bitcode(source))
        path.with_suffix(".spv").write_bytes(toolchain.opencl(source))
        return
    source = "\n".join([
        *(f"layout(binding = {at}) buffer B{at} {{ {array}[]; }};"
          for at, array in enumerate(("float a", "float b", "uint c"))),
        *(f"void f{k}(uint g, int n) {{ {body(rng, 'max')} }}" for k in range(functions)),
        "void main() {", *(f"f{k}(gl_GlobalInvocationID.x, 9);" for k in range(functions)), "}",
    ])  # fmt: skip
    path.with_suffix(".spv").write_bytes(toolchain.glsl(source))
    subprocess.run([OURS, path.with_suffix(".spv"), "-o", path.with_suffix(".bc")], check=True)


def seconds(command: str, folder: Path) -> float:
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    path = os.pathsep.join([*toolchain.FOLDERS, os.environ["PATH"]])
    start = time.perf_counter()
    subprocess.run(command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, check=True)
    return time.perf_counter() - start


def row(direction: str, has_rival: bool, rounds: int, folder: Path) -> str:
    inputs = "*" + SUFFIXES[direction]
    commands = [f"'{OURS}' {inputs} -o out/"]
    if has_rival:
        commands.append(f"ls {inputs} | xargs -P{os.cpu_count()} -n1 sh -c '{RIVAL[direction]}'")
    runs = [[seconds(command, folder) for command in commands] for _ in range(rounds)]
    ours, *rival = map(min, zip(*runs))
    if not rival:
        return f"| | {ours:.3f} s | |"
    return f"| {rival[0]:.3f} s | {ours:.3f} s | {rival[0] / ours:.2f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| Input | Direction | llvm-spirv 19 | spv2llvm | Ratio |")
    print("| --- | --- | ---: | ---: | ---: |")
    for name, (language, files, functions) in INPUTS.items():
        rng = random.Random(options.seed)
        with tempfile.TemporaryDirectory() as folder:
            for number in range(files):
                make(language, functions, rng, Path(folder, str(number)))
            for direction in SUFFIXES:
                figures = row(direction, language == "cl", options.rounds, Path(folder))
                print(f"| {name} | {direction} {figures}", flush=True)


if __name__ == "__main__":
    main()
