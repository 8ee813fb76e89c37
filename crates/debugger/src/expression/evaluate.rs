//! From a tree to a value, by C's rules.

use std::rc::Rc;

use hetscope_dbgapi::Space;

use super::Expression;
use super::parse::ASSIGNING;
use crate::code::types::{Scalar, Shape, Type};
use crate::error::{Error, Result, meaningless};
use crate::value::{Look, Number, Source, VIRTUAL, Value, arithmetic, compare};

fn truth(is_true: bool) -> Value {
    Value::whole(Type::scalar(Scalar::Bool, 1), is_true.into())
}

/// The type in which arithmetic on both is done.
fn common(kinds: [&Type; 2]) -> Rc<Type> {
    let rank = |kind: &Type| match kind.shape {
        Shape::Scalar(Scalar::Float | Scalar::BrainFloat) => (true, kind.bytes.max(4), false),
        Shape::Scalar(Scalar::Signed) | Shape::Enumeration(Scalar::Signed, _) => {
            (false, kind.bytes.max(4), false)
        }
        _ => (false, kind.bytes.max(4), kind.bytes >= 4),
    };
    match rank(kinds[0]).max(rank(kinds[1])) {
        (true, bytes, _) => Type::scalar(Scalar::Float, bytes),
        (_, bytes, is_unsigned) => {
            Type::scalar(if is_unsigned { Scalar::Unsigned } else { Scalar::Signed }, bytes)
        }
    }
}

/// In bytes, from an object to its base or back.
fn distance(from: &Rc<Type>, to: &Rc<Type>) -> Result<i128> {
    match from.base(&to.name).map(|it| (it, 1)).or_else(|| Some((to.base(&from.name)?, -1))) {
        Some((base, _)) if base.is_virtual => Err(Error::Missing(VIRTUAL)),
        Some((base, sign)) => Ok(sign * i128::from(base.bit / 8)),
        None => Ok(0),
    }
}

fn pointer_to(value: &Value) -> Result<Value> {
    match (value.address(), value.pieces.first()) {
        (Some((space, address)), _) => {
            let space = if space == Space::Global { Space::Generic } else { space };
            Ok(Value::whole(Type::pointer(value.kind.clone(), space), address.into()))
        }
        (_, Some(&(_, Source::Missing(why)))) => Err(Error::Missing(why)),
        (_, None) => Err(Error::Missing(crate::value::OPTIMISED_OUT)),
        _ => meaningless("that value is not in memory, so it has no address"),
    }
}

impl Look<'_> {
    /// An array becomes a pointer to its start.
    pub fn decayed(&mut self, value: &Value) -> Result<Value> {
        if matches!(value.kind.shape, Shape::Array(..)) && !value.kind.is_vector {
            pointer_to(&self.target(value)?)
        } else {
            Ok(value.clone())
        }
    }

    pub fn is_true(&mut self, expression: &Expression) -> Result<bool> {
        let value = self.evaluate(expression)?;
        Ok(self.decayed(&value).and_then(|it| self.number(&it))?.real() != 0.0)
    }

    fn convert(&mut self, value: &Value, kind: Rc<Type>) -> Result<Value> {
        if let Some(base) = value.kind.base(&kind.name) {
            return Ok(value.member(&base));
        }
        let value = match kind.shape {
            Shape::Array(..) | Shape::Record(_) | Shape::Opaque
                if kind.bytes == value.kind.bytes =>
            {
                return Ok(value.part(kind, 0));
            }
            Shape::Array(..) | Shape::Record(_) | Shape::Opaque => {
                return meaningless(format!("`{}` cannot become `{}`", value.kind.name, kind.name));
            }
            _ => self.decayed(value)?,
        };
        let number = self.number(&value)?;
        let (Shape::Pointer(from, space), Shape::Pointer(to, wanted)) =
            (&value.kind.shape, &kind.shape)
        else {
            return Ok(number.to(kind));
        };
        let address = number.whole()
            | i128::from(space.aperture().filter(|_| *wanted == Space::Generic).unwrap_or(0));
        let is_null = address == 0 && *space == Space::Generic;
        let moved = if is_null { 0 } else { address + distance(&from.get(), &to.get())? };
        Ok(Number::Whole(moved).to(kind))
    }

    /// Two pointers as ones of the same space and class.
    fn alike(&mut self, left: Value, right: Value) -> Result<(Value, Value)> {
        let (Shape::Pointer(a, one), Shape::Pointer(b, other)) =
            (&left.kind.shape, &right.kind.shape)
        else {
            return Ok((left, right));
        };
        let (a, b) = (a.get(), b.get());
        let kind = Type::pointer(
            if a.base(&b.name).is_some() { b } else { a },
            if one == other { *one } else { Space::Generic },
        );
        Ok((self.convert(&left, kind.clone())?, self.convert(&right, kind)?))
    }

    pub(super) fn combine(&mut self, sign: &str, left: &Value, right: &Value) -> Result<Value> {
        if left.kind.is_vector || right.kind.is_vector {
            return self.combine_vectors(sign, [left, right]);
        }
        let (left, right) = (self.decayed(left)?, self.decayed(right)?);
        let (left, right) = self.alike(left, right)?;
        let size = |value: &Value| {
            if let Shape::Pointer(to, _) = &value.kind.shape {
                Some(i128::from(to.get().bytes.max(1)))
            } else {
                None
            }
        };
        let (a, b) = (self.number(&left)?, self.number(&right)?);
        match (size(&left), size(&right), sign) {
            (Some(size), Some(_), "-") => {
                return Ok(Value::whole(
                    Type::scalar(Scalar::Signed, 8),
                    (a.whole() - b.whole()) / size,
                ));
            }
            (Some(size), None, "+" | "-") => {
                return Ok(
                    arithmetic(sign, a, Number::Whole(b.whole().wrapping_mul(size)))?.to(left.kind)
                );
            }
            (None, Some(_), "+") => return self.combine(sign, &right, &left),
            (Some(_), ..) | (_, Some(_), _)
                if compare(sign, a, b).is_none() && !"&|%".contains(sign) =>
            {
                return meaningless(format!(
                    "`{sign}` cannot take that pointer or array; take an element, or cast it to `long`"
                ));
            }
            (_, _, "<<" | ">>") => return Ok(arithmetic(sign, a, b)?.to(common([&left.kind; 2]))),
            _ => {}
        }
        let kind = common([&left.kind, &right.kind]);
        let (a, b) = (self.number(&a.to(kind.clone()))?, self.number(&b.to(kind.clone()))?);
        compare(sign, a, b).map_or_else(|| Ok(arithmetic(sign, a, b)?.to(kind)), |it| Ok(truth(it)))
    }

    fn index(&mut self, left: &Value, right: &Value) -> Result<Value> {
        let Number::Whole(index) = self.number(right)? else {
            return meaningless("an index is a whole number");
        };
        match &left.kind.shape {
            Shape::Array(of, count) if (0..i128::from(*count)).contains(&index) => {
                Ok(left.part(of.clone(), (index as u64).saturating_mul(of.bytes)))
            }
            Shape::Array(_, count) if left.address().is_none() || left.kind.is_vector => {
                meaningless(format!("that array has {count} elements"))
            }
            Shape::Array(..) | Shape::Pointer(..) => {
                self.combine("+", left, right).and_then(|it| self.target(&it))
            }
            _ => meaningless(format!("a value of type `{}` has no elements", left.kind.name)),
        }
    }

    fn member(&mut self, value: Value, name: &str) -> Result<Value> {
        let value = if matches!(value.kind.shape, Shape::Pointer(..)) {
            self.target(&value)?
        } else {
            value
        };
        if let Some(member) =
            value.kind.members().iter().find(|it| it.name.as_deref() == Some(name))
        {
            return Ok(value.member(member));
        }
        let class = &value.kind.name;
        let found = match name
            .rsplit_once("::")
            .map(|it| (it.0.rsplit("::").next().unwrap_or_default(), it.1))
        {
            _ if value.kind.is_vector => super::vectors::swizzle(&value, name),
            Some((own, last)) if own == class => return self.member(value, last),
            Some((base, last)) => {
                value.kind.base(base).map(|it| self.member(value.member(&it), last)).transpose()?
            }
            None => self.global(&format!("{class}::{name}")).ok(),
        };
        let hidden = Vec::from_iter(
            value
                .kind
                .members()
                .into_iter()
                .filter_map(|it| it.name)
                .filter(|it| it.ends_with(&format!("::{name}"))),
        );
        match found {
            Some(found) => Ok(found),
            None if hidden.is_empty() => meaningless(format!("`{class}` has no member `{name}`")),
            None => meaningless(format!("`{name}` could be `{}`", hidden.join("` or `"))),
        }
    }

    fn binary(&mut self, sign: &str, [left, right]: &[Expression; 2]) -> Result<Value> {
        match sign {
            "&&" => return Ok(truth(self.is_true(left)? && self.is_true(right)?)),
            "||" => return Ok(truth(self.is_true(left)? || self.is_true(right)?)),
            _ => {}
        }
        let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
        match sign {
            "[" => self.index(&left, &right),
            _ if ASSIGNING.contains(&sign) => {
                let new = if sign == "=" {
                    right
                } else {
                    self.combine(&sign[..sign.len() - 1], &left, &right)?
                };
                self.convert(&new, left.kind.clone())
                    .and_then(|it| self.assign(&left, &it))
                    .map(|()| left)
            }
            "@" => match self.number(&right)?.whole() {
                count @ 1..=0xffff_ffff => pointer_to(&left)
                    .map(|_| left.part(Type::array(left.kind.clone(), count as u64), 0)),
                _ => meaningless("`@` takes a count from 1 to 2^32 - 1, as in `*pointer@8`"),
            },
            _ => self.combine(sign, &left, &right),
        }
    }

    fn unary(&mut self, sign: &str, operand: &Expression) -> Result<Value> {
        let size = |kind: &Type| Value::whole(Type::scalar(Scalar::Unsigned, 8), kind.bytes.into());
        match (sign, operand) {
            ("!", _) => return Ok(truth(!self.is_true(operand)?)),
            ("sizeof", _) => return self.type_of(operand).map(|it| size(&it)),
            _ => {}
        }
        let value = self.evaluate(operand)?;
        match sign {
            "*" => self.target(&value),
            "&" => pointer_to(&value),
            "~" => self.combine("^", &value, &Value::int(-1)),
            _ => self.combine("*", &value, &Value::int(if sign == "-" { -1 } else { 1 })),
        }
    }

    fn cast_type(&self, name: &str, stars: usize, space: Space) -> Result<Rc<Type>> {
        let kind = self
            .type_named(name)?
            .map_or_else(|| meaningless(format!("there is no type `{name}`")), Ok)?;
        Ok((1..=stars).fold(kind, |to, star| {
            Type::pointer(to, if star == stars { space } else { Space::Generic })
        }))
    }

    /// It may also be a type's name.
    pub fn type_of(&mut self, expression: &Expression) -> Result<Rc<Type>> {
        match expression {
            Expression::Cast(name, stars, _) => self.cast_type(name, *stars, Space::Generic),
            Expression::Name(name) => self
                .named(name)
                .map(|it| it.kind)
                .or_else(|error| self.type_named(name)?.ok_or(error)),
            _ => Ok(self.evaluate(expression)?.kind),
        }
    }

    pub fn evaluate(&mut self, expression: &Expression) -> Result<Value> {
        let value = match expression {
            &Expression::Whole(number, is_unsigned, is_long) => {
                let (bytes, is_unsigned) = (
                    if is_long || number >> (31 + u32::from(is_unsigned)) > 0 { 8 } else { 4 },
                    is_unsigned || number >> 63 > 0,
                );
                Value::whole(
                    Type::scalar(
                        if is_unsigned { Scalar::Unsigned } else { Scalar::Signed },
                        bytes,
                    ),
                    number.into(),
                )
            }
            &Expression::Real(number, is_float) => {
                Number::Real(number).to(Type::scalar(Scalar::Float, if is_float { 4 } else { 8 }))
            }
            Expression::Name(name) => self.named(name)?,
            Expression::AtEntry(name) => self.at_entry(name)?,
            Expression::Call(name, argument) => {
                self.evaluate(argument).and_then(|it| self.call(name, &it))?
            }
            Expression::Unary(sign, operand) => self.unary(sign, operand)?,
            Expression::Binary(sign, parts) => self.binary(sign, parts)?,
            Expression::Choice(parts) => self
                .is_true(&parts[0])
                .and_then(|it| self.evaluate(&parts[if it { 1 } else { 2 }]))?,
            Expression::Member(of, name) => {
                self.evaluate(of).and_then(|it| self.member(it, name))?
            }
            Expression::Cast(name, stars, operand) => {
                let value = self.evaluate(operand)?;
                let value = if *stars > 0 { self.decayed(&value)? } else { value };
                // A pointer stays in its space.
                let space = if let Shape::Pointer(_, space) = value.kind.shape {
                    space
                } else {
                    Space::Generic
                };
                self.cast_type(name, *stars, space).and_then(|it| self.convert(&value, it))?
            }
            Expression::Within(space, address) => {
                let address = self.evaluate(address).and_then(|it| self.number(&it))?;
                address.to(Type::pointer(
                    Type::scalar(Scalar::Unsigned, 1),
                    if *space == Space::Global { Space::Generic } else { *space },
                ))
            }
        };
        if matches!(value.kind.shape, Shape::Reference(..)) {
            self.target(&value)
        } else {
            Ok(value)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::parse;
    use crate::value::{Format, Look};

    fn shown(text: &str) -> String {
        let mut look = Look { wave: None, frame: 0, lane: 0, number: 0, code: &[], history: &[] };
        parse(text)
            .and_then(|it| look.evaluate(&it))
            .map_or_else(|error| format!("! {error}"), |it| look.text(&it, Format::Natural))
    }

    #[test]
    fn constants_are_worked_out_as_c_does() {
        let cases = [
            ("1 + 2 * 3 - 8 / 3 % 2", "7"),
            ("1 << 4 | 1 == 1", "17"),
            ("-7 / 2", "-3"),
            ("-1 < 1u", "false"),
            ("0xffffffff + 1", "0"),
            ("4294967295 + 1", "4294967296"),
            ("2147483647 + 1", "-2147483648"),
            ("~0ul", "18446744073709551615"),
            ("010 + 0b11 + 1'000 + 'a'", "1108"),
            ("(unsigned char)300 + (short)65535", "43"),
            ("1 / 3.f", "0.33333334"),
            ("1e-3 * .5", "0.0005"),
            ("(half)0.1 > 0.1", "false"),
            ("(int)-2.7", "-2"),
            ("0 && 1 / 0 || !0 ? 4 : 5", "4"),
            ("isnan(0.0 / 0) + abs(-2)", "3"),
            ("(float *)local#8 + 1", "local#0xc"),
            ("(double *)64 - (double *)16", "6"),
            ("sizeof(long long) + sizeof 1.f + sizeof(char *)", "20"),
            ("1 / 0", "! that divides by zero"),
            ("(1 + 2", "! expected `)` at the end"),
            ("1 2", "! expected an operator at `2`"),
            ("09", "! `09` is no number"),
            (
                "(int *)8 * 2",
                "! `*` cannot take that pointer or array; take an element, or cast it to `long`",
            ),
            ("1.5 % 2", "! `%` takes whole numbers"),
        ];
        cases.iter().for_each(|(text, wanted)| assert_eq!(shown(text), *wanted, "{text}"));
    }

    #[test]
    fn random_sums_equal_rusts() {
        fn tree(random: &mut fastrand::Rng, depth: u32) -> (String, i32) {
            if depth == 0 {
                return Some(random.i32(0..)).map(|it| (it.to_string(), it)).unwrap();
            }
            let ((a, x), (b, y)) = (tree(random, depth - 1), tree(random, depth - 1));
            let (sign, value) = [
                ("+", x.wrapping_add(y)),
                ("-", x.wrapping_sub(y)),
                ("*", x.wrapping_mul(y)),
                ("^", x ^ y),
                ("&", x & y),
            ][random.usize(..5)];
            (format!("({a} {sign} {b})"), value)
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (text, value) = tree(&mut random, 4);
            assert_eq!(shown(&text), value.to_string(), "{text}");
        }
    }

    #[test]
    fn random_text_never_panics_and_deep_nesting_is_refused() {
        let parts = Vec::from_iter("( ) [ ] - + * / % << & ! ~ ? : = . -> @ # ' \\ 0 1 0x 1e 9223372036854775808 .5 é $ $1 :: x int (char*) (void) local sizeof abs(".split(' '));
        let mut random = fastrand::Rng::with_seed(1);
        let texts = (0..50_000).map(|_| {
            String::from_iter((0..random.usize(..8)).map(|_| parts[random.usize(..parts.len())]))
        });
        assert!(texts.filter(|it| !shown(it).starts_with('!')).count() > 500);
        assert_eq!(shown(&format!("{}1{}", "(".repeat(199), ")".repeat(199))), "1");
        assert_eq!(shown(&"-".repeat(100_000)), "! an expression can have at most 400 parts");
    }
}
