// Images, samplers, pipes and kernel attributes, as clang leaves them.
// RUN: %clang -cl-std=CL2.0 -O0 %s -o %t.0.bc && spv2llvm %t.0.bc -o %t.0.spv && spirv-val %t.0.spv
// RUN: %clang -cl-std=CL2.0 -O2 -g %s -o %t.bc && spv2llvm %t.bc -o %t.spv && spirv-val %t.spv
// RUN: spirv-dis %t.spv | FileCheck %s

// CHECK: OpEntryPoint Kernel [[KERNEL:%\w+]] "forward"
// CHECK: OpExecutionMode [[KERNEL]] LocalSize 8 4 1
// CHECK: [[FILE:%\w+]] = OpString "{{.*}}objects.cl"
// CHECK: OpConstantSampler {{%\w+}} ClampToEdge 0 Linear

constant sampler_t smooth = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

__attribute__((reqd_work_group_size(8, 4, 1)))
kernel void forward(read_only image2d_t image, write_only pipe float4 texels) {
    float4 texel = read_imagef(image, smooth, (float2)(get_global_id(0), 0.5f));
    write_pipe(texels, &texel);
}

// CHECK: OpLine [[FILE]] 15
// CHECK: OpImageSampleExplicitLod %v4float
// CHECK: OpLine [[FILE]] 16
// CHECK: OpWritePipe
