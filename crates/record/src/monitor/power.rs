//! Reads a host's sensors at a steady pace. Where each rank has a recorder, one of them does it.

use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use hetscope_power::{Place, Sensors};
use hetscope_sampler::steady_ns;
use hetscope_trace::definition::{
    CPU_BUS, Definition, Meter, Part, Series, SeriesId, Track, TrackId, TrackKind,
};
use hetscope_trace::event::Point;

use super::file::MonitorFile;

const PAUSE: Duration = Duration::from_millis(100);
/// A shorter silence of a sensor is a counter that lags.
const SILENCE_NS: u64 = 1_000_000_000;
const TRACK: TrackId = TrackId(1);

pub struct Power<'a> {
    sysfs: &'a Path,
    /// Whoever has a socket of this name reads. It needs no file, and goes with its process.
    turn: String,
    reader: Option<Reader>,
    file: MonitorFile<'a>,
}

struct Reader {
    sensors: Sensors,
    last_time: u64,
    last_values: Vec<Option<f64>>,
    /// When each sensor last had a value.
    heard: Vec<Option<u64>>,
    has_warned: bool,
    _turn: Option<UnixDatagram>,
}

fn series(index: usize) -> SeriesId {
    SeriesId(index as u32 + 1)
}

impl<'a> Power<'a> {
    pub fn new(sysfs: &'a Path, files: &Path, file: MonitorFile<'a>) -> Power<'a> {
        let trace = files.parent().unwrap_or(files).as_os_str().as_bytes();
        let [trace, host] = [trace, &crate::host()].map(crc32fast::hash);
        let turn = format!("hetscope-power-{trace:08x}-{host:08x}");
        let mut power = Power { sysfs, turn, reader: None, file };
        power.try_to_take_turn();
        power
    }

    fn try_to_take_turn(&mut self) {
        let address = SocketAddr::from_abstract_name(&self.turn);
        let turn = match address.and_then(|address| UnixDatagram::bind_addr(&address)) {
            Err(cause) if cause.kind() == ErrorKind::AddrInUse => return,
            turn => turn.ok(),
        };
        let (sensors, last_time) = (Sensors::find(self.sysfs), steady_ns());
        let track = Track { id: TRACK, kind: TrackKind::Other, name: b"sensors".into() };
        self.file.define(Definition::Track(track));
        for (index, sensor) in sensors.list().iter().enumerate() {
            let (id, name, unit) = (series(index), sensor.name.clone().into(), sensor.unit.into());
            self.file.define(Definition::Series(Series { id, name, unit }));
            if let Some(whole) = sensor.within.map(series) {
                self.file.define(Definition::Part(Part { series: id, whole }));
            }
            let bus = match &sensor.place {
                Some(Place::Processor) => CPU_BUS.into(),
                Some(Place::Pci(address)) => address.clone().into(),
                None => continue,
            };
            self.file.define(Definition::Meter(Meter { series: id, bus }));
        }
        crate::sensors::warnings(&sensors, self.sysfs).for_each(|text| self.file.notice(text));
        let last_values = vec![None; sensors.list().len()];
        let (heard, has_warned) = (vec![None; last_values.len()], false);
        self.reader =
            Some(Reader { sensors, last_time, last_values, heard, has_warned, _turn: turn });
    }

    pub fn read_until(mut self, stopped: &Receiver<()>) {
        while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
            match &mut self.reader {
                Some(reader) => reader.read(&mut self.file),
                None => self.try_to_take_turn(),
            }
            self.file.publish_if_due();
        }
        if let Some(mut reader) = self.reader {
            reader.read(&mut self.file);
            reader.store(vec![None; reader.last_values.len()], &mut self.file);
        }
        self.file.finish();
    }
}

impl Reader {
    fn read(&mut self, file: &mut MonitorFile) {
        let now = steady_ns();
        let values = self.sensors.read(Duration::from_nanos(now - self.last_time));
        self.store(values, file);
        self.last_time = now;
        self.warn_of_silence(file);
    }

    /// Of one sensor only, since a device's sensors go together.
    fn warn_of_silence(&mut self, file: &mut MonitorFile) {
        let sensors = self.sensors.list().iter().zip(&self.last_values).zip(&mut self.heard);
        for ((sensor, value), heard) in sensors {
            *heard = value.map(|_| self.last_time).or(*heard);
            if heard.is_some_and(|time| self.last_time - time > SILENCE_NS) && !self.has_warned {
                self.has_warned = true;
                let name = &sensor.name;
                file.notice(format!(
                    "the sensor {name} stopped answering, so readings cover only a part of the run"
                ));
            }
        }
    }

    /// Watts are a mean over the interval that has just ended, so they hold from its start.
    fn store(&mut self, values: Vec<Option<f64>>, file: &mut MonitorFile) {
        for (index, (value, last)) in values.iter().zip(&self.last_values).enumerate() {
            if value.is_some() || last.is_some() {
                let (series, value) = (series(index), value.unwrap_or(f64::NAN));
                file.point(TRACK, self.last_time, Point::Counter { series, value });
            }
        }
        self.last_values = values;
    }
}
