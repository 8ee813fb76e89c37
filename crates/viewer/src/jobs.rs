//! Work that takes longer than a request may: the page asks again until it is done.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hetscope_analysis::Meter;
use serde::Serialize;

/// Most answers come within this time, and are spared a second request.
const PATIENCE: Duration = Duration::from_millis(40);
const KEPT: usize = 3;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy, Serialize)]
pub struct Progress {
    pub stage: &'static str,
    /// From 0 to 1.
    pub done: f64,
}

#[derive(Default)]
pub struct Gauge {
    stage: Mutex<(&'static str, u64)>,
    done: AtomicU64,
}

impl Meter for Gauge {
    fn begin(&self, stage: &'static str, work: u64) {
        *lock(&self.stage) = (stage, work);
        self.done.store(0, Relaxed);
    }

    fn advance(&self, work: u64) {
        self.done.fetch_add(work, Relaxed);
    }
}

impl Gauge {
    pub fn read(&self) -> Progress {
        let (stage, work) = *lock(&self.stage);
        let done = (self.done.load(Relaxed) as f64 / work.max(1) as f64).min(1.0);
        Progress { stage: if stage.is_empty() { "waiting" } else { stage }, done }
    }
}

/// A part of the run, and whether that is by aligned clocks.
pub type Key = (Range<u64>, bool);

struct State<T> {
    /// The least recently asked for comes first.
    done: VecDeque<(Key, Arc<T>)>,
    /// Only the latest wish counts: the user has moved on from the others.
    wanted: Option<Key>,
}

/// One kind of result, worked out for one key at a time.
pub struct Jobs<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
    gauge: Gauge,
}

impl<T> Default for Jobs<T> {
    fn default() -> Jobs<T> {
        let state = Mutex::new(State { done: VecDeque::new(), wanted: None });
        Jobs { state, changed: Condvar::new(), gauge: Gauge::default() }
    }
}

impl<T> Jobs<T> {
    pub fn get(&self, key: Key) -> Result<Arc<T>, Progress> {
        let place = |state: &State<T>| state.done.iter().position(|(known, _)| *known == key);
        let mut state = lock(&self.state);
        if place(&state).is_none() {
            state.wanted = Some(key.clone());
            self.changed.notify_all();
            let waited = self.changed.wait_timeout_while(state, PATIENCE, |s| place(s).is_none());
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        let found = place(&state).and_then(|at| state.done.remove(at));
        let (key, result) = found.ok_or_else(|| self.gauge.read())?;
        state.done.push_back((key, result.clone()));
        Ok(result)
    }

    pub fn work_for_ever(&self, work: impl Fn(&Range<u64>, &dyn Meter) -> T) -> ! {
        loop {
            let waited = self.changed.wait_while(lock(&self.state), |s| s.wanted.is_none());
            let mut state = waited.unwrap_or_else(PoisonError::into_inner);
            let is_new = |key: &Key| state.done.iter().all(|(known, _)| known != key);
            let key = state.wanted.clone().filter(is_new);
            state.wanted = None;
            drop(state);
            let Some(key) = key else { continue };

            let result = Arc::new(work(&key.0, &self.gauge));
            self.gauge.begin("", 0);
            let mut state = lock(&self.state);
            if state.done.len() == KEPT {
                state.done.pop_front();
            }
            state.done.push_back((key, result));
            self.changed.notify_all();
        }
    }
}
