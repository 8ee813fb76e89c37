//! What is added up over devices, and its rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use hetscope_trace::role::unpack_block;
use rustc_hash::FxHashMap;

use super::host::HostCall;
use super::queues::{Activity, Kind};
use crate::layout::TrackIndex;
use crate::report::{DeviceLoss, DeviceLossRow, DeviceRow, KernelRow, Location, TransferRow};
use crate::sites::{SiteIndex, Sites};
use crate::{Filter, words};

/// So many pauses in which the host works are kept, to look up in CPU samples.
const MAX_PAUSES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loss {
    pub cause: DeviceLoss,
    /// The host's call.
    pub site: SiteIndex,
    /// The activity that ran alone, or the call in which the host was.
    pub detail: Option<SiteIndex>,
}

#[derive(Clone, Copy, Default)]
pub struct Lost {
    pub ns: u64,
    /// The length, start and track of the longest.
    pub worst: (u64, u64, TrackIndex),
}

impl Lost {
    pub fn add(&mut self, other: Lost) {
        (self.ns, self.worst) = (self.ns.saturating_add(other.ns), self.worst.max(other.worst));
    }
}

/// An activity's kind and site, and its launch's site.
pub type WorkKey = (Kind, SiteIndex, Option<SiteIndex>);

/// The activities of one kind from one launch site.
#[derive(Clone, Copy, Default)]
struct Work {
    is_simulated: bool,
    count: u64,
    ns: u64,
    bytes: u64,
    /// From launch to start, over those whose launch is known.
    delay: [u64; 2],
    joules: Option<f64>,
    /// The longest one's length and arguments.
    longest: (u64, [u64; 8]),
}

impl Work {
    fn add(&mut self, other: &Work) {
        let sum = u64::saturating_add;
        *self = Work {
            is_simulated: self.is_simulated || other.is_simulated,
            count: self.count + other.count,
            ns: sum(self.ns, other.ns),
            bytes: sum(self.bytes, other.bytes),
            delay: [sum(self.delay[0], other.delay[0]), self.delay[1] + other.delay[1]],
            joules: self.joules.into_iter().chain(other.joules).reduce(|a, b| a + b),
            longest: self.longest.max(other.longest),
        }
    }

    fn mean_delay(&self) -> Option<u64> {
        self.delay[0].checked_div(self.delay[1])
    }
}

#[derive(Default)]
pub struct Sums {
    pub devices: Vec<DeviceRow>,
    pub losses: FxHashMap<Loss, Lost>,
    /// With their host threads and launch sites.
    pub pauses: Vec<(TrackIndex, SiteIndex, Range<u64>)>,
    work: FxHashMap<WorkKey, Work>,
}

impl Sums {
    pub(super) fn lose(&mut self, loss: Loss, track: TrackIndex, time: Range<u64>) {
        let ns = time.end - time.start;
        if ns > 0 {
            self.losses.entry(loss).or_default().add(Lost { ns, worst: (ns, time.start, track) });
            if loss.cause == DeviceLoss::Host && self.pauses.len() < MAX_PAUSES {
                self.pauses.push((track, loss.site, time));
            }
        }
    }

    pub(super) fn add(
        &mut self,
        activity: &Activity,
        launch: Option<HostCall>,
        ns: u64,
    ) -> WorkKey {
        let &Activity { kind, site, start, end, arguments, .. } = activity;
        let part = ns as f64 / (end - start).max(1) as f64;
        let bytes =
            if ns == end - start { arguments[1] } else { (arguments[1] as f64 * part) as u64 };
        let delay = launch.map_or([0; 2], |launch| [start.saturating_sub(launch.start), 1]);
        let work = Work {
            is_simulated: false,
            count: 1,
            ns,
            bytes,
            delay,
            joules: None,
            longest: (end - start, arguments),
        };
        let key = (kind, site, launch.map(|it| it.site));
        self.work.entry(key).or_default().add(&work);
        key
    }

    /// Ends one device's sums.
    pub(super) fn close(mut self, mut row: DeviceRow, joules: BTreeMap<WorkKey, f64>) -> Sums {
        self.work.iter_mut().for_each(|(key, work)| {
            (work.joules, work.is_simulated) = (joules.get(key).copied(), row.simulated)
        });
        for (loss, lost) in &self.losses {
            *row.lost_ns.entry(loss.cause).or_default() += lost.ns;
        }
        self.devices.push(row);
        self
    }

    pub fn merge(&mut self, other: Sums) {
        self.devices.extend(other.devices);
        other
            .losses
            .into_iter()
            .for_each(|(loss, it)| self.losses.entry(loss).or_default().add(it));
        other.work.iter().for_each(|(&key, work)| self.work.entry(key).or_default().add(work));
        if self.pauses.len() < MAX_PAUSES {
            self.pauses.extend(other.pauses);
        }
    }

    /// The number of kernels, and their time.
    pub fn kernels(&self) -> (u64, u64) {
        let kernels = self.work.iter().filter(|((kind, ..), _)| *kind == Kind::Kernel);
        kernels
            .fold((0, 0), |(count, ns), (_, work)| (count + work.count, work.ns.saturating_add(ns)))
    }

    pub fn kernel_rows(&self, sites: &Sites, filter: &Filter) -> Vec<KernelRow> {
        // By name: its sums, its kind, and the launch site with the most time.
        let mut kernels = BTreeMap::new();
        for (&(kind, site, launch), work) in
            self.work.iter().filter(|(key, _)| key.0 != Kind::Transfer)
        {
            let (sum, _, most) = kernels.entry(sites[site].name.as_str()).or_insert((
                Work::default(),
                kind,
                (0, None),
            ));
            sum.add(work);
            *most = (*most).max((work.ns, launch));
        }
        kernels.retain(|name, _| filter.has_name(name) || filter.has_name(&words::kernel(name)));
        let row = |(name, (work, kind, (_, launch))): (&str, (Work, _, _))| {
            let (max_ns, [_, x, y, z, block, registers, shared_bytes, _]) = work.longest;
            let is_known = block != 0;
            KernelRow {
                name: name.into(),
                launches: work.count,
                total_ns: work.ns,
                max_ns,
                delay_ns: work.mean_delay(),
                is_communication: kind == Kind::Communication,
                simulated: work.is_simulated,
                grid: Some([x, y, z]).filter(|_| x != 0),
                block: is_known.then(|| unpack_block(block)),
                registers: Some(registers).filter(|&count| count != 0),
                shared_bytes: Some(shared_bytes).filter(|&bytes| bytes != 0 || registers != 0),
                joules: work.joules,
                location: launch_site(sites, launch),
            }
        };
        let mut rows: Vec<_> = kernels.into_iter().map(row).collect();
        rows.sort_by_key(|row| Reverse(row.total_ns));
        rows
    }

    pub fn transfer_rows(&self, sites: &Sites, filter: &Filter) -> Vec<TransferRow> {
        let mut transfers: BTreeMap<(&str, Location), Work> = BTreeMap::new();
        for (&(_, site, launch), work) in
            self.work.iter().filter(|(key, _)| key.0 == Kind::Transfer)
        {
            transfers.entry((&sites[site].name, launch_site(sites, launch))).or_default().add(work);
        }
        transfers.retain(|(name, _), _| filter.has_name(name));
        let row = |((name, location), work): ((&str, Location), Work)| TransferRow {
            name: name.into(),
            location,
            count: work.count,
            bytes: work.bytes,
            total_ns: work.ns,
            bytes_per_second: (work.bytes > 0 && work.ns > 0)
                .then(|| work.bytes as f64 * 1e9 / work.ns as f64),
            delay_ns: work.mean_delay(),
        };
        let mut rows: Vec<_> = transfers.into_iter().map(row).collect();
        rows.sort_by_key(|row| Reverse(row.total_ns));
        rows
    }

    pub fn loss_rows(&self, sites: &Sites) -> Vec<DeviceLossRow> {
        let mut losses = Vec::from_iter(&self.losses);
        losses.sort_by_key(|&(loss, lost)| (Reverse(lost.ns), *loss));
        let row = |(loss, lost): (&Loss, &Lost)| DeviceLossRow {
            cause: loss.cause,
            name: sites[loss.site].name.clone(),
            location: sites[loss.site].location.clone(),
            during: loss.detail.map(|site| sites[site].name.clone()),
            ns: lost.ns,
            worst_ns: lost.worst.0,
            worst_start_ns: lost.worst.1,
        };
        losses.into_iter().map(row).collect()
    }
}

fn launch_site(sites: &Sites, launch: Option<SiteIndex>) -> Location {
    launch.map(|site| sites[site].location.clone()).unwrap_or_default()
}
