//! The POP model's efficiencies, between `MPI_Init` and `MPI_Finalize`.

use hetscope_trace::role::Role;

use crate::layout::Layout;
use crate::report::Efficiency;

/// How one rank's time divides, on the thread that made its first MPI call.
#[derive(Clone, Copy)]
pub struct RankTime {
    track: Option<usize>,
    start: u64,
    end: u64,
    is_over: bool,
    in_mpi: u64,
    /// Polls from several sites overlap, and must count once.
    counted_until: u64,
}

impl RankTime {
    pub fn new(start: u64, end: u64) -> RankTime {
        RankTime { track: None, start, end, is_over: false, in_mpi: 0, counted_until: 0 }
    }

    #[inline]
    pub fn add(&mut self, track: usize, role: Role, start: u64, end: u64) {
        match role {
            _ if *self.track.get_or_insert(track) != track || self.is_over => {}
            Role::MPI_INIT => (self.start, self.in_mpi) = (end, 0),
            Role::MPI_FINALIZE => (self.end, self.is_over) = (start, true),
            _ => {
                self.in_mpi =
                    self.in_mpi.saturating_add(end.saturating_sub(start.max(self.counted_until)))
            }
        }
        if self.track == Some(track) {
            self.counted_until = self.counted_until.max(end);
        }
    }

    fn length(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }
}

/// Of the job that ran longest. `times` is by process.
pub fn of_longest_job(layout: &Layout, times: &[Option<RankTime>]) -> Option<Efficiency> {
    let efficiencies = layout.jobs.iter().filter_map(|job| {
        let ranks = || job.ranks.values().filter_map(|&process| times[process as usize]);
        // The ranks of other tools' traces may make no MPI call.
        ranks().find(|time| time.track.is_some())?;
        let useful = || ranks().map(|time| time.length().saturating_sub(time.in_mpi) as f64);
        let runtime_ns = ranks().map(|time| time.length()).max().filter(|&ns| ns > 0)?;
        let most = useful().reduce(f64::max).filter(|&most| most > 0.0)?;
        let mean = useful().sum::<f64>() / ranks().count() as f64;
        let runtime = runtime_ns as f64;
        Some(Efficiency {
            parallel: mean / runtime,
            load_balance: mean / most,
            communication: most / runtime,
            runtime_ns,
        })
    });
    efficiencies.max_by_key(|efficiency| efficiency.runtime_ns)
}
