//! A kernel's figures by name, and conditions on them such as `waves>=4`.

use std::cmp::Ordering;
use std::str::FromStr;

use crate::report::Summary;

type Figure = (&'static str, fn(&Summary) -> Option<u64>);

/// `None` where the target is unknown.
pub const FIGURES: [Figure; 9] = [
    ("waves", |it| Some(it.occupancy.as_ref()?.waves_per_simd.into())),
    ("vgprs", |it| Some(it.vgprs.into())),
    ("agprs", |it| Some(it.agprs.into())),
    ("sgprs", |it| Some(it.sgprs.into())),
    ("lds", |it| Some(it.lds_bytes.into())),
    ("scratch", |it| Some(it.scratch_bytes.into())),
    ("spills", |it| Some(u64::from(it.vgpr_spills) + u64::from(it.sgpr_spills))),
    ("instructions", |it| it.occupancy.as_ref().map(|_| it.instruction_count.into())),
    ("doubles", |it| {
        it.occupancy
            .as_ref()
            .map(|_| it.mix.get(&crate::report::Class::Double).copied().unwrap_or(0).into())
    }),
];

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is no condition such as waves>=4; use waves, vgprs, agprs, sgprs, lds, scratch, spills, \
     instructions or doubles, with <, <=, =, >= or > and a whole number, and quote it for the shell"
)]
pub struct BadCondition(String);

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    figure: usize,
    sign: &'static str,
    limit: u64,
}

impl FromStr for Condition {
    type Err = BadCondition;

    fn from_str(text: &str) -> Result<Condition, BadCondition> {
        let parse = |sign: &'static str| {
            let (name, limit) = text.split_once(sign)?;
            let figure = FIGURES.iter().position(|it| it.0.eq_ignore_ascii_case(name.trim()))?;
            Some(Condition {
                figure,
                sign: if sign == "==" { "=" } else { sign },
                limit: limit.trim().parse().ok()?,
            })
        };
        ["<=", ">=", "==", "<", ">", "="]
            .into_iter()
            .find_map(parse)
            .ok_or_else(|| BadCondition(text.into()))
    }
}

impl Condition {
    /// A sentence, if the kernel does not meet it.
    pub fn breach(&self, kernel: &Summary) -> Option<String> {
        let (Condition { sign, limit, .. }, (name, figure)) = (self, FIGURES[self.figure]);
        let found = match figure(kernel) {
            Some(value) => {
                let holds = sign.contains(match value.cmp(limit) {
                    Ordering::Less => '<',
                    Ordering::Equal => '=',
                    Ordering::Greater => '>',
                });
                (!holds).then(|| value.to_string())?
            }
            None => "unknown".into(),
        };
        Some(format!(
            "{} for {} fails {name}{sign}{limit}: it is {found}",
            kernel.name, kernel.target
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_reads_the_same_however_it_is_typed() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (figure, limit) = (dice.usize(..FIGURES.len()), dice.u64(..));
            let (sign, space) =
                (["<", "<=", "=", ">=", ">"][dice.usize(..5)], " ".repeat(dice.usize(..3)));
            let name = if dice.bool() {
                FIGURES[figure].0.to_uppercase()
            } else {
                FIGURES[figure].0.into()
            };
            let text = format!("{space}{name}{space}{sign}{space}{limit}{space}");
            assert_eq!(text.parse().ok(), Some(Condition { figure, sign, limit }));
            assert!(text.replace(sign, "=>").parse::<Condition>().is_err());
        }
    }
}
