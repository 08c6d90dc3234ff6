"""Checks spv2llvm on random, well-defined kernels and shaders. See docs/testing.md."""

import argparse
import functools
import math
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for `runtimes`

import check
import front_ends
import replay
from generator import generate
from shrink import shrunk
from source import source

BATCH = 50  # programs that share the starts of the front ends


def checks(seed, numbers):
    programs = [generate(seed, number) for number in numbers]
    return map(check.Check, programs, front_ends.compiled(programs))


def test(options, numbers):
    counts = Counter()
    for each in checks(options.seed, numbers):
        each.run(options.thorough)
        name = each.program.name
        counts += each.counts + Counter(programs=1, failed=bool(each.failures))
        for excuse in each.excuses:
            print(f"{name}: the driver's fault: {excuse}", flush=True)
        for failure in each.failures:
            print(f"{name}: FAILED: {failure}", flush=True)
        if each.findings and options.keep:
            each.save(options.keep / name)
        if each.findings and options.shrink:
            small = shrunk(each)
            report = [f"{name} shrunk: {small.program.settings}", *map(str, small.findings)]
            print(*report, source(small.program), sep="\n", flush=True)
            if options.keep:
                small.save(options.keep / name / "shrunk")
    return counts


def translated(options, numbers):
    found = []
    for each in checks(options.seed, numbers):
        each.translate()
        if each.failures:
            raise SystemExit(f"{each.program.name}: FAILED: {each.failures[0]}")
        routes = check.ROUTES if each.program.is_shader else [check.SHADER]
        if modules := {route: each.modules[route] for route in routes if route in each.modules}:
            found.append((each.program, modules))
    return found


def in_batches(function, options, numbers):
    size = min(BATCH, math.ceil(len(numbers) / options.jobs))
    batches = [numbers[at : at + size] for at in range(0, len(numbers), size)]
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        yield from pool.map(functools.partial(function, options), batches)


def summary(counts, is_thorough):
    def listed(*keys):
        return ", ".join(f"{counts[key]} {key}" for key in keys)

    kinds = listed("shaders", "kernels as IR", "kernels from llvm-spirv")
    pairing = "each on each of" if is_thorough else "spread over"
    drivers = listed(*(f"right on {d}" for d in check.DRIVERS))
    faults = listed(*(f"by {d}" for d in check.DRIVERS))
    return (
        f"{counts['programs']} programs ({kinds}; {listed('reach a trap')}); "
        f"{listed('JIT runs')} against the model, of the original, written and optimised modules, "
        f"{pairing} {', '.join(check.cpus())}; "
        f"the writer's modules on drivers: {drivers}, {listed('left out')}; "
        f"errors on the front end's own module: {faults}; "
        f"{counts['overruled']} wrong on PoCL alone; {listed('failed')}"
    )


def main():
    parser = argparse.ArgumentParser("tools/differential", description=__doc__)
    add = parser.add_argument
    add("--count", type=int, default=100)
    add("--seed", type=int, default=0)
    add("--first", type=int, default=0, help="the number of the first program")
    add("-j", "--jobs", type=int, default=1)
    add("--thorough", action="store_true", help="run each module for each CPU, and on the driver")
    add("--keep", type=Path, metavar="FOLDER", help="save the programs that fail")
    add("--shrink", action="store_true", help="print a small form of each program that fails")
    add("--show", action="store_true", help="only print the programs")
    add("--export", type=Path, metavar="FILE", help="only translate the programs, for --replay")
    add("--replay", type=Path, metavar="FILE", help="run them on the Vulkan device that is present")
    options = parser.parse_args()
    if options.count < 1 or options.jobs < 1:
        parser.error("--count and --jobs are at least 1")
    numbers = range(options.first, options.first + options.count)
    if options.replay:
        return not replay.replay(options.replay)
    if options.show:
        for program in (generate(options.seed, number) for number in numbers):
            print(f"// {program.name}: {program.settings}\n{source(program)}")
        return 0
    if options.export:
        batches = in_batches(translated, options, numbers)
        return replay.export(options.export, [each for batch in batches for each in batch])
    counts = Counter()
    for batch in in_batches(test, options, numbers):
        counts += batch
        if counts["programs"] % 1000 == 0:
            print(f"{counts['programs']} done, {counts['failed']} failed", flush=True)
    print(summary(counts, options.thorough))
    return bool(counts["failed"])


sys.exit(main())
