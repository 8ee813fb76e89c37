//! AMD's language for metrics: arithmetic over counters, with `reduce`, `accumulate` and `select`.

use hetscope_aqlprofile::Accumulate;

const MAX_DEPTH: usize = 32;
const MAX_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Sum,
    Mean,
    Least,
    Most,
}

impl Fold {
    pub const ALL: [Fold; 4] = [Fold::Sum, Fold::Mean, Fold::Least, Fold::Most];

    pub fn name(self) -> &'static str {
        ["sum", "avr", "min", "max"][self as usize]
    }

    /// Of a name such as `TCC_HIT_sum`.
    pub fn split(name: &str) -> Option<(&str, Fold)> {
        let (counter, end) = name.rsplit_once('_')?;
        Some((counter, Fold::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(end))?))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Number(f64),
    Name(String),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expression>, Vec<(char, Expression)>),
    Reduce(Box<Expression>, Fold),
    Accumulate(String, Accumulate),
    /// It picks or keeps instances along a dimension.
    ByDimension(Box<Expression>),
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

type Parsed<T = Expression> = Result<T, String>;

impl<'a> Parser<'a> {
    fn wanted<T>(&self, what: &str) -> Parsed<T> {
        Err(match String::from_iter(self.rest.trim().chars().take(20)) {
            found if found.is_empty() => format!("ends where {what} should be"),
            found => format!("has `{found}` where {what} should be"),
        })
    }

    fn take(&mut self, signs: &str) -> Option<char> {
        let sign = self.rest.trim_start().chars().next().filter(|&it| signs.contains(it))?;
        self.rest = &self.rest.trim_start()[1..];
        Some(sign)
    }

    fn expect(&mut self, sign: &str) -> Parsed<()> {
        self.take(sign).map(drop).map_or_else(|| self.wanted(&format!("`{sign}`")), Ok)
    }

    /// A name or a number.
    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let is_number = text.starts_with(|it: char| it.is_ascii_digit() || it == '.');
        let is_part = |(at, letter): &(usize, char)| {
            let is_exponent =
                is_number && "+-".contains(*letter) && text[..*at].ends_with(['e', 'E']);
            letter.is_ascii_alphanumeric() || "_.".contains(*letter) || is_exponent
        };
        let word;
        (word, self.rest) = text.split_at(text.char_indices().take_while(is_part).count());
        word
    }

    fn one_of<T: Copy>(&mut self, options: &[(&str, T)]) -> Parsed<T> {
        let (before, word) = (self.rest, self.word());
        let found = options.iter().find(|it| it.0.eq_ignore_ascii_case(word));
        let names = || Vec::from_iter(options.iter().map(|it| it.0)).join(" or ");
        found.map_or_else(|| Parser { rest: before, depth: 0 }.wanted(&names()), |it| Ok(it.1))
    }

    fn chain(&mut self, signs: &str, operand: fn(&mut Self) -> Parsed) -> Parsed {
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some(sign) = self.take(signs) {
            rest.push((sign, operand(self)?));
        }
        Ok(if rest.is_empty() { first } else { Expression::Chain(first.into(), rest) })
    }

    fn sum(&mut self) -> Parsed {
        self.chain("+-", |parser| parser.chain("*/", Parser::factor))
    }

    fn factor(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("nests over {MAX_DEPTH} deep"));
        }
        let factor = match self.take("(-") {
            Some('(') => self.sum().and_then(|inner| self.expect(")").map(|()| inner))?,
            Some(sign) => {
                Expression::Chain(Expression::Number(0.0).into(), vec![(sign, self.factor()?)])
            }
            None => match self.word() {
                "" => return self.wanted("a name or a number"),
                word if self.take("(").is_some() => self.call(word)?,
                word if word.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_') => {
                    Expression::Name(word.into())
                }
                word => Expression::Number(
                    word.parse().map_err(|_| format!("has `{word}`, which is no number"))?,
                ),
            },
        };
        self.depth -= 1;
        Ok(factor)
    }

    /// Such as `[DIMENSION_XCC=[0,1]]`.
    fn pass_dimensions(&mut self) -> Parsed<()> {
        self.expect("[")?;
        let mut open = 1;
        while open > 0 {
            self.word();
            match self.take("[],=:") {
                Some(sign) => open += i32::from(sign == '[') - i32::from(sign == ']'),
                None => return self.wanted("`]`"),
            }
        }
        Ok(())
    }

    fn call(&mut self, function: &str) -> Parsed {
        let argument = self.sum()?;
        self.expect(",")?;
        let call = match (&*function.to_ascii_lowercase(), argument) {
            ("reduce", argument) => {
                let fold = self.one_of(&Fold::ALL.map(|it| (it.name(), it)))?;
                let reduced = Expression::Reduce(argument.into(), fold);
                match self.take(",") {
                    Some(_) => {
                        self.pass_dimensions().map(|()| Expression::ByDimension(reduced.into()))?
                    }
                    None => reduced,
                }
            }
            ("accumulate", Expression::Name(name)) => {
                use Accumulate::*;
                Expression::Accumulate(
                    name,
                    self.one_of(&[("HIGH_RES", Finely), ("LOW_RES", Coarsely), ("NONE", No)])?,
                )
            }
            ("accumulate", _) => return Err("accumulates something that is no counter".into()),
            ("select", argument) => {
                self.pass_dimensions().map(|()| Expression::ByDimension(argument.into()))?
            }
            _ => {
                return Err(format!(
                    "calls {function}, but there are only reduce, accumulate and select"
                ));
            }
        };
        self.expect(")").map(|()| call)
    }
}

impl Expression {
    /// The error goes on from "the definition".
    pub fn parse(text: &str) -> Parsed {
        if text.len() > MAX_BYTES {
            return Err("is over 64 KiB long".into());
        }
        let mut parser = Parser { rest: text, depth: 0 };
        let expression = parser.sum()?;
        if parser.rest.trim().is_empty() { Ok(expression) } else { parser.wanted("an operator") }
    }

    /// Each name that it has, and how that is accumulated.
    pub fn names(&self) -> Vec<(&str, Accumulate)> {
        match self {
            Expression::Number(_) => Vec::new(),
            Expression::Name(name) => vec![(name, Accumulate::No)],
            Expression::Accumulate(name, how) => vec![(name, *how)],
            Expression::Reduce(inner, _) | Expression::ByDimension(inner) => inner.names(),
            Expression::Chain(first, rest) => [&**first]
                .into_iter()
                .chain(rest.iter().map(|it| &it.1))
                .flat_map(Expression::names)
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (text, problem) in [
            ("A+", "ends where a name or a number should be"),
            ("reduce(A,total)", "has `total)` where sum or avr or min or max should be"),
            ("A B", "has `B` where an operator should be"),
            ("sqrt(A,2)", "calls sqrt, but there are only reduce, accumulate and select"),
            (&"(".repeat(99), "nests over 32 deep"),
        ] {
            assert_eq!(Expression::parse(text), Err(problem.into()));
        }
        let chosen =
            Expression::parse("select(reduce(A, sum, [DIMENSION_SE]), [DIMENSION_XCC=[0:3]])");
        assert_eq!(chosen.expect("it is sound").names(), [("A", Accumulate::No)]);
    }

    #[test]
    fn any_text_is_parsed_or_refused() {
        let parts = [
            "A", "1e", "2", ".", "é", "(", ")", "[", "]", ",", "-", "*", " ", "reduce(", "select(",
            "sum",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut any =
            || String::from_iter((0..random.usize(..9)).filter_map(|_| random.choice(parts)));
        let parsed = (0..50_000).filter(|_| Expression::parse(&any()).is_ok()).count();
        assert!((1000..20_000).contains(&parsed), "{parsed}");
    }
}
