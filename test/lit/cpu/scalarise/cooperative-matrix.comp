// A load, a product and a store are one call each, and the sum stays in one slot around the loop.
// RUN: %glslang %s -o %t.spv
// RUN: spv2llvm opt --cpu=avx2 --passes=scalarise %t.spv | FileCheck %s --check-prefix=SCALAR
// RUN: spv2llvm opt --cpu=avx2 --passes=vectorise %t.spv | FileCheck %s -DLANES=8
// RUN: spv2llvm opt --cpu=avx512 --passes=vectorise %t.spv | FileCheck %s -DLANES=16
// RUN: spv2llvm opt --cpu=neon --passes=vectorise %t.spv | FileCheck %s -DLANES=4

// SCALAR: call void @lanes.matrix.copy.16x16x2.
// SCALAR: call void @lanes.matrix.transpose.16x16x2.
// SCALAR: call void @lanes.matrix.product.16x16x16.half_half_float_float.
// SCALAR-SAME: i64 [[SUM:%[0-9]+]], i64 [[SUM]], i64 {{[0-9]+}})

// CHECK-LABEL: define internal void @matrix.product.16x16x16.half_half_float_float(
// CHECK-COUNT-8: call <[[LANES]] x float> @llvm.fma.
// CHECK-NOT: call {{.*}} @llvm.fma.
#version 460
#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#define Matrix(T, use) coopmat<T, gl_ScopeSubgroup, 16, 16, use>
layout(local_size_x = 32) in;
layout(binding = 0) buffer X { float16_t x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint depth; };

void main() {
  Matrix(float, gl_MatrixUseAccumulator) sum = Matrix(float, gl_MatrixUseAccumulator)(0.0);
  for (uint k = 0; k < depth; k += 16) {
    Matrix(float16_t, gl_MatrixUseA) a;
    Matrix(float16_t, gl_MatrixUseB) b;
    coopMatLoad(a, x, k, depth, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(b, x, k, depth, gl_CooperativeMatrixLayoutColumnMajor);
    sum = coopMatMulAdd(a, b, sum);
  }
  coopMatStore(sum, y, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
}
