//! BLAS, NetCDF and Parallel NetCDF, whose functions are known by their names.

use std::ffi::CStr;

use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

use crate::call::{int, peek};
use crate::config;
use crate::hooks::Plan;
use crate::named::Named;
use crate::objects::Objects;

/// BLAS's operations without their precisions, then where their sizes start among Fortran's
/// arguments, the sizes' names, and whether CBLAS puts the matrices' layout before all.
const OPERATIONS: &[(&str, usize, &str, bool)] = &[
    (
        "swap scal dscal sscal copy axpy axpby dot sdot dsdot nrm2 znrm2 cnrm2 asum zasum casum",
        0,
        "n",
        false,
    ),
    ("rot drot srot rotm amax amin", 0, "n", false),
    // A complex result may be passed as one more argument.
    ("rotg rotmg dotu dotc dotu_sub dotc_sub", 0, "", false),
    ("gemv gbmv", 1, "m,n", true),
    ("ger geru gerc", 0, "m,n", true),
    ("symv sbmv spmv hemv hbmv hpmv syr spr syr2 spr2 her hpr her2 hpr2", 1, "n", true),
    ("trmv tbmv tpmv trsv tbsv tpsv", 3, "n", true),
    ("gemm gemm3m", 2, "m,n,k", true),
    ("symm hemm", 2, "m,n", true),
    ("syrk herk syr2k her2k", 2, "n,k", true),
    ("gemmt gemmtr", 3, "n,k", true),
    ("trmm trsm", 4, "m,n", true),
];

fn wants(api: Api) -> bool {
    config::get().wants(Some(api))
}

pub fn are_wanted() -> bool {
    [Api::Blas, Api::NetCdf, Api::PnetCdf].into_iter().any(wants)
}

pub fn plan(symbol: &str) -> Option<Plan> {
    let api = match symbol.split_once('_')?.0 {
        "nc" => Api::NetCdf,
        "ncmpi" | "nfmpi" => Api::PnetCdf,
        _ if symbol.starts_with("__pnetcdf_MOD_nf90mpi_") => Api::PnetCdf,
        _ => return wants(Api::Blas).then(|| blas(symbol))?,
    };
    wants(api).then(|| Plan::recording(Named::new(api, Role::FUNCTION, symbol)))
}

/// Whether a slot leads into a library from outside. A library's calls to itself are part of the
/// program's call, and one in the executable is patched.
pub fn is_linked(symbol: &CStr, is_own: bool, all: &Objects) -> bool {
    !is_own && all.definer(symbol).is_none_or(|definer| !definer.is_executable())
}

fn blas(symbol: &str) -> Option<Plan> {
    // Builds with 64-bit integers, and those in Python's wheels, mark their names.
    let name = symbol.strip_prefix("scipy_").unwrap_or(symbol);
    let name = ["64_", "_64"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    let (name, is_c) = match name.strip_prefix("cblas_") {
        Some(name) => (name, true),
        None => (name.strip_suffix('_').or(symbol.ends_with("_64").then_some(name))?, false),
    };
    let operation = name.strip_prefix('i').unwrap_or(name).strip_prefix(['s', 'd', 'c', 'z'])?;
    let &(_, first, sizes, has_layout) =
        OPERATIONS.iter().find(|it| it.0.split(' ').any(|it| it == operation))?;
    let (first, count) =
        (first + usize::from(is_c && has_layout), sizes.split_terminator(',').count());
    let function = Named::new(Api::Blas, Role::FUNCTION, symbol).with_arguments(sizes);
    Some(Plan::recording(function).before(move |call| {
        // SAFETY: the sizes are integers in C, and point to integers in Fortran.
        let size = |index| unsafe {
            match call.argument(first + index) {
                size if is_c || size == 0 => int(size),
                address => peek::<i32>(address) as u64,
            }
        };
        [0, 1, 2].map(|index| if index < count { size(index) } else { 0 })
    }))
}
