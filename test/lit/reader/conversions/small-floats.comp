// A float of 8 bits or fewer is an i8, and each call on it names the encoding.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --bind x=u32:0x3c,0xd0 --bind "y=f32[4]" | FileCheck %s --check-prefix=OUT
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
#extension GL_EXT_float_e2m1 : require
#extension GL_EXT_spirv_intrinsics : require
layout(binding = 0) buffer X { uint x[]; };
layout(binding = 1) buffer Y { float y[]; };

spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6915], id = 6918)
float mixed(fe4m3vec4 a, fe5m2vec4 b, float sum);

// OUT: y = [1.5, -3.0, 448.0, 7.5]
void main() {
  // CHECK: call {{.*}} float @{{.*}}__spirv_FConvert_Rfloat_fromE4M3{{.*}}(i8
  floate4m3_t byte = uintBitsToFloate4m3EXT(uint8_t(x[0]));
  y[0] = float(byte);

  // CHECK: lshr i8
  // CHECK: and i8 {{.*}}, 15
  // CHECK: __spirv_FConvert_Rfloat_fromE2M1
  y[1] = float(bitcastExtractfe2m1EXT(uint8_t(x[1]), 4));

  // CHECK: call {{.*}} i8 @{{.*}}__spirv_FConvert_R{{u?}}char_sat_toE4M3
  floate4m3_t largest;
  saturatedConvertEXT(largest, y[0] * 1000);
  y[2] = float(largest);

  // CHECK: __spirv_FDot4MixAcc32VALVE{{.*}}_fromE4M3_fromE5M2
  y[3] = mixed(fe4m3vec4(byte), uintBitsToFloate5m2EXT(u8vec4(x[0])), y[0]);
}
