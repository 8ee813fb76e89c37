//! Lanes that take a source from other lanes.

use crate::ops::Decoded;
use crate::wave::{LANES, Row, lanes};

pub struct Route {
    /// `None` where there is no such lane.
    from: [Option<u8>; LANES],
    /// The lanes that the masks of rows and banks let write.
    allowed: u64,
    /// A lane with no source reads 0. Otherwise it does not write.
    reads_zero: bool,
    /// Lanes that are off count as sources too.
    reads_all: bool,
}

/// The lane that `lane` reads by a control of 9 bits. A row has 16 lanes.
fn controlled(control: usize, lane: usize) -> Option<Option<usize>> {
    let (row, column, count) = (lane & !15, lane & 15, control & 15);
    Some(match control {
        0x000..=0x0ff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (column + count < 16).then_some(lane + count),
        0x111..=0x11f => column.checked_sub(count).map(|it| row + it),
        0x121..=0x12f => Some(row + (column + 16 - count) % 16),
        0x130 => (lane + 1 < LANES).then_some(lane + 1),
        0x134 => Some((lane + 1) % LANES),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + LANES - 1) % LANES),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row + count),
        0x160..=0x16f => Some(lane ^ count),
        _ => return None,
    })
}

impl Route {
    pub fn new(from: impl Fn(usize) -> usize, reads_zero: bool, reads_all: bool) -> Route {
        Route {
            from: std::array::from_fn(|lane| Some(from(lane) as u8)),
            allowed: u64::MAX,
            reads_zero,
            reads_all,
        }
    }

    pub fn of(it: &Decoded) -> Option<Route> {
        let reads_all = it.says("fi:1");
        if let Some(selects) = it.instruction.field("dpp8") {
            return Some(Route::new(
                |lane| lane & !7 | selects as usize >> (3 * (lane & 7)) & 7,
                true,
                reads_all,
            ));
        }
        let mut route = Route {
            from: [None; LANES],
            allowed: 0,
            reads_zero: it.field("bound_ctrl") != 0,
            reads_all,
        };
        let [control, rows, banks] =
            ["dpp_ctrl", "row_mask", "bank_mask"].map(|name| it.field(name) as usize);
        for lane in 0..LANES {
            route.from[lane] = controlled(control, lane)?.map(|it| it as u8);
            route.allowed |= ((rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) as u64) << lane;
        }
        Some(route)
    }

    #[inline(always)]
    fn source(&self, lane: usize, exec: u64) -> Option<usize> {
        self.from[lane]
            .map(|it| usize::from(it) % LANES)
            .filter(|from| self.reads_all || exec >> from & 1 == 1)
    }

    /// The lanes that write.
    pub fn enabled(&self, exec: u64) -> u64 {
        let lacking = lanes(if self.reads_zero { 0 } else { exec })
            .filter(|&lane| self.source(lane, exec).is_none());
        lacking.fold(exec & self.allowed, |mask, lane| mask & !(1 << lane))
    }

    pub fn apply(&self, row: &Row, exec: u64) -> Row {
        Row(std::array::from_fn(|lane| self.source(lane, exec).map_or(0, |from| row[from])))
    }
}
