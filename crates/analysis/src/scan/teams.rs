//! Turns teams of threads into steps: a fork that each member follows, and a barrier at the end.
//!
//! No runtime tells of a worker's wait at that barrier, so it lasts from the end of its share, and
//! of any tasks after that, to the team's end.

use hetscope_trace::event::{Call, Outcome};
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use super::chains::Chain;
use crate::graph::{Link, Reason};
use crate::layout::TrackIndex;
use crate::sites::SiteIndex;
use crate::spool::Spool;

/// Keeps teams' barriers apart from those that have an address.
const TEAM_BARRIER: u64 = 1 << 63;

struct Team {
    id: u64,
    barrier: u64,
    master: usize,
    site: SiteIndex,
    start: u64,
    /// The tracks whose shares have ended, with those shares' sites.
    done: Vec<(usize, SiteIndex)>,
}

#[derive(Default)]
struct Member {
    /// For each of its open shares, the team's barrier if the team is known.
    barriers: Vec<Option<u64>>,
    /// When it was done with its last share and the tasks since.
    ready: u64,
    birth: Option<(usize, u64)>,
}

pub struct Teams<'a> {
    spool: &'a Spool,
    first_track: TrackIndex,
    /// Those at work, by their starts.
    open: Vec<Team>,
    count: u64,
    members: FxHashMap<usize, Member>,
}

impl<'a> Teams<'a> {
    pub fn new(spool: &'a Spool, first_track: TrackIndex) -> Teams<'a> {
        Teams { spool, first_track, open: Vec::new(), count: 0, members: FxHashMap::default() }
    }

    fn team(&mut self, call: &Call) -> Option<&mut Team> {
        self.open.iter_mut().rfind(|team| team.id == call.argument(0))
    }

    pub fn begin(
        &mut self,
        chain: &mut Chain,
        track: usize,
        site: SiteIndex,
        role: Role,
        call: &Call,
    ) {
        match role {
            Role::FORK => {
                self.count += 1;
                let (id, barrier) = (call.argument(0), TEAM_BARRIER | self.count);
                self.open.push(Team {
                    id,
                    barrier,
                    master: track,
                    site,
                    start: call.start,
                    done: Vec::new(),
                });
                chain.begin(self.spool, site, call.start, call.start).link(Link::Fork);
            }
            Role::SHARE => {
                let team =
                    self.team(call).map(|team| (team.barrier, team.master, team.site, team.start));
                let member = self.members.entry(track).or_default();
                member.barriers.push(team.map(|(barrier, ..)| barrier));
                let Some((_, master, fork, time)) = team.filter(|team| team.1 != track) else {
                    return;
                };
                // A worker has been idle since its last step.
                let idle = if chain.steps.number() == 0 { time } else { 0 };
                member.birth.get_or_insert((master, time));
                let steps = chain.begin(self.spool, fork, idle, call.start);
                steps.link(Link::Fork);
                steps.link(Link::After {
                    track: self.first_track + master as TrackIndex,
                    time,
                    reason: Reason::Order,
                });
            }
            _ => {}
        }
    }

    /// For a container that has begun.
    pub fn end(
        &mut self,
        chains: &mut [Chain],
        track: usize,
        site: SiteIndex,
        role: Role,
        call: &Call,
    ) {
        match role {
            Role::SHARE => {
                let member = self.members.entry(track).or_default();
                let barrier = member.barriers.pop().flatten();
                member.ready = call.end;
                let team = self.open.iter_mut().rfind(|team| Some(team.barrier) == barrier);
                team.into_iter().for_each(|team| team.done.push((track, site)));
            }
            Role::TASK => {
                let member =
                    self.members.get_mut(&track).filter(|member| member.ready <= call.start);
                member.into_iter().for_each(|member| member.ready += call.self_ns);
            }
            Role::FORK => {
                let Some(index) = self.open.iter().rposition(|team| team.master == track) else {
                    return;
                };
                let Team { barrier, done, .. } = self.open.remove(index);
                for (member, site) in done.into_iter().filter(|_| call.outcome == Outcome::Returned)
                {
                    let ready =
                        self.members.get(&member).map_or(call.end, |it| it.ready.min(call.end));
                    chains[member]
                        .begin(self.spool, site, ready, call.end)
                        .link(Link::Barrier { object: barrier });
                }
            }
            _ => {}
        }
    }

    /// Returns whether it is a step. The tasks that it has run count as work before it.
    pub fn barrier(&self, chain: &mut Chain, track: usize, site: SiteIndex, call: &Call) -> bool {
        let object = self.members.get(&track).and_then(|member| *member.barriers.last()?);
        let begin = |object| {
            chain
                .begin(self.spool, site, call.end - call.self_ns, call.end)
                .link(Link::Barrier { object })
        };
        object.map(begin).is_some()
    }

    /// The track whose first team this one joined, and when that began.
    pub fn birth(&self, track: usize) -> Option<(TrackIndex, u64)> {
        let (master, time) = self.members.get(&track)?.birth?;
        Some((self.first_track + master as TrackIndex, time))
    }
}
