//! Timestamps among a context's commands. Its work up to each flush counts as one submission, which is read once it has ended.

use std::collections::VecDeque;

use hetscope_trace::definition::SiteId;
use hetscope_trace::role::{Role, Stretch};

use rustc_hash::FxHashSet;

use super::context::Context;
use crate::api::graphics::call::Call;
use crate::api::graphics::work::{Launch, Spans};
use crate::call::Parameters;

const TIMESTAMP: usize = 0x8e28;
const QUERY_RESULT: usize = 0x8866;
const QUERY_RESULT_AVAILABLE: usize = 0x8867;
/// A program that never flushes must not fill the memory.
const MOST_QUERIES: usize = 1 << 16;

struct Batch {
    launch: Launch,
    queries: Vec<u32>,
    spans: Spans,
    has_work: bool,
}

pub struct Timer {
    device: u32,
    /// `glGenQueries`, `glQueryCounter`, `glGetQueryObjectui64v` and `glDeleteQueries`
    functions: [usize; 4],
    open: Option<Batch>,
    ended: VecDeque<Batch>,
    /// Those that the program has opened, from the outermost. A batch may begin within them.
    labels: Vec<SiteId>,
    spare: Vec<u32>,
    made: FxHashSet<u32>,
    /// Results would then be written into that.
    pub has_query_buffer: bool,
}

impl Timer {
    pub fn new(context: &Context, device: u32) -> Option<Timer> {
        let [make, stamp, read, delete] = match context.is_embedded {
            true => [
                c"glGenQueriesEXT",
                c"glQueryCounterEXT",
                c"glGetQueryObjectui64vEXT",
                c"glDeleteQueriesEXT",
            ],
            false => {
                [c"glGenQueries", c"glQueryCounter", c"glGetQueryObjectui64v", c"glDeleteQueries"]
            }
        }
        .map(|it| context.find(it));
        let (open, ended, labels, spare, made) = Default::default();
        Some(Timer {
            device,
            functions: [make?, stamp?, read?, delete?],
            open,
            ended,
            labels,
            spare,
            made,
            has_query_buffer: false,
        })
    }

    /// With no work since the last, it is that one.
    fn stamp(&mut self) -> Option<u32> {
        let batch = self.open.as_mut()?;
        if std::mem::take(&mut batch.has_work) {
            let mut query = self.spare.pop().unwrap_or(0);
            // SAFETY: the context is current.
            unsafe {
                if query == 0 {
                    (self.made.len() < MOST_QUERIES).then_some(())?;
                    [1, &raw mut query as usize].pass_to(self.functions[0]);
                    self.made.insert(query);
                }
                [query as usize, TIMESTAMP].pass_to(self.functions[1]);
            }
            batch.queries.push(query);
        }
        (batch.queries.len() as u32).checked_sub(1)
    }

    fn read(&self, query: u32, what: usize) -> u64 {
        let mut value = 0;
        // SAFETY: the context is current, and the query is ours.
        unsafe { [query as usize, what, &raw mut value as usize].pass_to(self.functions[2]) };
        value
    }
}

impl Context {
    fn usable_timer(&mut self) -> Option<&mut Timer> {
        self.timer.as_mut().filter(|_| !self.is_in_vertices && !self.is_in_list)
    }

    /// Gives up those of these names that are ours, and the times that they hold.
    pub fn yield_queries(&mut self, names: &[u32]) {
        let Some(timer) = &mut self.timer else { return };
        for name in names.iter().filter(|it| timer.made.remove(it)) {
            // SAFETY: the context is current, and the query is ours.
            unsafe { [1, std::ptr::from_ref(name).addr()].pass_to(timer.functions[3]) };
            timer.ended.extend(timer.open.take_if(|it| it.queries.contains(name)));
            let user = timer.ended.iter().position(|it| it.queries.contains(name));
            timer.spare.extend(
                user.and_then(|at| timer.ended.remove(at)).into_iter().flat_map(|it| it.queries),
            );
            timer.spare.retain(|it| it != name);
        }
    }

    /// Before a command that keeps the GPU busy. A pass lasts until another framebuffer is bound.
    pub fn add_work(&mut self, call: &Call, is_timed: bool) {
        let (queue, Some(timer)) = (self.number, self.usable_timer()) else { return };
        let is_new = timer.open.is_none();
        let batch = timer.open.get_or_insert_with(|| Batch {
            launch: Launch::new(call, timer.device, queue),
            queries: Vec::new(),
            spans: Spans::default(),
            has_work: true,
        });
        let has_pass = batch.spans.is_open(Stretch::PASS);
        let stamp = if is_timed || !has_pass { timer.stamp() } else { None };
        let Some(batch) = &mut timer.open else { return };
        timer
            .labels
            .iter()
            .filter(|_| is_new)
            .for_each(|&it| batch.spans.open_at(it, Stretch::LABEL, stamp));
        if !has_pass {
            batch.spans.open(call, Stretch::PASS, b"render pass", stamp);
        }
        if is_timed {
            batch.spans.open(call, Stretch::DRAW, call.name().as_bytes(), stamp);
        }
        batch.has_work = true;
    }

    pub fn open_label(&mut self, call: &Call, name: &[u8]) {
        let Some(timer) = self.usable_timer() else { return };
        let (site, stamp) = (call.site_for(Role::GPU_WORK, name), timer.stamp());
        timer.labels.push(site);
        timer.open.iter_mut().for_each(|it| it.spans.open_at(site, Stretch::LABEL, stamp));
    }

    pub fn close(&mut self, kind: Stretch) {
        let Some(timer) = self.usable_timer() else { return };
        timer.labels.pop_if(|_| kind == Stretch::LABEL);
        if timer.open.as_ref().is_some_and(|it| it.spans.is_open(kind)) {
            let stamp = timer.stamp();
            timer.open.iter_mut().for_each(|it| it.spans.close(kind, stamp));
        }
    }

    pub fn end_batch(&mut self) {
        let Some(timer) = self.usable_timer() else { return };
        if let (stamp, Some(mut batch)) = (timer.stamp(), timer.open.take()) {
            batch.spans.close_all(stamp);
            timer.ended.push_back(batch);
        }
    }

    /// Takes the times that are there by now.
    pub fn collect(&mut self) {
        let Some(timer) = self.usable_timer().filter(|it| !it.has_query_buffer) else { return };
        while timer.ended.front().is_some_and(|it| {
            it.queries.last().is_none_or(|&it| timer.read(it, QUERY_RESULT_AVAILABLE) != 0)
        }) && let Some(Batch { launch, queries, spans, .. }) = timer.ended.pop_front()
        {
            let stamps = Vec::from_iter(queries.iter().map(|&it| timer.read(it, QUERY_RESULT)));
            launch.finish(&Vec::from_iter(spans.timed(&stamps)));
            timer.spare.extend(queries);
        }
    }
}
