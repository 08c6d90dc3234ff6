"""Translates many files in one run of the command, on all cores."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator
from functools import partial

from spv2llvm import sources
from spv2llvm.cli import files
from spv2llvm.cli.convert import FORMS, Request, convert
from spv2llvm.cli.messages import problem
from spv2llvm.cli.options import Parser
from spv2llvm.errors import Error, InternalError, printable
from spv2llvm.languages import is_source
from spv2llvm.workers import each_result

BAR = 30  # the width of the progress bar
Job = tuple[str, str]  # an input and its output


def _inputs(paths: list[str], output: str) -> Iterator[tuple[str, str]]:
    """Each file, and its name within the output folder."""
    for path in paths:
        if not os.path.isdir(path):
            yield path, os.path.basename(path)
            continue
        for folder, inner, names in os.walk(path):
            real = {name: os.path.realpath(os.path.join(folder, name)) for name in inner}
            inner[:] = sorted(name for name in inner if real[name] != os.path.realpath(output))
            for name in sorted(names):
                if os.path.splitext(name)[1][1:].lower() in FORMS:
                    found = os.path.join(folder, name)
                    yield found, os.path.relpath(found, path)


def _is_spirv(path: str) -> bool:
    """A file that cannot be read is judged by its name. Translating it will report the fault."""
    if is_source(path):
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            return sources.load(file.read()).is_spirv
    except (Error, OSError):
        return not path.endswith((".ll", ".bc"))


def _plan(parser: Parser, paths: list[str], folder: str, request: Request) -> list[Job]:
    """Pairs each input with its output, and refuses any clash before a file is written."""
    if folder == files.STANDARD or os.path.isfile(folder):
        parser.error("many inputs need an output folder: -o FOLDER/")
    if not files.is_folder(folder) and os.path.splitext(folder)[1][1:] in FORMS:
        parser.error(f"many inputs need an output folder, and {folder} is named like a file")
    if files.STANDARD in paths:
        parser.error("standard input has no name to give a file in the output folder")
    inputs: dict[str, str] = {}
    for path, name in _inputs(paths, folder):
        form = request.form or request.form_for(_is_spirv(path))
        output = os.path.join(folder, f"{os.path.splitext(name)[0]}.{form}")
        other = inputs.setdefault(output, path)
        if other != path and os.path.realpath(other) != os.path.realpath(path):
            parser.error(printable(f"{other} and {path} would both be written to {output}"))
    taken = set(map(files.identity, inputs.values())) - {None}
    for output in inputs:
        if files.identity(output) in taken:
            parser.error(printable(f"an output would overwrite the input {output}"))
    if not inputs:
        raise Error(f"{', '.join(paths)}: no file ends in .{', .'.join(FORMS)}")
    return [(path, output) for output, path in inputs.items()]


def _translate(request: Request, job: Job) -> str:
    """Translates one file. Gives the message if it fails, and else an empty string."""
    path, output = job
    try:
        with files.opened(path, request.build) as source:
            data = convert(source, request)
        os.makedirs(os.path.dirname(output), exist_ok=True)
        files.write(output, data)
    except (Error, OSError) as error:
        return problem(error)
    except (InternalError, MemoryError) as error:
        return f"{printable(path)}: {problem(error)}"
    finally:
        if gc.get_count()[0] > 500_000:  # the collector is off, and a module is full of cycles
            gc.collect()
    return ""


def main(parser: Parser, paths: list[str], folder: str, request: Request) -> int:
    planned = _plan(parser, paths, folder, request)
    total = len(planned)

    def show(done: int) -> None:
        if sys.stderr.isatty():
            bar = "#" * (BAR * done // total)
            print(f"\r[{bar:{BAR}}] {done}/{total}", end="\n" * (done == total), file=sys.stderr)

    translate = partial(_translate, request._replace(jobs=request.jobs if total == 1 else 1))
    failures = list(filter(None, each_result(translate, planned, request.jobs, show)))
    for failure in failures:
        print(f"spv2llvm: error: {failure}", file=sys.stderr)
    if failures:
        print(f"spv2llvm: {len(failures)} of {total} files failed", file=sys.stderr)
    return int(bool(failures))
