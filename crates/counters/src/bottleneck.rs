//! How near a kernel comes to each of the GPU's limits, and which holds it back.

use crate::evaluate::{Evaluator, Value};
use crate::report::{Peak, Roofline};

/// From this share of a peak on, that is what limits the kernel.
const NEAR: f64 = 0.6;

const MEMORY: &str = "memory bandwidth";
const LDS: &str = "LDS";
const VECTOR: &str = "vector ALUs";

fn memory_bytes(values: &mut Evaluator) -> Value {
    values.name("FETCH_SIZE").with('+', values.name("WRITE_SIZE")).with('*', Value::of(1024.0))
}

/// `has` says whether this GPU has a metric.
pub fn peaks(
    values: &mut Evaluator,
    seconds: Option<f64>,
    has: impl Fn(&str) -> bool,
) -> Vec<Peak> {
    let machine = values.machine;
    let line = if machine.target.starts_with("gfx90") { 64e6 } else { 128e6 };
    let cache = |count: u32| machine.clock_mhz.map(|mhz| mhz * line * f64::from(count));
    let rate = |name, bytes: Value, peak: Option<f64>| {
        let speed =
            bytes.with('/', seconds.map_or_else(|| Value::missing("the kernel's time"), Value::of));
        let share = speed
            .clone()
            .with('/', peak.map_or_else(|| Value::missing("the GPU's peak"), Value::of));
        Peak { name, bytes_per_s: speed.value, peak_bytes_per_s: peak, share }
    };
    let mut all = vec![rate(MEMORY, memory_bytes(values), machine.memory_bytes_per_s)];
    for (name, metric, count) in [
        ("L2 bandwidth", "L2Size", machine.l2_channels),
        ("L1 bandwidth", "L1Size", machine.compute_units),
    ] {
        if has(metric) {
            all.push(rate(name, values.name(metric).with('*', Value::of(1024.0)), cache(count)));
        }
    }
    let units = [
        (VECTOR, "VALUBusy"),
        ("matrix cores", "MfmaUtil"),
        ("scalar ALUs", "SALUBusy"),
        (LDS, "LdsUtil"),
    ];
    for (name, metric) in units.into_iter().filter(|it| has(it.1)) {
        let share = values.name(metric).with('/', Value::of(100.0));
        all.push(Peak { name, bytes_per_s: None, peak_bytes_per_s: None, share });
    }
    all
}

/// In floating-point operations if they are counted and there are any, or else in vector lanes.
pub fn roofline(values: &mut Evaluator, seconds: Option<f64>) -> Option<Roofline> {
    let machine = values.machine;
    let flops = values
        .name("VectorFlops")
        .with('+', values.name("MatrixFlops"))
        .value
        .filter(|&it| it > 0.0);
    let (unit, operations, each_cycle) = match flops.zip(values.name("FlopCycles").value) {
        Some((flops, cycles)) => ("FLOP", flops, flops / cycles),
        None => ("op", values.name("VectorOps").value?, 64.0 * f64::from(machine.compute_units)),
    };
    let intensity = Some(operations / memory_bytes(values).value?).filter(|it| it.is_normal())?;
    let peak_per_s = each_cycle * machine.clock_mhz? * 1e6;
    let roof_per_s = peak_per_s.min(intensity * machine.memory_bytes_per_s?);
    Some(Roofline {
        unit,
        intensity,
        per_s: seconds.map(|it| operations / it),
        roof_per_s,
        peak_per_s,
    })
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn bound(values: &mut Evaluator, peak: &Peak, share: f64) -> String {
    let mut percentage =
        |name, is_notable: fn(&f64) -> bool| values.name(name).value.filter(is_notable);
    let advice = match peak.name {
        MEMORY if share > 1.0 => "a cache behind L2 serves part of it, so move fewer bytes".into(),
        LDS if let Some(lost) = percentage("LDSBankConflict", |&it| it >= 10.0) => {
            format!("bank conflicts take {lost:.0}%, so pad or swizzle its arrays")
        }
        LDS => "keep more in registers, or read wider".into(),
        VECTOR if let Some(lanes) = percentage("VALUUtilization", |&it| it < 70.0) => {
            format!("only {lanes:.0}% of the lanes are active, so make its branches more uniform")
        }
        _ if peak.bytes_per_s.is_some() => {
            "move fewer bytes, or reuse them nearer the ALUs".to_string()
        }
        _ => "do less arithmetic, or in a narrower type".into(),
    };
    let speed = peak.bytes_per_s.map_or(String::new(), |it| format!("{:.0} GB/s, ", it / 1e9));
    format!("is bound by {} ({speed}{} of the peak); {advice}", peak.name, percent(share))
}

/// It goes on from the kernel's name.
pub fn sentence(values: &mut Evaluator, peaks: &[Peak]) -> String {
    let known = peaks.iter().filter_map(|it| Some((it, it.share.value?)));
    let top = known.max_by(|a, b| a.1.total_cmp(&b.1));
    if let Some((peak, share)) = top.filter(|it| it.1 >= NEAR) {
        return bound(values, peak, share);
    }
    let simds = values.machine.simds();
    if let Some(waves) = values.name("Wavefronts").value.filter(|&it| it > 0.0 && it < simds) {
        return format!(
            "is too small for this GPU: {waves:.0} waves for {simds} SIMDs; launch more work at once"
        );
    }
    let waiting = values.name("WaveDepWait").value.filter(|&it| it >= 50.0);
    let waiting =
        waiting.map(|it| format!("its waves wait {:.0}% of their time for data", it.min(100.0)));
    let unknown =
        Vec::from_iter(peaks.iter().filter(|it| it.share.value.is_none()).map(|it| it.name));
    match (top.map(|(peak, share)| format!("{} at {}", peak.name, percent(share))), waiting) {
        (None, None) => {
            "has too few counters for a verdict; `hetscope counters plan` lists those to collect"
                .into()
        }
        (Some(top), Some(waiting)) if !unknown.contains(&MEMORY) => {
            let advice = match values.name("OccupancyPercent").value.filter(|&it| it < 50.0) {
                Some(share) => format!("raise its occupancy, which is {share:.0}%"),
                None => "have each wave ask for more data at once".into(),
            };
            format!("is bound by latency: {waiting}, and the nearest limit is {top}; {advice}")
        }
        (_, Some(waiting)) => {
            format!(
                "is bound by memory: {waiting}; whether by latency or bandwidth, these results cannot tell"
            )
        }
        (Some(top), None) if unknown.is_empty() => {
            format!(
                "is near no limit: the nearest is {top}; a thread trace shows where its waves stall"
            )
        }
        (Some(top), None) => {
            format!(
                "is near no limit that was collected: the nearest is {top}, and {} are unknown",
                unknown.join(", ")
            )
        }
    }
}
