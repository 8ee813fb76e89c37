//! Chooses functions by the names that users know them by.

use glob::{MatchOptions, Pattern};

/// Each pattern, with the longest run of letters and digits that any match must hold. A mangled
/// name holds that too, which spares demangling most.
#[derive(Default)]
pub struct Patterns(Vec<(Pattern, String)>);

impl Patterns {
    /// A text that is no pattern stands for itself.
    pub fn new(texts: &[String]) -> Patterns {
        let parse = |text: &String| {
            let pattern = Pattern::new(text).or_else(|_| Pattern::new(&Pattern::escape(text)));
            let plain = text.split(['[', '<', '~', ' ']).next().unwrap_or_default();
            let words = plain.split(|letter: char| !letter.is_ascii_alphanumeric());
            // Mangling has short codes for these.
            let words = words.filter(|word| !"operator std anonymous".contains(word));
            Some((pattern.ok()?, words.max_by_key(|word| word.len()).unwrap_or_default().into()))
        };
        Patterns(texts.iter().filter_map(parse).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any matches the symbol, in any letter case: as it is, as it is shown, or that
    /// without its namespaces, its template arguments or Fortran's last underscore.
    pub fn matches(&self, symbol: &str) -> bool {
        let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        let shown = std::cell::LazyCell::new(|| crate::shown_name(symbol));
        self.0.iter().filter(|(_, word)| holds(symbol, word)).any(|(pattern, _)| {
            let whole = without_arguments(&shown);
            let inner = whole.match_indices("::").map(|(at, _)| &whole[at + 2..]);
            let names = [symbol, &shown, &whole, symbol.strip_suffix('_').unwrap_or(symbol)];
            names.into_iter().chain(inner).any(|name| pattern.matches_with(name, options))
        })
    }
}

fn holds(text: &str, word: &str) -> bool {
    let is_word = |part: &[u8]| part.eq_ignore_ascii_case(word.as_bytes());
    word.is_empty() || text.as_bytes().windows(word.len()).any(is_word)
}

fn without_arguments(name: &str) -> String {
    let mut depth = 0_u32;
    let is_outside = |&letter: &char| {
        let is_inside = depth > 0 || letter == '<';
        depth = (depth + u32::from(letter == '<')).saturating_sub((letter == '>').into());
        !is_inside
    };
    name.chars().filter(is_outside).collect()
}

#[cfg(test)]
mod tests {
    use super::Patterns;

    #[test]
    fn symbols_match_as_their_sources_name_them() {
        for (pattern, symbol, matches) in [
            ("solve_*", "solve_heat", true),
            ("solve_*", "resolve_heat", false),
            ("SOLVE", "solve_", true),
            ("solve", "solve.constprop.0", true),
            ("step", "_ZN6Solver4stepEi", true),
            ("Solver::*", "_ZN3app6Solver4stepEi", true),
            ("Solver::step", "_ZN6SolverIdE4stepEv", true),
            ("Solver::operator()", "_ZN6SolverclEv", true),
            ("step", "_ZN6Solver5stepsEi", false),
            ("heat::relax", "__heat_MOD_relax", true),
            ("relax", "__heat_MOD_relax", true),
            ("[sd]gemm", "dgemm_", true),
            ("a[", "a[", true),
            ("omp *", "omp barrier", true),
        ] {
            assert_eq!(Patterns::new(&[pattern.into()]).matches(symbol), matches, "{pattern}");
        }
    }
}
