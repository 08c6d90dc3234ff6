; A choice between sampled images becomes one between images, which are sampled where they are used.
; RUN: spv2llvm opt --passes=sink-sampled-images %s | FileCheck %s
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spv2llvm run %t.spv 'f32[1x1x4]:1,2,3,4' 'f32[1x1x4]:5,6,7,8' sampler:nearest 0 'f32[4]' --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; CHECK:      [[IMAGE:%[\w.]+]] = phi target("spirv.Image",
; CHECK:      [[BOTH:%\w+]] = call {{.*}}SampledImage{{.*}} [[IMAGE]],
; CHECK-NEXT: @__spirv_ImageSampleExplicitLod({{.*}} [[BOTH]],
; OUT: [5{{.*}}, 6{{.*}}, 7{{.*}}, 8{{.*}}]

%image = type target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0)
%sampler = type target("spirv.Sampler")
%both = type target("spirv.SampledImage", void, 1, 0, 0, 0, 0, 0, 0)

declare %both @__spirv_SampledImage(%image, %sampler)
declare <4 x float> @__spirv_ImageSampleExplicitLod(%both, <2 x float>, i32, float)

define spir_kernel void @k(%image %a, %image %b, %sampler %s, i32 %first, ptr addrspace(1) %out) {
  %sa = call %both @__spirv_SampledImage(%image %a, %sampler %s)
  %sb = call %both @__spirv_SampledImage(%image %b, %sampler %s)
  %wanted = icmp ne i32 %first, 0
  %chosen = select i1 %wanted, %both %sa, %both %sb
  %texel = call <4 x float> @__spirv_ImageSampleExplicitLod(
    %both %chosen, <2 x float> splat (float 0.5), i32 2, float 0.0)
  store <4 x float> %texel, ptr addrspace(1) %out, align 4
  ret void
}
