#version 450
layout(vertices = 3) out;
layout(location = 0) in vec4 angle[];
layout(location = 0) out vec4 shade[];

void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    gl_TessLevelOuter[gl_InvocationID] = gl_TessLevelInner[0] = 4;
    shade[gl_InvocationID] = sin(angle[gl_InvocationID]);
}
