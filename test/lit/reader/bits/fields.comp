// Fields of no bits and of all bits, for which a plain shift would be out of range.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 7 --bind "0=i32:0,0,0,32,32,0,5,0,31,1,4,8,1,31" \
// RUN:   --bind "1=u32[7x3]" --push base=2596069105 --push insert=305419896 \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
layout(binding = 0) buffer In { ivec2 fields[]; };  // each an offset and a count
layout(binding = 1) buffer Out { uint found[][3]; };
layout(push_constant) uniform Push { uint base, insert; };  // 0x9ABCDEF1 and 0x12345678

void main() {
    uint row = gl_WorkGroupID.x;
    ivec2 field = fields[row];
    // CHECK: __spirv_BitFieldInsert
    found[row][0] = bitfieldInsert(base, insert, field.x, field.y);
    // CHECK: __spirv_BitFieldUExtract
    found[row][1] = bitfieldExtract(base, field.x, field.y);
    // CHECK: __spirv_BitFieldSExtract
    found[row][2] = bitfieldExtract(int(base), field.x, field.y);
}

// OUT: 1 =
// OUT-SAME: [2596069105, 0, 0]
// OUT-SAME: [305419896, 2596069105, 2596069105]
// OUT-SAME: [2596069105, 0, 0]
// OUT-SAME: [2596069105, 0, 0]
// OUT-SAME: [448585457, 1, 4294967295]
// OUT-SAME: [2596067201, 239, 4294967279]
// OUT-SAME: [610839793, 1298034552, 3445518200]
