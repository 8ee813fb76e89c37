//! Keeps a sampler going, and stores what it finds.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use hetscope_sampler::{Batch, SampleError, Sampler};
use hetscope_symbols::Symbolizer;
use hetscope_trace::definition::{Definition, Names};
use hetscope_trace::read::Process;

use super::Line;
use super::file::MonitorFile;
use crate::error::way_round;

/// Soon enough to get hold of a short program's file.
const PAUSE: Duration = Duration::from_millis(100);

pub struct Samples<'a> {
    /// With the far end of the [`Line`].
    source: Option<(Sampler, UnixStream)>,
    file: MonitorFile<'a>,
    sampled_files: Vec<(PathBuf, File)>,
}

fn refusal(error: &SampleError) -> String {
    format!("CPU samples are left out, since {error}{}", way_round(error))
}

impl<'a> Samples<'a> {
    pub fn new(
        sampler: Option<Result<Sampler, SampleError>>,
        line: Option<UnixStream>,
        mut file: MonitorFile<'a>,
    ) -> Samples<'a> {
        let sampler = sampler.and_then(|it| it.map_err(|error| file.notice(refusal(&error))).ok());
        let line = line.filter(|stream| stream.set_nonblocking(true).is_ok());
        Samples { source: sampler.zip(line), file, sampled_files: Vec::new() }
    }

    pub fn is_on(&self) -> bool {
        self.source.is_some()
    }

    fn store(&mut self, batch: Batch) {
        batch.definitions.into_iter().for_each(|definition| self.file.define(definition));
        batch.samples.into_iter().for_each(|(track, time, it)| self.file.point(track, time, it));
        batch.notices.into_iter().for_each(|text| self.file.notice(text));
        self.file.publish_if_due();
    }

    pub fn take_until_end(&mut self) {
        let Some((mut sampler, mut line)) = self.source.take() else { return };
        loop {
            // Before collecting, which then knows the process if it has inherited the sampling.
            let mut word = [0; 4];
            let told = line.read_exact(&mut word).ok().map(|()| u32::from_ne_bytes(word));
            self.store(sampler.collect());
            match told {
                Some(Line::END) => break,
                Some(pid) if sampler.follows(pid) => {}
                Some(pid) => match sampler.attach(pid) {
                    Ok(()) | Err(SampleError::NoProcess { .. }) => {}
                    Err(error) => self.file.notice(refusal(&error)),
                },
                None => sampler.wait(line.as_fd(), PAUSE),
            }
        }
        let last = sampler.finish(|path, file| self.sampled_files.push((path.into(), file)));
        self.store(last);
        self.file.publish();
    }

    /// Adds the names and lines that make the file portable, and closes it.
    pub fn name(mut self, symbolizer: &mut Symbolizer) {
        self.sampled_files.into_iter().for_each(|(path, file)| symbolizer.hold_as(&path, file));
        if let Some(Ok(Process { mut definitions, .. })) =
            self.file.publish().map(Process::open_monitor)
        {
            for error in symbolizer.name_sites(&mut definitions) {
                self.file.notice(error.to_string());
            }
            for (place, frames) in definitions.names {
                self.file.define(Definition::Names(Names { place, frames: frames.into() }));
            }
        }
        self.file.finish();
    }
}
