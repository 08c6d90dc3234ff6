"""Makes a failing program smaller, one change at a time, for as long as it fails in the same way.

The changes are blind. The model rejects those that leave the program undefined.
"""

from dataclasses import replace

import front_ends
from check import Check
from operations import UndefinedError
from tree import BOOL, BOUND_SPACES, PLACES, Number, block, constant

BLOCKS_INSIDE = ("if", "switch", "loop", "waterfall", "labelled")


def size(node):
    return sum(1 if each.op == "constant" else 2 for each in node.walk())


def substitutes(node):
    """Smaller nodes that could stand in this one's place."""
    if node.type is None:
        yield block()
        if node.op in BLOCKS_INSIDE:
            yield from (arg for arg in node.args if arg.op == "block" and arg.args)
    elif isinstance(node.type, Number):
        inside = node.args[1:] if node.op == "call" else node.args
        yield from (n for arg in inside for n in (arg, *arg.args) if n.type == node.type)
        yield from (constant(node.type, value) for value in ((1, 0) if node.type == BOOL else (1,)))


def paths(node, path=(), is_place=False):
    """The way to each node that may be replaced. A place that is written to must stay a place."""
    if not is_place and path:
        yield path
    for at, arg in enumerate(node.args):
        writes = node.op in ("assign", "atomic", "exchange", *PLACES) and at == 0
        writes |= node.op == "either" and at > 0
        if node.op != "ticket":
            yield from paths(arg, (*path, at), writes or (node.op, at) == ("call", 2))


def found_at(node, path):
    return found_at(node.args[path[0]], path[1:]) if path else node


def replaced(node, path, new):
    if not path:
        return new
    args = list(node.args)
    args[path[0]] = replaced(args[path[0]], path[1:], new)
    return node._replace(args=tuple(args))


def shrunk(check):
    """The `Check` of the smallest program that was found."""
    goal = check.findings[0]

    def attempt(body):
        program = replace(check.program, body=body)
        if not program.variables(*BOUND_SPACES):
            return None
        try:
            trial = Check(program, *front_ends.compiled([program]))
            trial.repeat(goal)
        except (UndefinedError, front_ends.ToolError):
            return None
        is_same = any((*f[:2], f.kind) == (*goal[:2], goal.kind) for f in trial.findings)
        return trial if is_same else None

    # Statements go first, as each that goes takes its expressions with it.
    for of_statements in True, False, True:
        at = 0
        while at < len(ways := list(paths(body := check.program.body))):
            node = found_at(body, ways[at])
            smaller = [each for each in substitutes(node) if size(each) < size(node)]
            smaller = smaller if (node.type is None) == of_statements else []
            trials = (attempt(replaced(body, ways[at], each)) for each in dict.fromkeys(smaller))
            if better := next(filter(None, trials), None):
                check = better
            else:
                at += 1
    return check
