//! Puts the time that devices lose into findings. Their savings are upper bounds, not replays.

use std::collections::BTreeMap;

use super::sums::{Loss, Lost, Sums};
use crate::cpu::computing::Question;
use crate::findings::in_words;
use crate::graph::listener::Tie;
use crate::report::{DeviceLoss, DeviceRow, Finding, Remedy, WaitKind};
use crate::scan::Context;
use crate::sites::{Site, SiteIndex};
use crate::waits::TrackWaits;
use crate::words::{self, duration, percent};

const SMALLEST_USE: u64 = 50;
const CAUSES: [(DeviceLoss, Remedy); 6] = [
    (DeviceLoss::Host, Remedy::SpeedUpHost),
    (DeviceLoss::Launch, Remedy::BatchLaunches),
    (DeviceLoss::Sync, Remedy::RemoveSync),
    (DeviceLoss::RoundTrip, Remedy::RemoveSync),
    (DeviceLoss::Transfer, Remedy::OverlapTransfers),
    (DeviceLoss::Communication, Remedy::OverlapCommunication),
];

pub struct Evidence<'a> {
    pub context: &'a Context<'a>,
    pub sums: &'a Sums,
    pub samples: &'a Question<'a>,
    pub waits: &'a [TrackWaits],
    pub run_ns: u64,
}

fn call(site: &Site) -> String {
    match site.location.site {
        Some(_) => format!("{} at {}", site.name, words::site(&site.location)),
        None => words::kernel(&site.name),
    }
}

/// Who they are, and the verbs `is` and `spends` for them.
fn subject(devices: &[DeviceRow]) -> (String, &'static str, &'static str) {
    match devices {
        [only] => (words::device(only), "is", "spends"),
        _ => {
            let noun = if devices.iter().any(|it| it.is_cpu) { "devices" } else { "GPUs" };
            (format!("the {} {noun}", devices.len()), "are each", "each spend")
        }
    }
}

impl Evidence<'_> {
    /// How much of the time in collectives on queues is waiting, and for whom most.
    fn lateness(&self, total_ns: u64) -> Option<String> {
        let layout = self.context.layout;
        let queues = (0..).zip(self.waits).filter(|&(track, _)| layout.who(track).queue.is_some());
        let waits =
            queues.flat_map(|(_, it)| &it.waits).filter(|((_, tie), _)| *tie == Tie::Collective);
        let mut by_rank: BTreeMap<_, u64> = BTreeMap::new();
        for &((track, _), sum) in waits.flat_map(|(_, waits)| &waits.causes.entries) {
            *by_rank.entry(layout.who(track).rank?).or_default() += sum.ns;
        }
        let (rank, ns) = by_rank.into_iter().max_by_key(|&(_, ns)| ns)?;
        (ns > total_ns / 5 && self.context.selection.is_all).then(|| {
            format!(
                ", and up to {} of that is waiting for rank {rank}",
                percent(ns.min(total_ns), total_ns)
            )
        })
    }

    fn finding(&self, (cause, remedy): (DeviceLoss, Remedy), least: u64) -> Option<Finding> {
        let Evidence { context, sums, run_ns, .. } = *self;
        let (sites, devices) = (context.sites, sums.devices.len() as u64);
        let saving = |device: &DeviceRow| {
            let ns = device.lost_ns.get(&cause).copied().unwrap_or(0);
            match cause {
                // Overlapping two things saves at most the shorter.
                DeviceLoss::Transfer | DeviceLoss::Communication => ns.min(device.kernel_ns),
                _ => ns,
            }
        };
        let saving_ns = sums.devices.iter().map(|it| saving(it) / devices).sum();
        // A program that hardly uses its device is no worse for leaving it idle.
        let is_used = sums.devices.iter().any(|it| it.busy_ns >= it.span_ns / SMALLEST_USE);
        if saving_ns < least || (cause == DeviceLoss::Host && !is_used) {
            return None;
        }

        let own = || sums.losses.iter().filter(|(loss, _)| loss.cause == cause);
        let (mut total, mut by_site) = (Lost::default(), BTreeMap::<SiteIndex, Lost>::new());
        for (loss, &lost) in own() {
            total.add(lost);
            by_site.entry(loss.site).or_default().add(lost);
        }
        let (&site, top) = by_site.iter().max_by_key(|(_, lost)| lost.ns)?;
        let details = own().filter(|(loss, _)| loss.site == site);
        let (&Loss { detail, .. }, _) = details.max_by_key(|&(loss, lost)| (lost.ns, *loss))?;
        let (worst_ns, worst_start_ns, track) = top.worst;
        let computing = (cause == DeviceLoss::Host && detail.is_none()).then(|| {
            let pauses = sums.pauses.iter().filter(|it| (it.0, it.1) == (track, site));
            self.samples.during(track, pauses.map(|it| it.2.clone()))
        });
        let computing = computing.flatten();

        let (who, is, spends) = subject(&sums.devices);
        let part = percent(total.ns / devices, run_ns);
        let most = match top.ns {
            ns if ns >= total.ns - total.ns / 20 => String::new(),
            ns => format!(", {} of it", percent(ns, total.ns)),
        };
        let (place, inside) = (call(&sites[site]), detail.map(|it| words::kernel(&sites[it].name)));
        let launched = |what: &str| match &inside {
            Some(name) if detail != Some(site) => format!("{what}{most} in {name} from {place}"),
            _ => format!("{what}{most} in {place}"),
        };
        let idle = format!("{who} {is} idle {part} of the run");
        let story = match cause {
            DeviceLoss::Host if detail == Some(site) => {
                format!(
                    "{idle} while the host works{most} in {place}; shortening that or doing it earlier"
                )
            }
            DeviceLoss::Host => {
                let inside = inside.map(|name| format!(", mostly in {name}"));
                let aside = inside.or(computing.as_ref().map(in_words)).unwrap_or_default();
                format!(
                    "{idle} while the host works{most} before {place}{aside}; shortening that work or moving it to another thread"
                )
            }
            DeviceLoss::Launch => {
                let (count, ns) = sums.kernels();
                let mean = ns
                    .checked_div(count)
                    .map(|ns| format!(" that take {} on average", duration(ns)));
                format!(
                    "{idle} since the host cannot keep up with kernels{}{most}{} before {place}; batching the \
                     launches, as in a graph,",
                    mean.unwrap_or_default(),
                    if most.is_empty() { "," } else { "" },
                )
            }
            DeviceLoss::Sync => format!(
                "{idle} after the host waits with nothing copied back{most} in {place}; removing such waits"
            ),
            DeviceLoss::RoundTrip => format!(
                "{idle} after the host waits for a result{most} in {place}; launching more work before such waits"
            ),
            DeviceLoss::Transfer => format!(
                "{who} {spends} {part} of the run {}; overlapping them with kernels",
                launched("in transfers with no kernel running")
            ),
            DeviceLoss::Communication | DeviceLoss::Other => {
                let all =
                    sums.devices.iter().map(|it| it.communication_ns).fold(0, u64::saturating_add);
                format!(
                    "{who} {spends} {part} of the run {}{}; {} of communication overlaps with kernels, and overlapping all",
                    launched("communicating with no kernel running"),
                    self.lateness(total.ns).unwrap_or_default(),
                    percent(all.saturating_sub(total.ns), all),
                )
            }
        };
        let who = context.layout.who(track);
        let is_idle = !matches!(cause, DeviceLoss::Transfer | DeviceLoss::Communication);
        Some(Finding {
            sentence: format!(
                "{story} saves up to {} ({})",
                duration(saving_ns),
                percent(saving_ns, run_ns)
            ),
            kind: if is_idle { WaitKind::DeviceIdle } else { WaitKind::NoOverlap },
            remedy,
            saving_ns,
            wait_ns: total.ns,
            who,
            name: sites[site].name.clone(),
            location: sites[site].location.clone(),
            cause_rank: who.rank,
            cause_thread: who.thread,
            origin: sites[detail.filter(|_| is_idle).unwrap_or(site)].location.clone(),
            computing,
            worst: who,
            worst_ns,
            worst_start_ns,
        })
    }

    /// Those that could save at least `least`. They are about different times, so their savings add up.
    pub fn findings(&self, least: u64) -> Vec<Finding> {
        CAUSES.into_iter().filter_map(|cause| self.finding(cause, least.max(1))).collect()
    }

    /// For a run with devices and no findings.
    pub fn verdict(&self) -> Option<String> {
        let devices = Some(&self.sums.devices).filter(|devices| !devices.is_empty())?;
        let busy_ns = devices.iter().map(|it| it.busy_ns / devices.len() as u64).sum();
        let (who, is, _) = subject(devices);
        Some(format!(
            "No change to launches, waits or overlap would save much: {who} {is} busy {} of the run.",
            percent(busy_ns, self.run_ns)
        ))
    }
}
