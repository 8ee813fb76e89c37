//! A pass's commands as text, with registers by their names.

use hetscope_aqlprofile::{Command, Counters, Gpu, Place};
use serde::Serialize;

#[derive(Serialize)]
pub struct Packets {
    pub start: Vec<String>,
    pub read: Vec<String>,
    pub stop: Vec<String>,
}

fn register(gpu: &Gpu, address: u64) -> String {
    const OTHER_DIE: u64 = 1 << 32;
    let own = if address & OTHER_DIE == 0 { address } else { address & ((1 << 30) - 1) };
    let name =
        gpu.register_name(own as u32).map_or_else(|| format!("register {own:#x}"), Into::into);
    if own == address { name } else { format!("{name} of I/O die {}", address >> 30 & 3) }
}

fn place(gpu: &Gpu, place: Place) -> String {
    match place {
        Place::Register(address) | Place::Privileged(address) => register(gpu, address),
        Place::Memory(offset) | Place::Cached(offset) => format!("results+{offset:#x}"),
        Place::Value(value) => format!("{value:#x}"),
        Place::Clock => "the clock".into(),
    }
}

fn text(gpu: &Gpu, command: Command) -> String {
    let name = |address: u32| register(gpu, address.into());
    let (opcode, operands) = match command {
        Command::SetShaderRegister { register, value } => {
            ("SET_SH_REG", format!("{} = {value:#x}", name(register)))
        }
        Command::SetUserRegister { register, value } => {
            ("SET_UCONFIG_REG", format!("{} = {value:#x}", name(register)))
        }
        Command::Copy { from, to, .. } => {
            ("COPY_DATA", format!("{} = {}", place(gpu, to), place(gpu, from)))
        }
        Command::Feed { register, values } => {
            ("WRITE_DATA", format!("{} = {values:x?}", name(register)))
        }
        Command::Wait { register, mask, value, equal, .. } => (
            "WAIT_REG_MEM",
            format!(
                "{} & {mask:#x} {} {value:#x}",
                name(register),
                if equal { "==" } else { "!=" }
            ),
        ),
        Command::Event(Command::IDLE) => ("EVENT_WRITE", "CS_PARTIAL_FLUSH".into()),
        Command::Event(event) => ("EVENT_WRITE", format!("{event:#x}")),
        Command::OnDies { mask, words } => {
            ("PRED_EXEC", format!("the next {words} words on die {}", mask.trailing_zeros()))
        }
        Command::Flush { lines, .. } => {
            ("ACQUIRE_MEM", format!("write back {} bytes of results", lines * 256))
        }
        Command::Nop => ("NOP", String::new()),
    };
    format!("{opcode:<16}{operands}")
}

impl Packets {
    pub(crate) fn new(gpu: &Gpu, counters: &Counters) -> Packets {
        let texts = |build: &dyn Fn(&mut Vec<u32>)| {
            let mut words = Vec::new();
            build(&mut words);
            Command::decode_all(&words).map(|command| text(gpu, command)).collect()
        };
        Packets {
            start: texts(&|out| counters.start(out)),
            read: texts(&|out| counters.read(0, out)),
            stop: texts(&|out| counters.stop(out)),
        }
    }
}
