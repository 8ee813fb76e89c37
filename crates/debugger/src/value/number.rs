//! Numbers, and C's conversions and operators on them.

use std::rc::Rc;

use super::Value;
use crate::code::types::{Scalar, Shape, Type};
use crate::error::{Result, meaningless};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub fn whole(self) -> i128 {
        match self {
            Number::Whole(number) => number,
            Number::Real(number) => number as i128,
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Number::Whole(number) => number as f64,
            Number::Real(number) => number,
        }
    }

    /// Converted as C would.
    pub fn to(self, kind: Rc<Type>) -> Value {
        let bits = match (&kind.shape, kind.bytes) {
            (Shape::Scalar(Scalar::Bool), _) => (self.real() != 0.0).into(),
            (Shape::Scalar(Scalar::BrainFloat), _) => {
                half::bf16::from_f64(self.real()).to_bits().into()
            }
            (Shape::Scalar(Scalar::Float), 2) => half::f16::from_f64(self.real()).to_bits().into(),
            (Shape::Scalar(Scalar::Float), 4) => (self.real() as f32).to_bits().into(),
            (Shape::Scalar(Scalar::Float), _) => self.real().to_bits().into(),
            _ => self.whole(),
        };
        Value::whole(kind, bits)
    }
}

pub fn arithmetic(sign: &str, left: Number, right: Number) -> Result<Number> {
    Ok(match (left, right, sign) {
        (Number::Whole(_), Number::Whole(0), "/" | "%") => {
            return meaningless("that divides by zero");
        }
        (Number::Whole(a), Number::Whole(b), _) => Number::Whole(match sign {
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "/" => a.wrapping_div(b),
            "%" => a.wrapping_rem(b),
            "&" => a & b,
            "|" => a | b,
            "^" => a ^ b,
            "<<" => a.unbounded_shl(b as u32),
            _ => a.unbounded_shr(b as u32),
        }),
        (_, _, "+") => Number::Real(left.real() + right.real()),
        (_, _, "-") => Number::Real(left.real() - right.real()),
        (_, _, "*") => Number::Real(left.real() * right.real()),
        (_, _, "/") => Number::Real(left.real() / right.real()),
        _ => return meaningless(format!("`{sign}` takes whole numbers")),
    })
}

pub fn compare(sign: &str, left: Number, right: Number) -> Option<bool> {
    let order = match (left, right) {
        (Number::Whole(a), Number::Whole(b)) => Some(a.cmp(&b)),
        _ => left.real().partial_cmp(&right.real()),
    };
    let test = match sign {
        "!=" => return Some(order.is_none_or(|it| it.is_ne())),
        "==" => std::cmp::Ordering::is_eq,
        "<" => std::cmp::Ordering::is_lt,
        "<=" => std::cmp::Ordering::is_le,
        ">" => std::cmp::Ordering::is_gt,
        ">=" => std::cmp::Ordering::is_ge,
        _ => return None,
    };
    Some(order.is_some_and(test))
}
