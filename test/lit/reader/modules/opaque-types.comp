// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
#version 460
#extension GL_EXT_ray_query : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 32) in;
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) buffer B { float data[]; };
#define Tile coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator>

void main() {
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, 0, 255, vec3(0), 0.0, vec3(1), 9.0);
    Tile tile = Tile(rayQueryGetIntersectionTEXT(query, true));
    coopMatStore(tile + tile, data, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
}

// CHECK: @query = internal addrspace(10) global target("spirv.RayQueryKHR") undef
// CHECK: %tile = alloca target("spirv.CooperativeMatrixKHR", float, 3, 16, 8, 2)
// CHECK: __spirv_RayQueryInitializeKHR{{.+}}(ptr addrspace(10) @query, target("spirv.AccelerationStructureKHR")
// CHECK: [[T:%[0-9]+]] = call {{.+}}__spirv_RayQueryGetIntersectionTKHR{{.+}} @query, i32 1)
// CHECK: __spirv_CompositeConstructf(float [[T]])
// CHECK: [[SUM:%[0-9]+]] = call {{.+}}__spirv_FAdd
// CHECK: __spirv_CooperativeMatrixStoreKHR{{.+}} [[SUM]], i32 0, i32 8, i32 0)
