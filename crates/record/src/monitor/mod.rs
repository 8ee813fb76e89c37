//! Measures a run from outside: CPU samples and sensors' readings, each in a thread and a file.

mod file;
mod measures;
mod power;
mod samples;

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use hetscope_sampler::{SampleError, Sampler};
use hetscope_symbols::Symbolizer;

use self::file::MonitorFile;
pub use self::measures::Measures;
use self::power::Power;
use self::samples::Samples;
use crate::Warn;

pub struct Monitor<'a> {
    samples: Samples<'a>,
    power: Option<Power<'a>>,
    line: Line,
}

/// Tells the sampling thread of processes, and of the end.
pub struct Line(Option<UnixStream>);

impl Line {
    const END: u32 = 0;

    /// Has a process sampled, unless it is already. A batch system's daemon may have started it.
    pub fn introduce(&self, pid: u32) {
        let _ = self.0.as_ref().map(|mut stream| stream.write_all(&pid.to_ne_bytes()));
    }
}

/// Samples that are yet to get their names.
pub struct Unnamed<'a>(Samples<'a>);

impl Unnamed<'_> {
    pub fn name(self, symbolizer: &mut Symbolizer) {
        self.0.name(symbolizer);
    }
}

impl<'a> Monitor<'a> {
    /// `files` is how the paths of this host's files begin. The sensors' first interval begins now.
    pub fn new(
        sampler: Option<Result<Sampler, SampleError>>,
        sysfs: Option<&'a Path>,
        files: &Path,
        warn: Warn<'a>,
    ) -> Monitor<'a> {
        let (near, far) = UnixStream::pair().ok().unzip();
        Monitor {
            samples: Samples::new(sampler, far, MonitorFile::new(files, warn)),
            power: sysfs.map(|sysfs| Power::new(sysfs, files, MonitorFile::new(files, warn))),
            line: Line(near),
        }
    }

    pub fn line(&self) -> Line {
        Line(self.line.0.as_ref().and_then(|stream| stream.try_clone().ok()))
    }

    /// Measures until `command` returns.
    pub fn during<T>(self, command: impl FnOnce() -> T) -> (T, Unnamed<'a>) {
        let Monitor { mut samples, power, line } = self;
        let result = thread::scope(|scope| {
            let (_running, stopped) = mpsc::channel::<()>();
            if let Some(power) = power {
                scope.spawn(move || power.read_until(&stopped));
            }
            if samples.is_on() {
                scope.spawn(|| samples.take_until_end());
            }
            let result = command();
            line.introduce(Line::END);
            result
        });
        (result, Unnamed(samples))
    }
}
