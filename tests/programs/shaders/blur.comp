#version 450
layout(local_size_x = 16, local_size_y = 8) in;
layout(set = 1, binding = 2, rgba32f) uniform image2D picture;
layout(binding = 0) buffer Weights { float weights[]; };
layout(push_constant) uniform Constants { int radius; };
shared vec4 tile[1024];

void main() {
    tile[gl_LocalInvocationIndex] = imageLoad(picture, ivec2(gl_GlobalInvocationID.xy));
    barrier();
    vec4 sum = vec4(0);
    for (int i = 0; i < radius; i++) sum += weights[i] * tile[gl_LocalInvocationIndex + i];
    imageStore(picture, ivec2(gl_GlobalInvocationID.xy), sum);
}
