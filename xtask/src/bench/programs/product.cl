// A matrix product in tiles, with scalar, vector, LDS and memory instructions in loops.
kernel void product(global const float *a, global const float *b, global float *c, int n) {
    local float left[64][16], right[16][64];
    int x = __builtin_amdgcn_workitem_id_x(), y = __builtin_amdgcn_workitem_id_y();
    int row = 64 * __builtin_amdgcn_workgroup_id_y(), column = 64 * __builtin_amdgcn_workgroup_id_x();
    float sums[4][4] = {0};
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < 64; i += 16) {
            left[y + i][x] = row + y + i < n ? a[(row + y + i) * n + start + x] : 0;
            right[y][x + i] = column + x + i < n ? b[(start + y) * n + column + x + i] : 0;
        }
        __builtin_amdgcn_s_barrier();
#pragma unroll
        for (int k = 0; k < 256; k++) sums[k / 4 % 4][k % 4] += left[y + 16 * (k / 4 % 4)][k / 16] * right[k / 16][x + 16 * (k % 4)];
        __builtin_amdgcn_s_barrier();
    }
    for (int k = 0; k < 16; k++) c[(row + y + 16 * (k / 4)) * n + column + x + 16 * (k % 4)] = sums[k / 4][k % 4];
}
