//! Tells rocprofv3's tables apart by their headers.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Agents,
    Calls,
    Kernels,
    Copies,
    /// It has a row for each kernel and counter.
    Counters,
    /// Sums of the other tables.
    Statistics,
    /// Such as allocations and scratch memory.
    Other,
}

pub type Header = hetscope_sheet::Header<Kind>;

fn kind(columns: &[String]) -> Option<Kind> {
    let has = |names: &[&str]| names.iter().all(|name| columns.iter().any(|it| it == name));
    let is_timed = has(&["starttimestamp", "endtimestamp"]);
    Some(match is_timed {
        _ if has(&["kernelname", "countername", "dispatchid"]) => Kind::Counters,
        true if has(&["kernelname"]) => Kind::Kernels,
        true if has(&["domain", "function"]) => Kind::Calls,
        true if has(&["direction"]) => Kind::Copies,
        true if has(&["kind", "operation"]) => Kind::Other,
        false if has(&["nodeid", "agenttype"]) => Kind::Agents,
        false if has(&["name", "calls", "totaldurationns"]) => Kind::Statistics,
        _ => return None,
    })
}

pub fn header(head: &[u8]) -> Option<Header> {
    Header::find(head, kind)
}
