// Kernels with one known fault each, and one with none.

kernel void clean(int n, float a, global const float *x, global float *y) {
    int i = get_global_id(0);
    if (i < n) y[i] = a * x[i] + y[i];
}

#ifndef VALUES
#define VALUES 300
#endif

kernel __attribute__((reqd_work_group_size(1024, 1, 1))) void spilling(global float *data, int turns) {
    float kept[VALUES];
    global float *own = data + get_global_id(0);
#pragma unroll
    for (int i = 0; i < VALUES; i++) kept[i] = own[4096 * i];
    for (int turn = 0; turn < turns; turn++) { /* spills */
#pragma unroll
        for (int i = 0; i < VALUES; i++) kept[i] = kept[i] * kept[(i + 1) % VALUES] + 1.0f;
    }
#pragma unroll
    for (int i = 0; i < VALUES; i++) own[4096 * i] = kept[i];
}

kernel void indexed(global int *data, int turns) {
    int counts[400] = {0};
    for (int turn = 0; turn < turns; turn++) counts[data[get_global_id(0) + turn] % 400]++; /* indexed */
    data[get_global_id(0)] = counts[data[0]];
}

kernel void widened(global float *x) {
    x[get_global_id(0)] = x[get_global_id(0)] * 0.1 + 0.3; /* widened */
}

kernel void precise(global double *x) { x[get_global_id(0)] = x[get_global_id(0)] * 0.1 + 0.3; }

kernel void aliased(global const float *in, global float *out) {
    size_t first = 4 * get_global_id(0);
    for (int i = 0; i < 4; i++) out[first + i] = 2 * in[first + i]; /* aliased */
}

kernel __attribute__((reqd_work_group_size(16, 16, 1))) void tiled(global const float *a, global float *c, int n) {
    local float tile[80][80];
    int x = get_local_id(0), y = get_local_id(1);
    float sum = 0;
    for (int step = 0; step < n; step++) { /* outer */
        tile[y][x] = a[step * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma nounroll
        for (int k = 0; k < n; k++) sum += tile[y][k] * tile[k][x]; /* inner */
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[get_global_id(0)] = sum;
}

__attribute__((noinline)) float helper(float x) { return x * 0.1 + 0.3; /* called */ }

kernel __attribute__((reqd_work_group_size(100, 1, 1))) void calling(global float *x) {
    x[get_global_id(0)] = helper(x[get_global_id(0)]);
}
