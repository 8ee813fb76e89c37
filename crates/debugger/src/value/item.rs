//! Which work-item a lane is.

use std::fmt;

use hetscope_dbgapi::{Process, WaveId};
use hetscope_kfd::queue::Dispatch;

#[derive(Clone, Copy)]
pub struct Item {
    /// Within its group.
    pub thread: [u32; 3],
    pub block: [u32; 3],
    pub packet: Dispatch,
}

impl Item {
    /// The last wave of a group may have lanes that are none.
    pub fn of(gpu: &Process, wave: WaveId, lane: u32) -> Option<Item> {
        let wave = gpu.wave(wave).ok()?;
        let group = gpu.workgroup(wave.workgroup).ok()?;
        let (block, packet) = (group.place?, gpu.dispatch(group.dispatch?).ok()?.packet);
        let [wide, high, deep] = [0, 1, 2].map(|axis| {
            let size = u32::from(packet.group[axis]);
            size.min(packet.grid[axis].saturating_sub(block[axis].saturating_mul(size))).max(1)
        });
        let number = wave.number? * wave.lanes() + lane;
        let thread = [number % wide, number / wide % high, number / wide / high];
        (thread[2] < deep).then_some(Item { thread, block, packet })
    }

    pub fn global(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| {
            self.block[axis]
                .wrapping_mul(self.packet.group[axis].into())
                .wrapping_add(self.thread[axis])
        })
    }

    /// With no more numbers than the launch has dimensions.
    pub fn text(&self, id: [u32; 3]) -> String {
        match self.packet.grid {
            [_, ..=1, ..=1] => id[0].to_string(),
            [_, _, ..=1] => format!("({},{})", id[0], id[1]),
            _ => format!("({},{},{})", id[0], id[1], id[2]),
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "work-item {}, thread {} of block {}",
            self.text(self.global()),
            self.text(self.thread),
            self.text(self.block)
        )
    }
}
