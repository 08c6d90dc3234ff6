"""Turns a program into a launch, and compares what a launch leaves with the model's answer."""

from typing import NamedTuple

import numpy as np
from model import TRAP
from remote import RemoteError
from runtimes import Launch, Resource
from tree import BOUND_SPACES


class Failure(NamedTuple):
    route: str  # which module: original, written, optimised or shader
    place: str  # what failed: translation, spirv-val, a driver, or the JIT for a CPU
    problem: str

    @property
    def kind(self):
        """What shrinking must keep: "mismatch", "crash", "hang" or the name of an exception."""
        return self.problem.partition(":")[0]

    def __str__(self):
        return f"{self.route} module, {self.place}: {self.problem.splitlines()[0][:300]}"


def resource(variable, content):
    if variable.space in ("buffers", "textures"):
        arrays = [each["v"] if variable.space == "buffers" else each for each in content]
        return Resource(variable.space.removesuffix("s"), arrays)
    return Resource(variable.space, [content[..., None] if variable.space == "image" else content])


def launch_of(program):
    resources = [resource(each, each.initial) for each in program.variables(*BOUND_SPACES)]
    scalars = [each.initial for each in program.variables("argument")]
    return Launch(program.is_shader, resources, scalars, program.groups, program.local)


def mismatch(program, got, wanted):
    if TRAP in (got, wanted):
        told = "a trap was reported" if got == TRAP else "no trap was reported"
        return None if got == wanted else f"mismatch: {told}"
    for variable, arrays, content in zip(program.variables(*BOUND_SPACES), got, wanted):
        found, right = np.ravel(arrays), np.ravel(resource(variable, content).arrays)
        if len(wrong := np.flatnonzero(found != right)[:4]):
            return f"mismatch: {variable.name} at {wrong} is {found[wrong]}, not {right[wrong]}"
    return None


def problem(program, wanted, remote, function, *args, as_shader=False, **options):
    """What is wrong with a run of the program in another process, if anything is."""
    launch = launch_of(program).as_shader() if as_shader else launch_of(program)
    try:
        return mismatch(program, remote(function, launch, *args, **options), wanted)
    except RemoteError as error:
        return str(error)
