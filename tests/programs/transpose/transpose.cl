// Transposes a matrix through tiles in the LDS. It lacks a barrier, and its tiles' rows are not padded.
kernel void transpose(global const float *in, global float *out, int n) {
    local float tile[32][32];
    int x = get_local_id(0), y = get_local_id(1), left = 32 * get_group_id(0), top = 32 * get_group_id(1);
    for (int row = y; row < 32; row += 8) tile[row][x] = in[(top + row) * n + left + x];

    for (int row = y; row < 32; row += 8) out[(left + row) * n + top + x] = tile[x][row];
}
