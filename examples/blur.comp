#version 450
// A box blur of a row.
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Result { float result[]; };
layout(binding = 1) readonly buffer Samples { float samples[]; };
layout(push_constant) uniform Parameters { int radius; };

void main() {
    int i = int(gl_GlobalInvocationID.x), last = samples.length() - 1;
    if (i > last) return;
    float sum = 0.0;
    for (int at = i - radius; at <= i + radius; at++)
        sum += samples[clamp(at, 0, last)];
    result[i] = sum / float(2 * radius + 1);
}
