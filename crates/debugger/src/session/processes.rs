//! A running program's processes, of which the first that takes the GPU is debugged.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use hetscope_dbgapi::{Client, Device, Event, Origin, Process, RuntimeState};

use super::gpu::{Around, Gpu};
use super::{Halt, News, Points};
use crate::error::{Error, Result};
use crate::host::{Happening, Host};

struct Warnings(Sender<String>);

impl Client for Warnings {
    fn warn(&self, text: &str) {
        _ = self.0.send(text.into());
    }
}

fn empty_notifier(process: &Process) {
    while rustix::io::read(process.notifier(), &mut [0_u8; 256]).is_ok_and(|it| it > 0) {}
}

/// The fields are dropped in this order, so that no wave is set free while it could still meet a breakpoint.
pub struct Processes {
    pub host: Host,
    pub gpu: Option<Gpu>,
    /// Those that may yet load the runtime.
    waiting: BTreeMap<i32, Process>,
    device: Arc<dyn Device>,
    warnings: (Sender<String>, Receiver<String>),
}

impl Processes {
    pub fn start(command: Command, device: Arc<dyn Device>) -> Result<Processes> {
        let mut all = Processes {
            host: Host::start(command)?,
            gpu: None,
            waiting: BTreeMap::new(),
            device,
            warnings: channel(),
        };
        let attached = all.attach(all.host.first);
        attached.map_err(|error| {
            Error::Driver(all.warnings.1.try_iter().last().unwrap_or(error.to_string()))
        })?;
        Ok(all)
    }

    fn forget(&mut self, pid: i32, points: &mut Points) {
        self.waiting.remove(&pid);
        self.gpu.take_if(|it| it.process.pid == Some(pid)).inspect(|_| points.forget_process());
    }

    fn attach(&mut self, pid: i32) -> hetscope_dbgapi::Result {
        let process = Process::attach(
            Origin::Live(pid, Some(self.device.clone())),
            Box::new(Warnings(self.warnings.0.clone())),
        );
        self.host.resume(pid);
        process.map(|it| _ = self.waiting.insert(pid, it))
    }

    fn adopt(&mut self, pid: i32, points: &mut Points, news: &mut Vec<News>) -> Result {
        let Some(process) = self.waiting.get_mut(&pid) else { return Ok(()) };
        empty_notifier(process);
        let Some((id, event)) = process.next_event()? else { return Ok(()) };
        let Some(mut process) = self.waiting.remove(&pid) else { return Ok(()) };
        match (event, &self.gpu) {
            (Event::Runtime(RuntimeState::Loaded), None) => {
                let mut gpu = Gpu::new(process);
                gpu.take_runtime(&mut Around { host: &mut self.host, points, news })?;
                self.gpu.insert(gpu).process.finish_event(id)?;
            }
            _ => {
                news.push(News::Note(format!(
                    "process {pid} uses the GPU too, and is not debugged"
                )));
                process.finish_event(id)?;
            }
        }
        Ok(())
    }

    fn attend_to_gpu(&mut self, points: &mut Points, news: &mut Vec<News>) -> Result<Option<Halt>> {
        Vec::from_iter(self.waiting.keys().copied())
            .into_iter()
            .try_for_each(|it| self.adopt(it, points, news))?;
        let Some(gpu) = &mut self.gpu else { return Ok(None) };
        empty_notifier(&gpu.process);
        Ok(gpu.settle(&mut Around { host: &mut self.host, points, news })?.map(Halt::Stopped))
    }

    /// Deals with all that has happened.
    pub fn attend(&mut self, points: &mut Points, news: &mut Vec<News>) -> Result<Option<Halt>> {
        while let Some(happening) = self.host.next() {
            match happening {
                Happening::Born(pid) => {
                    self.forget(pid, points);
                    // One that shares its parent's memory is refused, and gets another try with its own program.
                    _ = self.attach(pid);
                }
                Happening::Hook(thread) => {
                    let gpu = self
                        .gpu
                        .as_mut()
                        .map(|it| &mut it.process)
                        .filter(|it| it.pid == self.host.process_of(thread));
                    if gpu.and_then(|it| {
                        it.report_hit(it.loader_breakpoint()?.0, thread as usize).ok()
                    }) != Some(true)
                    {
                        self.host.resume(thread);
                    }
                }
                Happening::Ended(pid, status) if pid == self.host.first => {
                    return Ok(Some(Halt::Ended(status)));
                }
                Happening::Ended(pid, _) => self.forget(pid, points),
            }
        }
        let halt = self.attend_to_gpu(points, news);
        news.extend(self.warnings.1.try_iter().map(News::Note));
        match halt {
            // Its end is heard of next.
            Err(Error::Gpu(hetscope_dbgapi::Error::Exited | hetscope_dbgapi::Error::NoWave)) => {
                Ok(None)
            }
            other => other,
        }
    }

    pub fn notifiers(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.waiting.values().chain(self.gpu.as_ref().map(|it| &it.process)).map(Process::notifier)
    }
}
