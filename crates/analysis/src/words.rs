//! Numbers, places and lists as sentences have them.

use crate::report::{DeviceRow, Location, Queue, Who};
use crate::sites::bare_name;

/// Three significant digits, in the unit that `units` give for each power of 1,000.
fn scaled(value: u64, units: &[&str]) -> String {
    let (mut value, mut unit) = (value as f64, 0);
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

pub fn duration(ns: u64) -> String {
    scaled(ns, &["ns", "µs", "ms", "s"])
}

pub fn bytes(count: u64) -> String {
    scaled(count, &["B", "kB", "MB", "GB", "TB", "PB"])
}

/// Three significant digits, such as `0.0123`, `45.6` or `7.89 M`.
pub fn amount(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        99_999.5.. if value > 0.0 => scaled(value as u64, &["", "k", "M", "G", "T", "P"]),
        size => {
            format!("{value:.*}", (2.0 - (size * 1.0005).log10().floor()).clamp(0.0, 6.0) as usize)
        }
    }
}

pub fn percent(part: u64, whole: u64) -> String {
    let percent = 100.0 * part as f64 / whole.max(1) as f64;
    format!("{percent:.*}%", usize::from(percent < 9.95))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A site without the folders of its file.
pub fn site(location: &Location) -> String {
    match (&location.file, location.line, &location.site) {
        (Some(file), Some(line), _) => format!("{}:{line}", file_name(file)),
        (.., site) => site.clone().unwrap_or_else(|| "(unknown)".into()),
    }
}

/// Such as `rank 3` or `ranks 0-2, 5`. A long list is cut.
pub fn ranges(noun: &str, ranges: &[[u32; 2]]) -> String {
    const SHOWN: usize = 4;
    let range = |&[first, last]: &[u32; 2]| {
        if first == last { first.to_string() } else { format!("{first}-{last}") }
    };
    let list = ranges.iter().take(SHOWN).map(range).collect::<Vec<_>>().join(", ");
    match ranges {
        [[first, last]] if first == last => format!("{noun} {list}"),
        _ => match ranges.iter().skip(SHOWN).map(|[first, last]| u64::from(last - first) + 1).sum()
        {
            0_u64 => format!("{noun}s {list}"),
            more => format!("{noun}s {list} and {more} more"),
        },
    }
}

pub fn numbers(noun: &str, numbers: impl IntoIterator<Item = u32>) -> String {
    let mut runs: Vec<[u32; 2]> = Vec::new();
    for number in std::collections::BTreeSet::from_iter(numbers) {
        match runs.last_mut() {
            Some([_, last]) if *last + 1 == number => *last = number,
            _ => runs.push([number, number]),
        }
    }
    ranges(noun, &runs)
}

/// A rank's main thread goes by its rank.
pub fn who(who: Who) -> String {
    if let Some(Queue { device, queue }) = who.queue {
        return match who.rank {
            Some(rank) => format!("rank {rank}'s queue {queue}"),
            None => format!("queue {queue} of device {device}"),
        };
    }
    match who.rank {
        Some(rank) if who.thread == who.pid => format!("rank {rank}"),
        Some(rank) => format!("rank {rank}'s thread {}", who.thread),
        None => format!("thread {}", who.thread),
    }
}

pub fn device(row: &DeviceRow) -> String {
    let own = format!(
        "{} {}",
        if row.is_cpu {
            "device"
        } else if row.simulated {
            "simulated GPU"
        } else {
            "GPU"
        },
        row.device
    );
    row.rank.map_or(own.clone(), |rank| format!("rank {rank}'s {own}"))
}

/// Such as `16×16`.
pub fn shape(sizes: [u64; 3]) -> String {
    let used = sizes.iter().rposition(|&size| size > 1).unwrap_or(0);
    Vec::from_iter(sizes[..=used].iter().map(u64::to_string)).join("×")
}

/// A kernel's name without its result, parameters and template arguments.
pub fn kernel(name: &str) -> String {
    // Ranges and transfers have spaces in their names, and no parameters.
    let name =
        Some(bare_name(name)).filter(|it| name.ends_with(')') && !it.is_empty()).unwrap_or(name);
    let (mut short, mut depth) = (String::new(), 0_u32);
    for letter in name.chars() {
        match (letter, depth) {
            ('<', 0) => short += "<…>",
            (_, 0) => short.push(letter),
            _ => {}
        }
        depth = (depth + u32::from(letter == '<')).saturating_sub((letter == '>').into());
    }
    if depth == 0 && short.len() <= name.len() { short } else { name.into() }
}

pub fn group(members: &[Who]) -> String {
    let ranks: Option<std::collections::BTreeSet<u32>> =
        members.iter().map(|who| who.rank).collect();
    match (members, ranks) {
        (&[only], _) => who(only),
        (_, Some(ranks)) if ranks.len() == members.len() => numbers("rank", ranks),
        (_, Some(ranks)) => format!("{} threads of {}", members.len(), numbers("rank", ranks)),
        (_, None) => numbers("thread", members.iter().map(|who| who.thread)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_three_digits() {
        let cases = [
            (7, "7 ns"),
            (999, "999 ns"),
            (1000, "1.00 µs"),
            (999_600, "1.00 ms"),
            (12_345_678, "12.3 ms"),
        ];
        for (ns, text) in cases.into_iter().chain([(7_200_000_000_000, "7200 s")]) {
            assert_eq!(duration(ns), text);
        }
    }

    #[test]
    fn amounts_have_three_digits() {
        let values = [0.0, 0.012_34, 0.9999, -5.55, 45.67, 4321.0, 7_890_000.0];
        assert_eq!(values.map(amount), ["0", "0.0123", "1.00", "-5.55", "45.7", "4321", "7.89 M"]);
    }

    #[test]
    fn kernels_go_by_their_bare_names() {
        for (name, short) in [
            ("void at::gemm<float, Op<2> >(float*, int)", "at::gemm<…>"),
            ("scale<2>(int)", "scale<2>"),
            ("copy to host", "copy to host"),
            ("a < b", "a < b"),
            ("(own code)", "(own code)"),
        ] {
            assert_eq!(kernel(name), short);
        }
    }

    #[test]
    fn lists_fold_into_ranges() {
        assert_eq!(numbers("rank", [3]), "rank 3");
        assert_eq!(numbers("rank", [5, 1, 0, 2, 2]), "ranks 0-2, 5");
        assert_eq!(numbers("rank", (0..20).map(|n| 2 * n)), "ranks 0, 2, 4, 6 and 16 more");
    }
}
