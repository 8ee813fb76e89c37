//! Finds the file behind an address in the kernel's list of mappings.
//!
//! The loader knows too, but asking it takes a lock that a signal handler's thread, or a forked
//! child's parent, may be holding.

use std::ops::Range;

use rustix::io::Errno;

use crate::system::{self, Text};

#[derive(Debug, PartialEq)]
pub struct Mapping {
    pub range: Range<usize>,
    /// The start of the same file's first page, if that is mapped and readable.
    pub header: Option<usize>,
}

#[derive(Debug, PartialEq)]
struct Line<'a> {
    range: Range<usize>,
    is_readable: bool,
    offset: usize,
    inode: u64,
    path: &'a [u8],
}

/// Parses `start-end perms offset device inode path`, as proc(5) gives it.
fn parse(line: &[u8]) -> Option<Line<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let hex = |text| usize::from_str_radix(text, 16).ok();
    let (start, end) = field()?.split_once('-')?;
    let (permissions, offset, _device, inode) = (field()?, field()?, field()?, field()?);
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    Some(Line {
        range: hex(start)?..hex(end)?,
        is_readable: permissions.starts_with('r'),
        offset: hex(offset)?,
        inode: inode.parse().ok()?,
        path: path.strip_suffix(b" (deleted)").unwrap_or(path),
    })
}

fn search(
    mut read: impl FnMut(&mut [u8]) -> Result<usize, Errno>,
    address: usize,
    path: &mut Text,
) -> Result<Mapping, Errno> {
    let mut buffer = [0; 16 << 10];
    let mut filled = 0;
    // The inode and address of the last file whose first page came by.
    let mut first_page = None;
    loop {
        match read(&mut buffer[filled..])? {
            0 => return Err(Errno::NOENT),
            size => filled += size,
        }
        let whole = buffer[..filled].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        for line in buffer[..whole].split(|&byte| byte == b'\n').filter_map(parse) {
            if line.offset == 0 && line.is_readable && line.inode != 0 {
                first_page = Some((line.inode, line.range.start));
            }
            if line.range.contains(&address) {
                path.set(&[line.path]);
                let header = first_page.filter(|&(inode, _)| inode == line.inode);
                return Ok(Mapping { range: line.range, header: header.map(|(_, start)| start) });
            }
        }
        buffer.copy_within(whole..filled, 0);
        filled -= whole;
    }
}

/// The mapping that holds `address`. Its file's name goes to `path`.
pub fn find(address: usize, path: &mut Text) -> Option<Mapping> {
    let found = system::with_own_descriptors(|| {
        // `self` has no mappings once the main thread has exited.
        let maps = system::open_to_read(c"/proc/thread-self/maps")?;
        search(|buffer| rustix::io::read(&maps, buffer), address, path)
    });
    found.ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MAPS: &[u8] = b"1000-2000 r--p 00000000 fe:00 77       /opt/my app/lib x.so (deleted)\n\
        2000-5000 r-xp 00001000 fe:00 77       /opt/my app/lib x.so (deleted)\n\
        7000-8000 rwxp 00000000 00:00 0 \n";

    fn search_in(mut text: &[u8], step: usize, address: usize) -> Option<(Mapping, Vec<u8>)> {
        let mut path = Text::EMPTY;
        let read = |buffer: &mut [u8]| {
            let size = step.min(text.len()).min(buffer.len());
            buffer[..size].copy_from_slice(&text[..size]);
            text = &text[size..];
            Ok(size)
        };
        search(read, address, &mut path).ok().map(|mapping| (mapping, path.bytes().to_vec()))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_answer_does_not_depend_on_where_reads_end(step in 1..200_usize) {
            let code = Mapping { range: 0x2000..0x5000, header: Some(0x1000) };
            prop_assert_eq!(search_in(MAPS, step, 0x2345), Some((code, b"/opt/my app/lib x.so".to_vec())));
            let generated = Mapping { range: 0x7000..0x8000, header: None };
            prop_assert_eq!(search_in(MAPS, step, 0x7000), Some((generated, Vec::new())));
            prop_assert_eq!(search_in(MAPS, step, 0x6000), None);
        }

        #[test]
        fn nonsense_finds_nothing(text in "[ -~\n]{0,300}") {
            prop_assert_eq!(search_in(text.as_bytes(), 64, usize::MAX), None);
        }
    }
}
