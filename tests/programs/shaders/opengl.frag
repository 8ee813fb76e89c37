#version 330 core
in float shade;
in vec2 place;
uniform sampler2D picture;
uniform vec4 tint;
out vec4 colour;

void main() { colour = texture(picture, place) * tint * sin(shade); }
