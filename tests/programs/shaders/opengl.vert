#version 330 core
in vec3 position;
in float angle;
uniform mat4 transform;
out float shade;

void main() {
    gl_Position = transform * vec4(position, gl_VertexID);
    shade = sin(angle);
}
