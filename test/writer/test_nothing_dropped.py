"""Each thing that LLVM IR can say is honoured, or refused by name, or listed as safe to ignore."""

import pytest
from llvmlite.binding import ffi
from writer_harness import KERNEL, SHADER, listing, write

import spv2llvm
from spv2llvm.mapping import ignored, refused

HONOURED = {
    "align", "alwaysinline", "byval", "captures", "noalias", "noinline", "optnone", "readonly",
    "signext", "sret", "zeroext",
}  # fmt: skip
ATTRIBUTES = sorted({*HONOURED, *refused.ATTRIBUTES, *ignored.WRITER["attribute"]})
ARGUMENTS = {
    **dict.fromkeys(("byref", "byval", "inalloca", "preallocated", "sret"), "(i32)"),
    **dict.fromkeys(("align", "alignstack", "dereferenceable", "dereferenceable_or_null"), "(8)"),
    "allockind": '("alloc")', "allocsize": "(1)", "captures": "(none)", "memory": "(read)",
    "initializes": "((0, 4))", "nofpclass": "(nan)", "range": "(i32 0, 9)", "vscale_range": "(1)",
}  # fmt: skip
# Those that only some functions may have, or only an intrinsic or a call.
SPECIAL = {
    "builtin": "declare void @g()\ndefine void @f() { call void @g() HERE\nret void }",
    "elementtype": None,
    "immarg": None,
    "jumptable": "define void @f() unnamed_addr HERE { ret void }",
    "optnone": "define void @f() noinline HERE { ret void }",
    "returned": "define i32 @f(i32 HERE %n) { ret i32 %n }",
}
PLACES = [
    *(f"define void @f({type} HERE %x) {{ ret void }}" for type in ("ptr", "i32", "float")),
    "define void @f(ptr %p, i32 %n) HERE { ret void }",
]


def kind_of(name):
    return ffi.lib.LLVMPY_GetEnumAttributeKindForName(name.encode(), len(name))


def test_every_attribute_of_llvm_is_listed_once():
    """LLVM numbers its attributes from 1, and `initializes` has the last type of argument."""
    assert len(ATTRIBUTES) == len(HONOURED) + len(refused.ATTRIBUTES) + len(
        ignored.WRITER["attribute"]
    )
    assert sorted(map(kind_of, ATTRIBUTES)) == list(range(1, kind_of("initializes") + 1))


def sample(name):
    """A module that LLVM accepts with the attribute, and the same one without it."""
    for place in [SPECIAL[name]] if name in SPECIAL else PLACES:
        text = KERNEL + place.replace("HERE", name + ARGUMENTS.get(name, ""))
        try:
            spv2llvm.to_llvm(text)
        except spv2llvm.InvalidModuleError:
            continue
        return text, KERNEL + place.replace("HERE", "")
    raise AssertionError(f"{name} fits nowhere")


@pytest.mark.parametrize("name", [each for each in ATTRIBUTES if SPECIAL.get(each, True)])
def test_attribute(name):
    text, plain = sample(name)
    if name in refused.ATTRIBUTES:
        with pytest.raises(spv2llvm.UnsupportedError, match=name):
            spv2llvm.to_spirv(text)
    elif name in HONOURED:
        assert write(text, extensions=["SPV_EXT_optnone"]) != write(plain)
    else:
        assert spv2llvm.to_spirv(text) == spv2llvm.to_spirv(plain)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("%a = alloca inalloca i32", "attribute inalloca"),
        ("%a = alloca swifterror ptr", "attribute swifterror"),
        ('call void @g() ["deopt"(i32 %n)]', 'operand bundle "deopt"'),
    ],
)
def test_what_an_instruction_alone_says_is_refused(line, name):
    with pytest.raises(spv2llvm.UnsupportedError, match=f"in @.* the {name} is not handled"):
        spv2llvm.to_spirv(KERNEL + in_function(line))


EMPTY = "define void @f() HERE { ret void }"
REFUSED = {
    "thread_local": "@g = thread_local addrspace(1) global i32 0",
    "appending": "@g = appending addrspace(1) global [1 x i32] zeroinitializer",
    "module asm": 'module asm "nop"',
    "prefix": EMPTY.replace("HERE", "prefix i32 1"),
    "prologue": EMPTY.replace("HERE", "prologue i32 1"),
    "HLSL has to be compiled for Vulkan": EMPTY.replace("HERE", '"hlsl.shader"="compute"'),
    "VCFloatControl": EMPTY.replace("HERE", '"VCFloatControl"="48"'),
    "amdgpu_kernel": "define amdgpu_kernel void @f() { ret void }",
    "big-endian": 'target datalayout = "E"',
    ".init_array": '@g = addrspace(1) global ptr null, section ".init_array"',
    "llvm.made.up": "@llvm.made.up = global i32 0",
    "deopt": 'declare void @g()\ndefine void @f() { call void @g() ["deopt"(i32 1)]\nret void }',
    "ifunc": "@g = ifunc void (), ptr @f\ndefine ptr @f() { ret ptr null }",
    "the alias @second": "@g = addrspace(1) global i32 0\n@second = alias i32, ptr addrspace(1) @g",
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused_by_name(name):
    with pytest.raises(spv2llvm.UnsupportedError, match=name):
        spv2llvm.to_spirv(KERNEL + REFUSED[name])


def test_a_string_or_a_name_is_not_mistaken_for_syntax():
    text = '@"a naked one" = addrspace(1) constant [14 x i8] c" thread_local "\n'
    text += 'define void @prefix(i32 %naked) { call void @llvm.assume(i1 1) ["cold"()]\nret void }'
    assert '"a naked one" Export' in listing(KERNEL + text)


def test_a_buffer_needs_its_layout():
    with pytest.raises(spv2llvm.UnsupportedError, match=r"@b .*no !spirv\.Type"):
        spv2llvm.to_spirv(SHADER + "@b = external addrspace(11) global { [0 x float] }")


def in_function(line):
    return f"declare void @g()\ndefine void @f(i32 %n, ptr %p) {{ {line}\nret void }}"


# By kind and name: a module, and the words in it that make no difference.
IGNORED = {
    "flag": {
        **{name: (in_function(f"add {name} i32 %n, 1"), name) for name in ("nsw", "nuw")},
        **{name: (in_function(f"{name} call void @g()"), name) for name in ("tail", "notail")},
        "musttail": ("define void @f() { musttail call void @f()\nret void }", "musttail"),
        "disjoint": (in_function("or disjoint i32 %n, 1"), "disjoint"),
        "exact": (in_function("udiv exact i32 %n, 3"), "exact"),
        "nneg": (in_function("zext nneg i32 %n to i64"), "nneg"),
        "nusw": (in_function("getelementptr nusw i8, ptr %p, i32 %n"), "nusw"),
        "samesign": (in_function("icmp samesign ult i32 %n, 3"), "samesign"),
        "afn": (in_function("%x = load float, ptr %p\nfdiv afn float %x, %x"), "afn"),
        "reassoc": (in_function("%x = load float, ptr %p\nfdiv reassoc float %x, %x"), "reassoc"),
        "weak": (in_function("cmpxchg weak ptr %p, i32 0, i32 1 acquire acquire"), "weak"),
        "volatile": (in_function("atomicrmw volatile add ptr %p, i32 1 acquire"), "volatile"),
        "inrange": (
            "@t = global i64 0\n@g = global ptr getelementptr inrange(0, 4) (i8, ptr @t, i64 4)",
            "inrange(0, 4)",
        ),
    },
    "string attribute": {
        "*": (EMPTY.replace("HERE", '"frame-pointer"="all"'), '"frame-pointer"="all"')
    },
    "call attribute": {"*": (in_function("call void @g() cold"), "cold")},
    "syncscope": {"*": (in_function('fence syncscope("agent") acquire'), 'syncscope("agent")')},
    "operand bundle": {"*": (in_function('call void @llvm.assume(i1 1) ["cold"()]'), '["cold"()]')},
    "metadata": {"*": (in_function("load ptr, ptr %p, !nonnull !{}"), ", !nonnull !{}")},
}


@pytest.mark.parametrize("kind", IGNORED)
def test_what_is_listed_changes_nothing(kind):
    assert IGNORED[kind].keys() == ignored.WRITER[kind].keys()
    for text, words in IGNORED[kind].values():
        assert write(KERNEL + text) == spv2llvm.to_spirv(KERNEL + text.replace(words, ""))
