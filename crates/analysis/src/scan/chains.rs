//! Builds each track's chain of steps from one process's calls.

use hetscope_trace::event::Call;

use crate::graph::StepWriter;
use crate::sites::SiteIndex;
use crate::spool::Spool;

/// Polls that are this close together, or to the call that ends them, are one wait.
const POLL_GAP_NS: u64 = 5_000;
const AFTER_POLLS_NS: u64 = 50_000;

/// This many sites between two steps are searched in turn, and further ones by a table.
const SHORT: usize = 8;

#[derive(Default)]
pub struct Chain {
    pub steps: StepWriter,
    /// Self time by site since the last step, with the start of the first such call.
    spent: Vec<(SiteIndex, u64, u64)>,
    /// For each site in `spent` once that is long, its index there.
    places: rustc_hash::FxHashMap<SiteIndex, usize>,
    /// The span of the latest polls, if the thread did little else meanwhile.
    polling: Option<(u64, u64)>,
    /// The open calls in which the program's own work goes on, with their depths. They outlast
    /// steps, so their time is noted as it passes.
    containers: Vec<(SiteIndex, u32)>,
    /// Until when it has been.
    passed: u64,
}

/// Whether a run of polls is a wait, rather than checks between pieces of work.
pub fn is_busy_wait(polls: &Call) -> bool {
    let between = (polls.end - polls.start).saturating_sub(polls.total_ns);
    polls.count > 1 && (between <= polls.total_ns || between / polls.count <= POLL_GAP_NS)
}

impl Chain {
    /// Notes a call that is no step.
    #[inline(always)]
    pub fn spend(&mut self, site: SiteIndex, call: &Call) {
        if !self.containers.is_empty() {
            self.pass(call.end - call.total_ns.min(call.end), call.end);
        }
        self.add(site, call.self_ns, call.start);
    }

    #[inline(always)]
    fn add(&mut self, site: SiteIndex, self_ns: u64, start: u64) {
        for (known, ns, _) in self.spent.iter_mut().take(SHORT) {
            if *known == site {
                *ns = ns.wrapping_add(self_ns);
                return;
            }
        }
        self.spend_rarer(site, self_ns, start);
    }

    /// Gives the innermost container the time until `start`, and nobody that until `end`.
    #[inline(never)]
    fn pass(&mut self, start: u64, end: u64) {
        if let Some(&(site, _)) = self.containers.last().filter(|_| start > self.passed) {
            self.add(site, start - self.passed, self.passed);
        }
        self.passed = self.passed.max(end);
    }

    pub fn enter(&mut self, site: SiteIndex, container: &Call) {
        self.pass(container.start, container.start);
        self.containers.push((site, container.depth));
    }

    pub fn has_entered(&self, container: &Call) -> bool {
        self.containers.last().is_some_and(|&(_, depth)| depth == container.depth)
    }

    pub fn leave(&mut self, site: SiteIndex, container: &Call) {
        if !self.has_entered(container) {
            return self.spend(site, container);
        }
        self.pass(container.end, container.end);
        self.containers.pop();
    }

    #[inline(never)]
    fn spend_rarer(&mut self, site: SiteIndex, self_ns: u64, start: u64) {
        let next = self.spent.len();
        let index = if next < SHORT { next } else { *self.places.entry(site).or_insert(next) };
        match self.spent.get_mut(index) {
            Some((_, ns, _)) => *ns = ns.wrapping_add(self_ns),
            None => self.spent.push((site, self_ns, start)),
        }
    }

    /// The span of the latest polls, if a call at `start` goes on from them. A poller that the
    /// kernel has set aside for a while is still polling.
    #[inline]
    fn polling_before(&self, start: u64) -> Option<(u64, u64)> {
        self.polling.filter(|&(since, end)| {
            start.saturating_sub(end) <= AFTER_POLLS_NS.max((end - since) / 4)
        })
    }

    pub fn note_polls(&mut self, polls: &Call) {
        match self.polling_before(polls.start) {
            Some((since, end)) if polls.count == 1 || is_busy_wait(polls) => {
                self.polling = Some((since.min(polls.start), end.max(polls.end)))
            }
            _ => self.polling = is_busy_wait(polls).then_some((polls.start, polls.end)),
        }
    }

    /// For a poll that found nothing, and did not fold because it made other calls.
    #[inline]
    pub fn prolong_polls(&mut self, start: u64, end: u64) {
        self.polling = self.polling_before(start).map(|(since, earlier)| (since, end.max(earlier)));
    }

    /// When the wait began that a successful poll at `start` ends.
    #[inline]
    pub fn polling_since(&self, start: u64) -> u64 {
        self.polling_before(start).map_or(start, |(since, _)| since)
    }

    #[inline(always)]
    pub fn begin(
        &mut self,
        spool: &Spool,
        site: SiteIndex,
        start: u64,
        end: u64,
    ) -> &mut StepWriter {
        if !self.containers.is_empty() {
            self.pass(start, end);
        }
        self.steps.begin(spool, site, start, end);
        self.polling = None;
        if !self.spent.is_empty() {
            self.hand_on_spent(spool, start);
        }
        &mut self.steps
    }

    #[inline(never)]
    fn hand_on_spent(&mut self, spool: &Spool, start: u64) {
        // Calls inside the step count as its own time.
        for (site, ns, _) in self.spent.drain(..).filter(|&(.., first)| first < start) {
            self.steps.spent(spool, site, ns);
        }
        self.places.clear();
    }
}
