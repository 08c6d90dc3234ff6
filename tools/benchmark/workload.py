"""What is timed: a launch of some SPIR-V, and the answer that it must give."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from runtimes import Launch, Resource

f32, i32, u32 = np.float32, np.int32, np.uint32


@dataclass
class Answer:
    """What a buffer must hold after one launch."""

    values: np.ndarray
    tolerance: float | np.ndarray = 0
    read: Callable = np.asarray  # gives the values that the buffer's content stands for

    def mismatch(self, buffer):
        found = self.read(buffer).reshape(self.values.shape)
        is_right = np.abs(found.astype(float) - self.values) <= self.tolerance
        if is_right.all():
            return None
        at = np.argmin(is_right)
        return (
            f"{np.count_nonzero(~is_right)} of {is_right.size} values are wrong: "
            f"[{at}] is {found.flat[at]}, not {self.values.flat[at]}"
        )


@dataclass
class Workload:
    launches: dict  # a launch and its SPIR-V, for "CL", "VK" or both
    answers: dict  # by the resource's number

    def mismatch(self, buffers):
        """What is wrong with the resources' content after one launch, if anything."""
        for at, answer in self.answers.items():
            if problem := answer.mismatch(buffers[at]):
                return f"in buffer {at}, {problem}"
        return None


@dataclass
class Output:
    """An argument or a binding whose content is checked."""

    initial: np.ndarray
    answer: Answer


def output(values, fraction=0, dtype=f32):
    """Zeros that must become these values, each to within a fraction of the largest."""
    return Output(np.zeros(values.shape, dtype), Answer(values, fraction * np.abs(values).max()))


def kernel(module, entry, arguments, items, local):
    """An OpenCL launch. A Python int is passed as an `int`, and a Python float as a `float`."""
    places = [at for at, each in enumerate(arguments) if isinstance(each, np.ndarray | Output)]
    resources, answers = _resources([arguments[at] for at in places])
    scalars = [_scalar(each) for at, each in enumerate(arguments) if at not in places]
    groups = _groups(items, local) if local else items
    launch = Launch(False, resources, scalars, groups, local, entry, tuple(places))
    return Workload({"CL": (launch, module)}, answers)


def shader(module, bindings, push, items, local, constants=(), subgroup_size=None):
    """A Vulkan launch. Its push constants and spec constants are converted as a kernel's are."""
    resources, answers = _resources(bindings)
    launch = Launch(True, resources, list(map(_scalar, push)), _groups(items, local), local)
    launch = launch._replace(constants=tuple(map(_scalar, constants)), subgroup_size=subgroup_size)
    return Workload({"VK": (launch, module)}, answers)


def _resources(buffers):
    arrays = [each.initial if isinstance(each, Output) else each for each in buffers]
    answers = {at: each.answer for at, each in enumerate(buffers) if isinstance(each, Output)}
    return [Resource("buffer", [np.ascontiguousarray(array)]) for array in arrays], answers


def _scalar(value):
    return {int: i32, float: f32}.get(type(value), lambda same: same)(value)


def _groups(items, local):
    return tuple(-(-count // size) for count, size in zip(items, local))
