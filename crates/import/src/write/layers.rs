//! Lays a lane's spans out on tracks: nested on a thread's, and one after another on a queue's.

use hetscope_trace::definition::{Definition, SiteId, Track, TrackKind};
use hetscope_trace::event::Point;
use hetscope_trace::role::Role;
use hetscope_trace::write::TrackWriter;

use super::sites::{Callers, Output};
use crate::error::Result;
use crate::model::names::{Class, Context, Name};
use crate::model::{Lane, LaneKind, Span};

const MAX_LAYERS: usize = 256;
const MAX_DEPTH: usize = 1000;
/// Times that were rounded to microseconds misfit by up to this much. The enclosing range gives
/// way then. After a worse misfit, the later span goes to a further track.
const ROUNDING_NS: i64 = 1000;

/// PyTorch's annotations begin inside `__enter__` and end inside `__exit__`. So a library's Python
/// function gives way to an annotation by up to this much.
const ANNOTATION_NS: i64 = 1_000_000;

fn gives_way(function: &Name, to: &Name) -> bool {
    (function.class, function.context, to.class)
        == (Class::Python, Context::None, Class::Annotation)
}

struct Open {
    span: Span,
    site: SiteId,
    role: Role,
    /// The site's callers of what is inside it.
    callers: Callers,
    /// One that turns out to enclose nothing is written as a single record.
    is_begun: bool,
}

struct Layer {
    track: TrackWriter,
    open: Vec<Open>,
    shift: i64,
    /// When a queue's last activity ends.
    busy_until: i64,
}

impl Layer {
    fn ticks(&self, time: i64) -> u64 {
        time.wrapping_add(self.shift) as u64
    }

    #[inline]
    fn close_until(&mut self, time: i64, output: &mut Output) -> Result<()> {
        while let Some(Open { span, site, role, is_begun, .. }) = self.open.last() {
            if span.end > time {
                break;
            }
            let (arguments, count) = span.arguments(*role);
            let (start, end) = (self.ticks(span.start), self.ticks(span.end));
            match is_begun {
                true => self.track.end(end, &arguments[..count]),
                false => self.track.call(*site, start, end, &arguments[..count]),
            }
            self.open.pop();
            self.track.flush_if_full(&mut output.pack)?;
        }
        Ok(())
    }

    /// Shortens the Python functions that straddle an annotation's start or end.
    fn fit_annotation(&mut self, span: &mut Span, output: &mut Output) -> Result<()> {
        let names = &output.model.names;
        self.close_until(span.start, output)?;
        let short = self.open.iter().rev().take_while(|it| it.span.end < span.end).count();
        let (first, own) = (self.open.len() - short, &names[span.name]);
        let yields = |it: &Open| {
            gives_way(&names[it.span.name], own) && it.span.end - span.start <= ANNOTATION_NS
        };
        if self.open[first..].iter().all(yields) {
            self.open[first..].iter_mut().for_each(|it| it.span.end = span.start);
        } else if let Some(parent) = self.open.last()
            && span.end - parent.span.end <= ANNOTATION_NS
            && self.open[first..].iter().any(|it| gives_way(own, &names[it.span.name]))
        {
            span.end = parent.span.end;
        }
        Ok(())
    }

    /// Whether the span can come next here.
    #[inline]
    fn make_room(&mut self, span: &Span, output: &mut Output) -> Result<bool> {
        self.close_until(span.start, output)?;
        while let Some(parent) = self.open.last_mut().filter(|it| it.span.end < span.end) {
            let (inside, outside) = (parent.span.end - span.start, span.end - parent.span.end);
            if parent.role != Role::RANGE || inside.min(outside) > ROUNDING_NS {
                return Ok(false);
            }
            if inside <= outside {
                parent.span.end = span.start;
                self.close_until(span.start, output)?;
                continue;
            }
            let short = self.open.iter().rev().take_while(|it| it.span.end < span.end).count();
            let first = self.open.len() - short;
            if self.open[first..].iter().any(|it| it.role != Role::RANGE) {
                return Ok(false);
            }
            self.open[first..].iter_mut().for_each(|it| it.span.end = span.end);
        }
        Ok(self.open.len() < MAX_DEPTH)
    }

    #[inline]
    fn begin_parent(&mut self) {
        if let Some(parent) = self.open.last_mut().filter(|it| !it.is_begun) {
            let (arguments, count) = parent.span.arguments(parent.role);
            let start = parent.span.start.wrapping_add(self.shift) as u64;
            self.track.begin(parent.site, start, &arguments[..count]);
            parent.is_begun = true;
        }
    }
}

pub struct Layers<'a> {
    lane: &'a Lane,
    shift: i64,
    layers: Vec<Layer>,
}

impl<'a> Layers<'a> {
    pub fn new(lane: &'a Lane, shift: i64) -> Layers<'a> {
        Layers { lane, shift, layers: Vec::new() }
    }

    /// The first layer that has room for the span.
    #[inline]
    fn place(&mut self, span: &Span, output: &mut Output) -> Result<Option<usize>> {
        for (at, layer) in self.layers.iter_mut().enumerate() {
            if layer.busy_until <= span.start && layer.make_room(span, output)? {
                return Ok(Some(at));
            }
        }
        if self.layers.len() >= MAX_LAYERS {
            return Ok(None);
        }
        let id = output.track();
        let kind = match self.lane.kind {
            LaneKind::Thread(tid) | LaneKind::Beside(tid) => {
                TrackKind::Thread { tid, handle: id.0.into() }
            }
            LaneKind::Queue { device, queue } => TrackKind::Queue { device, queue },
            LaneKind::Counters => TrackKind::Other,
        };
        let name = match self.lane.kind {
            LaneKind::Beside(_) => "asynchronous ranges",
            LaneKind::Thread(_) if !self.layers.is_empty() => "overlapping ranges",
            _ => &self.lane.name,
        };
        output.pack.define(&Definition::Track(Track { id, kind, name: name.as_bytes().into() }))?;
        let track = TrackWriter::new(id, span.start.wrapping_add(self.shift) as u64);
        self.layers.push(Layer {
            track,
            open: Vec::new(),
            shift: self.shift,
            busy_until: i64::MIN,
        });
        Ok(Some(self.layers.len() - 1))
    }

    /// Spans come in their order. Returns whether there was room for it.
    #[inline]
    pub fn add(&mut self, span: &mut Span, output: &mut Output) -> Result<bool> {
        let name = &output.model.names[span.name];
        if let (Class::Python | Class::Annotation, Some(first)) =
            (name.class, self.layers.first_mut())
        {
            first.fit_annotation(span, output)?;
        }
        let Some(at) = self.place(span, output)? else { return Ok(false) };
        // One that was moved aside still began inside the first layer's ranges.
        let around = self.layers[at].open.last().or(self.layers[0].open.last());
        let callers = around.map_or_else(Callers::default, |it| it.callers);
        let layer = &mut self.layers[at];
        let (start, end) = (layer.ticks(span.start), layer.ticks(span.end));
        layer.begin_parent();
        match name.class {
            Class::Mark => {
                layer.track.point(start, Point::Mark { label: output.label(span.name)? })
            }
            Class::Counter => {
                let (series, value) = (output.series(span.name)?, f64::from_bits(span.value));
                layer.track.point(start, Point::Counter { series, value });
            }
            Class::Present | Class::Kernel | Class::Transfer | Class::GpuWork => {
                let (arguments, count) = span.arguments(name.role);
                layer.track.call(output.function(span.name)?, start, end, &arguments[..count]);
                layer.busy_until = span.end;
            }
            _ => {
                let site = match name.class {
                    Class::Call => output.site(span.name, callers)?,
                    _ => output.function(span.name)?,
                };
                let callers = match name.context {
                    Context::None => callers,
                    context => callers.inside(span.name, context),
                };
                layer.open.push(Open {
                    span: *span,
                    site,
                    role: name.role,
                    callers,
                    is_begun: false,
                });
            }
        }
        layer.track.flush_if_full(&mut output.pack)?;
        Ok(true)
    }

    pub fn finish(self, output: &mut Output) -> Result<()> {
        for mut layer in self.layers {
            layer.close_until(i64::MAX, output)?;
            layer.track.flush(&mut output.pack)?;
        }
        Ok(())
    }
}
