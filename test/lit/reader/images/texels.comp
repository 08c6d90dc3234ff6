// The picture is 3 texels wide and 2 high, and each texel holds its own index.
// RUN: %glslang %s -o %t.spv && spirv-val --target-env vulkan1.2 %t.spv
// RUN: spv2llvm %t.spv | FileCheck %s
// RUN: spv2llvm run %t.spv --groups 1 --sampler linear --bind "picture=f32[2x3x1]:0,1,2,3,4,5" \
// RUN:   --bind "canvas=i32[2x2x1]:1,2,-3,4" --bind "2=f32[6]" \
// RUN:   | FileCheck %s --check-prefix=OUT
#version 460
// CHECK: @picture = {{.+}} target("spirv.SampledImage", float, 1, 0, 0, 0, 1, 0)
layout(binding = 0) uniform sampler2D picture;
// CHECK: @canvas = {{.+}} target("spirv.SignedImage", i32, 1, 0, 0, 0, 2, 24)
layout(binding = 1, r32i) uniform iimage2D canvas;
layout(binding = 2) buffer Out { vec2 size; float fetched, moved, between, loaded; };

void main() {
    // CHECK: __spirv_ImageQuerySizeLod_Rint2
    size = textureSize(picture, 0);
    // CHECK: __spirv_ImageFetch_Rfloat4{{.+}} <i32 2, i32 0>, i32 2, i32 0)
    fetched = texelFetch(picture, ivec2(2, 0), 0).x;
    // CHECK: __spirv_ImageFetch_Rfloat4{{.+}}, i32 10, i32 0, <2 x i32> <i32 -1, i32 1>)
    moved = texelFetchOffset(picture, ivec2(2, 0), 0, ivec2(-1, 1)).x;
    // CHECK: __spirv_ImageSampleExplicitLod_Rfloat4
    between = textureLod(picture, vec2(0.5), 0).x;
    // CHECK: __spirv_ImageRead_Rint4
    loaded = imageLoad(canvas, ivec2(0, 1)).x;
    // CHECK: __spirv_ImageWrite
    imageStore(canvas, ivec2(1, 0), ivec4(-9));
}

// OUT:      canvas = {{.+}}[1], [-9]], {{.}}[-3], [4]]]
// OUT-NEXT: 2 = [3.0, 2.0, 2.0, 4.0, 2.5, -3.0]
