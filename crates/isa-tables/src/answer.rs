//! Takes LLVM's text for an instruction apart.

use hetscope_isa::table::Form;

use crate::formats::Field;

#[derive(Clone, PartialEq)]
pub struct Answer {
    pub size: u8,
    pub mnemonic: String,
    /// Those of a list are there one by one. A partner's name is there with `::` before it.
    pub operands: Vec<String>,
    pub modifiers: Vec<String>,
}

/// The tokens, each with whether a comma follows.
fn tokens(text: &str) -> Vec<(String, bool)> {
    let (mut all, mut token, mut depth, mut is_list) =
        (Vec::<(String, bool)>::new(), String::new(), 0, false);
    for letter in text.replace("/*", "{").replace("*/", "}").chars().chain([' ']) {
        match letter {
            '[' if depth == 0 && token.is_empty() => is_list = true,
            ']' if depth == 0 && is_list => is_list = false,
            ' ' | ',' if depth == 0 => {
                all.extend(
                    (!token.is_empty()).then(|| (std::mem::take(&mut token), letter == ',')),
                );
            }
            _ => {
                depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
                token.push(letter);
            }
        }
    }
    all
}

impl Answer {
    pub fn new(size: u8, text: &str, fields: &[Field]) -> Answer {
        let mut tokens = tokens(text).into_iter();
        let mnemonic = tokens.next().unwrap_or_default().0;
        let mut answer = Answer { size, mnemonic, operands: Vec::new(), modifiers: Vec::new() };
        let mut is_open = false;
        while let Some((token, has_comma)) = tokens.next() {
            if token == "::" {
                answer.operands.push(token + &tokens.next().unwrap_or_default().0);
                is_open = false;
            } else if fields.iter().any(|field| field.claims(&token)) {
                answer.modifiers.push(token);
            } else {
                match answer.operands.last_mut().filter(|_| is_open) {
                    Some(last) => last.extend([" ", &token]),
                    None => answer.operands.push(token),
                }
                is_open = !has_comma;
            }
        }
        answer
    }

    /// LLVM complains in comments.
    pub fn is_clean(&self) -> bool {
        self.operands.iter().chain(&self.modifiers).all(|token| !token.contains('{'))
    }

    pub fn modifier(&self, field: &Field) -> String {
        Vec::from_iter(
            self.modifiers.iter().filter(|token| field.claims(token)).map(String::as_str),
        )
        .join(" ")
    }
}

/// The first register's number, and the form.
pub fn registers(token: &str) -> Option<(u32, Form)> {
    let (file, rest) =
        token.trim_start_matches(['-', '|']).trim_end_matches('|').split_at_checked(1)?;
    let rest = rest.trim_end_matches(".l").trim_end_matches(".h");
    let (first, last) = rest.trim_matches(['[', ']']).split_once(':').unwrap_or((rest, rest));
    let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
    let form =
        [("s", Form::Scalar as fn(u8) -> Form), ("v", Form::Vector), ("a", Form::Accumulator)];
    Some((first, form.iter().find(|(letter, _)| *letter == file)?.1((last - first + 1) as u8)))
}
