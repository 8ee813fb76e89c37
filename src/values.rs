//! Parses the values of flags, as users type them.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use hetscope_analysis::Pattern;
use hetscope_sampler::{Event, MAX_RATE_HZ};

#[derive(Clone, Debug, PartialEq)]
pub struct Numbers(pub Vec<RangeInclusive<u32>>);

/// Such as `0,2,5-7`.
pub fn numbers(text: &str) -> Result<Numbers, String> {
    let range = |part: &str| {
        let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
        let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first <= last).then_some(first..=last)
    };
    let parts = text.split([',', ';']).filter(|part| !part.trim().is_empty());
    let ranges: Option<Vec<_>> = parts.map(range).collect();
    ranges
        .filter(|ranges| !ranges.is_empty())
        .map(Numbers)
        .ok_or("give numbers and ranges, such as `0,2,5-7`".into())
}

/// A number that is not negative, and the word after it.
fn quantity(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((number.parse().ok()?, unit.trim().to_lowercase()))
}

/// In nanoseconds. A bare number is seconds.
pub fn time(text: &str) -> Result<u64, String> {
    let ns = quantity(text).and_then(|(number, unit)| {
        let scale = match unit.as_str() {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "" | "s" | "sec" => 1e9,
            "min" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        Some((number * scale).round() as u64)
    });
    ns.ok_or(
        "give a time such as `1.5s` or `200ms`, with a decimal point, in ns, us, ms, s, min or h"
            .into(),
    )
}

/// In bytes, and large enough for a trace.
pub fn size(text: &str) -> Result<u64, String> {
    let bytes = quantity(text).and_then(|(number, unit)| {
        let power = 1 + "kmgt".find(unit.chars().next()?)? as i32;
        match &unit[1..] {
            "" | "b" => Some(number * 1000_f64.powi(power)),
            "i" | "ib" => Some(number * 1024_f64.powi(power)),
            _ => None,
        }
    });
    let bytes = bytes.filter(|&bytes| bytes >= 1e6).map(|bytes| bytes.round() as u64);
    bytes.ok_or(
        "give a size of at least 1MB, such as `500MB` or `1.5GiB`, with a decimal point".into(),
    )
}

/// As a part of 1.
pub fn percentage(text: &str) -> Result<f64, String> {
    match quantity(text) {
        Some((number, unit))
            if unit == "%" || (unit.is_empty() && (number >= 1.0 || number == 0.0)) =>
        {
            Ok(number / 100.0)
        }
        Some((number, unit)) if unit.is_empty() => Err(format!(
            "that could mean {number}% or a part of 1; write a percentage, such as `15%`"
        )),
        _ => Err("give a percentage such as `15%` or `2.5%`, with a decimal point".into()),
    }
}

pub fn pattern(text: &str) -> Result<Pattern, String> {
    Pattern::new(text.trim())
        .map_err(|error| format!("{}; give a name or a pattern such as `MPI_*`", error.msg))
}

/// The words of a list, whatever separates them.
pub fn words(list: &str) -> impl Iterator<Item = &str> {
    let words = list.split(|letter: char| ",;".contains(letter) || letter.is_whitespace());
    words.filter(|word| !word.is_empty())
}

/// In samples a second. 0 is for none.
pub fn rate(text: &str) -> Result<u32, String> {
    let rate = quantity(text).and_then(|(number, unit)| match unit.as_str() {
        "" | "hz" => Some(number),
        "k" | "khz" => Some((number * 1e6).round() / 1e3),
        _ => None,
    });
    // Some write a thousand as `1.000`.
    let is_doubtful = text.contains('.') && !text.contains(['k', 'K']);
    match rate.filter(|rate| rate.fract() == 0.0 && *rate <= MAX_RATE_HZ.into() && !is_doubtful) {
        Some(rate) => Ok(rate as u32),
        None if text.trim().eq_ignore_ascii_case("off") => Ok(0),
        None => Err(format!("give samples a second, from 1 to {MAX_RATE_HZ}, or `off`")),
    }
}

/// Such as `5000`, `5,000`, `5e9` or `5M`.
pub fn count(text: &str) -> Result<u64, String> {
    let is_grouped = text.split(',').skip(1).all(|digits| digits.len() == 3);
    let text =
        text.trim().to_lowercase().replace(if is_grouped { &[',', '_'][..] } else { &['_'] }, "");
    let scaled = [("k", "e3"), ("m", "e6"), ("g", "e9")]
        .iter()
        .find_map(|(unit, power)| Some(text.strip_suffix(unit)?.to_owned() + power));
    // Some write a thousand as `1.000`.
    let number = scaled
        .as_ref()
        .unwrap_or(&text)
        .parse::<f64>()
        .ok()
        .filter(|_| scaled.is_some() || text.contains('e') || !text.contains('.'));
    number
        .filter(|it| *it >= 0.0 && it.fract() == 0.0)
        .map(|it| it as u64)
        .ok_or("give a whole number, such as 100000, 5e9 or 20M".into())
}

pub fn event(name: &str) -> Result<Event, String> {
    Event::named(name.trim()).ok_or_else(|| {
        let known = Vec::from_iter(Event::names()).join(", ");
        format!("unknown event `{name}`; choose from {known}, or a raw code such as `r1c2`")
    })
}

/// As an absolute path, since other hosts' recorders get it too.
pub fn folder(path: &str) -> Result<PathBuf, String> {
    let path = Path::new(path).canonicalize().map_err(|cause| cause.to_string())?;
    path.is_dir().then_some(path).ok_or("it is no folder".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_parse_however_they_are_spaced() {
        assert_eq!(numbers("0, 2;5 - 7,"), Ok(Numbers(vec![0..=0, 2..=2, 5..=7])));
        assert_eq!(
            [time("1.5"), time(" 1500 MS"), time("1500000us")],
            [const { Ok(1_500_000_000) }; 3]
        );
        assert_eq!(
            [percentage("15%"), percentage("15 %"), percentage("15")],
            [const { Ok(0.15) }; 3]
        );
    }

    #[test]
    fn sizes_parse_in_any_unit() {
        assert_eq!(["1.5G", "1500 MB", " 1.5gb"].map(size), [const { Ok(1_500_000_000) }; 3]);
        assert_eq!(size("2MiB"), Ok(2 << 20));
        for text in ["", "500", "10kB", "1,5G", "-1G", "1Gbit", "1é"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn rates_parse_in_any_unit() {
        assert_eq!(["1500", " 1500 Hz", "1.5kHz", "1.5K"].map(rate), [const { Ok(1500) }; 4]);
        assert_eq!(["off", "OFF", "0"].map(rate), [const { Ok(0) }; 3]);
        for text in ["", "1.000", "1,000", "-1", "0.5", "10001", "1ms", "inf"] {
            assert!(rate(text).is_err(), "{text}");
        }
    }

    #[test]
    fn doubtful_values_are_refused() {
        for text in ["", "7-5", "-1", "1 2", "x"] {
            assert!(numbers(text).is_err(), "{text}");
        }
        for text in ["", "1,5s", "-1s", "5m", "nan", "1.2.3"] {
            assert!(time(text).is_err(), "{text}");
        }
        for text in ["", "0.15", "-5%", "2,5%", "inf"] {
            assert!(percentage(text).is_err(), "{text}");
        }
    }

    #[test]
    fn numbers_and_times_come_back_as_printed() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let (first, length, ms) = (dice.u32(..1 << 30), dice.u32(..1000), dice.u64(..1 << 30));
            assert_eq!(
                numbers(&format!("{first}-{}", first + length)),
                Ok(Numbers(vec![first..=first + length]))
            );
            assert_eq!(time(&format!("{ms}ms")), Ok(ms * 1_000_000));
            let noise: String = (0..dice.usize(..8)).map(|_| dice.char(..)).chain(['?']).collect();
            assert!(
                numbers(&noise).is_err() && time(&noise).is_err() && percentage(&noise).is_err()
            );
        }
    }
}
