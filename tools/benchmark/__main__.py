"""Times kernels on spv2llvm, PoCL, Intel's CPU OpenCL and lavapipe. See docs/speed.md."""

import argparse
import importlib
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

sys.path.append(str(Path(__file__).parents[1]))  # for `runtimes`

import numpy as np
import runtimes
from workloads import WORKLOADS

ROOT = Path(__file__).parents[2]
OURS, RIVALS = ("spv2llvm CL", "spv2llvm VK"), ("PoCL", "Intel", "lavapipe")
COLUMNS = {  # its module in `runtimes`, which SPIR-V it takes, and its conda-forge packages
    "spv2llvm CL": ("product", "cl", ""),
    "spv2llvm VK": ("product", "vk", ""),
    "PoCL": ("opencl_device", "cl", "pocl-cpu"),
    "Intel": ("opencl_device", "cl", "intel-opencl-rt"),
    "lavapipe": ("vulkan_device", "vk", "mesa-lavapipe libvulkan-loader"),
}


def environment(column, rivals):
    """Installs the rival if need be. Every cache on disk is off."""
    prefix, packages = rivals / column, COLUMNS[column][2].split()
    if not packages:
        return os.environ | {"SPV2LLVM_CACHE": ""}
    if not prefix.exists():
        create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages]
        subprocess.run(create, check=True)
    has_avx512 = "avx512f" in Path("/proc/cpuinfo").read_text()
    width = {"LP_NATIVE_VECTOR_WIDTH": "512" if has_avx512 else "256"}
    return os.environ | runtimes.driver_variables(prefix) | width


def measure(column, path):
    """In a process of its own: prints the seconds of the fastest launch, if the result is right."""
    case, binaries = pickle.loads(Path(path).read_bytes())
    module, api, _ = COLUMNS[column]
    runtime = importlib.import_module(f"runtimes.{module}")
    with runtime.prepared(case.launch(api == "vk"), binaries[api]) as (launch, results):
        launch()
        if not case.is_right(results()[0][0]):
            sys.exit("the result is wrong")
        times = []
        while len(times) < 3 or sum(times) < 0.15:
            start = time.perf_counter()
            launch()
            times.append(time.perf_counter() - start)
    print(min(times))


def row(name, options):
    """Milliseconds by column. One that failed has none."""
    case, times = WORKLOADS[name](np.random.default_rng(1)), {column: [] for column in COLUMNS}
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump((case, case.spirv()), file)
        file.flush()
        for column in [*COLUMNS] * options.rounds:
            command = [sys.executable, Path(__file__).parent, "--measure", column, file.name]
            env = environment(column, options.rivals)
            done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
            if not done.returncode:
                times[column].append(1e3 * float(done.stdout.split()[-1]))
            else:
                print(f"{name} on {column}: {done.stderr.strip()[-200:]}", file=sys.stderr)
    return {column: median(each) for column, each in times.items() if len(each) == options.rounds}


def speedup(times):
    """The fastest rival's time over that of our slower flavour."""
    best = min(times[column] for column in RIVALS if column in times)
    return best / max(times[column] for column in OURS)


def chart(rows, path):
    from matplotlib import pyplot

    ratios = dict(sorted(((name, speedup(t)) for name, t in rows.items()), key=lambda p: p[1]))
    figure, axes = pyplot.subplots(figsize=(7, 0.8 + 0.28 * len(rows)), layout="constrained")
    colours = ["#3b6fb6" if ratio >= 1 else "#c4473a" for ratio in ratios.values()]
    axes.bar_label(axes.barh(list(ratios), list(ratios.values()), color=colours), fmt=" %.1fx")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("speed-up over the fastest of PoCL, Intel and lavapipe")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser("tools/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rivals", type=Path, default=ROOT / ".tools/rivals", metavar="FOLDER")
    parser.add_argument("--chart", metavar="FILE.png")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure)
    if unknown := [name for name in options.names if name not in WORKLOADS]:
        parser.error(f"there is no workload {unknown[0]}")
    compilers = [str(ROOT / ".tools" / name / "bin") for name in ("vulkan", "opencl")]
    os.environ["PATH"] = os.pathsep.join([*compilers, os.environ["PATH"]])
    print(f"| ms | {' | '.join(COLUMNS)} | speed-up |\n| --- |{' ---: |' * (len(COLUMNS) + 1)}")
    rows = {}
    for name in options.names:
        rows[name] = times = row(name, options)
        if not set(OURS) <= set(times) or set(RIVALS).isdisjoint(times):
            sys.exit(f"{name} has no speed-up, as it ran only on: {', '.join(times) or 'nothing'}")
        cells = [f"{times[column]:.2f}" if column in times else "fails" for column in COLUMNS]
        print(f"| {name} | {' | '.join(cells)} | {speedup(times):.1f}x |", flush=True)
    print(f"\ngeometric mean: {geometric_mean(map(speedup, rows.values())):.2f}x")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2))
    if options.chart:
        chart(rows, options.chart)


main()
