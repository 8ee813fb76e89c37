//! One open trace, and the work that goes on behind the page.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, PoisonError, RwLock, RwLockReadGuard, TryLockError};
use std::time::Duration;
use std::{io, thread};

use hetscope_analysis::excerpt::{Excerpt, excerpt};
use hetscope_analysis::report::Report;
use hetscope_analysis::sites::Sites;
use hetscope_analysis::trail::Trail;
use hetscope_analysis::{Filter, Meter};
use hetscope_tables::Tables;
use hetscope_trace::read::Trace;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::jobs::{Gauge, Jobs, Progress};
use crate::layout::Tracks;
use crate::timeline::{Cache, Index, Lanes, Timeline};
use crate::{ViewError, answers};

pub const WHOLE_RUN: Range<u64> = 0..u64::MAX;

/// A trace's folder, and what to call it: a converted trace goes by the path of its original.
pub struct TracePath {
    pub folder: PathBuf,
    pub name: PathBuf,
}

impl<T: AsRef<Path> + ?Sized> From<&T> for TracePath {
    fn from(folder: &T) -> TracePath {
        TracePath { folder: folder.as_ref().into(), name: folder.as_ref().into() }
    }
}

pub struct Session {
    pub folder: PathBuf,
    /// It is changed once at most, when several hosts' clocks are aligned.
    trace: RwLock<Trace>,
    pub sites: Sites,
    pub tracks: Tracks,
    index: Index,
    lanes: Lanes,
    /// The first page's part of the report, from an earlier time.
    pub cached_answers: Option<Box<RawValue>>,
    survey: OnceLock<(Arc<Report>, Trail)>,
    is_aligned: AtomicBool,
    /// Counts the times that answers already given have become out of date.
    version: AtomicU32,
    gauge: Gauge,
    excerpts: Jobs<Excerpt>,
    reports: Jobs<Report>,
    tables: OnceLock<Result<Arc<Tables>, String>>,
}

#[derive(Serialize)]
pub struct Status {
    name: String,
    version: u32,
    /// Absent once all is done.
    progress: Option<Progress>,
}

impl Session {
    pub fn open(TracePath { folder, name }: &TracePath) -> Result<Session, ViewError> {
        let mut trace = Trace::open(folder)?;
        trace.folder = name.clone();
        let sites = Sites::name(&mut trace);
        let tracks = Tracks::new(&trace);
        let mut index = Index::new(&trace, &tracks);
        let cached_answers =
            Cache::of(&trace, folder).and_then(|cache| cache.load(&mut index, &sites)).flatten();
        Ok(Session {
            folder: folder.clone(),
            lanes: Lanes::new(&sites.samples.code, trace.monitors.len()),
            trace: RwLock::new(trace),
            sites,
            tracks,
            index,
            cached_answers,
            survey: OnceLock::new(),
            is_aligned: AtomicBool::new(false),
            version: AtomicU32::new(0),
            gauge: Gauge::default(),
            excerpts: Jobs::default(),
            reports: Jobs::default(),
            tables: OnceLock::new(),
        })
    }

    pub fn trace(&self) -> RwLockReadGuard<'_, Trace> {
        self.trace.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// `trace` is [`Session::trace`]'s.
    pub fn timeline<'a>(&'a self, trace: &'a Trace) -> Timeline<'a> {
        let trail = self.survey.get().map(|(_, trail)| trail);
        let Session { sites, tracks, index, lanes, .. } = self;
        Timeline { trace, sites, tracks, index, lanes, trail }
    }

    /// They have a reader of their own, so that a long query holds up nothing else.
    pub fn tables(&self) -> Result<Arc<Tables>, String> {
        let open = || {
            let mut trace = Trace::open(&self.folder).map_err(|it| it.to_string())?;
            let sites = Sites::name(&mut trace);
            hetscope_analysis::align(&mut trace, &sites, &());
            Ok(Tables::new(trace, sites).into())
        };
        self.tables.get_or_init(open).clone()
    }

    pub fn status(&self) -> Status {
        // In this order, so that the last version is never missed.
        let progress = (self.version.load(SeqCst) < 2).then(|| self.gauge.read());
        let name = self.trace().folder.to_string_lossy().into();
        Status { name, version: self.version.load(SeqCst), progress }
    }

    pub fn build_index(&self, meter: &dyn Meter) {
        self.timeline(&self.trace()).build_index(meter);
        self.version.fetch_add(1, SeqCst);
    }

    pub fn analyse(&self, meter: &dyn Meter) -> Arc<Report> {
        let (mut trail, filter) = (Trail::default(), Filter::default());
        let (report, alignment) =
            hetscope_analysis::survey(&self.trace(), &self.sites, &filter, Some(&mut trail), meter);
        // A writer that waited in line would hold up the timeline behind some long reader.
        while alignment.is_needed() && !self.is_aligned.load(SeqCst) {
            match self.trace.try_write() {
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(5)),
                locked => {
                    locked.into_iter().for_each(|mut trace| alignment.apply(&mut trace));
                    self.is_aligned.store(true, SeqCst);
                }
            }
        }
        let (report, _) = self.survey.get_or_init(|| (Arc::new(report), trail));
        self.version.fetch_add(1, SeqCst);
        report.clone()
    }

    /// The timeline comes first. All of it gives way to the page's requests.
    pub fn start(self: &Arc<Session>) -> io::Result<()> {
        let pool = rayon::ThreadPoolBuilder::new().start_handler(|_| give_way()).build();
        let (pool, session) = (pool.map_err(io::Error::other)?, self.clone());
        let work = move || {
            let Session { sites, gauge, index, .. } = &*session;
            pool.install(|| session.build_index(gauge));
            let cache = Cache::of(&session.trace(), &session.folder)
                .filter(|_| session.cached_answers.is_none());
            thread::scope(|scope| {
                scope.spawn(|| {
                    // Its own threads, since the analysis keeps some of the others for long.
                    let pool =
                        rayon::ThreadPoolBuilder::new().start_handler(|_| give_way()).build();
                    session.excerpts.work_for_ever(|window, meter| {
                        let read = || excerpt(&session.trace(), sites, window, meter);
                        pool.as_ref().map_or_else(|_| read(), |pool| pool.install(read))
                    })
                });
                cache.iter().for_each(|cache| cache.store(index, None));
                let report = pool.install(|| session.analyse(gauge));
                // Its times would not fit the timeline until the clocks are aligned again.
                if let Some(cache) = cache.filter(|_| report.clocks.is_empty()) {
                    cache.store(index, serde_json::to_string(&answers::of(&report)).ok());
                }
                session.reports.work_for_ever(|window, meter| {
                    let filter = Filter { window: Some(window.clone()), ..Filter::default() };
                    let part = pool.install(|| {
                        hetscope_analysis::restrict(&session.trace(), sites, &filter, meter)
                    });
                    Report { clocks: report.clocks.clone(), ..part }
                })
            })
        };
        thread::Builder::new().name("analysis".into()).spawn(work).map(drop)
    }

    pub fn excerpt(&self, window: Range<u64>) -> Result<Arc<Excerpt>, Progress> {
        let is_aligned = window != WHOLE_RUN && self.is_aligned.load(SeqCst);
        self.excerpts.get((window, is_aligned))
    }

    pub fn report(&self, window: Range<u64>) -> Result<Arc<Report>, Progress> {
        let (whole, _) = self.survey.get().ok_or_else(|| self.gauge.read())?;
        if window == WHOLE_RUN { Ok(whole.clone()) } else { self.reports.get((window, true)) }
    }
}

fn give_way() {
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10);
}
