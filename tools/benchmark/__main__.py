"""Times kernels on spv2llvm, PoCL, Intel's CPU OpenCL and lavapipe. See docs/speed.md."""

import argparse
import contextlib
import importlib.util
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for `runtimes`

import numpy as np
import report
from compilers import TOOLS
from machine import Machine
from measure import measure
from real import HELD_OUT, PROBE
from small.kernels import SMALL
from worker import OURS, RIVALS, Worker

SETS = {"held-out": HELD_OUT, "probe": PROBE, "small": SMALL}
KERNELS = HELD_OUT | PROBE | SMALL


def parse():
    sets = " ".join(f"The set {name} is {', '.join(each)}." for name, each in SETS.items())
    parser = argparse.ArgumentParser("tools/benchmark", description=__doc__, epilog=sets)
    add = parser.add_argument
    add("names", nargs="*", default=["held-out"], help="sets or kernels (default: held-out)")
    add("--avx2", action="store_true", help="keep every runtime from using AVX-512")
    add("--seconds", type=float, default=5, help="timed launches of a kernel, on all runtimes (5)")
    add("--rounds", type=int, default=3, help="turns that each runtime gets in that time (3)")
    add("--rivals", type=Path, default=TOOLS, metavar="FOLDER", help="has pocl, intel and lavapipe")
    add("--chart", metavar="FILE.png")
    add("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    options.names = [each for name in options.names for each in SETS.get(name, [name])]
    if unknown := [name for name in options.names if name not in KERNELS]:
        parser.error(f"there is no set or kernel {unknown[0]}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.chart and not importlib.util.find_spec("matplotlib"):
        parser.error("--chart needs matplotlib")
    return options


def main():
    options = parse()
    machine, rows = Machine(options.rivals.resolve(), options.avx2), {}
    for rival in RIVALS:
        if not machine.prefix(rival.runtime).exists():
            sys.exit(f"there is no {machine.prefix(rival.runtime)}; tools/test installs the rivals")
    workers = [Worker(column, machine) for column in (*OURS, *RIVALS)]
    print(report.head(), flush=True)
    with contextlib.ExitStack() as stack:
        for worker in workers:
            stack.callback(worker.close)
        for name in dict.fromkeys(options.names):
            workload = KERNELS[name](np.random.default_rng(1), machine.subgroup_size())
            rows[name] = row = measure(workload, workers, options.rounds, options.seconds)
            for column, error in row.errors.items():
                print(f"{name} on {column.runtime} ({column.api}): {error}", file=sys.stderr)
            print(report.line(name, row), flush=True)
    print(report.foot(rows, machine))
    if options.json:
        options.json.write_text(report.as_json(rows, machine))
    if options.chart:
        report.chart(rows, machine, options.chart)
    if missing := [name for name, row in rows.items() if not report.speedup(row)]:
        sys.exit(f"there is no speed-up for {', '.join(missing)}")


main()
