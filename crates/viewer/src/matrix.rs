//! Who sent how much to whom, in a grid that fits a screen.

use std::cmp::Reverse;

use hetscope_analysis::report::MessageRow;
use serde::Serialize;

const MAX_SIDE: u32 = 128;
const MAX_PAIRS: usize = 200;

#[derive(Serialize)]
pub struct Matrix {
    ranks: u32,
    /// A cell sums this many senders by this many receivers.
    ranks_per_cell: u32,
    side: u32,
    /// By sender, then receiver.
    counts: Vec<u64>,
    bytes: Vec<u64>,
    /// Those with the most bytes.
    pairs: Vec<MessageRow>,
}

pub fn of(messages: &[MessageRow]) -> Matrix {
    let ranks =
        messages.iter().map(|row| row.from.max(row.to).saturating_add(1)).max().unwrap_or(0);
    let ranks_per_cell = ranks.div_ceil(MAX_SIDE).max(1);
    let side = ranks.div_ceil(ranks_per_cell);
    let [mut counts, mut bytes] = [(); 2].map(|()| vec![0_u64; (side * side) as usize]);
    for row in messages {
        let [from, to] = [row.from, row.to].map(|rank| (rank / ranks_per_cell).min(side - 1));
        let cell = (from * side + to) as usize;
        counts[cell] = counts[cell].saturating_add(row.count);
        bytes[cell] = bytes[cell].saturating_add(row.bytes);
    }
    let mut pairs = messages.to_vec();
    pairs.sort_by_key(|row| Reverse((row.bytes, row.count)));
    pairs.truncate(MAX_PAIRS);
    Matrix { ranks, ranks_per_cell, side, counts, bytes, pairs }
}
