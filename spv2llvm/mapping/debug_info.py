"""The debug instruction sets: their operands, and their numbers for what DWARF has names for."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from spv2llvm.spirv.grammar import table

OPENCL, LEGACY = "OpenCL.DebugInfo.100", "SPIRV.debug"
SHADER_100, SHADER_200 = "NonSemantic.Shader.DebugInfo.100", "NonSemantic.Shader.DebugInfo.200"
PRODUCER = "Debug info producer: "  # starts the OpModuleProcessed that names the compiler
CHECKSUM = "//__CSK_"  # starts a source's text that is only its checksum
CHECKSUMS = ("MD5", "SHA1", "SHA256")
VOID = "void"  # the name of the unspecified type that stands where a type may not be left out
MATRICES = ("row-major matrix", "matrix")  # the names of the arrays that stand for a matrix

# The operands of each instruction, which is named without `Debug`. Those at the end may be missing,
# and any that follow are a list. A mark says what an operand is:
#   "name   the id of a string
#   $size   the id of a number
#   #line   a number: a literal in OpenCL's set, and else the id of one
#   base    any other id
_PLACE = "source #line #column"
_OPERANDS = {
    "InfoNone": "",
    "CompilationUnit": '#version #dwarf source #language "producer',
    "Source": '"file',
    "SourceContinued": '"text',
    "TypeBasic": '"name $size #encoding #flags',
    "TypePointer": "base #storage #flags",
    "TypeQualifier": "base #qualifier",
    "TypeArray": "base",
    "TypeArrayDynamic": "base dataLocation associated allocated rank",
    "TypeSubrange": "lowerBound upperBound count stride",
    "TypeString": '"name base stringLocationExpression $size stringLength',
    "TypeVector": "base #count",
    "TypeVectorIdEXT": "base $count",
    "TypeMatrix": "base #count is_column_major",
    "Typedef": f'"name base {_PLACE} parent',
    "TypeFunction": "#flags",
    "TypeEnum": f'"name base {_PLACE} parent $size #flags',
    "TypeComposite": f'"name #tag {_PLACE} parent "linkage $size #flags',
    "TypeMember": f'"name base {_PLACE} parent $offset $size #flags value',
    "TypeInheritance": "child base $offset $size #flags",
    "TypePtrToMember": "base parent",
    "TypeTemplate": "target",
    "TypeTemplateParameter": f'"name base value {_PLACE}',
    "TypeTemplateTemplateParameter": f'"name "template {_PLACE}',
    "TypeTemplateParameterPack": f'"name {_PLACE}',
    "GlobalVariable": f'"name base {_PLACE} parent "linkage variable #flags declaration',
    "FunctionDeclaration": f'"name base {_PLACE} parent "linkage #flags',
    "Function": f'"name base {_PLACE} parent "linkage #flags #scope_line function declaration',
    "FunctionDefinition": "described function",
    "LexicalBlock": f'{_PLACE} parent "name is_inline',
    "LexicalBlockDiscriminator": "source #discriminator parent",
    "Module": '"name source #line parent "configMacros "includePath "apinotes #is_declaration',
    "ImportedEntity": '"name #tag source entity #line #column parent',
    "LocalVariable": f'"name base {_PLACE} parent #flags #argument',
    "InlinedVariable": "variable inlined",
    "InlinedAt": "#line #column scope inlined",
    "Scope": "scope inlined",
    "NoScope": "",
    "Line": "source #line #last_line #column #last_column",
    "NoLine": "",
    "Declare": "variable value expression",
    "Value": "variable value expression",
    "Operation": "#operation",
    "Expression": "",
}
_ONLY_IN_200 = {"CompilationUnit": "producer", "InlinedAt": "column", "LexicalBlock": "is_inline"}
_ONLY_IN_OPENCL = {"TypeMember": "parent", "TypeInheritance": "child", "Function": "function"}
_NOT_IN_OPENCL = {"TypeBasic": "flags"}
_NUMBERS_IN_200 = {"Module": 200, "TypeSubrange": 201, "TypeArrayDynamic": 202, "TypeString": 203}


class DebugSet(NamedTuple):
    """One of the sets. Each instruction's operands are pairs of a mark and a name."""

    name: str
    is_opencl: bool  # otherwise it is non-semantic
    numbers: dict[str, int]
    names: dict[int, str]
    operands: dict[str, list[tuple[str, str]]]


def is_debug_set(imported: str) -> bool:
    return imported in (OPENCL, LEGACY) or imported.startswith(SHADER_100.removesuffix("100"))


@cache
def debug_set(imported: str) -> DebugSet:
    is_opencl = imported in (OPENCL, LEGACY)
    grammar = table(OPENCL if is_opencl else SHADER_100.removesuffix(".100")).by_number
    numbers = {entry.name.removeprefix("Debug"): number for number, entry in grammar.items()}
    absent = [_NOT_IN_OPENCL if is_opencl else _ONLY_IN_OPENCL]
    if imported == SHADER_200:
        numbers |= _NUMBERS_IN_200
    else:
        absent.append(_ONLY_IN_200)
    operands = {
        name: [
            (each[0] if each[0] in '"$#' else "", key)
            for each in listed.split()
            if (key := each.lstrip('"$#')) not in [lacking.get(name) for lacking in absent]
        ]
        for name, listed in _OPERANDS.items()
    }
    return DebugSet(
        imported, is_opencl, numbers, {n: name for name, n in numbers.items()}, operands
    )


ACCESSES = ("", "DIFlagProtected", "DIFlagPrivate", "DIFlagPublic")  # in the two lowest bits
LOCAL, DEFINITION, DECLARED_ONLY, STATIC, OPTIMISED = 1 << 2, 1 << 3, 1 << 4, 1 << 9, 1 << 13
LVALUE, RVALUE, UNKNOWN_LAYOUT = 1 << 11, 1 << 12, 1 << 17
BIT_FIELD = 1 << 18  # only in the 200 set
FLAGS = {
    "DIFlagFwdDecl": DECLARED_ONLY, "DIFlagArtificial": 1 << 5, "DIFlagExplicit": 1 << 6,
    "DIFlagPrototyped": 1 << 7, "DIFlagObjectPointer": 1 << 8, "DIFlagStaticMember": STATIC,
    "DIFlagLValueReference": LVALUE, "DIFlagRValueReference": RVALUE, "DIFlagEnumClass": 1 << 14,
    "DIFlagTypePassByValue": 1 << 15, "DIFlagTypePassByReference": 1 << 16,
    "DIFlagBitField": BIT_FIELD,
}  # fmt: skip
FUNCTION_FLAGS = {
    "DISPFlagLocalToUnit": LOCAL, "DISPFlagDefinition": DEFINITION, "DISPFlagOptimized": OPTIMISED,
}  # fmt: skip

# Each of these has DWARF's names, without their prefix, at the places of SPIR-V's numbers.
ENCODINGS = (
    "", "address", "boolean", "float", "signed", "signed_char", "unsigned", "unsigned_char",
    "complex_float",
)  # fmt: skip
COMPOSITES = ("class_type", "structure_type", "union_type")
QUALIFIERS = ("const_type", "volatile_type", "restrict_type", "atomic_type")
IMPORTS = ("imported_module", "imported_declaration")

# Those past 100 are only in the 200 set. llvm-spirv writes 217 for C++14.
LANGUAGES = {
    1: "GLSL_ES", 2: "GLSL", 3: "OpenCL", 4: "C_plus_plus_14", 5: "HLSL", 6: "C_plus_plus_14",
    7: "SYCL", 101: "Python", 102: "Julia", 103: "Rust", 104: "D", 105: "Fortran95",
    106: "Fortran03", 107: "Fortran08", 108: "C", 109: "C99", 110: "C11", 217: "C_plus_plus_14",
    111: "C_plus_plus", 112: "C_plus_plus_03", 113: "C_plus_plus_11", 114: "C_plus_plus_14",
    115: "C_plus_plus_17", 116: "C_plus_plus_20",
}  # fmt: skip

# The operations that LLVM allows in an expression, each with its name and its number of operands.
OPERATIONS = {
    0: ("deref", 0), 1: ("plus", 0), 2: ("minus", 0), 3: ("plus_uconst", 1), 5: ("swap", 0),
    6: ("xderef", 0), 7: ("stack_value", 0), 8: ("constu", 1), 9: ("LLVM_fragment", 2),
    10: ("LLVM_convert", 2), 20: ("consts", 1), 21: ("dup", 0), 23: ("over", 0), 27: ("and", 0),
    28: ("div", 0), 29: ("mod", 0), 30: ("mul", 0), 32: ("not", 0), 33: ("or", 0), 34: ("shl", 0),
    35: ("shr", 0), 36: ("shra", 0), 37: ("xor", 0), 39: ("eq", 0), 40: ("ge", 0), 41: ("gt", 0),
    42: ("le", 0), 43: ("lt", 0), 44: ("ne", 0), 46: ("lit0", 0), 146: ("deref_size", 1),
    149: ("push_object_address", 0), 165: ("LLVM_arg", 1),
}  # fmt: skip
LAST_COMMON_OPERATION = 9  # later ones are only in the 200 set
