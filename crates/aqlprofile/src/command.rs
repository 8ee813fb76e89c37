//! The PM4 commands that profiling needs, as the command processor reads them.

const NOP: u32 = 0x10;
const PRED_EXEC: u32 = 0x23;
const WRITE_DATA: u32 = 0x37;
const WAIT_REG_MEM: u32 = 0x3c;
const COPY_DATA: u32 = 0x40;
const EVENT_WRITE: u32 = 0x46;
const ACQUIRE_MEM: u32 = 0x58;
const SET_SH_REG: u32 = 0x76;
const SET_UCONFIG_REG: u32 = 0x79;

pub(crate) const SHADER_REGISTERS: u32 = 0x2c00;
pub(crate) const USER_REGISTERS: u32 = 0xc000;

const CONFIRM: u32 = 1 << 20;
const WIDE: u32 = 1 << 16;

/// An end of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Above 32 bits, the address names another die.
    Register(u64),
    /// A register that only the path for profiling reaches.
    Privileged(u64),
    Memory(u64),
    /// Memory, by way of the L2 cache.
    Cached(u64),
    /// Only a source.
    Value(u32),
    Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command<'a> {
    SetShaderRegister {
        register: u32,
        value: u32,
    },
    SetUserRegister {
        register: u32,
        value: u32,
    },
    /// `caching` is the policy of both ends, and a `wide` copy takes 64 bits.
    Copy {
        from: Place,
        to: Place,
        caching: u8,
        wide: bool,
        confirm: bool,
    },
    /// Writes each value to the same register.
    Feed {
        register: u32,
        values: &'a [u32],
    },
    /// Until the register's masked bits are `value`, or if not `equal`, are not.
    Wait {
        register: u32,
        mask: u32,
        value: u32,
        equal: bool,
        interval: u32,
    },
    Event(u32),
    /// Only the dies in the mask run the next `words`.
    OnDies {
        mask: u8,
        words: u32,
    },
    /// Writes caches back, in lines of 256 bytes. Before gfx10 it has no `control`.
    Flush {
        first_line: u64,
        lines: u64,
        actions: u32,
        control: Option<u32>,
    },
    Nop,
}

/// Of a command of this many words, with the header. One of a single word wraps around.
const fn header(opcode: u32, words: usize) -> u32 {
    3 << 30 | ((words as u32).wrapping_sub(2) & 0x3fff) << 16 | opcode << 8
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl Place {
    /// Its selector, and its two words.
    #[inline(always)]
    fn encode(self, is_source: bool) -> (u32, u32, u32) {
        let (selector, value) = match self {
            Place::Register(address) => (0, address),
            Place::Privileged(address) => (4, address),
            Place::Memory(address) => (if is_source { 1 } else { 5 }, address),
            Place::Cached(address) => (2, address),
            Place::Value(value) => (5, value.into()),
            Place::Clock => (9, 0),
        };
        (selector, value as u32, (value >> 32) as u32)
    }

    fn decode(selector: u32, value: u64, is_source: bool) -> Option<Place> {
        Some(match (selector & 15, is_source) {
            (0, _) => Place::Register(value),
            (4, _) => Place::Privileged(value),
            (1, true) | (5, false) => Place::Memory(value),
            (2, _) => Place::Cached(value),
            (5, true) => Place::Value(value as u32),
            (9, true) => Place::Clock,
            _ => return None,
        })
    }
}

impl<'a> Command<'a> {
    /// The event that waits for all waves of earlier dispatches.
    pub const IDLE: u32 = 0x407;
    /// The event that has a thread trace write out what it holds.
    pub const FINISH_TRACE: u32 = 0x37;

    // Inlined, a command whose kind is known becomes a few stores.
    #[inline(always)]
    pub fn encode(self, out: &mut Vec<u32>) {
        match self {
            Command::SetShaderRegister { register, value } => {
                let offset = register.wrapping_sub(SHADER_REGISTERS) & 0xffff;
                out.extend([header(SET_SH_REG, 3), offset, value]);
            }
            Command::SetUserRegister { register, value } => {
                let offset = register.wrapping_sub(USER_REGISTERS) & 0xffff;
                out.extend([header(SET_UCONFIG_REG, 3), offset, value]);
            }
            Command::Copy { from, to, caching, wide, confirm } => {
                let (from, to, caching) = (from.encode(true), to.encode(false), u32::from(caching));
                let flags = (u32::from(wide) * WIDE) | (u32::from(confirm) * CONFIRM);
                let control = from.0 | to.0 << 8 | caching << 13 | caching << 25 | flags;
                out.extend([header(COPY_DATA, 6), control, from.1, from.2, to.1, to.2]);
            }
            Command::Feed { register, values } => {
                const SAME_ADDRESS: u32 = 1 << 16;
                let header = header(WRITE_DATA, 4 + values.len());
                out.extend([header, SAME_ADDRESS | CONFIRM, register, 0]);
                out.extend(values);
            }
            Command::Wait { register, mask, value, equal, interval } => {
                let test = if equal { 3 } else { 4 };
                out.extend([header(WAIT_REG_MEM, 7), test, register, 0, value, mask, interval]);
            }
            Command::Event(event) => out.extend([header(EVENT_WRITE, 2), event]),
            Command::OnDies { mask, words } => {
                out.extend([header(PRED_EXEC, 2), u32::from(mask) << 24 | words])
            }
            Command::Flush { first_line, lines, actions, control } => {
                const POLL_INTERVAL: u32 = 16;
                out.extend([header(ACQUIRE_MEM, 7 + control.iter().len()), actions]);
                out.extend(
                    [lines, first_line].iter().flat_map(|&it| [it as u32, (it >> 32) as u32]),
                );
                out.extend([POLL_INTERVAL].into_iter().chain(control));
            }
            Command::Nop => out.push(header(NOP, 1)),
        }
    }

    /// The first command and the words after it, unless it is cut short or of another kind.
    pub fn decode(words: &'a [u32]) -> Option<(Command<'a>, &'a [u32])> {
        let (&first, rest) = words.split_first().filter(|(first, _)| *first >> 30 == 3)?;
        if first == header(NOP, 1) {
            return Some((Command::Nop, rest));
        }
        let (body, rest) = rest.split_at_checked((first >> 16 & 0x3fff) as usize + 1)?;
        let command = match (first >> 8 & 0xff, body) {
            (SET_SH_REG, &[offset, value]) => {
                Command::SetShaderRegister { register: SHADER_REGISTERS + (offset & 0xffff), value }
            }
            (SET_UCONFIG_REG, &[offset, value]) => {
                Command::SetUserRegister { register: USER_REGISTERS + (offset & 0xffff), value }
            }
            (COPY_DATA, &[control, from_low, from_high, to_low, to_high]) => Command::Copy {
                from: Place::decode(control, join(from_low, from_high), true)?,
                to: Place::decode(control >> 8, join(to_low, to_high), false)?,
                caching: (control >> 13 & 3) as u8,
                wide: control & WIDE != 0,
                confirm: control & CONFIRM != 0,
            },
            (WRITE_DATA, &[_, register, _, ref values @ ..]) => Command::Feed { register, values },
            (WAIT_REG_MEM, &[test @ (3 | 4), register, _, value, mask, interval]) => {
                Command::Wait { register, mask, value, equal: test == 3, interval }
            }
            (EVENT_WRITE, &[event]) => Command::Event(event),
            (PRED_EXEC, &[word]) => {
                Command::OnDies { mask: (word >> 24) as u8, words: word & 0x3fff }
            }
            (ACQUIRE_MEM, &[actions, size, size_high, low, high, _, ref control @ ..]) => {
                let (first_line, lines) = (join(low, high), join(size, size_high));
                Command::Flush { first_line, lines, actions, control: control.first().copied() }
            }
            (NOP, _) => Command::Nop,
            _ => return None,
        };
        Some((command, rest))
    }

    /// It ends before anything that [`Command::decode`] refuses.
    pub fn decode_all(mut words: &'a [u32]) -> impl Iterator<Item = Command<'a>> {
        std::iter::from_fn(move || {
            let command;
            (command, words) = Command::decode(words)?;
            Some(command)
        })
    }
}
