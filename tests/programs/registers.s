// A kernel whose live registers are known, with a word that is no instruction.
    .text
    .globl counted
    .type counted, @function
    .p2align 8
counted:
    v_mov_b32 v1, 1
    v_mov_b32 v2, 2
    v_mov_b32 v9, 9
1:  v_add_f32 v3, v1, v0
    v_fmac_f32 v2, v3, v3
    s_cbranch_scc1 1b
    .long 0xffffffff
    global_store_b64 v0, v[2:3], s[0:1]
    v_mov_b16 v4.l, 1
    v_mov_b16 v4.h, 2
    global_store_b64 v0, v[4:5], s[0:1]
    s_endpgm
    .size counted, . - counted

    .rodata
    .p2align 6
    .amdhsa_kernel counted
    .amdhsa_next_free_vgpr 130
    .amdhsa_next_free_sgpr 2
    .amdhsa_wavefront_size32 1
    .end_amdhsa_kernel
