//! Adds the streams up, and says what matters most.

use std::cmp::{Reverse, max_by_key};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::capture::Source;
use crate::code::{Index, Node, Worst};
use crate::object::Opened;
use crate::report::{
    Cause, Figures, Function, Instruction, Line, Report, Share, Span, Stream, Wave,
};
use crate::stream::{Decoded, Outcome, Shown};

/// Instructions that never ran are listed if the gap between two that did has at most these bytes.
const MAX_GAP: u64 = 1024;

/// An object's id and file, and an address.
type Key<'a> = (u64, &'a Path, u64);

fn key<'a>(node: &Node<'a>) -> Key<'a> {
    (node.object.id, &node.object.path, node.address)
}

struct Sum<'a> {
    object: &'a Opened,
    figures: Figures,
    worst: Worst,
    awaited: Option<Key<'a>>,
    /// In the report.
    index: usize,
}

fn add_up<'a>(streams: &[(&Source, Decoded<'a>)]) -> BTreeMap<Key<'a>, Sum<'a>> {
    let mut sums = BTreeMap::new();
    for (_, Decoded { nodes, .. }) in streams {
        for node in nodes.iter().filter(|it| it.figures.hits > 0) {
            let (Ok(object), worst) = (node.object.open(), node.worst) else { continue };
            let empty = Sum { object, figures: Figures::default(), worst, awaited: None, index: 0 };
            let sum = sums.entry(key(node)).or_insert(empty);
            sum.figures.add(node.figures);
            if worst.cycles >= sum.worst.cycles {
                (sum.worst, sum.awaited) = (worst, nodes.get(worst.awaited as usize).map(key));
            }
        }
    }
    sums
}

fn list(report: &mut Report, sums: &mut BTreeMap<Key, Sum>) {
    let Report { functions, instructions, .. } = report;
    let (mut lines, mut last) = (Default::default(), None::<(&Path, u64, u64)>);
    for (&(code_object, path, address), sum) in sums.iter_mut() {
        let Some(function) = sum.object.function(address) else { continue };
        if last.is_none_or(|it| it.0 != path) {
            lines = sum.object.lines();
        }
        let mut at = match last.filter(|it| (it.0, it.1) == (path, function.address)) {
            Some((.., end)) => end,
            None => {
                functions.push(Function {
                    name: hetscope_names::shown_name(&function.symbol),
                    symbol: function.symbol.clone(),
                    code_object,
                    target: sum.object.target.name,
                    address: function.address,
                    figures: Figures::default(),
                });
                function.address
            }
        };
        let (index, mut add) = (functions.len() - 1, |function, address, figures: Figures| {
            let instruction = sum.object.instruction(address)?;
            let (text, place) = (instruction.to_string(), lines.at(address).cloned());
            let cause = (figures.waited > 0).then_some(sum.worst.cause);
            instructions.push(Instruction {
                function,
                address,
                text,
                place,
                figures,
                cause,
                waits_for: None,
            });
            Some(address.saturating_add(instruction.size() as u64))
        });
        while at < address && address - at <= MAX_GAP {
            at = add(index, at, Figures::default()).unwrap_or(address);
        }
        last = add(index, address, sum.figures).map(|end| (path, function.address, end));
        functions[index].figures.add(sum.figures);
        sum.index = instructions.len() - 1;
    }
    for sum in sums.values() {
        instructions[sum.index].waits_for = sum.awaited.and_then(|it| Some(sums.get(&it)?.index));
    }
}

fn lines(instructions: &[Instruction]) -> Vec<Line> {
    let mut lines = BTreeMap::new();
    for (index, it) in instructions.iter().enumerate().filter(|it| it.1.figures.hits > 0) {
        let Some(place) = &it.place else { continue };
        let new = || Line { place: place.clone(), figures: Figures::default(), instruction: index };
        let line = lines.entry(place).or_insert_with(new);
        line.figures.add(it.figures);
        if it.figures.waited > instructions[line.instruction].figures.waited {
            line.instruction = index;
        }
    }
    let mut lines = Vec::from_iter(lines.into_values());
    lines.sort_by_key(|it| Reverse((it.figures.waited, it.figures.latency)));
    lines
}

/// The largest cause, the line with the most of it, and that line's worst instruction.
fn verdict(report: &Report) -> String {
    let share = |cycles: u64| {
        let percent = 100.0 * cycles as f64 / report.cycles() as f64;
        format!("{percent:.0$}%", usize::from(percent < 9.95))
    };
    let Some(most) = report.causes.iter().find(|it| it.cause != Cause::Away) else {
        return "No instruction was traced.".into();
    };
    let start = format!("Waves spend {} of their cycles {}", share(most.cycles), most.title);
    let blame = |it: &Instruction| match most.cause {
        Cause::Issue => it.figures.latency - it.figures.waited,
        Cause::Idle => it.figures.idle,
        cause => it.figures.waited * u64::from(it.cause == Some(cause)),
    };
    let mut sites = BTreeMap::new();
    for it in report.instructions.iter().filter(|it| blame(it) > 0) {
        let site = it.place.as_ref().ok_or((it.function, it.address));
        let (sum, worst) = sites.entry(site).or_insert((0_u64, it));
        (*sum, *worst) = (sum.saturating_add(blame(it)), max_by_key(it, *worst, |it| blame(it)));
    }
    let Some((cycles, worst)) = sites.into_values().max_by_key(|it| it.0) else {
        return start + ".";
    };
    let awaited = worst.waits_for.map(|index| &report.instructions[index]);
    let (name, site, part) = (worst.name(), worst.site(), share(cycles.min(most.cycles)));
    let detail = match (most.cause, awaited) {
        (Cause::Idle, _) => format!("before {name}"),
        (Cause::Issue, _) | (_, None) => format!("in {name}"),
        (_, Some(it)) => format!("for the {} at {}", it.name(), it.site()),
    };
    format!("{start}: {part} at {site}, mostly {detail}.")
}

fn warnings(streams: &[(&Source, Decoded)], placed: u64) -> Vec<String> {
    let mut all =
        Vec::from_iter(BTreeSet::from_iter(streams.iter().flat_map(|it| it.1.warnings.clone())));
    let sum =
        |figure: fn(&Outcome) -> u64| streams.iter().map(|it| figure(&it.1.outcome)).sum::<u64>();
    let which = |is: fn(&Outcome) -> bool| {
        let mut found = streams.iter().filter(|it| is(&it.1.outcome));
        let first = found.next()?.0.path.file_name()?.display();
        Some(match found.count() {
            0 => first.to_string(),
            more => format!("{first} (and {more} more)"),
        })
    };
    all.extend(which(|it| it.is_cut || it.unfinished > 0).map(|name| {
        let running = match sum(|it| it.unfinished) {
            0 => String::new(),
            count => format!(", with {count} of the waves still running"),
        };
        format!(
            "{name} is cut short{running}; the figures hold what came before. If the buffer was \
             full, raise --att-buffer-size"
        )
    }));
    all.extend(which(|it| it.has_lost_tokens).map(|name| {
        format!("the GPU lost tokens of {name}; trace fewer SIMDs, engines or counters")
    }));
    let unplaced = sum(|it| it.unplaced);
    if unplaced > 0 {
        all.push(format!(
            "{unplaced} of {} traced instructions fit no known code and are left out; their waves \
             started before the trace, or their code objects are missing or of another build",
            unplaced + placed
        ));
    } else if placed == 0 {
        all.push("no wave ran on the traced compute unit; launch more groups, or choose another with --att-target-cu".into());
    }
    all
}

pub fn report(streams: Vec<(&Source, Decoded)>) -> Report {
    let (mut report, mut sums) = (Report::default(), add_up(&streams));
    list(&mut report, &mut sums);
    report.lines = lines(&report.instructions);
    let share = |cause: Cause| {
        let each = streams.iter().map(|it| it.1.outcome.cycles[cause as usize]);
        Share { cause, title: cause.title(), cycles: each.fold(0, u64::saturating_add) }
    };
    report.causes = Cause::ALL.into_iter().map(share).filter(|it| it.cycles > 0).collect();
    report.causes.sort_by_key(|it| Reverse(it.cycles));
    report.verdict = verdict(&report);
    report.warnings = warnings(&streams, report.functions.iter().map(|it| it.figures.hits).sum());

    for (source, Decoded { nodes, outcome, .. }) in streams {
        let indices = Vec::from_iter(nodes.iter().map(|it| Some(sums.get(&key(it))?.index)));
        let index = |node: Index| indices.get(node as usize).copied().flatten();
        let origin = outcome.occupancy.time().start;
        let wave = |Shown { place: [simd, slot], time, first, steps, spans }| Wave {
            simd,
            slot,
            start: time.start - origin,
            end: time.end - origin,
            function: index(first).map(|it| report.instructions[it].function),
            instructions: steps,
            spans: spans
                .iter()
                .map(|it| Span(it.end - origin, it.cause, index(it.instruction)))
                .collect(),
        };
        let mut waves = Vec::from_iter(outcome.shown.into_iter().map(wave));
        waves.sort_by_key(|it| (it.start, it.simd, it.slot));
        let (occupancy_cycles, occupancy) = outcome.occupancy.means();
        report.streams.push(Stream {
            file: source.path.file_name().unwrap_or_default().to_string_lossy().into(),
            engine: source.engine,
            dispatch: source.dispatch,
            cycles: waves
                .iter()
                .map(|it| it.end)
                .fold(outcome.occupancy.time().end - origin, i64::max),
            wave_count: outcome.waves,
            waves,
            occupancy,
            occupancy_cycles,
        });
    }
    report
}
