"""Makes spv2llvm/spirv/grammar.json from Khronos's grammar files.

usage: make_grammar.py [--check] HEADERS, where HEADERS is include/spirv/unified1 of SPIRV-Headers
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parent.parent / "spv2llvm/spirv/grammar.json"
SETS = {
    "GLSL.std.450": "glsl.std.450",
    "OpenCL.std": "opencl.std.100",
    "DebugInfo": "debuginfo",
    "OpenCL.DebugInfo.100": "opencl.debuginfo.100",
    "NonSemantic.Shader.DebugInfo": "nonsemantic.shader.debuginfo",
    "NonSemantic.DebugPrintf": "nonsemantic.debugprintf",
    "NonSemantic.DebugBreak": "nonsemantic.debugbreak",
    "NonSemantic.ClspvReflection": "nonsemantic.clspvreflection",
    "NonSemantic.VkspReflection": "nonsemantic.vkspreflection",
    "SPV_AMD_gcn_shader": "spv-amd-gcn-shader",
    "SPV_AMD_shader_ballot": "spv-amd-shader-ballot",
    "SPV_AMD_shader_explicit_vertex_parameter": "spv-amd-shader-explicit-vertex-parameter",
    "SPV_AMD_shader_trinary_minmax": "spv-amd-shader-trinary-minmax",
    "Arm.MotionEngine.100": "arm.motion-engine.100",
    "TOSA.001000.1": "tosa.001000.1",
}

# What is newer than the packaged headers, from each extension's specification, as `row` spells it.
# A row is left out once the headers have its number.
MICROSCALING = "SPV_EXT_ocp_microscaling_types"
MAINTENANCE = "SPV_EXT_cooperative_matrix_maintenance1"
NEWER = {
    "Op": [
        "BitcastExtractEXT|4195|IdResultType IdResult IdRef IdRef|BitcastExtractEXT||||Conversion",
        "CooperativeMatrixGetCoordinateEXT|5363|IdResultType IdResult IdRef IdRef"
        "|CooperativeMatrixGetCoordinateEXT||||Miscellaneous",
    ],
    "Capability": [
        f"Float6EXT|4228|||{MICROSCALING}|||",
        f"Float4EXT|4229|||{MICROSCALING}|||",
        f"Float8UnsignedE8M0EXT|4230|||{MICROSCALING}|||",
        f"MXInt8EXT|4231|||{MICROSCALING}|||",
        f"BitcastExtractEXT|4232|||{MICROSCALING}|||",
        f"CooperativeMatrixConversionsEXT|5429|||{MAINTENANCE}|||",
        f"CooperativeMatrixGetCoordinateEXT|5438|||{MAINTENANCE}|||",
        "CooperativeMatrixDecodeVectorNV|5447||CooperativeMatrixBlockLoadsNV"
        "|SPV_NV_cooperative_matrix_decode_vector|||",
    ],
    "FPEncoding": [
        "Float6E2M3EXT|4223||Float6EXT||||",
        "Float6E3M2EXT|4224||Float6EXT||||",
        "Float4E2M1EXT|4225||Float4EXT||||",
        "Float8UnsignedE8M0EXT|4226||Float8UnsignedE8M0EXT||||",
        "MXInt8EXT|4227||MXInt8EXT||||",
    ],
    "Decoration": ["CooperativeMatrixTransposeEXT|5440||CooperativeMatrixConversionsEXT||||"],
    "TensorAddressingOperands": ["DecodeVectorFunc|4|IdRef|CooperativeMatrixDecodeVectorNV||||"],
}
# What those extensions add to older rows: by name, a further capability, extension and alias.
PROMOTED = {
    "CooperativeMatrixConvertNV": (
        "CooperativeMatrixConversionsEXT", "", "CooperativeMatrixConvertUseEXT",
    ),
    "CooperativeMatrixReduceNV": ("", "", "CooperativeMatrixReduceEXT"),
    "CooperativeMatrixPerElementOpNV": ("", "", "CooperativeMatrixPerElementOpEXT"),
    "CooperativeMatrixReductionsNV": ("", MAINTENANCE, "CooperativeMatrixReductionsEXT"),
    "CooperativeMatrixPerElementOperationsNV": (
        "", MAINTENANCE, "CooperativeMatrixPerElementOperationsEXT",
    ),
}  # fmt: skip


def row(entry: dict[str, Any], prefix: str, own_kinds: set[str]) -> str:
    """name|number|operands|capabilities|extensions|version|aliases|class"""
    operands = [
        prefix * (operand["kind"] in own_kinds) + operand["kind"] + operand.get("quantifier", "")
        for operand in entry.get("operands", entry.get("parameters", []))
    ]
    strip = "Op" if "opname" in entry and not prefix else ""
    number = entry.get("opcode", entry.get("value"))
    version = entry.get("version", "1.0")
    fields = [
        (entry.get("opname") or entry["enumerant"]).removeprefix(strip),
        str(int(str(number), 0)),
        " ".join(operands),
        " ".join(entry.get("capabilities", [])),
        " ".join(entry.get("extensions", [])),
        "" if version == "None" else version,
        " ".join(alias.removeprefix(strip) for alias in entry.get("aliases", [])),
        entry.get("class", ""),
    ]
    return "|".join(fields)


def updated(rows: list[str], newer: list[str]) -> list[str]:
    """A table with what the headers lack."""
    fields = [each.split("|") for each in rows]
    for each in fields:
        for at, added in zip((3, 4, 6), PROMOTED.get(each[0], ())):
            each[at] = f"{each[at]} {added}".strip()
    numbers = {each[1] for each in fields}
    return [*map("|".join, fields), *(each for each in newer if each.split("|")[1] not in numbers)]


def make(headers: Path) -> str:
    tables: dict[str, list[str]] = {}
    masks: list[str] = []
    files = {"": "spirv.core"} | {name: f"extinst.{stem}" for name, stem in SETS.items()}
    for name, stem in files.items():
        grammar = json.loads((headers / f"{stem}.grammar.json").read_text())
        kinds = [kind for kind in grammar.get("operand_kinds", []) if "enumerants" in kind]
        prefix, own = name and f"{name}/", {kind["kind"] for kind in kinds}
        tables[name or "Op"] = [row(entry, prefix, own) for entry in grammar["instructions"]]
        for kind in kinds:
            tables[prefix + kind["kind"]] = [row(e, prefix, own) for e in kind["enumerants"]]
            masks += [prefix + kind["kind"]] * (kind["category"] == "BitEnum")
    tables |= {kind: updated(tables[kind], rows) for kind, rows in NEWER.items()}
    return json.dumps({"masks": masks, "sets": list(SETS), "tables": tables}, indent=0) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("headers", type=Path)
    parser.add_argument("--check", action="store_true", help="fail if the table would change")
    options = parser.parse_args()
    text = make(options.headers)
    if options.check:
        if text != TABLE.read_text():
            sys.exit(f"{TABLE.name} differs from the grammar in {options.headers}")
    else:
        TABLE.write_text(text)
