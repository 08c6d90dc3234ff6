// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
#version 460
#extension GL_AMD_shader_fragment_mask : require
#extension GL_ARB_sparse_texture2 : require
#extension GL_EXT_nonuniform_qualifier : require
layout(binding = 0) uniform texture2D pictures[];
layout(binding = 1) uniform sampler linear;
layout(binding = 2) uniform isampler2DMSArray layers;
layout(binding = 3, input_attachment_index = 0) uniform subpassInputMS previous;
layout(binding = 4) uniform sampler2D sparse;
layout(location = 0) flat in int which;
layout(location = 0) out vec4 colour;

void main() {
    colour = texture(sampler2D(pictures[nonuniformEXT(which)], linear), vec2(0.5), 1.0);
    colour = fragmentFetchAMD(layers, ivec3(1), fragmentMaskFetchAMD(layers, ivec3(1)));
    colour = fragmentFetchAMD(previous, fragmentMaskFetchAMD(previous));
    if (!sparseTexelsResidentARB(sparseTexelFetchARB(sparse, ivec2(3), 0, colour)))
        discard;
}

// CHECK: @pictures = external addrspace(2) constant [0 x target("spirv.Image", float, 1, 0, 0, 0, 1, 0)]
// CHECK: @linear = external addrspace(2) constant target("spirv.Sampler")
// CHECK: @layers = external addrspace(2) constant target("spirv.SignedSampledImage", i32, 1, 0, 1, 1, 1, 0)
// CHECK: @previous = external addrspace(2) constant target("spirv.Image", float, 6, 0, 0, 1, 2, 0)
// CHECK: __spirv_AccessChain_nonuniform{{.+}}(ptr addrspace(2) @pictures, i32 %
// CHECK: __spirv_ImageSampleImplicitLod_Rfloat4{{.+}}, i32 1, float 1.000000e+00)
// CHECK: [[MASK:%[0-9]+]] = call spir_func i32 @_Z28__spirv_FragmentMaskFetchAMD{{.+}}, <3 x i32>
// CHECK: <4 x i32> @_Z24__spirv_FragmentFetchAMD{{.+}}, i32 [[MASK]])
// CHECK: [[OTHER:%[0-9]+]] = call spir_func i32 @_Z28__spirv_FragmentMaskFetchAMD{{.+}}, <2 x i32>
// CHECK: <4 x float> @_Z24__spirv_FragmentFetchAMD{{.+}}, i32 [[OTHER]])
// CHECK: __spirv_ImageSparseFetch
// CHECK: __spirv_ImageSparseTexelsResident
// CHECK: call spir_func void @_Z12__spirv_Killv()
// CHECK-NEXT: unreachable
