// A tensor load is one plain load where it is a rectangle, and else a loop over the elements. A
// reduction is a loop that calls the shader's function.
// RUN: glslang -V --quiet --target-env vulkan1.3 %s -o %t.spv
// RUN: spv2llvm opt --passes=expand-matrices %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --subgroup-size 4 --bind x=i32:1,2,3,4,5,6 --bind "y=i32[2]" > %t.out
// RUN: FileCheck %s --check-prefix=OUT < %t.out

// CHECK-LABEL: define {{.*}} @main(
// CHECK-NOT:   TensorLayout
// CHECK-DAG:   call {{.*}}__spirv_CooperativeMatrixLoadKHR
// CHECK-DAG:   call {{.*}}__spirv_CooperativeMatrixGetCoordinateEXT
// CHECK-DAG:   call {{.*}} i32 @{{"?}}add
// OUT: y = [5, 11]
#version 460
#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix2 : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer X { int x[]; };
layout(binding = 1) buffer Y { int y[]; };

int add(const in int a, const in int b) { return a + b; }

void main() {
  tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV> whole =
      createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV);
  whole = setTensorLayoutDimensionNV(whole, 2, 3);
  coopmat<int, gl_ScopeSubgroup, 2, 4, gl_MatrixUseAccumulator> right;
  coopMatLoadTensorNV(right, x, 0, sliceTensorLayoutNV(whole, 0, 2, 1, 4));
  coopmat<int, gl_ScopeSubgroup, 2, 1, gl_MatrixUseAccumulator> sums;
  coopMatReduceNV(sums, right, gl_CooperativeMatrixReduceRowNV, add);
  coopMatStore(sums, y, 0, 1, gl_CooperativeMatrixLayoutRowMajor);
}
