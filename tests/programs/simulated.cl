// Kernels whose counts and results are known. All take `out` and `n`.
#define KERNEL(name) kernel void name(global int *out, int n)
#define ME ((int)get_local_id(0))
#define ID ((int)get_global_id(0))

KERNEL(costs) {
    volatile local int tile[128 * 32];
    tile[ME * 32 * n] = ID; /* conflicts */
    int sum = ((volatile global int *)out)[ID * 32 * n]; /* scattered */
    if (ME % 16 == 0)
        for (int i = 0; i < 40 * n; i++) sum = sum * sum + i; /* few lanes */
    out[ID] = sum; /* dense */
}

// What each work-item gets depends on the order of all.
KERNEL(tickets) {
    int spin = ID;
    for (int i = 0; i < ID * 37 % 500; i++)
        spin = spin * 3 + i;
    out[1 + ID] = atomic_add(out, 1) + (spin == n);
}

// The first group waits for all others.
KERNEL(meeting) {
    atomic_add(out, 1);
    while (__atomic_load_n(out, __ATOMIC_ACQUIRE) < (int)get_global_size(0))
        __builtin_amdgcn_s_sleep(1);
    out[1 + ID] = out[0];
}

KERNEL(edges) {
    out[__builtin_amdgcn_workgroup_id_x() * n + ME] = ME + 1;
}

global int base = 5;
global int *global pointers[2] = {&base, &base};

KERNEL(relocated) {
    out[ID] = *pointers[n] + ID;
}

kernel void arguments(global float4 *out, float4 scale, local short *spare, char small, constant double *table) {
    spare[ME] = small;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = out[ID] * scale + spare[ME ^ 1] + (float)table[1];
}
