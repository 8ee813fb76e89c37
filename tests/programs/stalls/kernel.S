/* A kernel with a loop, two waits and a jump through a register. */
#if __GFX12__
#define WAIT_SCALAR s_wait_kmcnt 0
#define WAIT_LOADS s_wait_loadcnt 1
#else
#define WAIT_SCALAR s_waitcnt lgkmcnt(0)
#define WAIT_LOADS s_waitcnt vmcnt(1)
#endif
        .globl sum, tail
        .type sum, @function
        .p2align 8
sum:    s_load_dword s2, s[0:1], 0
        WAIT_SCALAR
loop:   global_load_dword v1, v0, s[0:1]        /* awaited */
        global_load_dword v2, v0, s[0:1] offset:4
        WAIT_LOADS                              /* wait */ /* <img src=x onerror=alert(1)></script> */
#if __GFX11__ || __GFX12__
        s_delay_alu instid0(VALU_DEP_1)
#endif
        v_add_f32 v3, v1, v3
        s_cbranch_scc1 loop
        s_setpc_b64 s[4:5]
        s_nop 7
tail:   s_endpgm
