//! From a C prototype to the places of its arguments, with no compiler and no header.

use hetscope_trace::focus::{Parameter, Scalar, Template};
use hetscope_trace::record::MAX_ARGUMENTS;

const QUALIFIERS: [&str; 8] =
    ["const", "volatile", "restrict", "__restrict", "register", "extern", "static", "inline"];
const TYPE_WORDS: [&str; 9] =
    ["void", "char", "short", "int", "long", "signed", "unsigned", "float", "double"];

enum Type {
    Known(Scalar),
    /// A name that only a header explains.
    Guessed(String),
    /// It takes several registers or none, so the arguments after it cannot be found.
    Compound,
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| !word.is_empty() && !QUALIFIERS.contains(word))
}

/// Also gives a sentence on what it had to guess or leave out.
pub fn parse(text: &str) -> Option<(Template, Option<String>)> {
    let (head, rest) = text.split_once('(')?;
    let name =
        words(head).next_back().filter(|name| !name.starts_with(|it: char| it.is_ascii_digit()))?;
    let mut depth = 0;
    let is_separator = |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    };
    let list = rest[..rest.rfind(')')?].split(is_separator).map(str::trim);
    let list = list.filter(|it| !["", "void", "..."].contains(it)).take(MAX_ARGUMENTS);

    let (mut template, mut doubt) = (Template { name: name.into(), ..Template::default() }, None);
    let left_out = |what: &str| {
        Some(format!(
            "`{name}` passes a structure or a long number by value, so {what} are left out"
        ))
    };
    if !head.contains('*') && words(head).any(|word| ["struct", "union"].contains(&word)) {
        return Some((template, left_out("its arguments")));
    }
    for (number, declaration) in (1..).zip(list) {
        let (own, kind) = declare(declaration);
        let name = own.map_or(format!("argument {number}"), Into::into);
        let kind = match kind {
            Type::Known(kind) => kind,
            Type::Guessed(type_name) => {
                doubt.get_or_insert(format!("`{type_name}` is taken for an integer or a pointer; write its real type if it is not"));
                Scalar::Unsigned(64)
            }
            Type::Compound => {
                return Some((template, left_out(&format!("`{name}` and later arguments"))));
            }
        };
        template.parameters.push(Parameter { name, kind });
    }
    Some((template, doubt))
}

/// A parameter's name, if it has one, and its type.
fn declare(text: &str) -> (Option<&str>, Type) {
    // The name of an array or of a pointer to a function comes before the brackets.
    let mut words = Vec::from_iter(words(text.split([')', '[']).next().unwrap_or(text)));
    let is_tagged = words.first().is_some_and(|word| ["struct", "union", "enum"].contains(word));
    let has_name = words.len() > 1 + usize::from(is_tagged);
    let name = words.pop_if(|last| has_name && !TYPE_WORDS.contains(last));
    let has = |word| words.contains(&word);
    let integer = |bits| {
        Type::Known(if has("unsigned") { Scalar::Unsigned(bits) } else { Scalar::Signed(bits) })
    };
    let kind = match words.first().copied().unwrap_or_default() {
        _ if text.contains(['*', '[', '&']) => Type::Known(Scalar::Unsigned(64)),
        "struct" | "union" => Type::Compound,
        _ if has("complex")
            || has("_Complex")
            || has("__int128")
            || (has("long") && has("double")) =>
        {
            Type::Compound
        }
        "float" => Type::Known(Scalar::Float),
        "double" => Type::Known(Scalar::Double),
        "bool" | "_Bool" => Type::Known(Scalar::Unsigned(8)),
        "size_t" | "uintptr_t" => Type::Known(Scalar::Unsigned(64)),
        "ssize_t" | "off_t" | "ptrdiff_t" | "intptr_t" => integer(64),
        _ if has("char") => integer(8),
        _ if has("short") => integer(16),
        _ if has("long") => integer(64),
        "int" | "signed" | "unsigned" | "enum" => integer(32),
        other => match other
            .strip_suffix("_t")
            .and_then(|it| it.split_once("int"))
            .map(|(sign, bits)| (sign, bits.parse()))
        {
            Some(("", Ok(bits @ (8 | 16 | 32 | 64)))) => integer(bits),
            Some(("u", Ok(bits @ (8 | 16 | 32 | 64)))) => Type::Known(Scalar::Unsigned(bits)),
            _ => Type::Guessed(other.into()),
        },
    };
    (name, kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_have_their_names_and_widths() {
        let text = "static char *f(const unsigned char c, int (*cmp)(void *, void *), double a[3], long, int16_t s, float x, Grid g)";
        let (template, doubt) = parse(text).unwrap();
        let found = Vec::from_iter(template.parameters.iter().map(|it| (&*it.name, it.kind)));
        let (word, long) = (Scalar::Unsigned(64), Scalar::Signed(64));
        let expected = [
            ("c", Scalar::Unsigned(8)),
            ("cmp", word),
            ("a", word),
            ("argument 4", long),
            ("s", Scalar::Signed(16)),
            ("x", Scalar::Float),
            ("g", word),
        ];
        assert_eq!((&*template.name, &found[..]), ("f", &expected[..]));
        assert!(doubt.unwrap().contains("`Grid`"));
    }

    #[test]
    fn nothing_is_read_past_a_structure() {
        let (template, doubt) = parse("void f(int n, struct box b, int m)").unwrap();
        assert_eq!((template.parameters.len(), doubt.is_some()), (1, true));
        assert_eq!(parse("struct box f(int n)").unwrap().0.parameters, []);
    }
}
