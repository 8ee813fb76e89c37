//! Looks after one node's processes while they run, and packs each when it has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use hetscope_symbols::Symbolizer;
use hetscope_trace::definition::{Definition, End, Ending};
use hetscope_trace::layout::{self, LOG_EXTENSION, PACK_EXTENSION, RING_EXTENSION};
use hetscope_trace::read::{self, Loss, Process};
use hetscope_trace::ring::Status;
use hetscope_trace::write::PackWriter;
use hetscope_trace::{TraceError, runtime};

use crate::monitor::Line;
use crate::{Warn, launch, nodes, rings, shortfall, unix_ns};

/// How often processes are looked at. A killed one's end is known to this precision.
const TICK: Duration = Duration::from_millis(100);
const MIRROR_INTERVAL: Duration = Duration::from_secs(1);
/// How long processes get to follow the command when that ends.
const GRACE: Duration = Duration::from_millis(300);

pub struct Keeper {
    trace: PathBuf,
    /// Where the rings are if not in the trace.
    local: Option<PathBuf>,
    /// How the names of this recording's files begin.
    prefix: String,
}

/// What the keeper has learnt so far.
struct Watch<'a> {
    symbolizer: &'a mut Symbolizer,
    alive: BTreeMap<OsString, Seen>,
    /// Rings whose processes have ended, waiting to be packed.
    ended: BTreeSet<OsString>,
    /// Rings that stay unpacked.
    given_up: BTreeSet<OsString>,
    said: BTreeSet<String>,
    /// The calls in the trace's shared count of losses that `kept` has too.
    restated: u64,
    kept: Kept,
}

/// What the keeper knows of the processes that it has packed.
#[derive(Default)]
pub struct Kept {
    pub saw_rank: bool,
    pub loss: Loss,
    /// The warnings that the agent has left.
    pub notices: BTreeSet<String>,
}

#[derive(Default)]
struct Seen {
    ticks: u32,
    mirrored: Option<Instant>,
    /// Those on the last two copies of its ring. A reader may have just opened the older.
    locks: [Option<memmap2::MmapRaw>; 2],
}

impl Keeper {
    pub fn new(trace: &Path) -> Keeper {
        let prefix = format!("hs{:010x}", fastrand::u64(..1 << 40));
        Keeper { trace: trace.into(), local: rings::local_folder(trace), prefix }
    }

    fn ring_folder(&self) -> &Path {
        self.local.as_deref().unwrap_or(&self.trace)
    }

    /// The keeper of the recording that [`Keeper::variables`] describe, on another host.
    pub fn of_environment() -> Option<Keeper> {
        let [trace, rings] = [layout::PREFIX_VARIABLE, layout::RING_PREFIX_VARIABLE]
            .map(|name| std::env::var_os(name).map(PathBuf::from));
        let (trace, rings) = trace.zip(rings)?;
        let local = rings.parent().filter(|_| rings != trace).map(Into::into);
        Some(Keeper {
            trace: trace.parent()?.into(),
            local,
            prefix: trace.file_name()?.to_str()?.into(),
        })
    }

    /// What tells the agent where to write.
    pub fn variables(&self) -> [(&'static str, OsString); 2] {
        [
            (layout::PREFIX_VARIABLE, self.trace.join(&self.prefix).into()),
            (layout::RING_PREFIX_VARIABLE, self.ring_folder().join(&self.prefix).into()),
        ]
    }

    /// How the paths of this host's files in the trace begin.
    pub fn own_files(&self) -> PathBuf {
        self.trace.join(self.own_name())
    }

    fn own_name(&self) -> String {
        format!("{}-{}", self.prefix, String::from_iter(layout::host_label(&crate::host())))
    }

    pub fn has_living(&self) -> bool {
        self.rings().iter().any(|path| File::open(path).is_ok_and(|ring| read::ring_is_held(&ring)))
    }

    /// Whether there is a process that no keeper has looked at, or that is still alive.
    pub fn has_unseen(&self) -> bool {
        let mut ends =
            self.rings().into_iter().filter_map(|path| read::ring_end(&File::open(path).ok()?));
        ends.any(|end| end.seen_unix_ns == 0 || end.ending == Ending::Running)
    }

    /// Waits for the other hosts' recorders, then packs what they have left of processes that
    /// came to their ends. Others may be alive, for all that can be told from here.
    pub fn gather(&self, kept: Kept, symbolizer: &mut Symbolizer, warn: Warn) -> Kept {
        nodes::wait_for(|| files_in(&self.trace, &self.prefix, layout::NODE_EXTENSION));
        let mut watch = Watch::new(symbolizer, kept);
        let own = self.own_name() + "-";
        for ring in files_in(&self.trace, &self.prefix, RING_EXTENSION) {
            let end = File::open(&ring).ok().and_then(|file| read::ring_end(&file));
            let is_own =
                ring.file_name().unwrap_or_default().as_bytes().starts_with(own.as_bytes());
            if !is_own
                && end.is_some_and(|end| matches!(end.ending, Ending::Exited | Ending::Replaced))
            {
                // One that stays unpacked still opens.
                let _ = self.pack(&ring, &mut watch, None, warn);
            }
        }
        watch.kept
    }

    /// Keeps watch until `command` returns, then packs the rest.
    pub fn watch<T: Send>(
        &self,
        symbolizer: &mut Symbolizer,
        line: &Line,
        command: impl FnOnce() -> T + Send,
        warn: Warn,
    ) -> (T, Kept) {
        let mut watch = Watch::new(symbolizer, Kept::default());
        // Packing beside a running job takes one thread, which yields to it.
        let modest = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .start_handler(|_| _ = rustix::process::nice(10))
            .build();
        let result = std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move || sender.send(command()));
            // Sooner at first, to get hold of a short program's file before a script deletes it.
            let mut pause = TICK / 16;
            loop {
                match receiver.recv_timeout(pause) {
                    Ok(result) => break result,
                    Err(RecvTimeoutError::Timeout) => pause = TICK.min(2 * pause),
                    Err(RecvTimeoutError::Disconnected) => {
                        unreachable!("the scope passes on a panic")
                    }
                }
                self.look(&mut watch, line, warn);
                if let Ok(pool) = &modest {
                    self.pack_ended(&mut watch, Some(pool), warn);
                }
            }
        });

        let waited = Instant::now();
        loop {
            self.look(&mut watch, line, warn);
            if watch.alive.is_empty() || waited.elapsed() > GRACE {
                break;
            }
            std::thread::sleep(GRACE / 30);
        }
        launch::allow_interrupt();
        self.pack_ended(&mut watch, None, warn);
        let Loss { events, error } = Loss::of_overflow(&self.trace);
        watch.kept.loss.add(End {
            lost: events.saturating_sub(watch.restated),
            error,
            ..End::default()
        });
        (result, watch.kept)
    }

    /// The rings of this recording on this node.
    fn rings(&self) -> Vec<PathBuf> {
        files_in(self.ring_folder(), &(self.own_name() + "-"), RING_EXTENSION)
    }

    fn look(&self, watch: &mut Watch, line: &Line, warn: Warn) {
        for path in self.rings() {
            let name = path.file_name().unwrap_or_default().to_owned();
            if watch.ended.contains(&name) || watch.given_up.contains(&name) {
                continue;
            }
            let Ok(ring) = File::options().read(true).write(true).open(&path) else { continue };
            let Some(end) = read::ring_end(&ring) else { continue };
            let _ = ring
                .write_all_at(&unix_ns().to_le_bytes(), offset_of!(Status, seen_unix_ns) as u64);
            if end.error != 0 {
                let cause = match end.error {
                    layout::SIZE_CAP_ERROR => "the trace has reached its --max-size".into(),
                    error => std::io::Error::from_raw_os_error(error).to_string(),
                };
                watch
                    .say_once(format!("recording has stopped: {cause}; the program goes on"), warn);
            }

            let is_alive = end.ending == Ending::Running;
            let seen = watch.alive.entry(name.clone()).or_default();
            seen.ticks += 1;
            if is_alive
                && seen.ticks.is_power_of_two()
                && let Some((pid, maps)) = maps_of(&name)
            {
                hold_mapped_files(&maps, watch.symbolizer);
                line.introduce(pid);
            }
            let is_due =
                !is_alive || seen.mirrored.is_none_or(|at| at.elapsed() >= MIRROR_INTERVAL);
            if self.local.is_some() && is_due {
                seen.mirrored = Some(Instant::now());
                match rings::mirror(&ring, &self.trace.join(&name), is_alive) {
                    Ok(lock) => seen.locks = [lock, seen.locks[0].take()],
                    Err(cause) => watch.say_once(
                        format!("cannot copy the latest calls into the trace: {cause}"),
                        warn,
                    ),
                }
            }
            if !is_alive {
                watch.alive.remove(&name);
                watch.ended.insert(name);
            }
        }
    }

    fn pack_ended(&self, watch: &mut Watch, pool: Option<&rayon::ThreadPool>, warn: Warn) {
        let started = Instant::now();
        while let Some(name) = watch.ended.pop_first() {
            let ring = self.ring_folder().join(&name);
            if let Err(error) = self.pack(&ring, watch, pool, warn) {
                watch.say_once(format!("cannot pack {error}; it stays as it was recorded"), warn);
                if self.local.is_some() {
                    let errno = match &error {
                        TraceError::Io { cause, .. } => cause.raw_os_error(),
                        _ => None,
                    };
                    self.give_up_ring(&ring, errno.unwrap_or(libc::EIO), watch);
                }
                watch.given_up.insert(name);
            }
            // The living must not go unwatched for long.
            if pool.is_some() && started.elapsed() > TICK {
                break;
            }
        }
    }

    /// Removes a node-local ring, whose last copy into the trace may have failed.
    fn give_up_ring(&self, ring: &Path, error: i32, watch: &mut Watch) {
        if let Ok(shortfall) = shortfall::note(ring, &self.trace, error) {
            watch.restated += shortfall.lost;
            let _ = fs::remove_file(ring);
        }
    }

    fn pack(
        &self,
        ring: &Path,
        watch: &mut Watch,
        pool: Option<&rayon::ThreadPool>,
        warn: Warn,
    ) -> Result<(), TraceError> {
        let mirror = self.trace.join(ring.file_name().unwrap_or_default());
        let log = mirror.with_extension(LOG_EXTENSION);
        let mut process = Process::open_unpacked(ring, &log)?;
        process.thin_tails();
        watch.kept.saw_rank |= process.definitions.rank.is_some();
        watch.kept.loss.add(process.definitions.end);
        watch.kept.notices.extend(process.definitions.notices.iter().map(ToString::to_string));
        for error in watch.symbolizer.name_sites(&mut process.definitions) {
            watch.say_once(error.to_string(), warn);
        }
        let write = || write_pack(&process, &mirror.with_extension(PACK_EXTENSION));
        pool.map_or_else(write, |pool| pool.install(write))?;
        for replaced in [ring, &mirror, &log] {
            let _ = fs::remove_file(replaced);
        }
        Ok(())
    }
}

fn files_in(folder: &Path, start: &str, extension: &str) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| {
        path.extension() == Some(extension.as_ref())
            && runtime::file_name(path.as_os_str().as_bytes()).starts_with(start.as_bytes())
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(is_wanted).collect()
}

fn write_pack(process: &Process, path: &Path) -> Result<(), TraceError> {
    let mut pack = PackWriter::create(path)?;
    process.definitions.all().iter().try_for_each(|definition| pack.define(definition))?;
    let damage = pack.copy_events(process)?;
    // The pack is sound in itself, so it has to say what its source lacked.
    for warning in process.warnings.iter().chain(&damage) {
        pack.define(&Definition::Notice(warning.to_string().into()))?;
    }
    pack.finish()
}

impl Watch<'_> {
    fn new(symbolizer: &mut Symbolizer, kept: Kept) -> Watch<'_> {
        let (alive, ended, given_up, said) = Default::default();
        Watch { symbolizer, alive, ended, given_up, said, restated: 0, kept }
    }

    fn say_once(&mut self, text: String, warn: Warn) {
        if !self.said.contains(&text) {
            warn(&text);
            self.said.insert(text);
        }
    }
}

/// The id and mappings of a ring's process. In a container, its id is that of some other here.
fn maps_of(ring: &OsStr) -> Option<(u32, Vec<u8>)> {
    let pid = ring.to_str()?.rsplit('-').nth(1)?.parse().ok()?;
    let maps = fs::read(format!("/proc/{pid}/maps")).ok()?;
    memchr::memmem::find(&maps, ring.as_bytes()).map(|_| (pid, maps))
}

/// Users rebuild their program while a long job runs, and its names must not go with it.
fn hold_mapped_files(maps: &[u8], symbolizer: &mut Symbolizer) {
    for line in maps.split(|&byte| byte == b'\n') {
        let fields: Vec<_> = line.splitn(6, |&byte| byte == b' ').collect();
        if let [_, [_, _, b'x', _], _, _, _, path] = fields[..]
            && !runtime::is_runtime_library(path)
        {
            symbolizer.hold(OsStr::from_bytes(path.trim_ascii_start()).as_ref());
        }
    }
}
