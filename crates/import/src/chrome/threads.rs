//! Numbers one file's processes and threads, whose ids may be text, and keeps their names.

use rustc_hash::FxHashMap;

use super::scan::{unescape, whole};
use crate::model::{LaneKind, Model, Roster, label};

/// Ids that are text get numbers from here on, which is above Linux's own.
const FIRST_MADE_UP: u32 = 1 << 22;
/// No more ids than this are told apart, and no more names kept.
const MAX_IDS: usize = 1 << 18;

#[derive(Default)]
pub struct Threads {
    made_up: FxHashMap<String, u32>,
    /// By pid and, for a thread, tid.
    names: FxHashMap<(u32, Option<u32>), String>,
}

impl Threads {
    #[inline]
    pub fn number(&mut self, id: &[u8]) -> u32 {
        match whole(id).and_then(|number| number.try_into().ok()) {
            Some(number) => number,
            None if id.is_empty() => 0,
            None => self.make_up(label(&unescape(id))),
        }
    }

    fn make_up(&mut self, id: String) -> u32 {
        let next = FIRST_MADE_UP + self.made_up.len() as u32;
        match self.made_up.len() < MAX_IDS {
            true => *self.made_up.entry(id).or_insert(next),
            false => self.made_up.get(&id).copied().unwrap_or(next),
        }
    }

    pub fn name(&mut self, pid: u32, tid: Option<u32>, name: &[u8]) {
        if self.names.len() < MAX_IDS {
            self.names.insert((pid, tid), label(&unescape(name)));
        }
    }

    pub fn finish(self, model: &mut Model, roster: &Roster) {
        let texts: FxHashMap<_, _> = self.made_up.iter().map(|(text, id)| (*id, text)).collect();
        let name = |pid, tid: Option<u32>| {
            let own_id = || texts.get(&tid.unwrap_or(pid)).copied();
            self.names.get(&(pid, tid)).or_else(own_id).cloned().unwrap_or_default()
        };
        for process in roster.processes(model) {
            process.name = name(process.pid, None);
        }
        for lane in &mut model.lanes[roster.first_lane.0..] {
            if let (Some(process), LaneKind::Thread(tid)) = (lane.process, lane.kind) {
                lane.name = name(model.processes[process.0].pid, Some(tid));
            }
        }
    }
}
