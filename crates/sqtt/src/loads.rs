//! What register writes say: where code objects lie, and where the next waves start.

use std::collections::BTreeMap;

pub const PROGRAM: u64 = 0xc;
pub const USERDATA_2: u64 = 0xc342;
/// The simulator's streams start with this word.
pub const SIMULATED: u32 = u32::from_le_bytes(*b"\0SIM");

/// An instruction's place, by its address in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    pub object: u64,
    pub address: u64,
}

/// The size and id of each object, by its start.
#[derive(Default)]
struct Map(BTreeMap<u64, (u64, u64)>);

impl Map {
    fn find(&self, address: u64) -> Option<Spot> {
        let (start, &(size, object)) = self.0.range(..=address).next_back()?;
        Some(Spot { object, address: address - start }).filter(|it| it.address < size)
    }

    /// It replaces what it overlaps.
    fn load(&mut self, start: u64, size: u64, id: u64) {
        while let Some((&other, (other_size, _))) =
            self.0.range(..start.saturating_add(size)).next_back()
            && other.saturating_add(*other_size) > start
        {
            self.0.remove(&other);
        }
        self.0.insert(start, (size, id));
    }
}

/// Each of the eight pipes that dispatch has registers of its own.
#[derive(Clone, Copy, Default)]
struct Pipe {
    program: [u32; 2],
    /// By the subjects of markers.
    words: [u32; 7],
}

#[derive(Default)]
pub struct Loads {
    pipes: [Pipe; 8],
    is_announced: bool,
    pub is_simulated: bool,
    /// Of the marker's next word.
    subject: Option<usize>,
    now: Map,
    starts: BTreeMap<u64, u64>,
    /// Those that were there before the trace, whose markers may follow their first waves.
    before: Map,
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl Loads {
    pub fn set_compute_register(&mut self, pipe: usize, register: u64, value: u32) {
        if let Some(half) =
            self.pipes[pipe].program.get_mut(register.wrapping_sub(PROGRAM) as usize)
        {
            *half = value;
        }
    }

    /// Markers are pairs of writes to one register: a subject, and then a word about it.
    pub fn set_register(&mut self, pipe: usize, register: u64, value: u32) {
        const CODE_OBJECT: u32 = 4;
        if register != USERDATA_2 {
            return;
        }
        match self.subject.take() {
            Some(0) => self.finish_marker(pipe, value),
            Some(subject) => self.pipes[pipe].words[subject] = value,
            None if value == SIMULATED && !self.is_announced => self.is_simulated = true,
            None if value.to_le_bytes() == *b"\0ROC" => self.is_announced = true,
            None if self.is_announced && value as u8 == CODE_OBJECT as u8 && value >> 8 < 7 => {
                self.subject = Some(value as usize >> 8);
            }
            None => {}
        }
    }

    fn finish_marker(&mut self, pipe: usize, last: u32) {
        let [_, size, start, start_high, size_high, id, id_high] = self.pipes[pipe].words;
        let (start, size) = (join(start, start_high), join(size, size_high));
        let id = if last >> 2 == 0 { join(id, id_high) } else { u64::from(last >> 2) };
        let (is_unloaded, is_from_start) = (last & 1 != 0, last & 2 != 0);
        if is_unloaded {
            let start = self.starts.remove(&id);
            if let Some(start) = start.filter(|it| self.now.0.get(it).is_some_and(|it| it.1 == id))
            {
                self.now.0.remove(&start);
            }
        } else if size > 0 && !self.starts.contains_key(&id) {
            self.starts.insert(id, start);
            self.now.load(start, size, id);
            if is_from_start {
                self.before.load(start, size, id);
            }
        }
    }

    pub fn program(&self, pipe: usize) -> u64 {
        let [low, high] = self.pipes[pipe].program;
        join(low, high) << 24 >> 16
    }

    pub fn find(&self, address: u64) -> Option<Spot> {
        self.now.find(address)
    }

    pub fn find_earlier(&self, address: u64) -> Option<Spot> {
        self.before.find(address)
    }
}
