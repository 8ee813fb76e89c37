//! From a linker's name for a function to the one in its source.

pub fn demangle(symbol: &str) -> String {
    // The version of a symbol, and the suffix of a part or copy that the compiler made.
    let plain = symbol.split('@').next().unwrap_or(symbol);
    let whole = [".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm."]
        .iter()
        .filter_map(|suffix| plain.find(suffix))
        .min()
        .map_or(plain, |end| &plain[..end]);
    let rust = || rustc_demangle::try_demangle(whole).ok().map(|name| format!("{name:#}"));
    fortran(whole).or_else(rust).or_else(|| cpp(whole)).unwrap_or_else(|| whole.into())
}

fn cpp(symbol: &str) -> Option<String> {
    // A short name such as `f` is also the code of a type.
    cpp_demangle::Symbol::new(Some(symbol).filter(|it| it.starts_with("_Z"))?).ok()?.demangle().ok()
}

/// Gives `module::procedure` for GCC's, Intel's and LLVM's names. Those outside modules differ
/// from C's only by a trailing underscore, which stays.
fn fortran(symbol: &str) -> Option<String> {
    let gnu = || symbol.strip_prefix("__")?.split_once("_MOD_");
    let intel = || symbol.strip_suffix('_')?.split_once("_mp_");
    let llvm = || symbol.strip_prefix("_QM")?.split_once('P');
    let is_name = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_.".contains(c);
        !part.is_empty() && part.chars().all(is_allowed)
    };
    match gnu().or_else(intel).or_else(llvm) {
        Some((module, name)) => {
            (is_name(module) && is_name(name)).then(|| format!("{module}::{name}"))
        }
        None => symbol.strip_prefix("_QP").filter(|name| is_name(name)).map(Into::into),
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_of_each_language_read_as_in_its_source() {
        for (symbol, name) in [
            ("main", "main"),
            ("step.part.0.cold", "step"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("_ZN6Solver4stepEi", "Solver::step(int)"),
            ("_ZN6Solver4stepEi.isra.0", "Solver::step(int)"),
            ("_ZN3app4spin17h0123456789abcdefE", "app::spin"),
            ("__heat_MOD_relax", "heat::relax"),
            ("__heat_MOD_relax._omp_fn.0", "heat::relax._omp_fn.0"),
            ("heat_mp_relax_", "heat::relax"),
            ("_QMheatPrelax", "heat::relax"),
            ("_QPrelax", "relax"),
            ("dgemm_", "dgemm_"),
            ("f", "f"),
            ("__kmp_mp_", "__kmp_mp_"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }
}
