//! Finds the process group of each of NCCL's kernels.

use hetscope_trace::definition::RankRun;
use rustc_hash::FxHashMap;

use super::event::Event;
use super::header::Header;
use super::scan::whole;
use crate::model::collectives::{Collective, MAX_GROUPS, Operation};
use crate::model::{LaneId, Model, Span, label};

struct Known {
    group: u32,
    lane: LaneId,
    size: Option<u64>,
}

/// One file's, by name. Kernels that name none share the empty name.
#[derive(Default)]
pub struct Groups(FxHashMap<Vec<u8>, Known>);

impl Groups {
    /// Returns the span's `group`.
    pub fn add(
        &mut self,
        model: &mut Model,
        lane: LaneId,
        span: &Span,
        event: &Event,
        bytes: &[u8],
    ) -> u32 {
        let arguments = event.arguments(bytes);
        let get = |key: &str| arguments.iter().find(|it| it.0 == key.as_bytes()).map(|it| it.1);
        let operation = match get("Collective name") {
            Some(name) => Operation::named(&label(name)),
            None => Operation::named(&model.names[span.name].text),
        };
        let name = get("Process Group Name").unwrap_or_default();
        let is_full = self.0.len() >= MAX_GROUPS && !self.0.contains_key(name);
        let Some(operation) = operation.filter(|_| !is_full && name.len() < 256) else { return 0 };
        let known = self.0.entry(name.into()).or_insert_with(|| {
            // A long list is cut short with dots, and is then no JSON.
            let ranks = get("Process Group Ranks").and_then(|it| serde_json::from_slice(it).ok());
            let ranks: Vec<_> = ranks.unwrap_or_default();
            let group = model.collectives.seat(label(name), RankRun::compress(&ranks));
            Known { group, lane, size: get("Group size").and_then(whole) }
        });
        let elements = get("In msg nelems").filter(|_| operation == Operation::AllReduce);
        let (elements, serial) =
            (elements.and_then(whole).unwrap_or(0), get("Seq").and_then(whole));
        let collective =
            Collective { start: span.start, end: span.end, operation, elements, serial };
        model.collectives.add(known.group, collective);
        known.group
    }

    /// Once the queues have their processes.
    pub fn finish(self, model: &mut Model, header: &Header) {
        let Some((_, world)) = header.rank else { return };
        for Known { group, lane, size } in self.0.into_values() {
            let seat = &mut model.collectives.seats[group as usize - 1];
            seat.process = model.lanes[lane.0].process;
            let listed = header.groups.get(&seat.name);
            let is_world = match size {
                Some(size) => size == u64::from(world),
                None => listed.map_or(header.group_count == Some(1), Vec::is_empty),
            };
            if is_world && world > 1 {
                seat.ranks = vec![RankRun { first: 0, stride: 1, count: world }];
            } else if let Some(listed) = listed.filter(|listed| !listed.is_empty()) {
                seat.ranks = RankRun::compress(listed);
            }
        }
    }
}
