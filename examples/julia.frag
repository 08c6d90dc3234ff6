#version 450
// A Julia set. Derivatives keep its contour lines one pixel wide.
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    vec2 z = (uv - 0.5) * vec2(3.4, 1.9);
    int turn = 0;
    for (; turn < 300 && dot(z, z) < 256.0; turn++)
        z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + vec2(-0.79, 0.15);
    float level = float(turn) - log2(log2(max(dot(z, z), 2.0))) + 4.0;
    float line = clamp(abs(fract(level) - 0.5) / fwidth(level), 0.0, 1.0);
    vec3 shade = 0.5 + 0.5 * cos(0.55 * sqrt(level) + vec3(2.6, 3.2, 3.8));
    colour = vec4(turn == 300 ? vec3(0.0) : shade * mix(0.8, 1.0, max(line, step(0.3, fwidth(level)))), 1.0);
}
