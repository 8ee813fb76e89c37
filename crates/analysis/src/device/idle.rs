//! Divides one device's time: what ran, what ran alone, and why nothing did.

use std::ops::Range;

use hetscope_trace::role::transfer;

use super::host::{HostCall, Launch};
use super::joules::Meter;
use super::queues::{Activity, Kind};
use super::sums::{Loss, Sums};
use crate::layout::TrackIndex;
use crate::report::{DeviceLoss, DeviceRow};
use crate::scan::Context;

/// In a shorter pause the host does little else than launch, even from Python.
const LAUNCH_PAUSE_NS: u64 = 250_000;
/// In each moment, the first kind that runs is the one that counts.
const KINDS: [Kind; 3] = [Kind::Kernel, Kind::Communication, Kind::Transfer];

/// The host's latest wait for the device.
#[derive(Clone, Copy)]
struct Sync {
    call: HostCall,
    /// Without it the host would be this far ahead, and pauses this long would not have been.
    credit_ns: u64,
    has_result: bool,
    /// Whether nothing has run since.
    is_fresh: bool,
}

pub struct Use<'a> {
    context: &'a Context<'a>,
    first_track: TrackIndex,
    window: Range<u64>,
    meter: Option<Meter>,
    /// All before this is counted.
    now: u64,
    /// For each of [`KINDS`], the activity that ends last, and its launch.
    running: [Option<(Activity, Option<HostCall>)>; 3],
    span: Option<Range<u64>>,
    /// By kind: the time in which any ran, and in which it was the one that counts.
    times: [[u64; 2]; 3],
    sync: Option<Sync>,
    /// Whether anything has come to the host since the last wait.
    has_result: bool,
    sums: Sums,
}

impl<'a> Use<'a> {
    pub fn new(context: &'a Context<'a>, first_track: TrackIndex, meter: Option<Meter>) -> Use<'a> {
        let (window, sums) = (context.selection.filter.time(), Sums::default());
        let (now, running, span, times, sync, has_result) = Default::default();
        Use {
            context,
            first_track,
            window,
            meter,
            now,
            running,
            span,
            times,
            sync,
            has_result,
            sums,
        }
    }

    fn clip(&self, start: u64, end: u64) -> Range<u64> {
        let start = start.clamp(self.window.start, self.window.end);
        start..end.clamp(start, self.window.end)
    }

    fn count_until(&mut self, time: u64) {
        let mut covered = self.now;
        for (at, kind) in KINDS.into_iter().enumerate() {
            let Some((activity, launch)) = self.running[at] else { continue };
            let end = activity.end.min(time);
            let (any, alone) = (self.clip(self.now, end), self.clip(covered, end));
            self.times[at][0] += any.end - any.start;
            self.times[at][1] += alone.end - alone.start;
            covered = covered.max(end);
            let cause = match kind {
                Kind::Kernel => continue,
                Kind::Communication => DeviceLoss::Communication,
                Kind::Transfer => DeviceLoss::Transfer,
            };
            let (site, track) = (
                launch.map_or(activity.site, |it| it.site),
                self.first_track + activity.track as TrackIndex,
            );
            self.sums.lose(Loss { cause, site, detail: Some(activity.site) }, track, alone);
        }
        self.now = self.now.max(time);
    }

    fn synchronise(&mut self, call: HostCall) {
        let new = Sync {
            call,
            credit_ns: call.ns(),
            has_result: std::mem::take(&mut self.has_result),
            is_fresh: true,
        };
        // A copy that blocks and the wait after it are one round trip.
        self.sync = Some(self.sync.filter(|old| old.is_fresh).map_or(new, |old| Sync {
            call: if old.call.ns() > call.ns() { old.call } else { call },
            credit_ns: old.credit_ns.saturating_add(new.credit_ns),
            has_result: old.has_result || new.has_result,
            is_fresh: true,
        }));
    }

    fn explain_pause(&mut self, pause: Range<u64>, activity: &Activity, launch: Option<&Launch>) {
        let lose = |this: &mut Use, cause, call: HostCall, detail, start, end| {
            let (track, time) =
                (this.first_track + call.track as TrackIndex, this.clip(start, end));
            this.sums.lose(Loss { cause, site: call.site, detail }, track, time);
        };
        let Some(launch) = launch.filter(|launch| launch.call.end > pause.start) else {
            let &Activity { track, site, start, end, .. } = activity;
            let call = launch.map_or(HostCall { track, site, start, end }, |launch| launch.call);
            return lose(self, DeviceLoss::Other, call, None, pause.start, pause.end);
        };
        let mut since = pause.start;
        if let Some(sync) = &mut self.sync {
            let ns = sync.credit_ns.min(pause.end - since);
            (sync.credit_ns, since) = (sync.credit_ns - ns, since + ns);
            let (cause, call) =
                (if sync.has_result { DeviceLoss::RoundTrip } else { DeviceLoss::Sync }, sync.call);
            lose(self, cause, call, None, pause.start, since);
        }
        let length = pause.end - pause.start;
        let (cause, detail) = match length < LAUNCH_PAUSE_NS {
            true => (DeviceLoss::Launch, None),
            false => (
                DeviceLoss::Host,
                Some(launch.longest).filter(|it| it.ns() > length / 2).map(|it| it.site),
            ),
        };
        lose(self, cause, launch.call, detail, since, pause.end);
    }

    pub fn add(&mut self, activity: &Activity, launch: Option<&Launch>) {
        let &Activity { start, end, kind, site, .. } = activity;
        self.count_until(start);
        // A graph's activities share one launch, and its wait counts once.
        let is_new = |wait: &HostCall| self.sync.is_none_or(|sync| sync.call.end < wait.end);
        launch
            .and_then(|it| it.wait)
            .filter(is_new)
            .into_iter()
            .for_each(|wait| self.synchronise(wait));
        let busy_until = self.running.iter().flatten().map(|(it, _)| it.end).max();
        if let Some(since) = busy_until.filter(|&since| since < start) {
            self.explain_pause(since..start, activity, launch);
        }
        self.sync.iter_mut().for_each(|sync| sync.is_fresh = false);
        if kind == Kind::Transfer {
            let name = self.context.sites[site].name.as_str();
            self.has_result |= [transfer::TO_HOST, transfer::MAP, transfer::OTHER].contains(&name);
            launch
                .filter(|it| it.call.end >= end)
                .into_iter()
                .for_each(|it| self.synchronise(it.call));
        }

        let running = &mut self.running[KINDS.iter().take_while(|&&it| it != kind).count()];
        if running.is_none_or(|(other, _)| other.end < end) {
            *running = Some((*activity, launch.map(|it| it.call)));
        }
        let time = self.clip(start, end);
        let span = self.span.get_or_insert(time.clone());
        span.end = span.end.max(time.end);
        if self.window.contains(&start) || !time.is_empty() {
            let key = self.sums.add(activity, launch.map(|it| it.call), time.end - time.start);
            self.meter
                .iter_mut()
                .filter(|_| kind != Kind::Transfer)
                .for_each(|it| it.add(key, &time));
        }
    }

    pub fn finish(mut self, row: DeviceRow) -> Sums {
        self.count_until(u64::MAX);
        let Some(span) = self.span.filter(|span| self.window.end == u64::MAX || !span.is_empty())
        else {
            return Sums::default();
        };
        let [[kernel_ns, _], communication, transfer] = self.times;
        let row = DeviceRow {
            start_ns: span.start,
            span_ns: span.end - span.start,
            busy_ns: kernel_ns + communication[1] + transfer[1],
            kernel_ns,
            communication_ns: communication[0],
            transfer_ns: transfer[0],
            ..row
        };
        self.sums.close(row, self.meter.map(Meter::finish).unwrap_or_default())
    }
}
