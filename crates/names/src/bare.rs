//! A function's name alone.

/// Whether something that is declared in the function, such as a lambda, follows its parameters.
fn has_more(parameters: &str) -> bool {
    let mut depth = 0;
    let end = parameters.find(|it| {
        depth += i32::from(it == '(') - i32::from(it == ')');
        depth == 0
    });
    end.is_some_and(|it| parameters[it + 1..].trim_start_matches(" const").starts_with("::"))
}

/// A demangled function's name without its result type and parameters.
pub fn bare_name(function: &str) -> &str {
    const ANONYMOUS: &str = "(anonymous namespace)";
    let (mut start, mut depth) = (0, 0_u32);
    for (at, letter) in function.char_indices() {
        match letter {
            _ if function[at..].starts_with("operator") && depth == 0 => {
                // Its own name may hold any bracket.
                let end = function[at..].get(10..).and_then(|rest| rest.find('('));
                return &function[start..end.map_or(function.len(), |end| at + 10 + end)];
            }
            '(' if depth == 0
                && !function[at..].starts_with(ANONYMOUS)
                && !has_more(&function[at..]) =>
            {
                return &function[start..at];
            }
            '<' | '(' | '{' => depth += 1,
            '>' | ')' | '}' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 && !function[at..].starts_with(" const::") => start = at + 1,
            _ => {}
        }
    }
    function
}

#[cfg(test)]
mod tests {
    use super::bare_name;

    #[test]
    fn names_lose_their_results_and_parameters() {
        for (full, bare) in [
            ("main", "main"),
            ("Comm::forward(int, double*)", "Comm::forward"),
            (
                "void std::vector<int, A<int> >::grow<int>(int&&)",
                "std::vector<int, A<int> >::grow<int>",
            ),
            ("std::vector<int> solve<2>(int)", "solve<2>"),
            ("(anonymous namespace)::step(int) const", "(anonymous namespace)::step"),
            ("Task::operator()(int) const", "Task::operator()"),
            (
                "A::f(int) const::{lambda(int)#1}::operator()(int) const",
                "A::f(int) const::{lambda(int)#1}::operator()",
            ),
            ("Key::operator<<(Key const&)", "Key::operator<<"),
            ("<app::Job as core::ops::Drop>::drop", "<app::Job as core::ops::Drop>::drop"),
        ] {
            assert_eq!(bare_name(full), bare);
        }
    }
}
