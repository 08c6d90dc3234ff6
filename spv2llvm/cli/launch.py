"""`spv2llvm run INPUT ...`."""

from __future__ import annotations

import argparse
import gc
import os
import re
from typing import Any

import numpy as np

from spv2llvm import api
from spv2llvm.cli import files, options, values
from spv2llvm.cpu.abi import BOUNDS, SUBGROUP_SIZES
from spv2llvm.cpu.check.options import kinds
from spv2llvm.cpu.kernel import Kernel
from spv2llvm.cpu.launch.arguments import Array
from spv2llvm.cpu.launch.attributes import allocating
from spv2llvm.cpu.resources import Image
from spv2llvm.errors import LaunchError, printable

USAGE = "%(prog)s INPUT [VALUE...] [options]"
DESCRIPTION = """Runs an entry point on the CPU.
The results are a shader's outputs, and the arrays that changed or were given blank.
They are printed, unless -o, --save or --in-place says where they go."""
EXAMPLES = """values:
  2.5  7  0x10  true  1,2,3    a number or a vector, in the parameter's type
  x.npy  picture.png           an array from a file
  f32[16]  u8[8x8x4]           a blank array: zeros
  i32:1,2,3  f32:0..16         an array of these numbers (the range ends before 16)
  f32[2x2]:1,2,3,4  f32[9]:1   the same in a shape, or one number throughout
  local:1024                   bytes of local memory
  sampler:nearest,repeat       a sampler

examples:
  spv2llvm run saxpy.spv y.npy x.npy 2.5 --global-size 1024 -o result.npy
  spv2llvm run scale.spv --bind 0.0=f32:0..64 --push factor=2 --groups 1
  spv2llvm run shader.spv --size 512x512 --bind albedo=wood.png -o out.png"""
SIZES = {
    "global_size": "a kernel's work-items, such as 1024 or 64x64",
    "local_size": "a kernel's work-group",
    "global_offset": "a kernel's first work-item",
    "groups": "a compute shader's work-groups",
    "size": "a fragment shader's WIDTHxHEIGHT, or the number of vertices",
}
PAIRS = {
    "bind": "a resource, by name, BINDING or SET.BINDING; repeat it for an array of them",
    "push": "a push constant, by name",
    "input": "a shader's input, by name or location",
    "save": "writes one result to a .npy or .png file",
}


def _size(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+([x,]\d+){0,2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 1024 or 64x64")
    return tuple(map(int, re.split("[x,]", text)))


def _pair(text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value


def _parser() -> options.Parser:
    parser = options.Parser("spv2llvm run", USAGE, DESCRIPTION, EXAMPLES)
    # argparse would take -1e3 and -1,2 for options.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")
    add = parser.add_argument
    add("module", metavar="INPUT", help="SPIR-V or LLVM IR, or - for standard input")
    add("arguments", nargs="*", metavar="VALUE", help="an OpenCL kernel's arguments, in order")
    add("--entry", metavar="NAME", help="needed if there are several entry points")
    for name, help in SIZES.items():
        add("--" + name.replace("_", "-"), type=_size, metavar="XxYxZ", help=help)
    for name, help in PAIRS.items():
        add(f"--{name}", type=_pair, action="append", default=[], metavar="KEY=VALUE", help=help)
    add("--sampler", metavar="WORDS", help="for sampled images (default: linear,clamp_to_edge)")
    parser.spec_constants()
    add("--subgroup-size", type=int, choices=SUBGROUP_SIZES)
    add("--bounds", choices=BOUNDS, default="error")
    add("--check", metavar="KINDS", help="alone, finds races, uninitialised values and more")
    add("--threads", type=options.count, metavar="N")
    add("--timeout", type=float, metavar="SECONDS")
    add("--print", action="append", default=[], metavar="KEY", help="prints only this array")
    add("-o", "--output", help="a .npy or .png file for the one result, or a folder for all")
    add("--in-place", action="store_true", help="writes changed arrays back to their files")
    add("--emit", choices=("ir", "asm"), help="prints the compiled code instead of results")
    options.add_compiler_options(parser)
    return parser


class Launch:
    """The arrays are known by the keys that the user gave, or by the parameters' names."""

    def __init__(self, kernel: Kernel, given: argparse.Namespace) -> None:
        self.kernel, self.given = kernel, given
        self.arrays: dict[str, Array] = {}
        self.aliases: dict[str, str] = {}
        self.words: dict[str, str] = {}

    def _value(self, name: str, word: str, kind: str) -> Any:
        value = values.parse(word)
        if kind.endswith("buffer") and isinstance(value, list | int | float):
            raise LaunchError(f"{name} takes an array, which needs a type, as in f32:{word}")
        if not isinstance(value, np.ndarray):
            return value
        if kind == "value":
            return value.reshape(()) if value.size == 1 else value
        while name in self.arrays:
            name += "'"
        self.arrays[name], self.words[name] = value, word
        if not kind.endswith("image"):
            return value
        return Image(value, self.given.sampler and values.sampler(self.given.sampler))

    def _arguments(self) -> list[Any]:
        parameters, words = self.kernel.entry.arguments, self.given.arguments
        found = []
        for index, (parameter, word) in enumerate(zip(parameters, words)):
            self.aliases[str(index)] = name = parameter.name or str(index)
            found.append(self._value(name, word, parameter.kind))
        return [*found, *words[len(found) :]]  # the kernel says how many it takes

    def _kind(self, key: Any) -> str:
        for binding in self.kernel.entry.bindings:
            if key in (binding.name, (binding.set, binding.binding)):
                return binding.kind
        return ""

    def _bindings(self) -> dict[Any, Any]:
        found: dict[Any, list[Any]] = {}
        for name, word in self.given.bind:
            place = re.fullmatch(r"(?:(\d+)[.,:])?(\d+)", name)
            key = (int(place[1] or 0), int(place[2])) if place else name
            found.setdefault(key, []).append(self._value(name, word, self._kind(key)))
        return {key: each if len(each) > 1 else each[0] for key, each in found.items()}

    def _inputs(self) -> dict[Any, Any]:
        found: dict[Any, Any] = {_key(key): values.parse(word) for key, word in self.given.input}
        missing = [
            each
            for each in self.kernel.entry.inputs
            if not each.built_in and not {each.name, each.location} & found.keys()
        ]
        size = self.given.size or ()
        if missing and not (size or found) and self.kernel.entry.stage == "Fragment":
            raise LaunchError("a fragment shader needs --size WIDTHxHEIGHT")
        if len(size) == 2 and [each.dtype for each in missing] == [np.dtype(("f4", 2))]:
            with allocating(size):
                centres = [(np.arange(length) + 0.5) / length for length in size]
                found[missing[0].location] = np.dstack(np.meshgrid(*centres))
        return found

    def run(self) -> list[str]:
        """The names of the results."""
        given, arguments = self.given, self._arguments()
        keywords = {name: getattr(given, name) for name in SIZES}
        keywords["push_constants"] = {key: values.parse(word) for key, word in given.push} or None
        keywords["bindings"], keywords["inputs"] = self._bindings() or None, self._inputs() or None
        before = {name: array.tobytes() for name, array in self.arrays.items()}
        outputs = self.kernel(*arguments, **keywords, timeout=given.timeout)
        results = []
        for each in self.kernel.entry.outputs if outputs else ():
            key = each.built_in or each.location
            if key in outputs:
                self.aliases[str(key)] = name = each.name or str(key)
                self.arrays[name] = outputs[each.name or key]
                results.append(name)
        return results + [
            name
            for name, data in before.items()
            if values.is_blank(self.words[name]) or data != self.arrays[name].tobytes()
        ]

    def array(self, key: str) -> Array:
        name = key if key in self.arrays else self.aliases.get(key)
        if name not in self.arrays:
            raise LaunchError(f"there is no array {key!r}; there are: {', '.join(self.arrays)}")
        return self.arrays[name]

    def destinations(self, results: list[str]) -> list[tuple[str, str]]:
        """Keys, and the files that they go to."""
        output, found = self.given.output, list(self.given.save)
        if output and files.is_folder(output):
            os.makedirs(output, exist_ok=True)
            stems = {name: re.sub(r"[^\w.']", "_", name) for name in results}
            found += [(name, os.path.join(output, f"{stem}.npy")) for name, stem in stems.items()]
        elif output:
            chosen = ["0"] if self.kernel.entry.stage == "Fragment" and "0" in self.aliases else []
            chosen = chosen or results or list(self.arrays)
            if len(chosen) != 1:
                raise LaunchError(f"-o takes one result; use --save for {', '.join(chosen)}")
            found.append((chosen[0], output))
        if self.given.in_place:
            words = {name: self.words.get(name, "") for name in results}
            found += [(name, word) for name, word in words.items() if values.is_file(word)]
        return found


def _key(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _save(launch: Launch, destinations: list[tuple[str, str]]) -> None:
    given = launch.given
    words = [word for _, word in given.bind + given.push + given.input] + given.arguments
    inputs = set(map(files.identity, [given.module, *([] if given.in_place else words)])) - {None}
    contents: dict[str, bytes] = {}
    for key, path in destinations:
        if files.identity(path) in inputs:
            raise LaunchError(f"{path} is an input; only --in-place overwrites those")
        data = values.encoded(path, launch.array(key))
        if contents.setdefault(os.path.normpath(path), data) != data:
            raise LaunchError(f"two results would be written to {path}")
    for path, data in contents.items():
        files.write(path, data)


def main(words: list[str]) -> int:
    parser = _parser()
    given = parser.parse_intermixed_args(["--check=1" if w == "--check" else w for w in words])
    folders = given.output and files.is_folder(given.output)
    for path in filter(None, [None if folders else given.output, *dict(given.save).values()]):
        if not values.is_file(path):
            parser.error(f"results are saved as .npy or .png, not as {path}")
    gc.enable()
    build = options.build_of(given)._replace(is_run=True, is_checked=bool(kinds(given.check)))
    with files.opened(given.module, build) as source:
        constants = dict(given.spec_const)
        kernel = api.jit(
            source,
            given.entry,
            constants,
            given.subgroup_size,
            given.bounds,
            given.threads,
            given.check,
        )
        launch, is_sized = Launch(kernel, given), given.global_size or given.groups or given.size
        results = launch.run() if is_sized or not given.emit else []
        if given.emit:
            print(kernel.ir() if given.emit == "ir" else kernel.assembly())
    destinations = launch.destinations(results)
    _save(launch, destinations)
    for key in given.print or ([] if destinations or given.emit else results):
        print(f"{printable(key)} = {values.shown(launch.array(key))}")
    return 0
