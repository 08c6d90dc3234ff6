"""What a program is given: its launch, the features that it may use, and its memory."""

from math import prod

import numpy as np
from tree import (
    F32,
    F64,
    GROUP,
    I8,
    I16,
    I32,
    SUBGROUP,
    U8,
    U16,
    U32,
    U64,
    VARYING,
    Array,
    Number,
    Struct,
    Variable,
)

# A program has a few of these, so that each of them is dense in it. The numbers are weights.
FEATURES = {
    "subgroups": 7,
    "barriers": 3,
    "atomics": 2,
    "helpers": 2,
    "arrays": 2,
    "structs": 1.5,
    "vectors": 1.5,
    "floats": 1.5,
    "narrow": 1.5,
    "wide": 1.5,
    "division": 2,
    "shifts": 1,
    "textures": 1.5,
    "images": 1,
    "strides": 3,
}
OF_SHADERS, OF_KERNELS = {"descriptors": 2}, {"traps": 3, "pointers": 3, "gotos": 2}
LOCAL_SIZES = ((1, 1), (3, 1), (4, 1), (7, 1), (8, 1), (13, 1), (16, 1), (24, 1), (32, 1), (35, 1))
LOCAL_SIZES += ((64, 1), (70, 1), (2, 2), (3, 5), (4, 4), (8, 3), (1, 6))
ROW = 12  # the longest stride in `rows`
COLUMNS = 4  # each invocation owns this many cells of `result`, and of the image's row


class World:
    def __init__(self, rng, is_shader):
        self.rng, self.is_shader = rng, is_shader
        weights = FEATURES | (OF_SHADERS if is_shader else OF_KERNELS)
        self.features = set(rng.choices(list(weights), list(weights.values()), k=rng.randint(2, 4)))
        has = self.features.__contains__
        self.local = rng.choice(LOCAL_SIZES)
        self.size = prod(self.local)
        self.groups = (rng.randint(1, 2 if self.size > 24 else 3), 1)
        if self.local[1] > 1 or (self.size <= 16 and rng.random() < 0.2):
            self.groups = (self.groups[0], rng.randint(1, 2))
        self.count = count = self.size * prod(self.groups)

        levels = {"i": VARYING, "lid": VARYING, "gx": VARYING, "gy": VARYING, "group": GROUP}
        levels |= {"lane": VARYING, "subgroup": SUBGROUP} if has("subgroups") else {}
        self.ids = [Variable(name, U32, "id", level=level) for name, level in levels.items()]
        for name in "n", "m":
            self.ids.append(Variable(name, U32, "argument", np.uint32(self.number(U32)), GROUP))

        self.float_type = F64 if has("wide") else F32
        scalars = [U32, *[U8, U16, I8, I16] * has("narrow"), *[U64] * has("wide")]
        unsigned = rng.choice([each for each in scalars if each.kind == "u"])
        self.vector_type = Number(unsigned.scalar, rng.randint(2, 4))
        members = [rng.choice(scalars), Array(rng.choice(scalars), rng.randint(2, 3)), I32]
        members += [Number("u4", rng.choice([2, 4]))] * has("vectors")
        rng.shuffle(members)
        self.struct = Struct("Record", tuple(zip("pqrs", members)))

        self.data = self.bound("data", Array(U32, (3 * count) + 8), "buffer", "readonly")
        extra = self.bound("extra", Array(scalars[-1], (3 * count) + 8), "buffer", "readonly")
        table = Array(U32, rng.randint(2, 8))
        self.inputs = [self.data, self.data, extra]
        self.inputs.append(Variable("table", table, "constant", self.content(table)))
        if is_shader:
            self.inputs.append(self.bound("settings", Array(Number("u4", 4), 3), "uniform"))
        self.rows = self.bound("rows", Array(scalars[-1], (count + 2) * ROW), "buffer", "readonly")
        self.result = self.bound("result", Array(U32, count * COLUMNS), "buffer")
        self.records = [self.bound("records", Array(self.struct, count), "buffer")] * has("structs")
        self.counters = self.bound("counters", Array(rng.choice([U32, I32]), 24), "buffer")
        self.tickets = self.bound("tickets", Array(U32, 2), "buffer")
        self.image = self.bound("picture", Array(Array(U32, COLUMNS), count), "image")
        texture = Array(Array(Number("u4", 4), rng.randint(1, 5)), rng.randint(1, 4))
        if is_shader:
            self.texture = self.bound("textures", Array(texture, rng.randint(2, 3)), "textures")
        else:
            self.texture = self.bound("texture", texture, "texture")
        tables = Array(Struct("", (("v", Array(U32, 6)),)), rng.randint(2, 4))
        self.tables = self.bound("tables", tables, "buffers", "readonly")
        self.sinks = self.bound(
            "sinks", Array(Struct("", (("v", Array(U32, count)),)), 3), "buffers"
        )

        # Invocations talk to one another through these.
        self.shared = Variable("board", Array(U32, self.size), "shared")
        self.mail = self.bound("mail", Array(U32, count), "buffer")
        if is_shader:
            self.mail.qualifiers += ("coherent",)
        else:  # in C, `restrict` would promise that no other invocation writes it
            self.mail.qualifiers = tuple(q for q in self.mail.qualifiers if q != "restrict")

    def id(self, name):
        return next(each for each in self.ids if each.name == name).node

    def number(self, type):
        """Mostly small, so that guards pass often, and otherwise at an edge or anywhere."""
        rng = self.rng
        if type.kind == "f":
            return rng.randint(-12, 12) / 2
        top, luck = 1 << type.bits, rng.random()
        if luck < 0.6:
            value = rng.randrange(8 if luck < 0.45 else 40)
        elif luck < 0.8:
            value = rng.choice([0, 0, top - 1, top - 2, top // 2, (top // 2) - 1])
        else:
            value = rng.randrange(top)
        return value - top if type.kind == "i" and value >= top // 2 else value

    def content(self, type):
        whole = np.zeros(1, type.dtype)
        for part in [whole[name] for name in whole.dtype.names or ()] or [whole]:
            scalar = Number(part.dtype.str[1:])
            pool = [self.number(scalar) for _ in range(min(part.size, 48))]
            part.flat = np.array(self.rng.choices(pool, k=part.size), part.dtype)
        return whole[0]

    def bound(self, name, type, space, *qualifiers):
        if space in ("buffer", "buffers"):
            qualifiers += self.rng.choice([(), (), ("volatile",), ("restrict",)])
        return Variable(name, type, space, self.content(type), qualifiers=qualifiers)
