//! What `/proc` says of processes and of the kernel.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::{fs, io};

use crate::space::Mapped;

pub fn kernel_setting(name: &str) -> Option<i32> {
    fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

/// How far this process's time namespace is ahead of the kernel's own steady clocks.
pub fn time_offset_ns() -> i64 {
    let offsets = fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    match offsets.split_whitespace().collect::<Vec<_>>()[..] {
        ["monotonic", seconds, ns, ..] => {
            seconds.parse().unwrap_or(0_i64).saturating_mul(1_000_000_000) + ns.parse().unwrap_or(0)
        }
        _ => 0,
    }
}

/// The time outside the kernel of this process's children that have ended, and of theirs.
pub fn children_user_ns() -> u64 {
    let line = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let field = line.rsplit(')').next().and_then(|rest| rest.split_whitespace().nth(13));
    let ticks: u64 = field.and_then(|ticks| ticks.parse().ok()).unwrap_or(0);
    ticks * (1_000_000_000 / rustix::param::clock_ticks_per_second())
}

pub fn maps(pid: u32) -> io::Result<Vec<u8>> {
    fs::read(format!("/proc/{pid}/maps"))
}

/// The mappings of code in the text of a process's `maps`.
pub fn code(maps: &[u8]) -> impl Iterator<Item = Mapped<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (range, access, offset, _, inode) = (text()?, text()?, text()?, text()?, text()?);
        let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = range.split_once('-').filter(|_| access.contains('x'))?;
        Some(Mapped {
            start: hexadecimal(start)?,
            end: hexadecimal(end)?,
            offset: hexadecimal(offset)?,
            inode: inode.parse().ok()?,
            path: fields.next().unwrap_or_default().trim_ascii_start(),
        })
    })
}

pub fn executable(pid: u32) -> Vec<u8> {
    let path = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    OsString::from(path).into_vec()
}

pub fn threads(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn thread_file(pid: u32, tid: u32, name: &str) -> io::Result<Vec<u8>> {
    fs::read(format!("/proc/{pid}/task/{tid}/{name}"))
}

pub fn thread_name(pid: u32, tid: u32) -> Vec<u8> {
    thread_file(pid, tid, "comm").unwrap_or_default().trim_ascii_end().into()
}

pub fn children(pid: u32, tid: u32) -> Vec<u32> {
    let list = thread_file(pid, tid, "children").unwrap_or_default();
    String::from_utf8_lossy(&list).split_whitespace().filter_map(|id| id.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn mappings_of_code_are_read_among_any_other_lines(
            numbers: [u64; 4], path in "(/[^\n]{0,20})?", noise in "[^x]{0,60}",
        ) {
            let [start, end, offset, inode] = numbers;
            let line = |access| format!("{start:x}-{end:x} {access} {offset:08x} 08:01 {inode}   {path}");
            let maps = [line("rw-p"), noise, line("r-xp"), String::new()].join("\n");
            let expected = Mapped { start, end, offset, inode, path: path.as_bytes() };
            prop_assert_eq!(Vec::from_iter(code(maps.as_bytes())), [expected]);
        }
    }
}
