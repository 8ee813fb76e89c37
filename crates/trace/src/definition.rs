//! What events refer to: processes, tracks, functions, sites, communicators and names.
//!
//! Each definition is a length and a postcard value. A reader skips variants that it does not
//! know, so variants are only ever appended, and never changed.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::role::Role;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub u32);
    )*};
}

// All ids belong to one process and count from 1.
ids! {
    /// A timeline within a process: a thread or a device queue.
    TrackId;
    /// A function and the stack that called it.
    SiteId;
    /// An executable or a library.
    ModuleId;
    /// A group of ranks that exchange messages.
    CommId;
    /// A series of counter values.
    SeriesId;
    /// The text of a mark.
    LabelId;
    /// A thread that a monitor has sampled.
    SampledId;
    /// A frame of a sampled stack, and the frames that called it.
    StackId;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Definition<'a> {
    Process(ProcessInfo<'a>),
    Clock(ClockPoint),
    Track(Track<'a>),
    Module(Module<'a>),
    Function(Function<'a>),
    Site(Site),
    Names(Names<'a>),
    Rank(Rank),
    Communicator(Communicator),
    Members(Members<'a>),
    Series(Series<'a>),
    Label(Label<'a>),
    End(End),
    /// Something that the source could not record, as a sentence for the user.
    Notice(Cow<'a, str>),
    Sampling(Sampling),
    Sampled(Sampled<'a>),
    Stack(Stack),
    Count(Count),
    Part(Part),
    Device(Device<'a>),
    Meter(Meter<'a>),
    /// Calls of fewer nanoseconds are to be counted, and not kept.
    Shortest(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProcessInfo<'a> {
    pub pid: u32,
    pub parent_pid: u32,
    pub host: Cow<'a, [u8]>,
    pub executable: Cow<'a, [u8]>,
    /// The command line's words, each ended by a zero byte.
    pub arguments: Cow<'a, [u8]>,
    /// Equal for processes that read the same clocks.
    pub clock_domain: u64,
    /// When the process began, in its own ticks.
    pub started: u64,
    /// What to add to a [`ClockPoint`]'s `ns` to get Unix time.
    pub unix_offset_ns: i64,
}

/// One moment on both the clock that stamps events and a steady clock in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClockPoint {
    pub ticks: u64,
    pub ns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Track<'a> {
    pub id: TrackId,
    pub kind: TrackKind,
    pub name: Cow<'a, [u8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TrackKind {
    Thread {
        tid: u32,
        handle: u64,
    },
    /// Calls from signal handlers that interrupted the agent itself on thread `tid`.
    Handler {
        tid: u32,
    },
    /// Work on a device, in the process's ticks. Activities on one track do not overlap, so a
    /// queue whose own do has several tracks.
    Queue {
        device: u32,
        queue: u64,
    },
    /// Counters that belong to no thread.
    Other,
    /// A monitor's samples of the event that the track is named after.
    Samples,
}

/// The name of the track whose samples weigh nanoseconds on a CPU.
pub const CPU_TIME: &str = "cpu-time";

// The modules of sampled frames that are in no file.
pub const KERNEL_MODULE: &[u8] = b"[kernel]";
/// Code that was compiled at run time.
pub const ANONYMOUS_MODULE: &[u8] = b"[anonymous]";
/// It stands for the outer callers of a stack that could not be followed to its end.
pub const TRUNCATED_MODULE: &[u8] = b"[truncated]";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module<'a> {
    pub id: ModuleId,
    /// A name in brackets stands for code with no file, such as `[kernel]`.
    pub path: Cow<'a, [u8]>,
    /// Empty if the file has none.
    pub build_id: Cow<'a, [u8]>,
}

/// A traced function, a range, or a kernel, whose name may be mangled. It is also the site of its calls that have no known caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function<'a> {
    pub id: SiteId,
    pub name: Cow<'a, str>,
    /// The module of `record -t` that traced it.
    pub api: Cow<'a, str>,
    pub role: Role,
    /// Names separated by commas. They begin with those of the role.
    pub arguments: Cow<'a, str>,
}

/// One more caller above the stack `callee`, which has a lower id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub id: SiteId,
    pub callee: SiteId,
    pub place: Place,
}

/// An address inside an instruction, as the module's own file counts addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// 0 for code that belongs to no file.
    pub module: ModuleId,
    pub address: u64,
}

/// What is at a place, innermost inlined function first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Names<'a> {
    pub place: Place,
    pub frames: Cow<'a, [SourceFrame]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceFrame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rank {
    pub rank: u32,
    pub size: u32,
    /// Tells the jobs of one trace apart where the launcher names them, and is 0 otherwise.
    pub job: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Communicator {
    pub id: CommId,
    /// The same in every member, and in no other communicator of the job.
    pub key: u64,
}

/// The next members of a communicator, in the order of their ranks in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Members<'a> {
    pub comm: CommId,
    /// Whether they are on the far side of an intercommunicator.
    pub remote: bool,
    pub runs: Cow<'a, [RankRun]>,
}

/// The world ranks `first`, `first + stride` and so on. Negative ones are outside the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RankRun {
    pub first: i32,
    pub stride: i32,
    pub count: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series<'a> {
    pub id: SeriesId,
    pub name: Cow<'a, str>,
    pub unit: Cow<'a, str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label<'a> {
    pub id: LabelId,
    pub text: Cow<'a, str>,
}

/// How a monitor took its samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    pub rate_hz: u32,
    /// Whether it stopped threads by a timer, for want of perf events.
    pub is_by_timer: bool,
    /// Whether time in the kernel was sampled too.
    pub has_kernel: bool,
}

/// A later definition replaces an earlier one, as the thread gets a new name. After an `exec` it
/// has a new id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampled<'a> {
    pub id: SampledId,
    pub pid: u32,
    pub tid: u32,
    /// A moment of its life, in ticks, since ids are reused.
    pub alive: u64,
    pub executable: Cow<'a, [u8]>,
    pub name: Cow<'a, [u8]>,
}

/// One more frame below the stack `caller`, which has a lower id and is 0 for the outermost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    pub id: StackId,
    pub caller: StackId,
    pub place: Place,
}

/// How often an event happened in a thread's whole life.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub thread: SampledId,
    pub track: TrackId,
    pub counted: u64,
    /// The sum of the weights of the thread's samples on that track.
    pub sampled: u64,
}

/// The power of one series is included in that of another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub series: SeriesId,
    pub whole: SeriesId,
}

/// The device that a process's queues know by this number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Device<'a> {
    pub number: u32,
    pub name: Cow<'a, str>,
    /// A PCI address such as `0000:65:00.0`, [`CPU_BUS`], [`SIMULATOR_BUS`], or empty if it is unknown.
    pub bus: Cow<'a, str>,
}

/// The place of a device that is the host's own processors.
pub const CPU_BUS: &str = "cpu";
/// The place of a simulated device, whose times are not a real one's.
pub const SIMULATOR_BUS: &str = "simulator";

/// A series gives the watts of the device at this place, or of one of the processors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meter<'a> {
    pub series: SeriesId,
    pub bus: Cow<'a, str>,
}

/// How a process's recording ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub ending: Ending,
    /// When it exited or replaced itself, in its own ticks, and 0 otherwise.
    pub ticks: u64,
    /// When a recorder last saw it alive or found it dead, and 0 if none did.
    pub seen_unix_ns: u64,
    /// Calls that were made and not recorded.
    pub lost: u64,
    /// The `errno` that stopped recording, or 0.
    pub error: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It went without a word: a signal, a crash or a lost node.
    #[default]
    Killed,
    Exited,
    /// It called `exec`.
    Replaced,
    Running,
}

const LENGTH_BYTES: usize = 4;

impl Definition<'_> {
    /// Writes the definition at the start of `out` and returns its size, if it fits.
    pub fn encode(&self, out: &mut [u8]) -> Option<usize> {
        let (length, body) = out.split_first_chunk_mut::<LENGTH_BYTES>()?;
        let size = postcard::to_slice(self, body).ok()?.len();
        *length = u32::try_from(size).ok()?.to_le_bytes();
        Some(LENGTH_BYTES + size)
    }

    /// The definitions in a chunk that this version knows.
    pub fn decode_all(mut bytes: &[u8]) -> impl Iterator<Item = Definition<'static>> {
        std::iter::from_fn(move || {
            let (length, rest) = bytes.split_first_chunk::<LENGTH_BYTES>()?;
            let (body, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            bytes = rest;
            Some(postcard::from_bytes(body).ok())
        })
        .flatten()
    }
}

impl RankRun {
    /// Describes a list of world ranks, which is usually regular, in few runs.
    pub fn compress(ranks: &[i32]) -> Vec<RankRun> {
        let mut runs: Vec<RankRun> = Vec::new();
        for &rank in ranks {
            match runs.last_mut() {
                Some(run) if run.count == 1 => {
                    (run.stride, run.count) = (rank.wrapping_sub(run.first), 2);
                }
                Some(run) if run.nth(run.count) == rank => run.count += 1,
                _ => runs.push(RankRun { first: rank, stride: 0, count: 1 }),
            }
        }
        runs
    }

    pub fn nth(&self, index: u32) -> i32 {
        self.first.wrapping_add(self.stride.wrapping_mul(index as i32))
    }
}
