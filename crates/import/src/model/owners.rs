//! Finds the process of a queue, where the file names only its device.

use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use super::{LaneId, LaneKind, Model, Process, ProcessId};
use crate::error::Result;

/// So many of a queue's activities are asked. The launches of the first may predate the trace.
const WITNESSES: usize = 64;

impl Model {
    /// Gives each queue from lane `first` on to the process there that launched its work. If
    /// there are no processes, it makes one.
    pub(super) fn adopt(&mut self, first: LaneId, fallback: Process) -> Result<()> {
        let lanes = first.0..self.lanes.len();
        let orphans: Vec<_> =
            lanes.clone().filter(|&at| self.lanes[at].process.is_none()).collect();
        let is_thread = |&at: &usize| matches!(self.lanes[at].kind, LaneKind::Thread(_));
        let threads: Vec<_> = lanes.filter(is_thread).collect();
        let owner_of = |at: &usize| self.lanes[*at].process;
        let usual = threads.first().and_then(owner_of);
        let mut owners = FxHashMap::default();
        if !orphans.is_empty() && threads.iter().any(|at| owner_of(at) != usual) {
            self.spans.sort();
            owners = self.launchers(&orphans, &threads)?;
        }
        let mut usual = orphans.iter().find_map(|at| owners.get(at).copied()).or(usual);
        if usual.is_none() && !orphans.is_empty() {
            usual = Some(self.process(fallback)?);
        }
        for at in orphans {
            self.lanes[at].process = owners.get(&at).copied().or(usual);
        }
        Ok(())
    }

    /// Processes use the same ids, so the launch that is nearest in time counts.
    fn launchers(
        &self,
        queues: &[usize],
        threads: &[usize],
    ) -> Result<FxHashMap<usize, ProcessId>> {
        let mut asked: FxHashMap<u64, Vec<(usize, i64)>> = FxHashMap::default();
        for &queue in queues {
            let mut count = 0;
            self.spans.read(LaneId(queue), |span| {
                count += 1;
                if count <= WITNESSES && span.launch != 0 {
                    let same = asked.entry(span.launch).or_default();
                    same.extend((same.len() < WITNESSES).then_some((queue, span.start)));
                }
                Ok(())
            })?;
        }
        let mut nearest: FxHashMap<usize, (u64, ProcessId)> = FxHashMap::default();
        for &thread in threads {
            let Some(process) = self.lanes[thread].process else { continue };
            self.spans.read(LaneId(thread), |call| {
                let is_launch = self.names[call.name].role == Role::LAUNCH;
                for &(queue, start) in
                    asked.get(&call.launch).filter(|_| is_launch).into_iter().flatten()
                {
                    let distance = start.abs_diff(call.start);
                    let known = nearest.entry(queue).or_insert((distance, process));
                    if distance < known.0 {
                        *known = (distance, process);
                    }
                }
                Ok(())
            })?;
        }
        Ok(nearest.into_iter().map(|(queue, (_, process))| (queue, process)).collect())
    }
}
