#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 8) in;
layout(constant_id = 0) const uint turns = 2;
layout(constant_id = 1) const float scale = 1.0;
layout(binding = 0) buffer Counts { uint first; uint counts[]; };
layout(binding = 1, r32f) uniform image2D picture;

void main() {
    uint id = gl_LocalInvocationIndex;
    for (uint turn = 0;; turn++) {
        if (id % turns == turn) {
            counts[id] = first + subgroupAdd(id);
            break;
        }
    }
    imageStore(picture, ivec2(id, 1), imageLoad(picture, ivec2(id, 0)) * scale);
}
