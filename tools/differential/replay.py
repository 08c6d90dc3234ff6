"""Runs exported shaders on the Vulkan device that is present. It needs only numpy and vulkan."""

import lzma
import pickle
from collections import Counter

import model
from comparison import Failure, problem
from remote import Remote


def export(path, shaders):
    """Each shader is a program, with its modules by route. A program holds its own inputs."""
    path.write_bytes(lzma.compress(pickle.dumps(shaders)))
    print(f"{len(shaders)} shaders are in {path}")


def replay(path):
    """Whether all is well. The model gives the answers, at the device's subgroup size."""
    device, counts = Remote({}, patience=30), Counter()
    name, subgroup_size = device("drivers.vulkan_device")
    shaders = pickle.loads(lzma.decompress(path.read_bytes()))
    for program, modules in shaders:
        wanted, failures = model.expected(program, subgroup_size), []
        if wanted == model.TRAP:
            continue
        for route, module in modules.items():
            words = program, wanted, device, "drivers.run", module
            if found := problem(*words, as_shader=not program.is_shader):
                failures.append(Failure(route, name, found))
                if device.process:
                    device.stop()  # the device may be lost
        for failure in failures:
            print(f"{program.name}: {failure}", flush=True)
        is_drivers = failures and failures[0].route == "original"
        counts["driver" if is_drivers else "ours" if failures else "right"] += 1
    print(
        f"{counts.total()} shaders on {name}, with subgroups of {subgroup_size}: "
        f"{counts['right']} right by every route; {counts['ours']} failed; "
        f"{counts['driver']} wrong as the original, which is the driver's fault"
    )
    return not counts["ours"]
