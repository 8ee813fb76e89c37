//! The message matrix.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::layout::CommIndex;
use crate::report::MessageRow;

#[derive(Clone, Copy, Default)]
struct Flow {
    /// Of the messages that the filter selects.
    count: u64,
    bytes: u64,
    /// Of all messages: those sent, less those received.
    balance: i64,
}

/// By communicator, and the world ranks of sender and receiver.
#[derive(Default)]
pub struct Traffic(FxHashMap<(CommIndex, u32, u32), Flow>);

impl Traffic {
    /// `bytes` is given if the filter selects the send.
    #[inline]
    pub fn sent(&mut self, comm: CommIndex, from: u32, to: u32, bytes: Option<u64>) {
        let flow = self.0.entry((comm, from, to)).or_default();
        flow.count += u64::from(bytes.is_some());
        flow.bytes = flow.bytes.saturating_add(bytes.unwrap_or(0));
        flow.balance += 1;
    }

    pub fn cancelled(&mut self, comm: CommIndex, from: u32, to: u32, bytes: u64) {
        let flow = self.0.entry((comm, from, to)).or_default();
        (flow.count, flow.bytes) = (flow.count.saturating_sub(1), flow.bytes.saturating_sub(bytes));
        flow.balance -= 1;
    }

    #[inline]
    pub fn received(&mut self, comm: CommIndex, from: u32, to: u32) {
        self.0.entry((comm, from, to)).or_default().balance -= 1;
    }

    pub fn merge(&mut self, other: Traffic) {
        for (pair, flow) in other.0 {
            let sum = self.0.entry(pair).or_default();
            sum.count += flow.count;
            sum.bytes = sum.bytes.saturating_add(flow.bytes);
            sum.balance += flow.balance;
        }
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
