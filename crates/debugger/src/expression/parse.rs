//! From text to a tree.

use hetscope_dbgapi::Space;

use crate::code::types::Type;
use crate::error::{Result, meaningless};

/// It also bounds how deeply they nest.
const MOST_TOKENS: usize = 400;

/// The longest first.
const SIGNS: [&str; 33] = [
    "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "&", "|", "^",
    "~", "!", "<", ">", "=", "?", ":", "(", ")", "[", "]", ".", ",", "@", "#", ";",
];
pub const ASSIGNING: [&str; 11] =
    ["<<=", ">>=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "="];
/// From those that bind most weakly.
const BINARY: [&[&str]; 11] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["@"],
    &["+", "-"],
    &["*", "/", "%"],
];
const IGNORED_WORDS: [&str; 6] = ["const", "volatile", "struct", "class", "union", "enum"];

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    /// With whether it is unsigned, and whether it is long.
    Whole(u64, bool, bool),
    /// With whether it is a `float`.
    Real(f64, bool),
    Name(String),
    /// `NAME@entry`
    AtEntry(String),
    Call(String, Box<Expression>),
    Unary(&'static str, Box<Expression>),
    /// Also `[` for an index, and those that assign.
    Binary(&'static str, Box<[Expression; 2]>),
    Choice(Box<[Expression; 3]>),
    Member(Box<Expression>, String),
    /// To a type with so many stars.
    Cast(String, usize, Box<Expression>),
    Within(Space, Box<Expression>),
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Atom(Expression),
    Sign(&'static str),
}

fn number(text: &str) -> Option<Expression> {
    let text = text.to_ascii_lowercase().replace('\'', "");
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x', ..] => (16, &text[2..]),
        [b'0', b'b', ..] => (2, &text[2..]),
        _ if text.contains(['.', 'e', 'f']) => {
            return Some(Expression::Real(
                text.strip_suffix('f').unwrap_or(&text).parse().ok()?,
                text.ends_with('f'),
            ));
        }
        [b'0', ..] => (8, &text[..]),
        _ => (10, &text[..]),
    };
    let bare = digits.trim_end_matches(['u', 'l']);
    let value = u64::from_str_radix(bare, radix).ok()?;
    // As in C, one that is not decimal is unsigned before it is long.
    let is_unsigned = digits.contains('u')
        || (radix != 10 && !digits.contains('l') && (1 << 31..1 << 32).contains(&value));
    Some(Expression::Whole(value, is_unsigned, digits.contains('l')))
}

/// With how many bytes it takes.
fn token(text: &str) -> Result<(Token, usize)> {
    let bytes = text.as_bytes();
    let is_letter = |it: &u8| it.is_ascii_alphanumeric() || b"_$".contains(it) || !it.is_ascii();
    let atom = |expression, length| Ok((Token::Atom(expression), length));
    match bytes {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let is_exponent = |at: usize| {
                b"+-".contains(&bytes[at])
                    && b"eE".contains(&bytes[at - 1])
                    && !text.starts_with("0x")
            };
            let length = (1..bytes.len())
                .find(|&at| {
                    !(is_letter(&bytes[at]) || b".'".contains(&bytes[at]) || is_exponent(at))
                })
                .unwrap_or(bytes.len());
            number(&text[..length]).map_or_else(
                || meaningless(format!("`{}` is no number", &text[..length])),
                |it| atom(it, length),
            )
        }
        [b'\'', b'\\', letter, b'\'', ..] if letter.is_ascii() => {
            let code = [(b'n', 10), (b't', 9), (b'r', 13), (b'0', 0)]
                .into_iter()
                .find(|it| it.0 == *letter)
                .map_or(*letter, |it| it.1);
            atom(Expression::Whole(code.into(), false, false), 4)
        }
        [b'\'', letter, b'\'', ..] => atom(Expression::Whole((*letter).into(), false, false), 3),
        [first, ..] if is_letter(first) || text.starts_with("::") => {
            let mut length = 0;
            while let Some(more) = bytes
                .get(length)
                .filter(|it| is_letter(it))
                .map(|_| 1)
                .or(bytes[length..].starts_with(b"::").then_some(2))
            {
                length += more;
            }
            atom(Expression::Name(text[..length].into()), length)
        }
        _ => match ASSIGNING[..10].iter().copied().chain(SIGNS).find(|&it| text.starts_with(it)) {
            Some(sign) => Ok((Token::Sign(sign), sign.len())),
            None => meaningless(format!(
                "`{}` has no meaning in an expression",
                text.chars().next().unwrap_or(' ')
            )),
        },
    }
}

struct Parser<'a> {
    /// Each with the text from it on.
    rest: &'a [(Token, &'a str)],
}

impl Parser<'_> {
    fn take(&mut self, signs: &[&str]) -> Option<&'static str> {
        let ((Token::Sign(sign), _), rest) = self.rest.split_first()? else { return None };
        signs.contains(sign).then(|| self.rest = rest).map(|()| *sign)
    }

    fn wrong<T>(&self, wanted: &str) -> Result<T> {
        match self.rest.first() {
            Some((_, text)) => meaningless(format!("expected {wanted} at `{text}`")),
            None => meaningless(format!("expected {wanted} at the end")),
        }
    }

    fn expect(&mut self, sign: &str) -> Result {
        self.take(&[sign]).map_or_else(|| self.wrong(&format!("`{sign}`")), |_| Ok(()))
    }

    fn name(&mut self) -> Option<String> {
        let ((Token::Atom(Expression::Name(name)), _), rest) = self.rest.split_first()? else {
            return None;
        };
        self.rest = rest;
        Some(name.clone())
    }

    /// Names are not looked up yet, so brackets around one hold a type only if nothing else makes sense.
    fn cast(&mut self) -> Option<(String, usize)> {
        let mut ahead = Parser { rest: self.rest };
        ahead.take(&["("])?;
        let words = Vec::from_iter(
            std::iter::from_fn(|| ahead.name()).filter(|it| !IGNORED_WORDS.contains(&it.as_str())),
        );
        let (name, stars) = (words.join(" "), std::iter::from_fn(|| ahead.take(&["*"])).count());
        ahead.take(&[")"]).filter(|_| !words.is_empty())?;
        let is_before_value =
            matches!(ahead.rest.first(), Some((Token::Atom(_) | Token::Sign("(" | "~" | "!"), _)));
        (stars > 0 || is_before_value || Type::built_in(&name).is_some())
            .then(|| self.rest = ahead.rest)
            .map(|()| (name, stars))
    }

    fn primary(&mut self) -> Result<Expression> {
        if self.take(&["("]).is_some() {
            return self.whole().and_then(|it| self.expect(")").map(|()| it));
        }
        let Some(((Token::Atom(atom), _), rest)) = self.rest.split_first() else {
            return self.wrong("a value");
        };
        self.rest = rest;
        let Expression::Name(name) = atom else { return Ok(atom.clone()) };
        if name == "sizeof" {
            let of = self.cast().map_or_else(
                || self.unary(),
                |(name, stars)| {
                    Ok(Expression::Cast(name, stars, Expression::Whole(0, false, false).into()))
                },
            )?;
            return Ok(Expression::Unary("sizeof", of.into()));
        }
        if let [(Token::Sign("@"), _), (Token::Atom(Expression::Name(next)), _), rest @ ..] =
            self.rest
            && next == "entry"
        {
            self.rest = rest;
            return Ok(Expression::AtEntry(name.clone()));
        }
        match self.take(&["#", "("]) {
            Some("#") => {
                let names = [("lds", Space::Local), ("private", Space::Lane)]
                    .into_iter()
                    .chain(Space::ALL.map(|it| (it.name(), it)));
                match names.into_iter().find(|it| it.0 == name) {
                    Some((_, space)) => Ok(Expression::Within(space, self.unary()?.into())),
                    None => meaningless(format!(
                        "`{name}` is no address space; there are global, local and private"
                    )),
                }
            }
            Some(_) if self.take(&[")"]).is_some() => {
                Ok(Expression::Call(name.clone(), Expression::Whole(0, false, false).into()))
            }
            Some(_) => self.whole().and_then(|it| {
                self.expect(")").map(|()| Expression::Call(name.clone(), it.into()))
            }),
            None => Ok(atom.clone()),
        }
    }

    fn unary(&mut self) -> Result<Expression> {
        if let Some(sign) = self.take(&["-", "+", "!", "~", "*", "&"]) {
            return Ok(Expression::Unary(sign, self.unary()?.into()));
        }
        if let Some((name, stars)) = self.cast() {
            return Ok(Expression::Cast(name, stars, self.unary()?.into()));
        }
        let mut left = self.primary()?;
        while let Some(sign) = self.take(&["[", ".", "->"]) {
            left = match sign {
                "[" => Expression::Binary(
                    sign,
                    [left, self.whole().and_then(|it| self.expect("]").map(|()| it))?].into(),
                ),
                _ => Expression::Member(
                    left.into(),
                    self.name().map_or_else(|| self.wrong("a member's name"), Ok)?,
                ),
            };
        }
        Ok(left)
    }

    fn binary(&mut self, weakest: usize) -> Result<Expression> {
        let mut left = self.unary()?;
        while let Some((strength, sign)) =
            (weakest..BINARY.len()).find_map(|it| Some((it, self.take(BINARY[it])?)))
        {
            left = Expression::Binary(sign, [left, self.binary(strength + 1)?].into());
        }
        Ok(left)
    }

    fn whole(&mut self) -> Result<Expression> {
        let left = self.binary(0)?;
        Ok(match self.take(&["?"]).or_else(|| self.take(&ASSIGNING)) {
            Some("?") => Expression::Choice(
                [left, self.whole().and_then(|it| self.expect(":").map(|()| it))?, self.whole()?]
                    .into(),
            ),
            Some(sign) => Expression::Binary(sign, [left, self.whole()?].into()),
            None => left,
        })
    }
}

pub fn parse(text: &str) -> Result<Expression> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        if tokens.len() == MOST_TOKENS {
            return meaningless(format!("an expression can have at most {MOST_TOKENS} parts"));
        }
        let (token, length) = token(rest)?;
        tokens.push((token, rest));
        rest = rest[length..].trim_start();
    }
    let mut parser = Parser { rest: &tokens };
    let expression = parser.whole()?;
    parser.take(&[";"]);
    if parser.rest.is_empty() { Ok(expression) } else { parser.wrong("an operator") }
}

impl Expression {
    pub fn assigns(&self) -> bool {
        match self {
            Expression::Binary(sign, parts) => {
                ASSIGNING.contains(sign) || parts.iter().any(Expression::assigns)
            }
            Expression::Choice(parts) => parts.iter().any(Expression::assigns),
            Expression::Call(_, it)
            | Expression::Unary(_, it)
            | Expression::Member(it, _)
            | Expression::Cast(.., it)
            | Expression::Within(_, it) => it.assigns(),
            _ => false,
        }
    }
}
