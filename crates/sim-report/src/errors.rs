//! Findings and stops, in words.

use std::collections::BTreeMap;

use hetscope_kernel::report::{Place, Position};
use hetscope_sim::{
    Barrier, Cause, Dispatch, Finding, Intent, Life, Packet, Problem, Space, State, Stray, Witness,
};

use crate::report::{Error, Kind};
use crate::{Modules, bytes, count};

/// An instruction's line, or else its address.
type Site = Result<Place, u64>;

/// One error for each kind and line, however often the compiler has copied that line.
#[derive(Default)]
pub struct Errors {
    all: Vec<Error>,
    indices: BTreeMap<(Kind, String, Vec<Site>), usize>,
}

struct Teller<'a> {
    modules: &'a Modules,
    packet: Packet,
    kernel: String,
    group: u64,
}

fn verb(intent: Intent) -> [&'static str; 2] {
    match intent {
        Intent::Read => ["reads", "read"],
        Intent::Write => ["writes", "wrote"],
        Intent::Atomic => ["atomically changes", "atomically changed"],
    }
}

/// What an access did, to follow the work-item's name.
fn strayed(stray: &Stray) -> (Kind, String) {
    let Stray { address, limit, .. } = *stray;
    // An offset of 32 bits that is this large has come from a negative index.
    let offset = address as i32;
    let place = match (stray.space, stray.near.as_deref()) {
        (Space::Lds, _) if address + u64::from(stray.bytes) <= limit.into() => {
            format!("at offset {offset} of the LDS, between two of its arrays")
        }
        (Space::Lds, _) => {
            format!("at offset {offset} of the LDS, of which its group has {}", bytes(limit))
        }
        (Space::Private, _) => format!(
            "at offset {offset} of its private memory, which has {}; an index is out of bounds, or the stack is too small",
            bytes(limit)
        ),
        _ if stray.is_protected => format!("at {address:#x}, which is constant"),
        (_, Some(near)) if near.life == Life::Missing => format!(
            "in {}; run the whole program instead, with `hetscope sim -- PROGRAM`",
            near.name
        ),
        (_, Some(near)) if address >= 1 << 20 => {
            let (offset, size) =
                (address.wrapping_sub(near.range.start) as i64, near.range.end - near.range.start);
            let state = if near.life == Life::Freed {
                "has been freed".into()
            } else {
                format!("has {}", bytes(size))
            };
            format!(
                "at offset {}{} of {}, which {state}",
                if offset < 0 { "-" } else { "" },
                count(offset.unsigned_abs()),
                near.name
            )
        }
        _ if address < 1 << 20 => format!("at {address:#x}, through a null pointer"),
        _ => format!("at {address:#x}, which is in no buffer"),
    };
    let is_freed =
        stray.near.as_ref().is_some_and(|it| it.life == Life::Freed && it.range.contains(&address));
    (
        if is_freed { Kind::UseAfterFree } else { Kind::OutOfBounds },
        format!("{} {} {place}", verb(stray.intent)[0], bytes(stray.bytes)),
    )
}

impl Teller<'_> {
    /// The global, the group's and the local id.
    fn ids(&self, item: u32) -> [[u32; 3]; 3] {
        let (group, [wide, high, _]) = self.packet.group_at(self.group);
        let local = [item % wide, item / wide % high, item / wide / high];
        [
            [0, 1, 2].map(|axis| group[axis] * u32::from(self.packet.group[axis]) + local[axis]),
            group,
            local,
        ]
    }

    fn id(&self, id: [u32; 3]) -> String {
        match self.packet.grid {
            [_, 1, 1] => id[0].to_string(),
            [_, _, 1] => format!("({}, {})", id[0], id[1]),
            _ => format!("({}, {}, {})", id[0], id[1], id[2]),
        }
    }

    fn item(&self, item: u32) -> String {
        format!("work-item {}", self.id(self.ids(item)[0]))
    }

    /// From the innermost place that the user wrote, outward.
    fn stack(&self, witness: &Witness) -> Vec<Position> {
        let mut all = Vec::from_iter(
            [witness.pc]
                .iter()
                .chain(witness.calls.iter().rev())
                .map(|&pc| self.modules.nearest(pc)),
        );
        all.drain(
            ..all
                .iter()
                .position(|it| it.place.as_ref().is_some_and(|it| !it.is_library()))
                .unwrap_or(0),
        );
        // An unoptimised OpenCL kernel is a stub that calls its body.
        let is_stub = |pc: u64| {
            self.modules.symbol(pc).is_some_and(|it| it.starts_with("__clang_ocl_kern_imp_"))
        };
        if all.len() > 1 && is_stub(witness.calls.get(1).copied().unwrap_or(witness.pc)) {
            all.pop();
        }
        all
    }

    fn error(&self, kind: Kind, witness: &Witness, deed: &str, other: Option<Position>) -> Error {
        let ([global_id, group_id, local_id], mut callers) =
            (self.ids(witness.item), self.stack(witness));
        let sentence = format!(
            "{} [group {}, local {}] {deed}",
            self.item(witness.item),
            self.id(group_id),
            self.id(local_id)
        );
        let (kernel, position) = (self.kernel.clone(), callers.remove(0));
        Error {
            kind,
            kernel,
            sentence,
            position,
            callers,
            other,
            global_id,
            group_id,
            local_id,
            count: 1,
            is_fatal: false,
        }
    }

    fn finding(&self, Finding { problem, witness, count: times, .. }: &Finding) -> Error {
        let place = |witness: &Witness| self.stack(witness).remove(0);
        let (kind, deed, other) = match problem {
            Problem::Stray(stray) => {
                let (kind, deed) = strayed(stray);
                (kind, deed, None)
            }
            Problem::Undefined { space, allocation, used_at } => {
                let from = match (space, allocation) {
                    (Space::Lds, _) => "the LDS",
                    (Space::Private, _) => "its private memory",
                    (_, allocation) => allocation.as_ref().map_or("global memory", |it| &it.name),
                };
                let used = self.modules.nearest(*used_at);
                (
                    Kind::Uninitialised,
                    format!("reads uninitialised bytes of {from}, whose value is used at {used}"),
                    Some(used),
                )
            }
            Problem::Race { offset, intent, other, other_intent, is_in_wave } => {
                let is_at_once = other.pc == witness.pc && *is_in_wave;
                let remedy = if *is_in_wave && !is_at_once {
                    "; both are in one wave, so if the kernel relies on that, give --lockstep"
                } else {
                    ""
                };
                let deed = format!(
                    "{} offset {offset} of the LDS in a race with {}, which {} it at {} with no barrier between{remedy}",
                    verb(*intent)[0],
                    self.item(other.item),
                    verb(*other_intent)[1],
                    place(other)
                );
                (Kind::Race, deed, Some(place(other)))
            }
            Problem::Barrier(barrier) => {
                let (item, does, other) = match barrier {
                    Barrier::Skipped(item) => (*item, "does not reach it".into(), None),
                    Barrier::Ended(item) => (*item, "has ended without it".into(), None),
                    Barrier::Another(other) => (
                        other.item,
                        format!("waits at another, at {}", place(other)),
                        Some(place(other)),
                    ),
                };
                (
                    Kind::DivergentBarrier,
                    format!("waits at a divergent barrier: {} {does}", self.item(item)),
                    other,
                )
            }
        };
        Error { count: *times, ..self.error(kind, witness, &deed, other) }
    }

    fn cause(&self, cause: &Cause, witness: &Witness, target: &str) -> (Kind, String) {
        let address = self.modules.position(witness.pc).address;
        match cause {
            Cause::Fault { stray, .. } => strayed(stray),
            Cause::Misaligned { address, .. } => (
                Kind::Misaligned,
                format!(
                    "does an atomic operation at {address:#x}, which is not aligned to its size"
                ),
            ),
            Cause::Debugger => (Kind::Trap, "stops for a debugger, and there is none".into()),
            Cause::Trap(2) => (Kind::Trap, "traps, as a failed assert or abort() does".into()),
            Cause::Trap(number) => {
                (Kind::Trap, format!("reaches `s_trap {number}`, with no debugger to take it"))
            }
            Cause::NoCode => (
                Kind::IllegalInstruction,
                format!("jumps to {:#x}, where there is no code", witness.pc),
            ),
            Cause::Illegal(word) => (
                Kind::IllegalInstruction,
                format!(
                    "reaches {word:#010x} at {address:#x}, which is no instruction of {target}"
                ),
            ),
            Cause::NoRegister { text } => (
                Kind::IllegalInstruction,
                format!(
                    "reaches `{text}` at {address:#x}, but the kernel's descriptor asks for fewer vector registers"
                ),
            ),
            Cause::Unsupported { text, when } => {
                let when = when.map_or("; `hetscope sim --opcodes` lists what is".into(), |when| {
                    format!(" {when}")
                });
                (
                    Kind::Unsupported,
                    format!("reaches `{text}` at {address:#x}, which is not simulated{when}"),
                )
            }
        }
    }

    /// Why a dispatch with groups left does not go on.
    fn stop(&mut self, dispatch: &Dispatch) -> Option<Error> {
        let waves = || {
            dispatch.groups().flat_map(|group| group.waves.iter().map(move |wave| (group, wave)))
        };
        // The one that has run the longest is the likeliest to be in the endless loop.
        let longest = || {
            waves()
                .filter(|it| it.1.state == State::Running)
                .min_by_key(|it| std::cmp::Reverse(it.1.executed))
        };
        let limit = format!(
            "is still running after {} instructions of all waves together; if the kernel does end, raise --max-instructions",
            count(dispatch.executed())
        );
        let Some((group, wave)) = dispatch.stopped().or_else(longest).or_else(|| waves().next())
        else {
            self.group = dispatch.launch().packet.group_count() - dispatch.groups_left();
            let witness = Witness { item: 0, pc: dispatch.kernel().entry, calls: Vec::new() };
            return (dispatch.groups_left() > 0).then(|| {
                self.error(
                    Kind::InstructionLimit,
                    &witness,
                    &limit.replace("is still running", "has yet to start"),
                    None,
                )
            });
        };
        self.group = group.number;
        let cause = if let State::Stopped(cause) = &wave.state { Some(&**cause) } else { None };
        let lane = match cause {
            Some(Cause::Fault { lane, .. } | Cause::Misaligned { lane, .. }) => *lane,
            _ => (wave.exec() & wave.items).trailing_zeros() as usize % 64,
        };
        let witness = Witness::of(wave, lane, wave.pc);
        let (kind, deed) = cause.map_or((Kind::InstructionLimit, limit), |cause| {
            self.cause(cause, &witness, dispatch.kernel().target.name)
        });
        Some(self.error(kind, &witness, &deed, None))
    }
}

impl Errors {
    /// To be called when a dispatch has ended, or will not go on. Returns the errors that are new.
    pub fn add(&mut self, dispatch: &Dispatch, modules: &Modules) -> &[Error] {
        let kernel = modules
            .symbol(dispatch.kernel().entry)
            .map_or("a kernel of the runtime".into(), hetscope_names::demangle);
        let (mut teller, known) = (
            Teller { modules, packet: dispatch.launch().packet, kernel, group: 0 },
            self.all.len(),
        );
        let mut findings = dispatch.findings();
        // A race between waves is one on any GPU, so it makes the better example.
        findings.sort_by_key(|it| matches!(it.problem, Problem::Race { is_in_wave: true, .. }));
        for finding in findings {
            teller.group = finding.group;
            let error = teller.finding(&finding);
            let site = |it: &Position| it.place.clone().ok_or(it.address);
            let rival = error.other.iter().filter(|_| error.kind == Kind::Race);
            let mut sites = Vec::from_iter([&error.position].into_iter().chain(rival).map(site));
            sites.sort();
            let index = *self
                .indices
                .entry((error.kind, error.kernel.clone(), sites))
                .or_insert(self.all.len());
            match self.all.get_mut(index) {
                Some(first) => first.count += error.count,
                None => self.all.push(error),
            }
        }
        if let Some(stop) = teller.stop(dispatch) {
            // Under a debugger, what the checks find is a fault too.
            match self.all[known..].iter_mut().find(|it| it.to_string() == stop.to_string()) {
                Some(found) => found.is_fatal = true,
                None => self.all.push(Error { is_fatal: true, ..stop }),
            }
        }
        &self.all[known..]
    }

    pub fn finish(self) -> Vec<Error> {
        self.all
    }
}
