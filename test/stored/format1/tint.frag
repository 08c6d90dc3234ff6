#version 460
layout(binding = 0) uniform sampler2D picture;
layout(push_constant) uniform Settings { layout(row_major) mat2 turn; };
layout(location = 0) out vec4 colour;

void main() {
    if (gl_FragCoord.x > 3.0) discard;
    vec4 texel = texture(picture, gl_FragCoord.xy / vec2(4, 2));
    colour = vec4(turn * texel.xy, dFdy(gl_FragCoord.y), texel.w);
}
