// Kernels with one planted error each, and sound ones that look like them. All take `out` and `n`.
#define KERNEL(name) kernel void name(global int *out, int n)
#define ME ((int)get_local_id(0))
#define ID ((int)get_global_id(0))
#define WAIT barrier(CLK_LOCAL_MEM_FENCE)

KERNEL(overrun) {
    out[ID + n] = 1; /* overrun */
}

KERNEL(underrun) {
    out[ID] = out[ID - n]; /* underrun */
}

__attribute__((noinline)) void put(global int *to) {
    *to = 1; /* callee */
}

KERNEL(nested) {
    put(out + ID + n); /* caller */
    out[0] = 2;
}

KERNEL(past_lds) {
    local int tile[128];
    tile[ME + n] = ME; /* past lds */
    WAIT;
    out[ID] = tile[64];
}

KERNEL(past_private) {
    int own[8] = {n, 1};
    own[ME == 7 ? 9000 * n : n] = ME; /* past private */
    out[ID] = own[ME % 8];
}

KERNEL(fresh_lds) {
    local int tile[128];
    if (ME != 40 * n)
        tile[ME] = ME;
    WAIT;
    int value = tile[127 - ME]; /* fresh lds */
    out[ID] = 2 * value;
}

KERNEL(fresh_private) {
    volatile int own[64];
    for (int i = 0; i < 64 - n; i++)
        own[i] = i;
    out[ID] = own[ME % 64]; /* fresh private */
}

KERNEL(fresh_global) {
    out[ID] += n; /* fresh global */
}

KERNEL(fresh_counter) {
    local int counter;
    out[ID] = atomic_add(&counter, n); /* fresh counter */
}

KERNEL(race) {
    volatile local int tile[128];
    tile[ME] = 0;
    WAIT;
    tile[ME] = ME; /* race write */
    out[ID] = tile[(ME + 64 * n) % 128]; /* race read */
}

KERNEL(one_word) {
    local int last;
    last = ME * n; /* one word */
    WAIT;
    out[ID] = last;
}

KERNEL(in_wave) {
    volatile local int tile[128];
    tile[ME] = ME;
    out[ID] = tile[ME ^ n]; /* in wave */
}

KERNEL(some_lanes) {
    if (ME % 2 < n)
        WAIT; /* some lanes */
    out[ID] = 1;
}

KERNEL(some_waves) {
    if (ME >= 64 * n)
        return;
    WAIT; /* some waves */
    out[ID] = 1;
}

KERNEL(wild) {
    *(global int *)(0x123456789a00 * n) = 1; /* wild */
}

KERNEL(endless) {
    while (((volatile global int *)out)[0] != n) {} /* endless */
}

KERNEL(trap) {
    if (ID == 200 * n)
        __builtin_trap(); /* trap */
}

KERNEL(unsupported) {
    __asm volatile("s_setkill 1"); /* unsupported */
}

__attribute__((noinline)) int deep(int n) {
    volatile int own[64];
    own[n % 64] = n; /* deep */
    return n ? deep(n - 1) + own[n % 64] : 0;
}

KERNEL(recursion) {
    out[ID] = deep(200 * n);
}

typedef struct {
    char tag;
    double value;
} padded;

KERNEL(sound) {
    local uchar bytes[128];
    local int flag, counter, spare[128];
    padded first, copies[4];
    first.tag = ME, first.value = n;
    for (int i = 0; i < 4; i++)
        copies[i] = first;
    bytes[ME] = ME;
    flag = 1;
    if (ME == 0)
        counter = 0;
    if (ME < 5)
        spare[ME] = 0;
    WAIT;
    atomic_add(&counter, flag);
    WAIT;
    out[ID] = bytes[127 - ME] + counter + copies[n].tag + (ME < 5 ? spare[ME] : 0);
}
