"""Prints a program as OpenCL C or as GLSL."""

import itertools

import numpy as np
from operations import COLLECTIVES, OPERATIONS
from tree import BOOL, BOUND_SPACES, GROUP, PLACES, Array, Number, Struct


def source(program):
    return (Glsl if program.is_shader else OpenCl)(program).text()


def indented(lines):
    return [f"    {line}" for line in lines]


def structs_in(type):
    if isinstance(type, Array):
        yield from structs_in(type.element)
    elif isinstance(type, Struct):
        yield type


class Printer:
    """What the two languages share. `show_X` gives an expression's text, `print_X` a statement's
    lines.
    """

    def __init__(self, program):
        self.program, self.helpers, self.definitions = program, {}, []
        self.parameters = ()  # of the helper that is being printed
        self.label, self.labels = None, (f"out{number}" for number in itertools.count())

    def text(self):
        main = self.main()
        variables = [v for v in self.program.body.variables() if v.space != "buffers"]
        structs = dict.fromkeys(each for v in variables for each in structs_in(v.type))
        tables = [f"{self.CONSTANT} {self.defined(v)}" for v in self.program.variables("constant")]
        lines = [*self.head(), *map(self.struct, structs), *self.globals(), *tables]
        return "\n".join([*lines, *self.definitions, *main, ""]).replace("LANE", self.IDS["lane"])

    # Declarations

    def declarator(self, type, name):
        if isinstance(type, Array):
            return self.declarator(type.element, f"{name}[{type.count}]")
        return f"{type.name if isinstance(type, Struct) else self.type(type)} {name}"

    def members(self, struct):
        return " ".join(f"{self.declarator(type, name)};" for name, type in struct.members)

    def literal(self, type, value):
        if isinstance(type, Struct):
            return f"{{{', '.join(self.literal(t, value[name]) for name, t in type.members)}}}"
        if isinstance(type, Array):
            return f"{{{', '.join(self.literal(type.element, each) for each in value)}}}"
        if type.lanes > 1:
            parts = [self.literal(type.element, v) for v in np.broadcast_to(value, type.lanes)]
            return self.construct(type, ", ".join(parts))
        if type == BOOL:
            return "true" if value else "false"
        if type.kind == "f":
            return f"({float(value)}{'f' if type.bits == 32 else self.DOUBLE})"
        value, suffix = int(value), "l" * (type.bits == 64)
        if type.kind == "u" or value == -(1 << (type.bits - 1)):
            text, is_exact = f"{value % (1 << type.bits)}u{suffix}", type.kind == "u"
        else:
            text, is_exact = f"({value}{suffix})" if value < 0 else f"{value}{suffix}", True
        return text if is_exact and type.bits >= 32 else self.construct(type, text)

    def defined(self, variable):
        text = " ".join([*variable.qualifiers, self.declarator(variable.type, variable.name)])
        if variable.initial is None:
            return f"{text};"
        return f"{text} = {self.literal(variable.type, variable.initial)};"

    def function(self, head, body, first=(), last=()):
        used = [v for v in body.variables(into_calls=False) if v not in self.parameters]
        width = self.program.local[0] * self.program.groups[0]
        ids = {
            **self.IDS,
            "i": self.IDS["gx"],
            "group": f"{self.IDS['group y']} * {self.program.groups[0]}u + {self.IDS['group x']}",
        }
        if self.program.local[1] * self.program.groups[1] > 1:
            ids["i"] = f"{ids['gy']} * {width}u + {ids['gx']}"
        lines = [
            *first,
            *(f"uint {v.name} = {ids[v.name]};" for v in used if v.space == "id"),
            *(self.defined(v) for v in used if v.space == "private"),
            *self.lines(body),
            *last,
        ]
        return [f"{head} {{", *indented(lines), "}"]

    # Expressions

    def show(self, node):
        if node.op in OPERATIONS:
            return self.operation(node, [self.show(arg) for arg in node.args])
        if node.op in PLACES and node.root.space in ("texture", "textures", "image"):
            return self.read_texel(node)
        return getattr(self, f"show_{node.op}")(node)

    def operation(self, node, operands):
        return getattr(OPERATIONS[node.op], self.LANGUAGE).format(*operands)

    def show_constant(self, node):
        return self.literal(node.type, node.detail)

    def show_variable(self, node):
        return node.detail.name

    def show_index(self, node):
        return self.subscript(self.show(node.args[0]), node)

    def subscript(self, place, node):
        at = self.show(node.args[1])
        return f"{place}[nonuniformEXT({at})]" if node.detail == "varying" else f"{place}[{at}]"

    def show_member(self, node):
        return f"{self.show(node.args[0])}.{node.detail}"

    def show_cast(self, node):
        return self.construct(node.type, self.show(node.args[0]))

    def show_vector(self, node):
        return self.construct(node.type, ", ".join(map(self.show, node.args)))

    def show_swizzle(self, node):
        return f"{self.show(node.args[0])}.{''.join('xyzw'[at] for at in node.detail)}"

    def show_select(self, node):
        return "({} ? {} : {})".format(*map(self.show, node.args))

    def show_and(self, node):
        return "({} && {})".format(*map(self.show, node.args))

    def show_or(self, node):
        return "({} || {})".format(*map(self.show, node.args))

    def show_collective(self, node):
        return getattr(COLLECTIVES[node.detail], self.LANGUAGE).format(*map(self.show, node.args))

    def show_exchange(self, node):
        return self.atomic(node.detail, node.args[0], *map(self.show, node.args[1:]))

    def show_call(self, node):
        body, by_value, by_reference = node.args
        if body not in self.helpers:
            name = self.helpers[body] = f"helper{len(self.helpers)}"
            outer, self.parameters = self.parameters, node.detail
            last = [f"return {node.detail[0].name};"]
            lines = self.function(self.helper_head(name, body), body, last=last)
            self.definitions += lines
            self.parameters = outer
        return self.call(self.helpers[body], body, self.show(by_value), self.show(by_reference))

    def texel(self, place):
        """The image and the coordinates of a place that is `image[y][x]`."""
        (image, y), x = place.args[0].args, place.args[1]
        name = image.root.name
        if image.op == "index":
            name = self.subscript(name, image)
        return name, *(self.construct(Number("i4"), self.show(each)) for each in (x, y))

    # Statements

    def lines(self, node):
        return getattr(self, f"print_{node.op}")(node)

    def nested(self, node):
        return indented(self.lines(node))

    def print_block(self, node):
        return [line for statement in node.args for line in self.lines(statement)]

    def print_assign(self, node):
        place, value = node.args
        if place.root.space == "image":
            return [f"{self.write_texel(*self.texel(place), self.show(value))};"]
        return [f"{self.show(place)} = {self.show(value)};"]

    def print_if(self, node):
        test, then, other = node.args
        rest = ["} else {", *self.nested(other)] if other.args else []
        return [f"if ({self.show(test)}) {{", *self.nested(then), *rest, "}"]

    def print_jump(self, node):
        if node.detail == "goto":
            return [f"goto {self.label};"]
        has_result = node.detail == "return" and self.parameters
        return [f"return {self.parameters[0].name};" if has_result else f"{node.detail};"]

    def print_switch(self, node):
        lines = [f"switch ({self.show(node.args[0])}) {{"]
        for labels, body in zip(node.detail, node.args[1:]):
            heads = [f"case {label}u:" for label in labels] or ["default:"]
            lines += [f"{' '.join(heads)} {{", *self.nested(body), "}"]
        return [*lines, "}"]

    def print_loop(self, node):
        test, body, step = node.args
        if node.detail == "do":
            return ["do {", *self.nested(body), f"}} while ({self.show(test)});"]
        steps = ", ".join(line.removesuffix(";") for line in self.lines(step))
        return [f"for (; {self.show(test)}; {steps}) {{", *self.nested(body), "}"]

    def print_waterfall(self, node):
        key = self.show(node.args[0])
        first = getattr(COLLECTIVES["first"], self.LANGUAGE).format(key)
        served = [f"if ({key} == {first}) {{", *self.nested(node.args[1]), "    break;", "}"]
        return ["for (;;) {", *indented(served), "}"]

    def print_atomic(self, node):
        return [f"{self.show_exchange(node)};"]

    def print_ticket(self, node):
        counter, total = node.args
        taken, added = self.atomic("add", counter, "1u"), self.atomic("add", total, "t * t")
        return [f"{{ uint t = {taken}; {added}; }}"]


class OpenCl(Printer):
    LANGUAGE, CONSTANT, DOUBLE = "opencl", "constant", ""
    SCALARS = {"1": "char", "2": "short", "4": "int", "8": "long"}
    IDS = {
        "gx": "(uint)get_global_id(0)",
        "gy": "(uint)get_global_id(1)",
        "lid": "(uint)(get_local_id(1) * get_local_size(0) + get_local_id(0))",
        "group x": "(uint)get_group_id(0)",
        "group y": "(uint)get_group_id(1)",
        "lane": "get_sub_group_local_id()",
        "subgroup": "get_sub_group_id()",
    }

    def type(self, type):
        integer = ("u" * (type.kind == "u")) + self.SCALARS[type.scalar[1]]
        name = {"b1": "bool", "f4": "float", "f8": "double"}.get(type.scalar, integer)
        return f"{name}{type.lanes}" if type.lanes > 1 else name

    def construct(self, type, text):
        return f"(({self.type(type)})({text}))"

    def head(self):
        return ["#pragma OPENCL EXTENSION cl_khr_subgroups : enable"] * self.program.uses_subgroups

    def struct(self, struct):
        return f"typedef struct {{ {self.members(struct)} }} {struct.name};"

    def globals(self):
        modes = "CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST"
        return [f"constant sampler_t nearest = {modes};"] * len(self.program.variables("texture"))

    def parameter(self, variable):
        name, type, qualifiers = variable.name, variable.type, variable.qualifiers
        if variable.space in ("texture", "image"):
            return f"{'read' if variable.space == 'texture' else 'write'}_only image2d_t {name}"
        if variable.space == "argument":
            return self.declarator(type, name)
        words = ["local" if variable.space == "shared" else "global"]
        words += ["const"] * ("readonly" in qualifiers) + ["volatile"] * ("volatile" in qualifiers)
        pointer = f"*restrict {name}" if "restrict" in qualifiers else f"*{name}"
        return " ".join([*words, self.declarator(type.element, pointer)])

    def passed(self, body):
        return [v for v in body.variables() if v.space in (*BOUND_SPACES, "shared", "argument")]

    def main(self):
        given = [*self.program.variables(*BOUND_SPACES), *self.program.variables("argument")]
        shared = [f"local {self.defined(each)}" for each in self.program.variables("shared")]
        head = f"kernel void work({', '.join(map(self.parameter, given))})"
        return self.function(head, self.program.body, first=shared)

    def helper_head(self, name, body):
        first, second = self.parameters
        own = [f"uint {first.name}", f"uint *{second.name}"]
        kind = "__attribute__((noinline))" if first.initial % 2 else "static"
        return f"{kind} uint {name}({', '.join([*own, *map(self.parameter, self.passed(body))])})"

    def call(self, name, body, by_value, by_reference):
        args = [by_value, f"&{by_reference}", *(each.name for each in self.passed(body))]
        return f"{name}({', '.join(args)})"

    def operation(self, node, operands):
        """C computes narrow scalars as `int`, in which a product can overflow."""
        is_promoted = node.type != BOOL and node.type.bits < 32 and node.type.lanes == 1
        if is_promoted and node.op in ("*", "<<") and node.type.kind == "u":
            operands[0] = f"(uint){operands[0]}"
        text = super().operation(node, operands)
        return self.construct(node.type, text) if is_promoted else text

    def show_select(self, node):
        text = super().show_select(node)
        return self.construct(node.type, text) if node.type.bits < 32 else text

    def show_variable(self, node):
        name = node.detail.name
        return f"(*{name})" if node.detail in self.parameters[1:] else name

    def show_cast(self, node):
        if node.type.lanes > 1:
            return f"convert_{self.type(node.type)}({self.show(node.args[0])})"
        return super().show_cast(node)

    def show_bytes(self, node):
        return f"((uchar *)&{self.show(node.args[0])})"

    def show_either(self, node):
        return "(*({} ? (uint *)&{} : (uint *)&{}))".format(*map(self.show, node.args))

    def read_texel(self, place):
        image, x, y = self.texel(place)
        sampler = "nearest, " * (place.detail == "sampled")
        return f"read_imageui({image}, {sampler}(int2)({x}, {y}))"

    def write_texel(self, image, x, y, value):
        return f"write_imageui({image}, (int2)({x}, {y}), (uint4)({value}))"

    def atomic(self, name, place, *values):
        return f"atomic_{name}(&{self.show(place)}, {', '.join(values)})"

    def print_barrier(self, node):
        scope, space = node.detail
        fence = "CLK_LOCAL_MEM_FENCE" if space == "shared" else "CLK_GLOBAL_MEM_FENCE"
        return [f"{'barrier' if scope == GROUP else 'sub_group_barrier'}({fence});"]

    def print_labelled(self, node):
        outer, self.label = self.label, next(self.labels)
        lines = [*self.lines(node.args[0]), f"{self.label}:;"]
        self.label = outer
        return lines

    def print_trap(self, _):
        return ["__builtin_trap();"]


class Glsl(Printer):
    LANGUAGE, CONSTANT, DOUBLE = "glsl", "const", "lf"
    IDS = {
        "gx": "gl_GlobalInvocationID.x",
        "gy": "gl_GlobalInvocationID.y",
        "lid": "gl_LocalInvocationIndex",
        "group x": "gl_WorkGroupID.x",
        "group y": "gl_WorkGroupID.y",
        "lane": "gl_SubgroupInvocationID",
        "subgroup": "gl_SubgroupID",
    }
    EXTENSIONS = ("EXT_shader_explicit_arithmetic_types", "EXT_nonuniform_qualifier")
    SUBGROUP_EXTENSIONS = (
        "EXT_maximal_reconvergence",
        *(f"KHR_shader_subgroup_{each}" for each in ("arithmetic", "ballot", "shuffle", "vote")),
        "EXT_shader_subgroup_extended_types_int64",
    )

    def type(self, type):
        if type.lanes > 1:
            return f"{type.kind}{type.bits}vec{type.lanes}"
        name = {"b": "bool", "f": "float", "i": "int", "u": "uint"}[type.kind]
        return name if type == BOOL or type.bits == 32 else f"{name}{type.bits}_t"

    def construct(self, type, text):
        return f"{self.type(type)}({text})"

    def head(self):
        names = self.EXTENSIONS + (self.SUBGROUP_EXTENSIONS * self.program.uses_subgroups)
        size = "layout(local_size_x = {}, local_size_y = {}) in;".format(*self.program.local)
        return ["#version 460", *(f"#extension GL_{name} : require" for name in names), size]

    def struct(self, struct):
        return f"struct {struct.name} {{ {self.members(struct)} }};"

    def binding(self, at, variable):
        name, type, qualifiers = variable.name, variable.type, " ".join(variable.qualifiers)
        if variable.space == "image":
            return f"layout(binding = {at}, r32ui) uniform {qualifiers} uimage2D {name};"
        if variable.space in ("texture", "textures"):
            count = f"[{type.count}]" * (variable.space == "textures")
            return f"layout(binding = {at}) uniform usampler2D {name}{count};"
        if variable.space == "uniform":
            return f"layout(binding = {at}) uniform Block{at} {{ {self.declarator(type, name)}; }};"
        head = f"layout(binding = {at}) {qualifiers} buffer Block{at}"
        if variable.space == "buffers":
            return f"{head} {{ {self.members(type.element)} }} {name}[{type.count}];"
        return f"{head} {{ {self.declarator(type.element, f'{name}[]')}; }};"

    def globals(self):
        variables = self.program.variables
        lines = [self.binding(*each) for each in enumerate(variables(*BOUND_SPACES))]
        if members := [f"{self.declarator(v.type, v.name)};" for v in variables("argument")]:
            lines.append(f"layout(push_constant) uniform Arguments {{ {' '.join(members)} }};")
        for at, each in enumerate(variables("specialisable")):
            lines.append(f"layout(constant_id = {at}) const {self.defined(each)}")
        return lines + [f"shared {self.defined(each)}" for each in variables("shared")]

    def main(self):
        attribute = " [[maximally_reconverges]]" * self.program.uses_subgroups
        return self.function(f"void main(){attribute}", self.program.body)

    def helper_head(self, name, _):
        return "uint {}(uint {}, inout uint {})".format(name, *(p.name for p in self.parameters))

    def call(self, name, _, by_value, by_reference):
        return f"{name}({by_value}, {by_reference})"

    def read_texel(self, place):
        image, x, y = self.texel(place)
        if place.root.space == "image":
            return f"imageLoad({image}, ivec2({x}, {y})).x"
        if place.detail == "sampled":
            rows = place.args[0].args[0].type
            size = f"vec2({rows.element.count}, {rows.count})"
            return f"textureLod({image}, (vec2({x}, {y}) + 0.5) / {size}, 0.0)"
        return f"texelFetch({image}, ivec2({x}, {y}), 0)"

    def write_texel(self, image, x, y, value):
        return f"imageStore({image}, ivec2({x}, {y}), uvec4({value}))"

    def atomic(self, name, place, *values):
        word = {"xchg": "Exchange", "cmpxchg": "CompSwap"}.get(name, name.title())
        if place.root.space == "image":
            image, x, y = self.texel(place)
            return f"imageAtomic{word}({image}, ivec2({x}, {y}), {', '.join(values)})"
        return f"atomic{word}({self.show(place)}, {', '.join(values)})"

    def print_barrier(self, node):
        scope, space = node.detail
        if scope != GROUP:
            return ["subgroupBarrier();"]
        return ["memoryBarrierBuffer();"] * (space != "shared") + ["barrier();"]
