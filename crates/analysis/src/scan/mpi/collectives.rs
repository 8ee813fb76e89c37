//! Numbers a rank's collective calls on each communicator.

use hetscope_trace::event::Call;
use hetscope_trace::role::{NOBODY, Role};

use super::{Operation, Rank};
use crate::graph::{Channel, Link, Part};
use crate::layout::CommIndex;
use crate::scan::chains::Chain;
use crate::stuck::NO_PROCESS;

#[derive(Clone, Copy)]
pub(super) struct Collective {
    pub role: Role,
    pub comm: u64,
    pub root: i64,
    pub skipped: u32,
}

impl Rank<'_> {
    pub(super) fn collective_of(&self, role: Role, call: &Call) -> Collective {
        let (comm, root, skipped) = match role {
            Role::MPI_INIT | Role::MPI_FINALIZE => (self.world, 0, call.argument(1)),
            _ => (call.argument(0), call.argument(1) as i64, call.argument(5)),
        };
        Collective { role, comm, root, skipped: skipped as u32 }
    }

    /// Adds it to the track's current step. `handle` is 0 for a blocking call.
    pub(super) fn start_collective(
        &mut self,
        chain: &mut Chain,
        collective: Collective,
        handle: u64,
    ) {
        let Some((comm, nth, seat, part)) = self.next_collective(collective) else { return };
        let request = match handle {
            0 => 0,
            _ => self
                .requests
                .add(handle, self.current.start, |_| Operation::Collective { comm, nth }),
        };
        if collective.skipped > 0 {
            chain.steps.link(Link::Skip { seat, count: collective.skipped });
        }
        chain.steps.link(Link::Collective { comm, seat, part, request });
    }

    /// Counts a collective call, whether or not it returned.
    pub(super) fn next_collective(
        &mut self,
        collective: Collective,
    ) -> Option<(CommIndex, u32, Channel, Part)> {
        let Collective { role, comm, root, skipped } = collective;
        let comm = self.comms.get_mut(&comm)?;
        let is_root = if comm.is_bridge {
            root == NOBODY
        } else {
            comm.peers.world_rank(root) == Some(self.rank)
        };
        let part = match role {
            Role::MPI_INIT => Part::Starts,
            Role::ONE_TO_ALL | Role::ALL_TO_ONE if is_root == (role == Role::ONE_TO_ALL) => {
                Part::Gives
            }
            Role::ONE_TO_ALL | Role::ALL_TO_ONE => Part::Takes,
            Role::PREFIX => {
                let search =
                    || comm.peers.members().take(1 << 24).position(|it| it == Some(self.rank));
                Part::Prefix(*comm.own_position.get_or_insert_with(|| search().unwrap_or(0) as u32))
            }
            _ => Part::Both,
        };
        comm.collectives = comm.collectives.wrapping_add(skipped).wrapping_add(1);
        let number = || self.context.channels.number(comm.index, [self.process, NO_PROCESS]);
        Some((comm.index, comm.collectives, *comm.seat.get_or_insert_with(number), part))
    }
}
