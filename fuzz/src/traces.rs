//! Traces, which go through the analysis and the tables too.

use std::path::Path;

use hetscope_analysis::Filter;
use hetscope_analysis::sites::Sites;
use hetscope_tables::{Selection, TABLES, Tables};
use hetscope_trace::chunk::{ChunkHeader, Preamble};
use hetscope_trace::read::Trace;
use zerocopy::{FromBytes, IntoBytes};

/// With right check sums, or no change to a chunk would get past them.
pub fn sealed(bytes: &[u8]) -> Vec<u8> {
    let (mut out, mut rest) = (
        Preamble::current().as_bytes().to_vec(),
        bytes.get(size_of::<Preamble>()..).unwrap_or_default(),
    );
    while let Ok((header, after)) = ChunkHeader::read_from_prefix(rest)
        && let Some((payload, next)) = after.split_at_checked(header.payload_bytes as usize)
    {
        out.extend([ChunkHeader::new(header.contents, payload).as_bytes(), payload].concat());
        rest = next;
    }
    [&out, rest].concat()
}

pub fn read(folder: &Path) -> bool {
    let Ok(mut trace) = Trace::open(folder) else { return false };
    hetscope_analysis::analyse(&mut trace, &Filter::default(), &());
    let sites = Sites::name(&mut trace);
    let tables = Tables::new(trace, sites);
    for table in TABLES {
        let _ = tables.scan(&Selection::new(table), &mut |row| {
            table.columns.iter().for_each(|it| drop((it.get)(&tables, row)))
        });
    }
    true
}

pub fn import(path: &Path) -> bool {
    // A folder that cannot be made, so that nothing is kept.
    let cache = hetscope_import::Cache::at("/dev/null/none".as_ref());
    hetscope_import::open(path, &cache, &()).is_ok_and(|opened| read(&opened.folder))
}
