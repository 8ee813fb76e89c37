#version 450
layout(push_constant) uniform Constants { float shift; };
layout(location = 0) out vec3 colour;
void main() {
  gl_Position = vec4(gl_VertexIndex == 1 ? 1 : shift - 1, gl_VertexIndex == 2 ? 1 : -1, 0, 1);
  colour = vec3(equal(ivec3(gl_VertexIndex), ivec3(0, 1, 2)));
}
