//! Gives the processes, threads and queues of one file their lanes, as it names them.

use rustc_hash::FxHashMap;

use super::{LaneId, LaneKind, Model, Process, ProcessId};
use crate::error::Result;

/// A process's key has its pid in the low half.
pub struct Roster {
    pub first_lane: LaneId,
    first_process: usize,
    processes: FxHashMap<u64, ProcessId>,
    lanes: FxHashMap<(Option<u64>, LaneKind), LaneId>,
}

impl Roster {
    pub fn new(model: &Model) -> Roster {
        Roster {
            first_lane: LaneId(model.lanes.len()),
            first_process: model.processes.len(),
            processes: FxHashMap::default(),
            lanes: FxHashMap::default(),
        }
    }

    /// Only a queue may lack a process.
    #[inline]
    pub fn lane(
        &mut self,
        model: &mut Model,
        process: Option<u64>,
        kind: LaneKind,
    ) -> Result<LaneId> {
        if let Some(&lane) = self.lanes.get(&(process, kind)) {
            return Ok(lane);
        }
        if let Some(key) = process.filter(|key| !self.processes.contains_key(key)) {
            self.processes
                .insert(key, model.process(Process { pid: key as u32, ..Process::default() })?);
        }
        let lane = model.lane(process.map(|key| self.processes[&key]), kind)?;
        self.lanes.insert((process, kind), lane);
        Ok(lane)
    }

    pub fn process<'a>(&self, model: &'a mut Model, key: u64) -> Option<&'a mut Process> {
        Some(&mut model.processes[self.processes.get(&key)?.0])
    }

    pub fn processes<'a>(&self, model: &'a mut Model) -> &'a mut [Process] {
        &mut model.processes[self.first_process..]
    }

    pub fn name_thread(&self, model: &mut Model, process: u64, tid: u32, name: String) {
        if let Some(lane) = self.lanes.get(&(Some(process), LaneKind::Thread(tid))) {
            model.lanes[lane.0].name = name;
        }
    }

    /// Gives every queue a process, and every device the name that its process has for it.
    /// `pid` is for a file that names no process.
    pub fn finish(
        &self,
        model: &mut Model,
        pid: u32,
        device_name: impl Fn(u32, u32) -> Option<String>,
    ) -> Result<()> {
        model.adopt(self.first_lane, Process { pid, ..Process::default() })?;
        for lane in &model.lanes[self.first_lane.0..] {
            if let (Some(owner), LaneKind::Queue { device, .. }) = (lane.process, lane.kind) {
                let owner = &mut model.processes[owner.0];
                owner.devices.extend(device_name(owner.pid, device).map(|name| (device, name)));
            }
        }
        Ok(())
    }
}
