//! The recorders on a job's other hosts, which the first process on each one starts.
//!
//! Each has a marker file in the trace. It counts upwards in it while it packs, and removes it
//! when it is done.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use hetscope_sampler::{Sampler, Scope};
use hetscope_symbols::Symbolizer;
use hetscope_trace::layout::{MONITOR_VARIABLE, NODE_EXTENSION};

use crate::keeper::Keeper;
use crate::launch::Signals;
use crate::monitor::{Measures, Monitor};

const POLL: Duration = Duration::from_millis(20);
const BEAT: Duration = Duration::from_millis(250);
/// A recorder that is silent for this long is dead, or watches a process that outlives the job.
const SILENCE: Duration = Duration::from_secs(3);

/// Looks after this host's processes of the recording that the environment names, until all have
/// ended. It has nobody to warn: what goes wrong shows in the trace.
pub fn keep_node() {
    Signals::take_over();
    let Some(keeper) = Keeper::of_environment() else { return };
    // Its working folder was the program's, and must not keep that from being unmounted.
    let _ = std::env::set_current_dir("/");
    let marker = keeper.own_files().with_extension(NODE_EXTENSION);
    let measures = Measures::from_text(&std::env::var_os(MONITOR_VARIABLE).unwrap_or_default());
    let mut symbolizer = Symbolizer::default();
    loop {
        let sampler = measures.sampling.as_ref().map(|request| Sampler::new(request, Scope::Host));
        let monitor =
            Monitor::new(sampler, measures.power.as_deref(), &keeper.own_files(), &|_| {});
        let (stop, stopped) = mpsc::channel::<()>();
        let path = marker.clone();
        let until_all_have_ended = || {
            while keeper.has_living() {
                thread::sleep(5 * POLL);
            }
            thread::spawn(move || beat(&path, &stopped))
        };
        let line = monitor.line();
        let run = || monitor.during(until_all_have_ended);
        let ((heart, samples), _) = keeper.watch(&mut symbolizer, &line, run, &|_| {});
        samples.name(&mut symbolizer);
        drop(stop);
        let _ = heart.join();
        let _ = fs::remove_file(&marker);
        // A process that saw the marker just before it went has started no recorder.
        if !keeper.has_unseen() || File::create_new(&marker).is_err() {
            return;
        }
    }
}

fn beat(marker: &Path, stopped: &mpsc::Receiver<()>) {
    for count in 1_u64.. {
        // Opened each time, since a network file system shows a write once the file is closed.
        let _ = File::options()
            .write(true)
            .open(marker)
            .and_then(|file| file.write_all_at(&count.to_le_bytes(), 0));
        if stopped.recv_timeout(BEAT) != Err(RecvTimeoutError::Timeout) {
            return;
        }
    }
}

/// Waits while other hosts' recorders are packing. `markers` lists their files.
pub fn wait_for(markers: impl Fn() -> Vec<PathBuf>) {
    let (mut counts, mut changed) = (BTreeMap::new(), Instant::now());
    loop {
        let now: BTreeMap<_, _> =
            markers().into_iter().map(|path| (path.clone(), fs::read(path).ok())).collect();
        if now != counts {
            (counts, changed) = (now, Instant::now());
        }
        if counts.is_empty() || changed.elapsed() > SILENCE {
            return counts.keys().for_each(|silent| _ = fs::remove_file(silent));
        }
        thread::sleep(POLL);
    }
}
