//! Decides which of NCCL's collectives can be matched across ranks.
//!
//! The analysis pairs a communicator's collectives by their order. A wrong pair would invent a
//! wait, so a group whose ranks disagree is not matched at all.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hetscope_trace::definition::RankRun;

use super::{Omissions, ProcessId};

/// Beyond these, no more are matched.
const MAX_COLLECTIVES: usize = 1 << 21;
pub const MAX_GROUPS: usize = 1 << 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    AllReduce,
    AllGather,
    ReduceScatter,
    AllToAll,
}

impl Operation {
    /// None, unless every member waits for all. It takes PyTorch's names and those of kernels.
    pub fn named(name: &str) -> Option<Operation> {
        let letters = name.chars().take(200).filter(char::is_ascii_alphabetic);
        let name: String = letters.map(|letter| letter.to_ascii_lowercase()).collect();
        let known = [
            ("allreduce", Operation::AllReduce),
            ("barrier", Operation::AllReduce),
            ("allgather", Operation::AllGather),
            ("reducescatter", Operation::ReduceScatter),
            ("alltoall", Operation::AllToAll),
        ];
        // With uneven parts, two members may exchange nothing.
        let found = known.into_iter().find(|(part, _)| name.contains(part));
        found.filter(|_| !name.contains("alltoallv")).map(|(_, operation)| operation)
    }
}

#[derive(Clone, Copy)]
pub struct Collective {
    pub start: i64,
    pub end: i64,
    pub operation: Operation,
    /// 0 where members may differ in it.
    pub elements: u64,
    /// Its number in the group, where the file has it.
    pub serial: Option<u64>,
}

/// One rank's view of a group.
#[derive(Default)]
pub struct Seat {
    pub process: Option<ProcessId>,
    pub name: String,
    /// Empty if they are unknown.
    pub ranks: Vec<RankRun>,
    collectives: Vec<Collective>,
}

/// A seat whose collectives are matched.
pub struct Matched {
    pub key: u64,
    /// The starts of those that all ranks have.
    pub starts: RangeInclusive<i64>,
}

#[derive(Default)]
pub struct Collectives {
    /// A span's `group` is an index here, plus 1.
    pub seats: Vec<Seat>,
    count: usize,
}

impl Collectives {
    pub fn seat(&mut self, name: String, ranks: Vec<RankRun>) -> u32 {
        self.seats.push(Seat { name, ranks, ..Seat::default() });
        self.seats.len() as u32
    }

    pub fn add(&mut self, group: u32, collective: Collective) {
        self.count += 1;
        if self.count <= MAX_COLLECTIVES {
            self.seats[group as usize - 1].collectives.push(collective);
        }
    }

    /// By `group`. `about` gives a process's job and epoch, if it is a rank.
    pub fn settle(
        &mut self,
        about: impl Fn(ProcessId) -> Option<(u64, i64)>,
        omissions: &mut Omissions,
    ) -> BTreeMap<u32, Matched> {
        let mut matched = BTreeMap::new();
        if self.count > MAX_COLLECTIVES {
            omissions.say(format!("over {MAX_COLLECTIVES} collectives are too many to match"));
            return matched;
        }
        self.seats.iter_mut().for_each(|seat| seat.collectives.sort_by_key(|it| it.start));
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (seat, group) in self.seats.iter().zip(1..).filter(|(seat, _)| !seat.ranks.is_empty()) {
            if let Some((job, epoch)) = seat.process.and_then(&about) {
                let member = Member { group, epoch, collectives: &seat.collectives };
                let ranks =
                    Vec::from_iter(seat.ranks.iter().map(|it| (it.first, it.stride, it.count)));
                groups.entry((job, &seat.name, ranks)).or_default().push(member);
            }
        }
        for (((_, name, _), mut members), key) in groups.into_iter().zip(1..) {
            if members.len() < 2 {
                continue;
            }
            let Some(count) = align(&mut members) else {
                omissions.say(format!(
                    "the ranks' files differ in the collectives of process group `{name}`, so \
                     waits in those are not attributed"
                ));
                continue;
            };
            for Member { group, collectives, .. } in members {
                let starts = collectives[0].start..=collectives[count - 1].start;
                matched.insert(group, Matched { key, starts });
            }
        }
        matched
    }
}

struct Member<'a> {
    group: u32,
    epoch: i64,
    collectives: &'a [Collective],
}

/// Drops the first collectives that only some members have, and gives the count that all have.
fn align(members: &mut [Member]) -> Option<usize> {
    let serials = members.iter().map(|it| it.collectives.first()?.serial);
    let first_serial = serials.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
    for member in members.iter_mut().filter(|_| first_serial.is_some()) {
        let early = member.collectives.iter().take_while(|it| it.serial < first_serial).count();
        member.collectives = &member.collectives[early..];
    }
    let count = members.iter().map(|it| it.collectives.len()).min().filter(|&count| count > 0)?;
    let what = |it: &Collective| (it.operation, it.elements, it.serial);
    let agree = |at: usize| {
        members.iter().all(|it| what(&it.collectives[at]) == what(&members[0].collectives[at]))
    };
    // Training repeats itself, so lists of unequal length agree at many offsets.
    let is_sure = first_serial.is_some() || members.iter().all(|it| it.collectives.len() == count);
    let meet = |at: usize| {
        let start = members.iter().map(|it| it.epoch.saturating_add(it.collectives[at].start));
        let end = members.iter().map(|it| it.epoch.saturating_add(it.collectives[at].end));
        start.max() <= end.min()
    };
    (0..count).all(|at| agree(at) && (is_sure || meet(at))).then_some(count)
}
