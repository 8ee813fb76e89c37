//! Scans JSON in memory, and builds nothing. It checks only as much as finding values needs, since
//! profilers also write `NaN` and raw control characters.

use std::borrow::Cow;

pub const MAX_NESTING: u32 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The bytes end inside the value.
    More,
    /// The scanner is at or after the fault.
    Bad,
}

pub type Scanned<T> = Result<T, Stop>;

/// Where a value is in the scanned bytes, which are fewer than 4 GiB. A string's lacks its quotes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Text {
    start: u32,
    end: u32,
}

impl Text {
    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Text {
        Text { start: start as u32, end: end as u32 }
    }

    #[inline(always)]
    pub fn of(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start as usize..self.end as usize]
    }
}

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// The lowest set bit is in the word's first such byte.
#[inline(always)]
fn find_in(word: u64, byte: u8) -> u64 {
    let rest = word ^ (ONES * u64::from(byte));
    rest.wrapping_sub(ONES) & !rest & (ONES << 7)
}

pub struct Scanner<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8]) -> Scanner<'a> {
        Scanner { bytes, at: 0 }
    }

    #[inline(always)]
    fn word(&self) -> Option<u64> {
        Some(u64::from_le_bytes(*self.bytes.get(self.at..)?.first_chunk()?))
    }

    /// The next byte that is not white space, which it does not pass.
    #[inline(always)]
    pub fn peek(&mut self) -> Scanned<u8> {
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::More)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Scanned<()> {
        if self.bytes.get(self.at) != Some(&byte) && self.peek()? != byte {
            return Err(Stop::Bad);
        }
        self.at += 1;
        Ok(())
    }

    /// After its opening quote.
    #[inline(always)]
    fn rest_of_string(&mut self) -> Scanned<Text> {
        let start = self.at;
        loop {
            while let Some(word) = self.word() {
                let found = find_in(word, b'"') | find_in(word, b'\\');
                if found != 0 {
                    self.at += found.trailing_zeros() as usize / 8;
                    break;
                }
                self.at += 8;
            }
            let byte = *self.bytes.get(self.at).ok_or(Stop::More)?;
            self.at += 1 + usize::from(byte == b'\\');
            if byte == b'"' {
                return Ok(Text::new(start, self.at - 1));
            }
        }
    }

    /// After its opening bracket.
    fn rest_of_nest(&mut self) -> Scanned<()> {
        let mut depth = 1;
        loop {
            // Setting this bit turns square brackets into curly ones.
            while let Some(word) = self.word() {
                let curly = word | (ONES * 0x20);
                let found = find_in(word, b'"') | find_in(curly, b'{') | find_in(curly, b'}');
                if found != 0 {
                    self.at += found.trailing_zeros() as usize / 8;
                    break;
                }
                self.at += 8;
            }
            let byte = *self.bytes.get(self.at).ok_or(Stop::More)?;
            self.at += 1;
            match byte {
                b'"' => drop(self.rest_of_string()?),
                b'{' | b'[' if depth == MAX_NESTING => return Err(Stop::Bad),
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Ok(()),
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
    }

    #[inline(always)]
    pub fn value(&mut self) -> Scanned<Text> {
        let first = self.peek()?;
        let start = self.at;
        self.at += 1;
        match first {
            b'"' => return self.rest_of_string(),
            b'{' | b'[' => self.rest_of_nest()?,
            b',' | b'}' | b']' | b':' => return Err(Stop::Bad),
            _ => loop {
                while let Some(word) = self.word() {
                    // A comma and white space are below `-`.
                    let low = word.wrapping_sub(ONES * u64::from(b'-')) & !word & (ONES << 7);
                    let found = low | find_in(word | (ONES * 0x20), b'}');
                    if found != 0 {
                        self.at += found.trailing_zeros() as usize / 8;
                        break;
                    }
                    self.at += 8;
                }
                match *self.bytes.get(self.at).ok_or(Stop::More)? {
                    b'+' => self.at += 1,
                    ..b'-' | b'}' | b']' => break,
                    _ => self.at += 1,
                }
            },
        }
        Ok(Text::new(start, self.at))
    }

    #[inline(always)]
    pub fn slice(&mut self) -> Scanned<&'a [u8]> {
        Ok(self.value()?.of(self.bytes))
    }

    /// A member's name and its colon.
    #[inline(always)]
    pub fn key(&mut self) -> Scanned<&'a [u8]> {
        self.expect(b'"')?;
        let key = self.rest_of_string()?;
        self.expect(b':')?;
        Ok(key.of(self.bytes))
    }

    /// Shows an object's members to `member`, which must pass each one's value.
    #[inline(always)]
    pub fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &'a [u8]) -> Scanned<()>,
    ) -> Scanned<()> {
        self.expect(b'{')?;
        while self.peek()? != b'}' {
            let key = self.key()?;
            member(self, key)?;
            match self.peek()? {
                b',' => self.at += 1,
                b'}' => {}
                _ => return Err(Stop::Bad),
            }
        }
        self.at += 1;
        Ok(())
    }
}

/// A string's bytes without their escapes.
#[inline]
pub fn unescape(raw: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', raw).is_none() {
        return raw.into();
    }
    let quoted = format!("\"{}\"", String::from_utf8_lossy(raw));
    serde_json::from_str::<String>(&quoted).map_or(raw.into(), |text| text.into_bytes().into())
}

#[inline(always)]
pub fn whole(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() || digits.len() > 19 {
        return None;
    }
    let (eights, rest) = digits.as_chunks::<8>();
    let mut sum = 0;
    for &eight in eights {
        let word = u64::from_le_bytes(eight) ^ (ONES * u64::from(b'0'));
        if (word | word.wrapping_add(ONES * 6)) & (ONES * 0xf0) != 0 {
            return None;
        }
        // Neighbours are joined three times: to pairs, to fours and to all eight.
        let pairs = (word * 10 + (word >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        sum = sum * 100_000_000 + ((fours * 10_000 + (fours >> 32)) & 0xffff_ffff);
    }
    let add =
        |sum: u64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte - b'0'));
    rest.iter().try_fold(sum, add)
}

/// Microseconds in decimal as the nearest nanosecond. A double could not hold that.
#[inline(always)]
pub fn nanoseconds(text: &[u8]) -> Option<i64> {
    let usual = match text {
        [micro @ .., b'.', _, _, _] => whole(micro).zip(whole(&text[text.len() - 3..])),
        _ => whole(text).zip(Some(0)),
    };
    match usual {
        Some((micro, nano)) => micro.checked_mul(1000)?.checked_add(nano)?.try_into().ok(),
        None => unusual_nanoseconds(text),
    }
}

fn unusual_nanoseconds(text: &[u8]) -> Option<i64> {
    let text = str::from_utf8(text).ok()?;
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = || integer.bytes().chain(fraction.bytes());
    if integer.is_empty() || !digits().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let point = integer.len() as i64 + i64::from(exponent.parse::<i8>().ok()?) + 3;
    let Ok(point) = usize::try_from(point) else { return Some(0) };
    let mut digits = digits().map(|byte| i64::from(byte - b'0')).chain(std::iter::repeat(0));
    let sum = digits
        .by_ref()
        .take(point)
        .try_fold(0_i64, |sum, it| sum.checked_mul(10)?.checked_add(it))?;
    Some(sign * sum.checked_add(i64::from(digits.next() >= Some(5)))?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let text = "[a-z\"\\\\{}\\[\\],é\n]{0,20}";
        let leaf = prop_oneof![any::<f64>().prop_map(Value::from), text.prop_map(Value::from)];
        leaf.prop_recursive(4, 30, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_value_ends_where_it_does_and_no_part_of_it_passes(value in values(), is_pretty: bool) {
            let text = if is_pretty { format!("{value:#},") } else { format!("{value},") };
            let mut scanner = Scanner::new(text.as_bytes());
            let found = scanner.slice().unwrap();
            prop_assert_eq!(scanner.at, text.len() - 1);
            if let Some(string) = value.as_str() {
                prop_assert_eq!(&*unescape(found), string.as_bytes());
            }
            for length in 0..text.len() - 1 {
                prop_assert_eq!(Scanner::new(&text.as_bytes()[..length]).value(), Err(Stop::More));
            }
        }

        #[test]
        fn times_are_exact_however_they_are_spelled(ns in 0..i64::MAX, shift in 0..60) {
            let ns = ns >> shift;
            let plain = format!("{}.{:03}", ns / 1000, ns % 1000);
            for text in [format!("{plain}4"), format!("{ns}e-3"), format!("0.{ns:019}E+16"), plain] {
                prop_assert_eq!(nanoseconds(text.as_bytes()), Some(ns));
                prop_assert_eq!(nanoseconds(format!("-{text}").as_bytes()), Some(-ns));
            }
        }

        #[test]
        fn whole_numbers_are_those_of_the_standard_library(text in "[0-9]{0,10}[/:a é]?[0-9]{0,8}") {
            prop_assert_eq!(whole(text.as_bytes()), text.parse().ok());
        }
    }
}
