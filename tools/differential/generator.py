"""Random statements and programs.

The generator tracks how uniform control flow is, so that barriers, and the subgroup operations of
OpenCL, appear only where all invocations of their scope arrive together.
"""

import itertools
import random
from typing import NamedTuple

from expressions import Expressions, all_of
from operations import COMBINERS
from tree import (
    BOOL,
    GROUP,
    SUBGROUP,
    U32,
    VARYING,
    Array,
    Node,
    Number,
    Program,
    Variable,
    apply,
    assign,
    block,
    cast,
    constant,
    index,
    member,
    when,
)
from world import COLUMNS, ROW, World

TRUE, BREAK = constant(BOOL, True), Node("jump", detail="break")


class Context(NamedTuple):
    """Where a statement stands. A jump may be taken only if `level` is within its limit."""

    level: int = GROUP
    depth: int = 0
    limits: dict = {"return": VARYING}
    knows_lanes: bool = True  # whether the specification says which lanes are here together

    def under(self, level, **limits):
        return self._replace(
            level=max(self.level, level), depth=self.depth + 1, limits=self.limits | limits
        )

    def in_loop(self, level):
        """A jump out of a loop also thins out the next turn, so the loop's level limits it too."""
        level = max(self.level, level)
        limits = {"break": level, "continue": level}
        for kind in self.limits.keys() & {"return", "goto"}:
            limits[kind] = min(self.limits[kind], level)
        return self.under(level, **limits)


def generate(seed, number):
    """Even numbers are kernels and odd ones are shaders."""
    rng = random.Random(f"{seed}:{number}")
    world = World(rng, is_shader=bool(number % 2))
    body = Generator(world).main()
    levels = ["-O0", "-O0", "-O"] if world.is_shader else ["-O0", "-O1", "-O2", "-O2", "-O3", "-Os"]
    return Program(
        name=f"{seed}-{number}",
        is_shader=world.is_shader,
        body=body,
        local=world.local,
        groups=world.groups,
        subgroup_size=rng.choices([4, 8, 16, 32, 64], [10, 10, 3, 2, 0.3])[0],
        bounds=rng.choice(["error", "error", "robust", "off"]),
        level=rng.choice(levels),
        uses_llvm_spirv=not world.is_shader and rng.random() < 0.4,
    )


class Generator(Expressions):
    """Each kind of statement is a method that takes a `Context` and gives a list of nodes."""

    def __init__(self, world):
        super().__init__(world)
        self.budget = self.rng.randint(4, 8)  # the statements that may still be written
        self.numbers, self.helpers = itertools.count(), []
        self.survivors = GROUP  # the level of the most divergent return so far
        self.uses_board = False

    # Variables

    def declare(self, prefix, type, level=VARYING, is_writable=True):
        name = f"{prefix}{next(self.numbers)}"
        variable = Variable(name, type, initial=self.world.content(type), level=level)
        self.readable.append(variable)
        if is_writable:
            self.writable.append(variable)
        return variable

    def main(self):
        world, has, start = self.world, self.features.__contains__, []
        for offset in range(2):
            loaded = index(world.data.node, apply("+", world.id("i"), 3 * offset))
            start.append(assign(self.declare("a", U32).node, loaded))
        if self.chance(0.5):
            level = self.rng.choice([GROUP, SUBGROUP]) if has("subgroups") else GROUP
            value = self.variable(U32, level)
            if world.is_shader and self.chance(0.3):  # glslang miscompiles them inside `?:`
                special = Variable("s", U32, "specialisable", world.number(U32))
                value = apply(self.rng.choice("+-*^/"), special.node, self.rng.randint(1, 3))
            start.append(assign(self.declare("u", U32, level).node, value))
        if has("narrow") or has("wide"):
            variable = self.declare("b", self.rng.choice(self.integers[3:]))
            if not world.is_shader and self.chance(0.2):
                variable.qualifiers = ("volatile",)
        if has("floats"):
            self.declare("f", world.float_type).initial = 3.0
        if has("vectors"):
            self.declare("v", world.vector_type)
        if has("arrays"):
            row = Array(self.rng.choice(self.integers), self.rng.randint(2, 5))
            self.declare("w", Array(row, self.rng.randint(2, 3)) if self.chance(0.6) else row)
        if has("structs"):
            self.declare("r", self.rng.choice([world.struct, Array(world.struct, 2)]))
        body = []
        while self.budget > 0:
            body += self.statement(Context())
        if self.uses_board:
            mine = index(world.shared.node, world.id("lid"))
            start += [assign(mine, self.word()), Node("barrier", detail=(GROUP, "shared"))]
        return block(*start, *body, self.summary())

    def summary(self):
        """Stores a hash of the variables, so that what was done to them shows."""
        total = constant(U32, 1)
        for variable in self.readable:
            tests, self.guards = [], None
            place = self.part(variable.node, VARYING, 0, tests)
            value = self.guarded(tests, place)
            if value.type.kind == "f":
                value = cast(Number("i4"), value)
            if value.type.bits == 64:
                value = apply("^", value, apply(">>", value, 32))
            total = apply("+", apply("*", total, 31), cast(U32, value))
        return assign(index(self.world.result.node, apply("*", self.world.id("i"), COLUMNS)), total)

    # Choosing statements

    def may_collect(self, at):
        is_defined = at.knows_lanes if self.world.is_shader else at.level <= SUBGROUP
        return is_defined and "subgroups" in self.features

    def statement(self, at):
        self.budget -= 1
        at = at._replace(level=max(at.level, self.survivors))
        has, collects = self.features.__contains__, self.may_collect(at)
        nests = (self.budget > 0) * (1, 0.6, 0.4, 0)[min(at.depth, 3)]
        make = self.pick(
            {
                self.assignment: 5,
                self.store: 5 if has("pointers") else 1.5,
                self.branch: 5 * nests,
                self.loop: 4 * nests,
                self.switch: nests,
                self.jump: bool(self.jumps(at)) * (4 if len(at.limits) > 1 else 0.5),
                self.labelled: 5 * has("gotos") * nests * ("goto" not in at.limits),
                self.row_walk: 3 * has("strides"),
                self.filling: 2 * bool(self.flat_arrays()),
                self.call: 4 * has("helpers") * (nests or bool(self.helpers)),
                self.collecting: 8 * collects,
                self.waterfall: 1.5 * has("subgroups") * at.knows_lanes * nests,
                self.subgroup_exchange: (4 if has("barriers") else 1) * collects,
                self.group_exchange: 7 * has("barriers") * (at.level == GROUP),
                self.atomic: 6 * has("atomics"),
                self.trap: 6 * has("traps"),
                self.image_access: 5 * has("images"),
                self.descriptor_store: 2 * has("descriptors"),
                self.struct_copy: 2 * has("structs") * bool(self.structs()),
                self.partly_defined: 0.5 * nests,
            }
        )
        return make(at)

    def statements(self, at):
        found = self.statement(at)
        while self.budget > 0 and self.chance(0.5):
            found += self.statement(at)
        return found

    def some_level(self):
        has = self.features.__contains__
        uniform = 4 if has("barriers") else 1
        by_subgroup = has("subgroups") * (1 if self.world.is_shader else 4)
        return self.pick({GROUP: uniform, SUBGROUP: by_subgroup, VARYING: 4})

    def condition(self, at, level):
        is_uniform_enough = level == VARYING or (level == SUBGROUP and at.level <= SUBGROUP)
        if self.may_collect(at) and is_uniform_enough and self.chance(0.3):
            return self.vote(level)
        return self.test(level, self.rng.randrange(2))

    def with_guards(self, make):
        """The statement that `make(tests)` gives, under an `if` of all the guards that it needs."""
        self.guards, tests = [] if self.chance(0.5) else None, []
        statement = make(tests)
        tests, self.guards = (self.guards or []) + tests, None
        return [when(all_of(tests), statement) if tests else statement]

    # Plain statements

    def assignment(self, at):
        variable = self.rng.choice([v for v in self.writable if v.level >= at.level])
        type, level = variable.type, variable.level

        def make(tests):
            if isinstance(type, Number) and type.lanes > 1 and self.chance(0.5):
                return assign(variable.node, self.vector(type, level, 2))
            place = self.part(variable.node, level, 1, tests)
            if place.type.kind == "f":
                return assign(place, self.storable_real(level, 2))
            value = self.integer(place.type, level, self.rng.randint(1, 2))
            if place.type.kind == "u" and self.chance(0.6):
                value = apply(self.rng.choice("+^"), place, value)
            return assign(place, value)

        return self.with_guards(make)

    def store(self, _):
        def make(tests):
            place = self.pointed_at() if "pointers" in self.features else self.own_cell()
            if self.world.records and self.chance(0.6):
                record = index(self.world.records[0].node, self.world.id("i"))
                place = self.part(record, VARYING, 1, tests)
            return assign(place, self.integer(place.type, VARYING, 1))

        return self.with_guards(make)

    def structs(self):
        struct = self.world.struct
        return [v for v in self.writable if struct in (v.type, getattr(v.type, "element", None))]

    def struct_copy(self, _):
        def make(tests):
            own = self.rng.choice(self.structs()).node
            if isinstance(own.type, Array):
                own = index(own, self.index(own.type.count, VARYING, 0, tests))
            places = [own, index(self.world.records[0].node, self.world.id("i"))]
            self.rng.shuffle(places)
            return assign(*places)

        return self.with_guards(make)

    def descriptor_store(self, _):
        def make(tests):
            sink = member(self.descriptor(self.world.sinks, VARYING, tests), "v")
            return assign(index(sink, self.world.id("i")), self.integer(U32, VARYING, 1))

        return self.with_guards(make)

    def image_access(self, _):
        def make(tests):
            row = index(self.world.image.node, self.world.id("i"))
            texel = index(row, self.index(COLUMNS, VARYING, 0, tests))
            form = self.rng.choice(["write", "read", "atomic"][: 3 if self.world.is_shader else 1])
            if form == "write":
                return assign(texel, self.integer(U32, VARYING, 1))
            return assign(self.word(), texel if form == "read" else self.exchange(texel))

        return self.with_guards(make)

    def exchange(self, place):
        name = self.rng.choice([*COMBINERS, "xchg", "cmpxchg", "cmpxchg"])
        values = [self.integer(U32, VARYING, 0) for _ in range(1 + (name == "cmpxchg"))]
        return Node("exchange", U32, (place, *values), name)

    def atomic(self, _):
        world = self.world

        def make(tests):
            form = self.pick({"combined": 4, "own": 2, "ticket": 1})
            if form == "ticket":
                return Node("ticket", args=tuple(index(world.tickets.node, at) for at in (0, 1)))
            if form == "own":
                return assign(self.word(), self.exchange(self.own_cell()))
            number, name = self.rng.choice(list(enumerate(COMBINERS)))
            at = cast(U32, self.index(4, self.rng.choice([GROUP, VARYING]), 0, tests))
            cell = index(world.counters.node, apply("+", at, 4 * number))
            value = self.integer(cell.type, self.rng.choice([GROUP, VARYING]), 1)
            return Node("atomic", args=(cell, value), detail=name)

        return self.with_guards(make)

    def trap(self, _):
        test = self.test(self.rng.choice([GROUP, VARYING]))
        if self.chance(0.6):  # then it is seldom reached
            test = all_of([test, apply("==", self.word(), self.rng.randrange(20, 200))])
        before = [assign(self.own_cell(), self.word())] * self.chance(0.3)
        return [when(test, *before, Node("trap"))]

    def partly_defined(self, at):
        """A variable with no initial value, which is read only where it has been written."""
        flag = self.declare("c", U32, is_writable=False)
        type = self.rng.choice([U32, Number("u4", 2)])
        whole = Variable(f"t{next(self.numbers)}", type).node
        place = whole if type == U32 else index(whole, 1)
        test, target = apply("!=", flag.node, 0), self.word()
        return [
            assign(flag.node, cast(U32, self.test(VARYING, 0))),
            when(test, assign(place, self.integer(U32, VARYING, 1))),
            *self.statement(at.under(GROUP)),
            when(test, assign(target, apply("+", target, place))),
        ]

    # Control flow

    def branch(self, at):
        level = self.some_level()
        test, then = self.condition(at, level), self.statements(at.under(level))
        other = self.statements(at.under(level)) if self.budget > 0 and self.chance(0.4) else []
        return [Node("if", args=(test, block(*then), block(*other)))]

    def jumps(self, at):
        return sorted(kind for kind, limit in at.limits.items() if at.level <= limit)

    def jump(self, at):
        kind = self.rng.choice(self.jumps(at))
        level = at.limits[kind]
        if kind == "return":
            level = min(level, self.some_level())
        test, inner = self.condition(at, level), at.under(level)._replace(limits={})
        before = self.statement(inner) if self.chance(0.4) else []
        if kind == "return":
            self.survivors = max(self.survivors, inner.level)
            before.append(assign(self.own_cell(), self.word()))
        return [when(test, *before, Node("jump", detail=kind))]

    def switch(self, at):
        """Lanes with different selectors that enter one case need not be together there."""
        level = self.some_level()
        selector = apply("%", self.unknown(U32, level, 1), self.rng.randint(3, 6))
        inside = at.under(level, **{"break": max(at.level, level)})
        labels = self.rng.sample(range(6), 6)
        cases = [
            tuple(labels.pop() for _ in range(self.rng.choice([1, 1, 2])))
            for _ in range(self.rng.randint(1, 3))
        ]
        bodies, is_entered_from_above = [], False
        for case in [*cases, ()]:
            is_plain = level != VARYING or (len(case) == 1 and not is_entered_from_above)
            here = inside._replace(knows_lanes=at.knows_lanes and is_plain)
            is_entered_from_above = bool(case) and self.chance(0.25)
            body = self.statement(here) if case or self.chance(0.5) else []
            bodies.append(block(*body, *[BREAK] * (not is_entered_from_above)))
        return [Node("switch", args=(selector, *bodies), detail=(*cases, ()))]

    def labelled(self, at):
        """Statements with a label after them, to which a `goto` in them leads."""
        level = max(at.level, self.some_level())
        self.budget += 1
        inside = at.under(level, goto=level)._replace(depth=at.depth)
        return [Node("labelled", args=(block(*self.loop(inside), *self.statement(inside)),))]

    def counted(self, bound, make):
        """A loop whose body is the statement `make(counter)`."""
        count = Variable(f"k{next(self.numbers)}", U32).node
        parts = (
            apply("<", count, bound),
            block(make(count)),
            block(assign(count, apply("+", count, 1))),
        )
        return [assign(count, constant(U32, 0)), Node("loop", args=parts, detail="for")]

    def row_walk(self, _):
        """Each invocation adds up a row of its own."""
        world, total = self.world, self.word()
        length = apply("%", self.variable(U32, self.rng.choice([GROUP, GROUP, VARYING])), ROW)
        length = apply("+", length, self.rng.choice([0, 7, ROW]))
        start = apply("*", world.id("i"), self.rng.choice([ROW, ROW, 5, 1]))

        def make(count):
            element = cast(U32, index(world.rows.node, apply("+", start, count)))
            return assign(total, apply("+", apply("*", total, self.rng.choice([1, 3])), element))

        return self.counted(length, make)

    def flat_arrays(self):
        arrays = [v for v in self.writable if isinstance(v.type, Array)]
        return [v for v in arrays if v.type.dtype.base.names is None]

    def filling(self, _):
        """A loop that an optimiser may turn into `memset` or `memcpy`."""
        row, world = self.rng.choice(self.flat_arrays()).node, self.world
        if isinstance(row.type.element, Array):
            row = index(row, apply("%", self.variable(U32, VARYING), row.type.count))
        type, size = row.type.element, row.type.count
        length = apply("%", self.variable(U32, self.some_level()), size + 1)

        def make(count):
            copied = cast(type, index(world.rows.node, apply("+", world.id("i"), count)))
            return assign(index(row, count), self.rng.choice([copied, constant(type, 0)]))

        return self.counted(self.rng.choice([length, size]), make)

    def afterwards(self, at, value):
        """Perhaps a subgroup operation on a value that a loop has left different in each lane."""
        at = at._replace(level=max(at.level, self.survivors))
        return self.collecting(at, value) if self.may_collect(at) and self.chance(0.6) else []

    def loop(self, at):
        reset, loop = self.loop_of_any_form(at)
        return [reset, loop, *self.afterwards(at, reset.args[0])]

    def loop_of_any_form(self, at):
        level = self.some_level()
        inside = at.in_loop(level)
        limit = self.rng.randint(2, 4)
        turns = apply("%", self.unknown(U32, level, 0), limit + 1)
        count = self.declare("k", U32, inside.level, is_writable=False).node
        reset, step = assign(count, constant(U32, 0)), assign(count, apply("+", count, 1))
        form = self.pick({"for": 3, "do": 1, "endless": 1, "merged": 1 if level == VARYING else 2})
        if form == "for":
            test = apply("<", count, turns if self.chance(0.8) else limit)
            body = block(*self.statements(inside))
            return [reset, Node("loop", args=(test, body, block(step)), detail="for")]
        first = [*self.inner_loop(inside), step] if form == "merged" else [step]
        body = [*first, *self.statements(inside)]
        if form == "do":
            test = all_of([apply("<", count, limit), self.test(level, 0)])
            return [reset, Node("loop", args=(test, block(*body), block()), detail="do")]
        # A `continue` would skip a test at the end, so there the count is tested before the body.
        leaves = when(apply(">", count, turns), BREAK)
        has_continue = any(node.detail == "continue" for node in block(*body).walk())
        body.insert(len(first) if has_continue or self.chance(0.3) else len(body), leaves)
        return [reset, Node("loop", args=(TRUE, block(*body), block()), detail="for")]

    def inner_loop(self, at):
        """A divergent loop that starts an outer one's body, so that clang gives both one header."""
        word = self.word()
        step = assign(word, apply("&", apply("+", apply("*", word, 5), 3), 15))
        loop = Node("loop", args=(apply(">", word, 5), block(step), block()), detail="do")
        has_barrier = "barriers" in self.features and at.level == GROUP
        return [loop, *(self.group_exchange(at) if has_barrier else self.afterwards(at, word))]

    def call(self, at):
        known = [call for home, call in self.helpers if at.level <= home.level and at.knows_lanes]
        if known and (self.budget <= 0 or self.chance(0.6)):
            body, parameters = self.rng.choice(known)
        else:
            outer = self.readable, self.writable, self.survivors
            self.readable, self.writable = [], []
            parameters = self.declare("x", U32), self.declare("y", U32)
            home = at.under(GROUP)._replace(limits={"return": VARYING})
            first, second = (each.node for each in parameters)
            body = block(*self.statements(home), assign(first, apply("+", first, second)))
            self.readable, self.writable, self.survivors = outer
            self.helpers.append((home, (body, parameters)))
        args = (body, self.integer(U32, VARYING, 1), self.word())
        return [assign(self.word(), Node("call", U32, args, parameters))]

    # Invocations that work together

    def collecting(self, at, operand=None):
        targets = [v for v in self.writable if v.type == U32 and v.level >= max(at.level, SUBGROUP)]
        target = self.rng.choice(targets)
        value = cast(U32, self.collective(target.level, operand))
        return [assign(target.node, apply(self.rng.choice("+^"), target.node, value))]

    def waterfall(self, at):
        value = apply("&", self.unknown(U32, VARYING, 0), 3)
        key = self.declare("key", U32, is_writable=False).node
        body = block(*self.statements(at.under(VARYING)._replace(limits={})))
        return [assign(key, value), Node("waterfall", args=(key, body)), *self.afterwards(at, key)]

    def talk(self, scope, partner):
        """Each invocation writes its own cell and, after a barrier, reads that of `partner`."""
        world, lid = self.world, self.world.id("lid")
        memory = world.shared if self.chance(0.7) else world.mail
        self.uses_board |= memory is world.shared
        start = apply("*", world.id("group"), world.size)

        def cell(at):
            return index(memory.node, at if memory is world.shared else apply("+", start, at))

        barrier, target = Node("barrier", detail=(scope, memory.space)), self.word()
        write = assign(cell(lid), self.integer(U32, VARYING, 1))
        read = assign(target, apply("+", target, cell(partner)))
        before = []
        if scope == GROUP and "atomics" in self.features:
            value, name = self.integer(U32, VARYING, 0), self.rng.choice(list(COMBINERS))
            write = Node("atomic", args=(cell(partner), value), detail=name)
            before = [barrier]
        if self.chance(0.5):
            test = self.test(VARYING, 0)
            write, read = when(test, write), when(apply("!", test), read)
        return [*before, write, barrier, read, barrier]

    def group_exchange(self, _):
        return self.talk(GROUP, apply("%", self.unknown(U32, VARYING, 0), self.world.size))

    def subgroup_exchange(self, at):
        lid = self.world.id("lid")
        if at.level <= SUBGROUP and self.chance(0.7):
            neighbour = apply("^", lid, self.rng.randint(1, 3))
            return self.talk(SUBGROUP, apply("min", neighbour, self.world.size - 1))
        partner = Variable(f"partner{next(self.numbers)}", U32).node
        active_one = Node("collective", U32, (lid, self.integer(U32, VARYING, 0)), "swap")
        return [assign(partner, active_one), *self.talk(SUBGROUP, partner)]
