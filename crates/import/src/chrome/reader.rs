//! Adds one file's events to the model.

use hetscope_trace::role::{Role, transfer};

use super::batch::Batch;
use super::event::{Category, Event};
use super::groups::Groups;
use super::header::Header;
use super::pairs::Pairs;
use super::scan::{unescape, whole};
use super::threads::Threads;
use crate::error::Result;
use crate::model::names::{Class, NameId};
use crate::model::{LaneId, LaneKind, Model, Roster, Span, UNENDED, UNTIMED, label, roles};

pub struct Reader<'a> {
    model: &'a mut Model,
    roster: Roster,
    threads: Threads,
    pairs: Pairs,
    groups: Groups,
    is_pytorch: bool,
}

impl<'a> Reader<'a> {
    pub fn new(model: &'a mut Model) -> Reader<'a> {
        Reader {
            roster: Roster::new(model),
            threads: Threads::default(),
            pairs: Pairs::new(model),
            groups: Groups::default(),
            is_pytorch: false,
            model,
        }
    }

    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        self.model.omissions.skip("that are not valid JSON", batch.damaged());
        let bytes = batch.bytes();
        batch.events().flatten().try_for_each(|event| self.event(event, bytes))
    }

    #[inline]
    fn event(&mut self, event: &Event, bytes: &[u8]) -> Result<()> {
        let start = match (event.phase, event.start) {
            (b'M', _) => return self.metadata(event, bytes),
            (0, _) => return self.skip("without a phase"),
            (_, Some(start)) => start,
            (_, None) => return self.skip(UNTIMED),
        };
        if event.category == Category::Overhead {
            return self.skip("of the profiler's own overhead");
        }
        // PyTorch marks its own start and end in processes that do not exist.
        let is_frame = matches!(event.pid.of(bytes), b"Spans" | b"Traces")
            || event.name.of(bytes) == b"Record Window End";
        match event.phase {
            _ if is_frame => Ok(()),
            b'X' => self.complete(event, bytes, start),
            b'B' | b'E' => {
                let lane = self.lane(event, bytes, LaneKind::Thread)?;
                let name = (event.phase == b'B').then(|| self.range(event, bytes));
                self.pairs.add(lane, b"", name, start)
            }
            // They may end on another thread.
            b'b' | b'e' | b'S' | b'F' => {
                let lane = self.lane(event, bytes, |_| LaneKind::Beside(0))?;
                let name = matches!(event.phase, b'b' | b'S').then(|| self.range(event, bytes));
                self.pairs.add(lane, event.id.of(bytes), name, start)
            }
            b'i' | b'I' if event.name.of(bytes) == b"[memory]" => self.memory(event, bytes, start),
            b'i' | b'I' | b'R' | b'n' => {
                let lane = self.lane(event, bytes, LaneKind::Thread)?;
                let name = self.name(Class::Mark, event, bytes);
                self.model.add(lane, Span::new(name, start, start))
            }
            b'C' => self.counters(event, bytes, start),
            phase => self.skip(&format!("of phase `{}`", char::from(phase))),
        }
    }

    fn skip(&mut self, kind: &str) -> Result<()> {
        self.model.omissions.skip(kind, 1);
        Ok(())
    }

    #[inline]
    fn lane(
        &mut self,
        event: &Event,
        bytes: &[u8],
        kind: impl Fn(u32) -> LaneKind,
    ) -> Result<LaneId> {
        let pid = self.threads.number(event.pid.of(bytes));
        let tid = self.threads.number(event.tid.of(bytes));
        self.roster.lane(self.model, Some(pid.into()), kind(tid))
    }

    #[inline]
    fn name(&mut self, class: Class, event: &Event, bytes: &[u8]) -> NameId {
        self.model.names.id(class, &unescape(event.name.of(bytes)))
    }

    #[inline]
    fn range(&mut self, event: &Event, bytes: &[u8]) -> NameId {
        let class = match event.category {
            Category::Operator => Class::Operator,
            Category::Annotation => Class::Annotation,
            Category::Python => Class::Python,
            _ => Class::Range,
        };
        self.is_pytorch |= class != Class::Range;
        self.name(class, event, bytes)
    }

    #[inline]
    fn complete(&mut self, event: &Event, bytes: &[u8], start: i64) -> Result<()> {
        let is_work = matches!(event.category, Category::Kernel | Category::Copy | Category::Fill);
        let end = match event.duration {
            Some(ns) => start.checked_add(ns).filter(|&end| end != UNENDED),
            // Chrome leaves it out of what had not ended.
            None => (event.category == Category::Other).then_some(UNENDED),
        };
        let Some(end) = end else { return self.skip(UNTIMED) };
        if is_work {
            return self.work(event, bytes, start, end);
        }
        let name = match event.category {
            Category::Call => {
                if event.name.of(bytes).starts_with(b"hip") {
                    self.model.device_api = "hip";
                }
                self.name(Class::Call, event, bytes)
            }
            _ => self.range(event, bytes),
        };
        let lane = self.lane(event, bytes, LaneKind::Thread)?;
        self.model.add(lane, Span::new(name, start, end).with(event.correlation, 0))
    }

    fn work(&mut self, event: &Event, bytes: &[u8], start: i64, end: i64) -> Result<()> {
        let device = event.device.unwrap_or_else(|| self.threads.number(event.pid.of(bytes)));
        let queue = event.stream.unwrap_or_else(|| {
            let tid = event.tid.of(bytes);
            self.threads.number(tid.strip_prefix(b"stream ").unwrap_or(tid)).into()
        });
        let lane = self.roster.lane(self.model, None, LaneKind::Queue { device, queue })?;
        if event.category != Category::Kernel {
            let name = match event.category {
                Category::Fill => transfer::FILL,
                _ => roles::transfer_name(event.name.of(bytes)),
            };
            let name = self.model.names.id(Class::Transfer, name.as_bytes());
            return self
                .model
                .add(lane, Span::new(name, start, end).with(event.correlation, event.bytes));
        }
        let name = self.name(Class::Kernel, event, bytes);
        let mut span = Span::new(name, start, end).of_kernel(event.correlation, event.shape);
        if self.model.names[name].role == Role::DEVICE_COMMUNICATION && start < end {
            span.group = self.groups.add(self.model, lane, &span, event, bytes);
        }
        self.model.add(lane, span)
    }

    fn counter(&mut self, lane: LaneId, name: &str, time: i64, value: &[u8]) -> Result<()> {
        let Some(value) = str::from_utf8(value).ok().and_then(|it| it.parse::<f64>().ok()) else {
            return self.skip("of counters without a number");
        };
        let name = self.model.names.id(Class::Counter, name.as_bytes());
        self.model.add(lane, Span::new(name, time, time).with(0, value.to_bits()))
    }

    fn counters(&mut self, event: &Event, bytes: &[u8], time: i64) -> Result<()> {
        let lane = self.lane(event, bytes, |_| LaneKind::Counters)?;
        for (key, value) in event.arguments(bytes) {
            let name = event.name.of(bytes);
            let key = if key == b"value" || key == name { &[][..] } else { key };
            let parts = [name, event.id.of(bytes), key].into_iter().filter(|it| !it.is_empty());
            let parts: Vec<_> = parts.map(|part| label(&unescape(part))).collect();
            self.counter(lane, &parts.join(" "), time, value)?;
        }
        Ok(())
    }

    /// PyTorch notes each allocation with the total after it.
    fn memory(&mut self, event: &Event, bytes: &[u8], time: i64) -> Result<()> {
        let arguments = event.arguments(bytes);
        let get = |key: &str| arguments.iter().find(|it| it.0 == key.as_bytes()).map(|it| it.1);
        let name = match get("Device Id").and_then(whole) {
            Some(device) => format!("bytes allocated on device {device}"),
            None => "bytes allocated on the host".into(),
        };
        let lane = self.lane(event, bytes, |_| LaneKind::Counters)?;
        self.counter(lane, &name, time, get("Total Allocated").unwrap_or_default())
    }

    /// Other metadata is about how to draw.
    fn metadata(&mut self, event: &Event, bytes: &[u8]) -> Result<()> {
        let tid = match event.name.of(bytes) {
            b"process_name" => None,
            b"thread_name" => Some(self.threads.number(event.tid.of(bytes))),
            _ => return Ok(()),
        };
        let pid = self.threads.number(event.pid.of(bytes));
        if let Some((_, name)) = event.arguments(bytes).iter().find(|it| it.0 == b"name") {
            self.threads.name(pid, tid, name);
        }
        Ok(())
    }

    pub fn finish(self, header: &Header) -> Result<()> {
        let Reader { model, roster, threads, pairs, groups, is_pytorch } = self;
        if is_pytorch || header.is_pytorch {
            model.tool = "PyTorch";
        } else if model.tool.is_empty() {
            model.tool = "Chrome";
        }
        pairs.finish(model)?;
        threads.finish(model, &roster);
        roster.finish(model, 0, |_, device| header.devices.get(&device).cloned())?;
        for process in roster.processes(model) {
            (process.epoch, process.host) = (header.epoch, header.host.clone());
        }
        // The rank is the process that uses the devices. Others, such as data loaders, help it.
        let lanes = &model.lanes[roster.first_lane.0..];
        let queues = lanes.iter().filter(|lane| matches!(lane.kind, LaneKind::Queue { .. }));
        if let Some(main) = queues.chain(lanes).find_map(|lane| lane.process) {
            model.processes[main.0].rank = header.rank;
        }
        groups.finish(model, header);
        Ok(())
    }
}
