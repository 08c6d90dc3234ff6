"""The oracle: evaluates a program's tree with NumPy, and shares no code with spv2llvm.

All invocations run in step and rejoin as early as they can, which is maximal reconvergence. Each
method takes `active`, the sorted numbers of the invocations that are there, and a value has a row
for each of them. Whatever the specifications leave open raises `UndefinedError`.
"""

from math import prod

import numpy as np
from operations import COLLECTIVES, COMBINERS, OPERATIONS, require
from tree import BOUND_SPACES, GROUP, PLACES

MOST_TURNS = 200
NOBODY = np.empty(0, np.int64)
TRAP = "trap"


class TrapReachedError(Exception):
    pass


def expected(program, subgroup_size):
    """The final content of each bound variable, or `TRAP`."""
    model = Model(program, subgroup_size)
    try:
        model.run(program.body, np.arange(program.invocations))
    except TrapReachedError:
        return TRAP
    return [model.memory[each][0] for each in program.variables(*BOUND_SPACES)]


def subgroups_wait_apart(program, subgroup_size):
    """Whether some subgroups of a shader's work-group reach a barrier that others do not."""
    model = Model(program, subgroup_size)
    model.run(program.body, np.arange(program.invocations))
    return model.waited_apart


def joined(*sets):
    return np.sort(np.concatenate(sets))


class Races:
    """Finds two accesses to one cell with no barrier between them, unless they are of one kind
    whose order does not matter: two reads, or two atomics with the same operation.
    """

    def __init__(self, invocations):
        self.now, self.accesses = 1, {}
        self.met = np.where(np.eye(invocations), np.inf, 0)  # when each pair last shared a barrier

    def barrier(self, active, teams):
        self.now += 1
        pairs = np.ix_(active, active)
        self.met[pairs] = np.maximum(self.met[pairs], self.now * (teams[:, None] == teams))

    def access(self, variable, kind, active, cells, count):
        kinds = self.accesses.setdefault(variable, {})
        if kind not in kinds:
            kinds[kind] = np.full((count, len(self.met)), -1, np.int16)
        kinds[kind][cells, active] = self.now
        for other, times in kinds.items():
            if other != kind or kind == "write":
                require(times[cells] < self.met[active], f"a race on {variable.name}")


class Model:
    def __init__(self, program, subgroup_size):
        self.program, size = program, prod(program.local)
        everyone = np.arange(program.invocations)
        self.group, local = np.divmod(everyone, size)
        subgroup, self.lane = np.divmod(local, subgroup_size)
        self.subgroup = (self.group * size) + subgroup
        (width, height), across = program.local, program.groups[0]
        gx = ((self.group % across) * width) + (local % width)
        gy = ((self.group // across) * height) + (local // width)
        ids = {
            "i": (gy * across * width) + gx,
            "gx": gx,
            "gy": gy,
            "lid": local,
            "group": self.group,
            "lane": self.lane,
            "subgroup": subgroup,
        }
        self.memory, self.owners, self.defined = {}, {}, {}
        for each in program.body.variables():
            owners = {"private": everyone, "id": everyone, "shared": self.group}
            self.owners[each] = owners.get(each.space, 0 * everyone)
            self.memory[each] = np.zeros(self.owners[each][-1] + 1, each.type.dtype)
            if each.space == "id":
                self.memory[each][:] = ids[each.name]
            elif each.initial is None:
                self.defined[each] = np.zeros(self.memory[each].shape, bool)
            else:
                self.memory[each][:] = each.initial
        self.races, self.waited_apart = Races(len(everyone)), False
        self.jumped = {"break": [], "continue": [], "return": [], "goto": []}

    # Memory

    def locate(self, place, active):
        """An array, and the indices into it for each invocation."""
        if place.op == "variable":
            return self.memory[place.detail], (self.owners[place.detail][active],)
        array, indices = self.locate(place.args[0], active)
        if place.op == "member":
            return array[place.detail], indices
        if place.op == "bytes":
            return array[..., None].view(np.uint8), indices
        at = self.value(place.args[1], active)
        require((at >= 0) & (at < array.shape[len(indices)]), "an index out of range")
        if place.detail == "uniform":
            is_new_group = np.diff(self.group[active]) != 0
            require(is_new_group | (at[1:] == at[:-1]), "a descriptor index that is not uniform")
        return array, (*indices, at.astype(np.int64))

    def access(self, place, kind, active):
        variable, (array, indices) = place.root, self.locate(place, active)
        if variable in self.defined:
            self.defined[variable][indices] |= kind == "write"
            require(self.defined[variable][indices], f"{variable.name} is not initialised")
        is_shared = variable.space in ("shared", "buffer", "buffers", "image")
        if is_shared and "readonly" not in variable.qualifiers:
            rank = 3 if variable.space == "buffers" else 2  # a struct or a row is one cell
            cells = np.ravel_multi_index(indices[:rank], array.shape[:rank])
            self.races.access(variable, kind, active, cells, prod(array.shape[:rank]))
        return array, indices

    def store(self, place, values, active):
        if place.op == "either":
            test = self.value(place.args[0], active)
            for chosen, lanes in zip(place.args[1:], (test, ~test)):
                self.store(chosen, values[lanes], active[lanes])
        else:
            array, indices = self.access(place, "write", active)
            array[indices] = values

    # Expressions

    def value(self, node, active):
        if not len(active):
            return np.empty(0, node.type.dtype)
        if node.op in PLACES:
            array, indices = self.access(node, "read", active)
            return array[indices]
        if node.op in OPERATIONS:
            values = [self.value(arg, active) for arg in node.args]
            if node.op == "%" and self.program.is_shader:
                require(np.minimum(*values) >= 0, "a remainder of a negative number")
            return OPERATIONS[node.op].meaning(*values)
        return getattr(self, f"value_of_{node.op}")(node, active)

    def value_of_constant(self, node, active):
        return np.full((len(active), *node.type.dtype.shape), node.detail, node.type.scalar)

    def value_of_cast(self, node, active):
        value = self.value(node.args[0], active)
        if value.dtype.kind == "f" and node.type.kind != "f":
            limits = np.iinfo(node.type.scalar)
            require((value >= limits.min) & (value < limits.max), "a conversion out of range")
        result = value.astype(node.type.scalar)
        require(node.type.kind != "f" or result.astype(np.longdouble) == value, "inexact result")
        return result

    def value_of_select(self, node, active):
        test, result = self.value(node.args[0], active), np.empty(len(active), node.type.dtype)
        result[test] = self.value(node.args[1], active[test])
        result[~test] = self.value(node.args[2], active[~test])
        return result

    value_of_either = value_of_select  # a choice between the addresses of two places

    def value_of_and(self, node, active):
        test = self.value(node.args[0], active)
        test[test.copy()] = self.value(node.args[1], active[test])
        return test

    def value_of_or(self, node, active):
        test = self.value(node.args[0], active)
        test[~test] = self.value(node.args[1], active[~test])
        return test

    def value_of_vector(self, node, active):
        return np.stack([self.value(arg, active) for arg in node.args], axis=1)

    def value_of_swizzle(self, node, active):
        picked = self.value(node.args[0], active)[:, list(node.detail)]
        return picked if len(node.detail) > 1 else picked[:, 0]

    def require_whole(self, teams, active, what):
        require(np.isin(teams, teams[active]).sum() == len(active), f"{what} under divergence")

    def value_of_collective(self, node, active):
        if not self.program.is_shader:
            self.require_whole(self.subgroup, active, "a subgroup operation")
        values = [self.lane[active], *(self.value(arg, active) for arg in node.args)]
        result = np.empty(len(active), node.type.dtype)
        ends = [*np.flatnonzero(np.diff(self.subgroup[active])) + 1, len(active)]
        for part in map(slice, [0, *ends], ends):
            result[part] = COLLECTIVES[node.detail].meaning(*(each[part] for each in values))
        return result

    def value_of_exchange(self, node, active):
        """An atomic whose result is used, on a cell that no other invocation is touching."""
        values = [self.value(arg, active) for arg in node.args[1:]]
        array, indices = self.access(node.args[0], "write", active)
        old = array[indices]
        if node.detail == "cmpxchg":
            array[indices] = np.where(old == values[0], values[1], old)
        else:
            array[indices] = COMBINERS.get(node.detail, lambda _, new: new)(old, values[0])
        return old

    def value_of_call(self, node, active):
        """The first parameter is also the result, and the second is passed by reference."""
        (body, by_value, by_reference), (first, second) = node.args, node.detail
        for each in body.variables(into_calls=False):
            if each in self.defined and each.space == "private":
                self.defined[each][active] = False
            elif each.space == "private":
                self.memory[each][active] = each.initial
        for parameter, arg in (first, by_value), (second, by_reference):
            self.memory.setdefault(parameter, np.zeros(len(self.lane), parameter.type.dtype))
            self.memory[parameter][active] = self.value(arg, active)
        self.catch("return", body, active)
        self.store(by_reference, self.memory[second][active], active)
        return self.memory[first][active]

    # Statements. Each gives the invocations that go on to the next one.

    def run(self, node, active):
        return getattr(self, f"run_{node.op}")(node, active) if len(active) else active

    def catch(self, jump, body, active, run=None):
        """Also gives the invocations that left the body by this kind of jump."""
        outer, self.jumped[jump] = self.jumped[jump], []
        active = (run or self.run)(body, active)
        inner, self.jumped[jump] = self.jumped[jump], outer
        return joined(active, *inner)

    def run_block(self, node, active):
        for statement in node.args:
            active = self.run(statement, active)
        return active

    def run_assign(self, node, active):
        self.store(node.args[0], self.value(node.args[1], active), active)
        return active

    def run_if(self, node, active):
        test = self.value(node.args[0], active)
        return joined(self.run(node.args[1], active[test]), self.run(node.args[2], active[~test]))

    def run_jump(self, node, active):
        self.jumped[node.detail].append(active)
        return NOBODY

    def run_labelled(self, node, active):
        return self.catch("goto", node.args[0], active)

    def run_trap(self, node, active):
        raise TrapReachedError

    def run_switch(self, node, active):
        return self.catch("break", node, active, self.cases)

    def cases(self, node, active):
        """The last case is the default."""
        selector, falling = self.value(node.args[0], active), NOBODY
        waiting = np.ones(len(active), bool)
        for labels, body in zip(node.detail, node.args[1:]):
            enters = np.isin(selector, labels) if labels else waiting
            falling = self.run(body, joined(falling, active[enters]))
            waiting = waiting & ~enters
        return falling

    def run_loop(self, node, active):
        return self.catch("break", node, active, self.turns)

    def turns(self, node, active):
        (test, body, step), left = node.args, []
        for turn in range(MOST_TURNS):
            if turn or node.detail == "for":
                stays = self.value(test, active)
                left.append(active[~stays])
                active = active[stays]
            active = self.run(step, self.catch("continue", body, active))
            if not len(active):
                break
        require(not len(active), "a loop that may not end")
        return joined(NOBODY, *left)

    def run_waterfall(self, node, active):
        """Each turn serves the lanes whose key is that of the first lane still waiting."""
        (key, body), waiting, served = node.args, active, []
        while len(waiting):
            keys, subgroups = self.value(key, waiting), self.subgroup[waiting]
            is_served = keys == keys[np.searchsorted(subgroups, subgroups)]
            served.append(self.run(body, waiting[is_served]))
            waiting = waiting[~is_served]
        return joined(*served)

    def run_barrier(self, node, active):
        teams = self.group if node.detail[0] == GROUP else self.subgroup
        if node.detail[0] == GROUP or not self.program.is_shader:
            self.require_whole(teams, active, "a barrier")
        nearby = self.subgroup[np.isin(self.group, self.group[active])]
        self.waited_apart |= not np.isin(nearby, self.subgroup[active]).all()
        self.races.barrier(active, teams[active])
        return active

    def run_atomic(self, node, active):
        values = self.value(node.args[1], active)
        COMBINERS[node.detail].at(*self.access(node.args[0], node.detail, active), values)
        return active

    def run_ticket(self, node, active):
        """Each invocation takes a number from cell 0, and adds its square to cell 1."""
        cells = self.memory[node.args[0].root][0]
        numbers = cells[0] + np.arange(len(active), dtype=np.uint32)
        cells += np.array([len(active), (numbers * numbers).sum(dtype=np.uint32)], np.uint32)
        return active
