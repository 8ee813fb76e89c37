//! The message matrix.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::layout::CommIndex;
use crate::report::MessageRow;

#[derive(Clone, Copy, Default)]
pub struct Flow {
    /// Of the messages that the filter selects.
    pub count: u64,
    pub bytes: u64,
    /// Of all messages: those sent, less those received.
    pub balance: i64,
}

/// By communicator, and the world ranks of sender and receiver.
#[derive(Default)]
pub struct Traffic(FxHashMap<(CommIndex, u32, u32), Flow>);

impl Traffic {
    pub fn add(&mut self, comm: CommIndex, from: u32, to: u32, flow: Flow) {
        let sum = self.0.entry((comm, from, to)).or_default();
        sum.count += flow.count;
        sum.bytes = sum.bytes.saturating_add(flow.bytes);
        sum.balance += flow.balance;
    }

    /// Each communicator, sender and receiver that had any message.
    pub fn pairs(&self) -> impl Iterator<Item = (CommIndex, u32, u32)> {
        self.0.keys().copied()
    }

    pub fn rows(&self) -> impl Iterator<Item = MessageRow> {
        let mut rows = BTreeMap::new();
        for (&(_, from, to), flow) in self.0.iter().filter(|(_, flow)| flow.count > 0) {
            let row = rows.entry((from, to)).or_insert(MessageRow { from, to, count: 0, bytes: 0 });
            (row.count, row.bytes) = (row.count + flow.count, row.bytes.saturating_add(flow.bytes));
        }
        rows.into_values()
    }

    pub fn unmatched(&self) -> u64 {
        self.0.values().map(|flow| flow.balance.unsigned_abs()).sum()
    }
}
