//! The results of devices' work, and of the calls of their APIs.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Location;

#[derive(Clone, Debug, Serialize)]
pub struct KernelRow {
    pub name: String,
    pub launches: u64,
    pub total_ns: u64,
    pub max_ns: u64,
    /// The mean time from a launch's start to the kernel's.
    pub delay_ns: Option<u64>,
    pub is_communication: bool,
    /// Its times are the simulator's, and not a GPU's.
    pub simulated: bool,
    /// These four are of its longest run.
    pub grid: Option<[u64; 3]>,
    pub block: Option<[u64; 3]>,
    pub registers: Option<u64>,
    pub shared_bytes: Option<u64>,
    pub joules: Option<f64>,
    /// Where most of its time is launched.
    #[serde(flatten)]
    pub location: Location,
}

/// Those of one direction from one launch site.
#[derive(Clone, Debug, Serialize)]
pub struct TransferRow {
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    pub count: u64,
    pub bytes: u64,
    pub total_ns: u64,
    pub bytes_per_second: Option<f64>,
    pub delay_ns: Option<u64>,
}

/// Why no kernel computed on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceLoss {
    /// The host was at other work.
    Host,
    /// The host launched no faster.
    Launch,
    /// The host had waited for the device, and had copied nothing back.
    Sync,
    /// The host had waited for a result.
    RoundTrip,
    /// Only a transfer ran.
    Transfer,
    Communication,
    /// The next work was launched already, or its launch is unknown.
    Other,
}

/// One process's use of one device.
#[derive(Clone, Debug, Default, Serialize)]
pub struct DeviceRow {
    pub rank: Option<u32>,
    pub pid: u32,
    pub device: u32,
    pub name: Option<String>,
    pub is_cpu: bool,
    pub simulated: bool,
    /// From its first work to its last.
    pub start_ns: u64,
    pub span_ns: u64,
    /// The times in which anything ran, and anything of each kind.
    pub busy_ns: u64,
    pub kernel_ns: u64,
    pub transfer_ns: u64,
    pub communication_ns: u64,
    /// With `kernel_ns`, these add up to `span_ns`.
    pub lost_ns: BTreeMap<DeviceLoss, u64>,
}

/// Over all devices.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceLossRow {
    pub cause: DeviceLoss,
    /// The wait, or else the launch.
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    /// The call or range that the host was in, or the work that ran alone.
    pub during: Option<String>,
    pub ns: u64,
    pub worst_ns: u64,
    pub worst_start_ns: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct FailedCallRow {
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    pub code: i64,
    /// The code's name.
    pub error: Option<String>,
    pub count: u64,
}

/// Objects of a device's API that a process still held when it exited.
#[derive(Clone, Debug, Serialize)]
pub struct LeakRow {
    /// The call that made them.
    pub name: String,
    #[serde(flatten)]
    pub location: Location,
    pub objects: u64,
    pub bytes: u64,
}
