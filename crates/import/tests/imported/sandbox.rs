//! A folder for input files and a cache, and what an import of them holds.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::GzEncoder;
use hetscope_import::{Cache, ImportError, Opened};
use hetscope_trace::Warning;
use hetscope_trace::definition::{Place, TrackKind};
use hetscope_trace::event::{Call, Outcome, Point};
use hetscope_trace::read::{Process, Trace, Visitor};
use hetscope_trace::role::Role;
use proptest::sample::Index;
use tempfile::TempDir;

pub struct Sandbox(TempDir);

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub pid: u32,
    pub track: usize,
    pub kind: TrackKind,
    pub name: String,
    pub role: Role,
    pub start: u64,
    pub end: u64,
    pub depth: u32,
    pub arguments: Vec<u64>,
    /// Innermost first, as `FILE:LINE` or `FUNCTION (MODULE)`.
    pub callers: Vec<String>,
}

pub struct Imported {
    pub trace: Trace,
    /// By process and start.
    pub rows: Vec<Row>,
    /// As `TIME NAME` or `TIME NAME=VALUE`.
    pub points: Vec<String>,
    pub warnings: String,
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Sandbox {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn database(&self, name: &str, script: &str) -> &Sandbox {
        let connection = rusqlite::Connection::open(self.path(name)).unwrap();
        connection.execute_batch(&format!("PRAGMA synchronous = OFF; {script}")).unwrap();
        self
    }

    pub fn open(&self, name: &str) -> Result<Opened, ImportError> {
        hetscope_import::open(&self.path(name), &Cache::at(&self.path("cache")), &())
    }

    pub fn try_import(&self, name: &str) -> Result<Imported, ImportError> {
        let opened = self.open(name)?;
        let trace = Trace::open(&opened.folder).unwrap();
        let (mut rows, mut points) = (Vec::new(), Vec::new());
        for process in &trace.processes {
            process.visit(&mut Reader { process, rows: &mut rows, points: &mut points });
        }
        rows.sort_by_key(|row| (row.pid, row.start, row.track, row.depth));
        assert!(trace.warnings.iter().all(|it| matches!(it, Warning::Notice(_))));
        let warnings = trace.warnings.iter().map(|it| format!("{it}\n")).collect();
        Ok(Imported { trace, rows, points, warnings })
    }

    #[track_caller]
    pub fn import(&self, name: &str) -> Imported {
        self.try_import(name).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, name: &str, words: &str) {
        let message = self.open(name).err().unwrap().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[track_caller]
pub fn import(bytes: impl AsRef<[u8]>) -> Imported {
    Sandbox::new().write("file", bytes).import("file")
}

/// It may be refused, but what is imported must be a sound trace.
pub fn survives(mut bytes: Vec<u8>, changes: &[(Index, u8)]) {
    changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
    let _ = Sandbox::new().write("file", bytes).try_import("file");
}

impl Imported {
    #[track_caller]
    pub fn row(&self, name: &str) -> &Row {
        self.rows.iter().find(|row| row.name == name).unwrap_or_else(|| panic!("{:#?}", self.rows))
    }

    #[track_caller]
    pub fn warns(&self, words: &str) {
        assert!(self.warnings.contains(words), "{}", self.warnings);
    }

    /// Each row as `NAME START-END/DEPTH`.
    pub fn outline(&self) -> String {
        let line = |it: &Row| format!("{} {}-{}/{}", it.name, it.start, it.end, it.depth);
        Vec::from_iter(self.rows.iter().map(line)).join(", ")
    }
}

struct Reader<'a> {
    process: &'a Process,
    rows: &'a mut Vec<Row>,
    points: &'a mut Vec<String>,
}

impl Visitor for Reader<'_> {
    fn call(&mut self, track: usize, call: &Call) {
        assert!(call.outcome == Outcome::Returned && call.start <= call.end);
        let definitions = &self.process.definitions;
        let (function, places) = definitions.stack(call.site);
        let caller = |place: Place| {
            let frame = &definitions.names[&place][0];
            let module = str::from_utf8(&definitions.modules[&place.module].path).unwrap();
            match (&frame.file, frame.line) {
                (Some(file), Some(line)) => format!("{file}:{line}"),
                _ => format!("{} ({module})", frame.function.as_ref().unwrap()),
            }
        };
        self.rows.push(Row {
            pid: definitions.info.as_ref().unwrap().pid,
            track,
            kind: definitions.tracks[&self.process.tracks[track].id].kind,
            name: function.unwrap().name.to_string(),
            role: function.unwrap().role,
            start: call.start,
            end: call.end,
            depth: call.depth,
            arguments: call.arguments.into(),
            callers: places.into_iter().map(caller).collect(),
        });
    }

    fn point(&mut self, _: usize, time: u64, point: Point) {
        let definitions = &self.process.definitions;
        self.points.push(match point {
            Point::Mark { label } => format!("{time} {}", definitions.labels[&label].text),
            Point::Counter { series, value } => {
                format!("{time} {}={value}", definitions.series[&series].name)
            }
            _ => panic!("{point:?}"),
        });
    }

    fn damage(&mut self, warning: Warning) {
        panic!("{warning}");
    }
}
