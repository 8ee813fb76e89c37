#version 450
layout(triangles, equal_spacing, cw) in;
layout(location = 0) in vec4 angle[];
layout(location = 0) out vec4 shade;

void main() {
    gl_Position = gl_in[0].gl_Position * gl_TessCoord.x;
    shade = sin(angle[1]);
}
