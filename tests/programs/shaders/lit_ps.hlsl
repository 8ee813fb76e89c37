Texture2D picture : register(t0);
SamplerState smooth : register(s0);
cbuffer Light : register(b0) { float4 tint; };

float4 Shade(float4 position : SV_Position, float2 place : TEXCOORD0) : SV_Target {
    return picture.Sample(smooth, place) * tint * sin(place.x);
}
