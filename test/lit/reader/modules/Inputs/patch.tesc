#version 460
layout(vertices = 3) out;
void main() {
    barrier();
    gl_TessLevelInner[1] = 4.0;
}
