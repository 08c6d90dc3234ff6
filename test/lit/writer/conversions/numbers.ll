; Each conversion keeps its signedness, and a directed rounding becomes a decoration.
; RUN: spv2llvm %s -o %t.spv && spirv-val %t.spv
; RUN: spirv-dis %t.spv | FileCheck %s --check-prefix=SPV
; RUN: spv2llvm run %t.spv 200 'f32[4]' --global-size 1 \
; RUN:   | FileCheck %s --check-prefix=OUT

target triple = "spir64-unknown-unknown"

; SPV:     FPRoundingMode RTP
; SPV-DAG: OpConvertSToF
; SPV-DAG: OpConvertUToF
; SPV-DAG: OpConvertFToS
; SPV-DAG: OpSConvert

; The byte 200 is -56. A sixteenth of that is cut to -3, and 12.5 is rounded up to 13.
; OUT: [-56{{(\.0)?}}, 200{{(\.0)?}}, -3{{(\.0)?}}, 13{{(\.0)?}}]

declare i32 @_Z15convert_int_rtpf(float)

define spir_kernel void @k(i32 %x, ptr addrspace(1) %out) {
  %byte = trunc i32 %x to i8
  %signed = sitofp i8 %byte to float
  %unsigned = uitofp i8 %byte to float
  %low = fdiv float %signed, 16.0
  %high = fdiv float %unsigned, 16.0
  %short = fptosi float %low to i16
  %long = sext i16 %short to i64
  %cut = sitofp i64 %long to float
  %up = call i32 @_Z15convert_int_rtpf(float %high)
  %rounded = sitofp i32 %up to float
  %v0 = insertelement <4 x float> poison, float %signed, i32 0
  %v1 = insertelement <4 x float> %v0, float %unsigned, i32 1
  %v2 = insertelement <4 x float> %v1, float %cut, i32 2
  %v3 = insertelement <4 x float> %v2, float %rounded, i32 3
  store <4 x float> %v3, ptr addrspace(1) %out, align 4
  ret void
}
