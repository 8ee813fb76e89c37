//! The results for programs that draw frames.

use serde::Serialize;

use super::Location;

/// Of the process that has the most. The figures leave out its first frame, which has its start-up.
#[derive(Clone, Debug, Serialize)]
pub struct FramesReport {
    pub pid: u32,
    pub program: String,
    pub count: u64,
    /// What it all comes to.
    pub sentences: Vec<String>,
    pub fps: Option<f64>,
    /// The rate of the slowest hundredth of the frames, and of the slowest thousandth.
    pub low_1_percent_fps: Option<f64>,
    pub low_01_percent_fps: Option<f64>,
    pub frame_time: Option<Spread>,
    /// The part of a frame in which the thread that presents does not wait.
    pub cpu_time: Option<Spread>,
    pub gpu_time: Option<Spread>,
    pub cpu_bound: u64,
    pub gpu_bound: u64,
    pub display_bound: u64,
    /// Means over the frames. Other tools do not count these.
    pub draws: Option<f64>,
    pub state_changes: Option<f64>,
    pub uploaded_bytes: Option<f64>,
    pub stutter_count: u64,
    /// The worst thousand, by falling excess.
    pub stutters: Vec<Stutter>,

    /// The frame that `record` has kept.
    pub captured: Option<u64>,
    pub others: Vec<OtherFrames>,
    /// It is printed only when it is asked for.
    #[serde(skip)]
    pub rows: Vec<FrameRow>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    pub mean_ns: u64,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p95_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct OtherFrames {
    pub pid: u32,
    pub program: String,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Cpu,
    Gpu,
    Display,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct FrameRow {
    pub frame: u64,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub cpu_ns: u64,
    pub gpu_ns: Option<u64>,
    pub bound: Bound,
    pub draws: u64,
    pub state_changes: u64,
    pub uploaded_bytes: u64,
    /// If it is a stutter.
    pub cause: Option<StutterCause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StutterCause {
    Compilation,
    Upload,
    Wait,
    GpuWork,
    Display,
    Allocation,
    Driver,
    Io,
    Lock,
    OwnCode,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stutter {
    pub frame: u64,
    pub start_ns: u64,
    pub duration_ns: u64,
    /// The median of the frames around it.
    pub usual_ns: u64,
    pub cause: StutterCause,
    /// The call that is most to blame.
    pub name: Option<String>,
    #[serde(flatten)]
    pub location: Location,
    pub sentence: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct GpuWorkRow {
    pub name: String,
    /// `submit`, `command_buffer`, `label`, `pass` or `draw`.
    pub kind: &'static str,
    #[serde(flatten)]
    pub location: Location,
    pub count: u64,
    pub total_ns: u64,
    pub max_ns: u64,
}

/// All that went on in one frame.
#[derive(Clone, Debug, Serialize)]
pub struct FrameDetail {
    #[serde(flatten)]
    pub row: FrameRow,
    /// Thread by thread, each call before those within it.
    pub calls: Vec<FrameCall>,
    /// What it handed to the GPU, in the same manner.
    pub gpu_work: Vec<FrameCall>,
    /// Those beyond the first hundred thousand.
    pub left_out: u64,
    /// Files of the captured frame.
    pub image: Option<String>,
    pub shaders: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FrameCall {
    /// Or the queue's number.
    pub thread: u64,
    pub depth: u32,
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    pub start_ns: u64,
    pub duration_ns: u64,
    /// More than 1 for polls that found nothing.
    pub count: u64,
    /// In the captured frame: its arguments and result, and for a submit the commands that were recorded earlier.
    pub arguments: Option<String>,
    pub commands: Vec<String>,
}
