#version 460
// Reverses each run of 64 numbers. The barrier that it needs is missing.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Numbers { float numbers[]; };
shared float tile[64];

void main() {
    tile[gl_LocalInvocationID.x] = numbers[gl_GlobalInvocationID.x];
    numbers[gl_GlobalInvocationID.x] = tile[63 - gl_LocalInvocationID.x];
}
