"""Random expressions. Each operation that can be undefined comes with a guard."""

from functools import reduce

from operations import COLLECTIVES, OPERATIONS
from tree import (
    BOOL,
    GROUP,
    I8,
    I16,
    I32,
    I64,
    SUBGROUP,
    U8,
    U16,
    U32,
    U64,
    VARYING,
    Array,
    Node,
    Number,
    Struct,
    apply,
    cast,
    constant,
    index,
    member,
    select,
)
from world import COLUMNS

WORD_OPERATIONS = ("popcount", "clz", "reverse", "extract", "mul_hi", "add_sat", "rotate")


def all_of(tests):
    return reduce(lambda a, b: Node("and", BOOL, (a, b)), tests)


def _is_unknown(value):
    """Whether a front end cannot fold it. GLSL's refuses a constant index that is out of range."""
    return any(each.space != "constant" for each in value.variables())


class Expressions:
    """`level` is how uniform a result must be. `depth` bounds the size of its tree."""

    def __init__(self, world):
        self.world, self.rng, self.features = world, world.rng, world.features
        self.readable = []  # the private variables of the function that is being written
        self.writable = []  # those of them that any statement may change
        self.guards = None  # a list, while the statement will be put under an `if` of these
        self.integers = [U32, U32, I32]
        if "narrow" in self.features:
            self.integers += [U8, I8, U16, I16]
        if "wide" in self.features:
            self.integers += [U64, U64, I64]

    def pick(self, weights):
        """One of the keys. A weight that is 0 or False rules its key out."""
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def chance(self, probability):
        return self.rng.random() < probability

    def guarded(self, tests, value):
        """The value where the tests pass. They join the statement's guards, or make a `?:`."""
        if not tests:
            return value
        if self.guards is not None:
            self.guards += tests
            return value
        return select(all_of(tests), value, self.constant(value.type))

    # Leaves

    def constant(self, type):
        return constant(type, self.world.number(type.element))

    def variable(self, type, level):
        """A value that no compiler can know, or that at least is not a constant expression."""
        own = [v for v in self.readable if isinstance(v.type, Number) and v.type.lanes == 1]
        known = [v for v in (*own, *own, *self.world.ids) if v.level <= level]
        found = self.rng.choice([v for v in known if v.type.kind != "f"])
        return cast(type, found.node)

    def small(self, level, depth=0):
        """A signed value from -8 to 7, or from 0 to 7."""
        value = cast(I32, apply("&", self.unknown(U32, level, depth), self.rng.choice([7, 15])))
        return apply("-", value, 8) if value.args[0].args[1].detail == 15 else value

    def unknown(self, type, level, depth):
        value = self.integer(type, level, depth)
        return value if _is_unknown(value) else self.variable(type, level)

    # Integers

    def integer(self, type, level, depth):
        if depth <= 0:
            return self.constant(type) if self.chance(0.2) else self.variable(type, level)
        has, is_unsigned = self.features.__contains__, type.kind == "u"
        make = self.pick(
            {
                self.arithmetic: 6 if is_unsigned else 2,
                self.bitwise: 3,
                self.converted: len(self.integers) / 3,
                self.chosen: 1,
                self.loaded: 3,
                self.strided: 9 * (has("strides") and level == VARYING),
                self.pointed_at: 6 * (has("pointers") and level == VARYING),
                self.division: 4 if has("division") else 0.3,
                self.shifted: 4 if has("shifts") else 0.3,
                self.word_operation: 2 * (has("shifts") and type == U32),
                self.from_float: 4 * has("floats"),
                self.from_vector: 4 * has("vectors"),
                self.from_aggregate: 4 * (level == VARYING and bool(self.aggregates())),
                self.from_descriptor: 5 * has("descriptors"),
                self.from_texture: 5 * has("textures"),
            }
        )
        return cast(type, make(type, level, depth - 1))

    def operands(self, type, level, depth):
        pair = [self.integer(type, level, depth), self.integer(type, level, depth - 1)]
        self.rng.shuffle(pair)
        return pair

    def arithmetic(self, type, level, depth):
        sign = self.rng.choice("++--*")
        if type.kind == "u":
            return apply(sign, *self.operands(type, level, depth))
        return apply(sign, cast(type, self.small(level, depth)), cast(type, self.small(level)))

    def bitwise(self, type, level, depth):
        op = self.rng.choice(["&", "|", "^", "^", "min", "max", "~"])
        return apply(op, *self.operands(type, level, depth)[: 1 if op == "~" else 2])

    def converted(self, _, level, depth):
        return self.integer(self.rng.choice(self.integers), level, depth + self.chance(0.5))

    def chosen(self, type, level, depth):
        return select(self.test(level, depth), *self.operands(type, level, depth))

    def word_operation(self, type, level, depth):
        language = "glsl" if self.world.is_shader else "opencl"
        spellings = {op: getattr(OPERATIONS[op], language) for op in WORD_OPERATIONS}
        op = self.rng.choice([op for op, spelling in spellings.items() if spelling])
        return apply(op, *self.operands(type, level, depth)[: spellings[op].count("{}")])

    def division(self, type, level, depth):
        divisor = self.unknown(type, self.rng.choice([GROUP, level]), depth - 1)
        has_remainder = type.kind == "u" or not self.world.is_shader
        op = self.rng.choice("/%" if has_remainder else "/")
        if self.chance(0.15):
            return apply(op, self.integer(type, level, depth), self.rng.choice([2, 3, 7, 10, 16]))
        if type.kind == "u":
            tests = [apply("!=", divisor, 0)]
        elif self.chance(0.5):
            tests = [apply(">", divisor, 0)]
        else:
            tests = [apply("!=", divisor, 0), apply("!=", divisor, -1)]
        dividend = self.integer(type, self.rng.choice([GROUP, level]), depth)
        return self.guarded(tests, apply(op, dividend, divisor))

    def shifted(self, type, level, depth):
        op, value = (
            self.rng.choice(["<<", ">>"][type.kind == "i" :]),
            self.integer(type, level, depth),
        )
        count = self.variable(Number(f"u{type.bits // 8}"), level)
        if self.chance(0.3):
            return apply(op, value, self.rng.randrange(type.bits))
        if self.chance(0.3):
            return apply(op, value, cast(type, apply("&", count, type.bits - 1)))
        return self.guarded([apply("<", count, type.bits)], apply(op, value, cast(type, count)))

    def test(self, level, depth=1):
        if depth > 0 and self.chance(0.2):
            tests = (self.test(level, depth - 1), self.test(level, 0))
            return Node(self.rng.choice(["and", "or"]), BOOL, tests)
        compare = self.rng.choice(["<", "<=", ">", ">=", "<", "!="])
        if "floats" in self.features and self.chance(0.3):
            return apply(compare, self.real(level, depth), self.real(level, 0))
        if self.chance(0.5):
            bits = apply("&", self.unknown(U32, level, depth), self.rng.choice([1, 2, 3, 5, 6]))
            return apply(self.rng.choice(["==", "!=", "!="]), bits, 0)
        type = self.rng.choice(self.integers)
        return apply(compare, self.unknown(type, level, depth), self.integer(type, level, 0))

    # Floats, which stay small enough for every step to be exact

    def real(self, level, depth):
        type = self.world.float_type
        if depth <= 0:
            own = [v for v in self.readable if v.type == type and v.level <= level]
            if own and self.chance(0.5):
                return self.rng.choice(own).node
            return self.constant(type) if self.chance(0.3) else cast(type, self.small(level))
        op = self.rng.choice(["+", "-", "*", "*", "min", "max", "fma"])
        if self.chance(0.25):
            rounding = self.rng.choice(["floor", "trunc", "rint", "fabs"])
            return apply(rounding, apply("*", self.real(level, depth - 1), 0.25))
        rest = [self.real(level, 0) for _ in range(1 + (op == "fma"))]
        return apply(op, self.real(level, min(depth - 1, 1)), *rest)

    def storable_real(self, level, depth):
        return apply("min", apply("max", apply("floor", self.real(level, depth)), -31), 31)

    def from_float(self, type, level, depth):
        value = self.real(level, depth + 1)
        if self.chance(0.4):
            return cast(I32, value)
        value = apply("*", value, 2.0 ** (type.bits - 4))
        top = 2.0 ** (type.bits - 1) - (type.bits < 24)
        tests = [apply(">=", value, 0 if type.kind == "u" else -top), apply("<", value, top)]
        return self.guarded(tests, cast(type, value))

    # Vectors

    def vector(self, type, level, depth):
        own = [v for v in self.readable if v.type == self.world.vector_type and v.level <= level]
        if depth > 0 and self.chance(0.7):
            op = self.rng.choice(["+", "-", "*", "^", "min", "max"])
            return apply(op, self.vector(type, level, depth - 1), self.vector(type, level, 0))
        if own and self.chance(0.7):
            whole = self.rng.choice(own)
            lanes = tuple(self.rng.randrange(whole.type.lanes) for _ in range(type.lanes))
            picked = Node("swizzle", Number(whole.type.scalar, type.lanes), (whole.node,), lanes)
            return cast(type, picked)
        parts = (self.integer(type.element, level, 0) for _ in range(type.lanes))
        return Node("vector", type, tuple(parts))

    def from_vector(self, _, level, depth):
        scalar = self.rng.choice([each for each in self.integers if each.kind == "u"]).scalar
        type = Number(scalar, self.rng.randint(2, 4))
        lane = (self.rng.randrange(type.lanes),)
        return Node("swizzle", type.element, (self.vector(type, level, depth + 1),), lane)

    # Memory

    def index(self, count, level, depth, tests):
        """An index that is below `count` wherever the tests that it adds are true."""
        form = self.pick(
            {"wrapped": 3, "guarded": 2, "offset": 3, "constant": 1, "raised": count > 2}
        )
        if form == "raised":
            low = cast(I32, apply("&", self.unknown(U32, level, depth), 1))
            return apply("+", low, self.rng.randint(1, count - 2))
        if form == "constant":
            return constant(U32, self.rng.randrange(count))
        if form == "offset":
            at, offset = self.small(level, depth), self.rng.choice([-4, -1, 1, 2, 4])
            at = self.variable(I32, level) if self.chance(0.5) else at
            tests += [apply(">=", at, offset), apply("<", at, offset + count)]
            return apply("-" if offset > 0 else "+", at, abs(offset))
        if "division" in self.features and self.chance(0.4):
            at = self.division(U32, level, 0)
            at = at if _is_unknown(at) else self.variable(U32, level)
        else:
            at = self.unknown(U32, level, depth)
        if form == "wrapped":
            return apply("%", at, count)
        if self.chance(0.5):
            tests.append(apply("<", at, count))
            return at
        at = cast(I32, at)
        tests += [apply(">=", at, 0), apply("<", at, count)]
        return at

    def part(self, place, level, depth, tests):
        """A scalar somewhere inside the place."""
        while place.type != getattr(place.type, "element", None):
            if isinstance(place.type, Struct):
                place = member(place, self.rng.choice(place.type.members)[0])
            else:
                count = place.type.count if isinstance(place.type, Array) else place.type.lanes
                place = index(place, self.index(count, level, depth - 1, tests))
        return place

    def loaded(self, _, level, depth):
        world, tests = self.world, []
        source = self.rng.choice(world.inputs)
        if level == VARYING and source.space == "buffer" and self.chance(0.5):
            at = apply("*", world.id("i"), self.rng.choice([1, 1, 2, 3]))
            step = self.rng.choice([0, 1, 5, -1, -4])
            tests += [apply(">=", at, -step)] * (step < 0)
            place = index(source.node, apply("+" if step >= 0 else "-", at, abs(step)))
        else:
            place = self.part(source.node, self.rng.choice([GROUP, level]), depth + 1, tests)
        return self.guarded(tests, place)

    def stride(self, depth):
        """An index that a vectoriser may see a stride in, and a number that it is never above."""
        world, step = self.world, self.rng.choice([1, 2, 3, 4, 8])
        if depth <= 0:
            return world.id(self.rng.choice(["i", "i", "gx", "lid"])), world.count
        at, top = self.stride(depth - 1)
        offset = apply("&", self.variable(U32, self.rng.choice([GROUP, GROUP, VARYING])), 7)
        positive = apply("+", offset, 1)
        return self.rng.choice(
            [
                (apply("*", at, step), top * step),
                (apply("*", at, offset), top * 7),
                (apply("+", at, step), top + step),
                (apply("+", at, offset), top + 7),
                (apply("+", at, apply("*", world.id("gy"), step)), top + (world.count * step)),
                (apply("-", constant(U32, top), at), top),
                (apply("^", at, step), top + step),
                (apply("/", at, step), top // step),
                (apply("/", at, positive), top),
                (apply("/", at, apply("/", apply("max", at, positive), positive)), top),
                (apply("%", at, apply("*", positive, step)), top),
                (apply("&", at, (8 * step) - 1), top),
                (apply("min", at, apply("*", positive, step)), top),
                (cast(U32, apply("max", apply("-", cast(I32, at), step), 0)), top),
                (cast(U32, cast(U8, apply("+", at, 250))), 255),
            ]
        )

    def strided(self, *_):
        source = self.rng.choice([self.world.rows, self.world.data])
        (at, top), count = self.stride(self.rng.randint(1, 3)), source.type.count
        if self.chance(0.15):
            at, top = apply("-", at, self.variable(U32, GROUP)), 1 << 32
        if top >= count and self.chance(0.5):
            return self.guarded([apply("<", at, count)], index(source.node, at))
        return index(source.node, at if top < count else apply("min", at, count - 1))

    def word(self):
        words = [v for v in self.writable if v.type == U32 and v.level == VARYING]
        return self.rng.choice(words).node

    def own_cell(self):
        first = apply("*", self.world.id("i"), COLUMNS)
        return index(self.world.result.node, apply("+", first, self.rng.randrange(1, COLUMNS)))

    def pointed_at(self, *_):
        """A place that only a pointer reaches: a byte of a word, or either of two words."""
        world = self.world
        mail = index(
            world.mail.node, apply("+", apply("*", world.id("group"), world.size), world.id("lid"))
        )
        first, second = (self.rng.choice([self.word(), self.own_cell(), mail]) for _ in range(2))
        if self.chance(0.6):
            return Node(
                "either", U32, (self.test(self.rng.choice([GROUP, VARYING]), 0), first, second)
            )
        at = apply("&", self.variable(U32, VARYING), 3) if self.chance(0.6) else 1
        return index(Node("bytes", Array(U8, 4), (first,)), at)

    def aggregates(self):
        own = [v.node for v in self.readable if v.type != getattr(v.type, "element", None)]
        return own + [index(v.node, self.world.id("i")) for v in self.world.records]

    def from_aggregate(self, _, level, depth):
        tests = []
        place = self.part(self.rng.choice(self.aggregates()), level, depth, tests)
        return self.guarded(tests, place)

    def descriptor(self, variable, level, tests):
        """An element of an array of descriptors."""
        level = self.rng.choice([GROUP, level])
        at = self.index(variable.type.count, level, 0, tests)
        return index(variable.node, at, "uniform" if level == GROUP else "varying")

    def from_descriptor(self, _, level, depth):
        tests = []
        table = self.descriptor(self.world.tables, level, tests)
        return self.guarded(tests, self.part(table, level, depth, tests))

    def from_texture(self, _, level, depth):
        texture, tests = self.world.texture, []
        place = self.descriptor(texture, level, tests) if self.world.is_shader else texture.node
        for detail in None, self.rng.choice(["sampled", None]):
            place = index(place, self.index(place.type.count, level, depth - 1, tests), detail)
        return self.guarded(tests, Node("swizzle", U32, (place,), (self.rng.randrange(4),)))

    # Subgroups

    def collective(self, level, operand=None):
        """An integer from a subgroup operation. It must not end up under a guard."""
        is_uniform = level == SUBGROUP
        names = [name for name in COLLECTIVES if name.startswith("reduce") or not is_uniform]
        names = [name for name in names if "_" in name]
        others = ["first", "ballot", *["shuffle", "swap", "rank"] * (not is_uniform)]
        name = self.rng.choice(names if self.chance(0.6) else others)
        if name in ("ballot", "rank"):
            return Node("collective", U32, (self.test(VARYING, 0),), name)
        types = [t for t in self.integers if t.bits >= 32 and (t.kind == "u" or "add" not in name)]
        args = [operand or self.integer(self.rng.choice(types), VARYING, self.rng.randrange(2))]
        if name in ("shuffle", "swap"):
            args.append(self.integer(U32, VARYING, 0))
        return Node("collective", args[0].type, tuple(args), name)

    def vote(self, level):
        name = self.pick({"any": 1, "all": 1, "elect": level == VARYING, "number": 1})
        if name == "number":
            return apply("!=", apply("&", cast(U32, self.collective(level)), 2), 0)
        return Node("collective", BOOL, () if name == "elect" else (self.test(VARYING, 0),), name)
