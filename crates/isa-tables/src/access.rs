//! Which operands an instruction writes. Its text does not say, so this goes by the manuals.

use hetscope_isa::Access;

/// Parts of the names of those that keep some of their destination, or add to it.
const KEEPING: &str = "_mac_ _fmac_ dot2c_ dot4c_ dot8c_ dot2acc_ smfmac swmmac writelane v_swap permlane16 \
    permlanex16 permlane32_swap s_cmov s_bitset s_addk s_mulk pkaccum _d16 mixlo mixhi cvt_pk_fp8 cvt_pk_bf8 \
    cvt_sr_ scalef32_pk_fp8 scalef32_pk_bf8 scalef32_pk_fp4 scalef32_sr_fp8 scalef32_sr_bf8 scalef32_sr_pk_fp4 \
    v_interp_p2_f32 movreld s_subvector";
/// Those whose destination field holds a source.
const READING: &str = "s_cmpk s_setreg s_waitcnt_ s_cbranch_i_fork";

pub fn of(name: &str, operand: &str) -> Access {
    let is_among = |parts: &str| parts.split_whitespace().any(|part| name.contains(part));
    // With two or four components, a load of halves fills whole registers.
    let is_whole = name.contains("format") && (name.ends_with("_xy") || name.ends_with("_xyzw"));
    match operand.trim_end_matches(['x', 'y']) {
        "sdata" | "vdata" if name.contains("store") => Access::Read,
        "sdata" | "vdata" if name.contains("atomic") => Access::Both,
        "sdst" if is_among(READING) => Access::Read,
        "sdata" | "vdata" | "sdst" | "vdst" if is_among(KEEPING) && !is_whole => Access::Both,
        "sdata" | "vdata" | "sdst" | "vdst" => Access::Write,
        "src0" if name.starts_with("v_") && name.contains("_swap") => Access::Both,
        _ => Access::Read,
    }
}
