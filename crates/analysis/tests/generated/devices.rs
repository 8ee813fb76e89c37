//! Work on devices: its sums, its place on the critical path, and findings whose fixes are played too.

use fastrand::Rng;
use hetscope_analysis::Filter;
use hetscope_analysis::report::{DeviceLoss, Remedy, Report, WaitKind};
use hetscope_trace::definition::*;
use hetscope_trace::event::Point;
use hetscope_trace::role::Role;
use hetscope_trace::role::transfer::{TO_DEVICE, TO_HOST};
use hetscope_trace::write::{PackWriter, TrackWriter};
use tempfile::TempDir;

use crate::gpu::{BUS, LATENCY_NS, LAUNCH_NS, Program, US};
use crate::model::MS;
use crate::{analysed, filtered, line, ms};

fn played(play: impl FnOnce(&mut Program)) -> (TempDir, u64) {
    let folder = TempDir::new().unwrap();
    let mut program = Program::new(folder.path(), 0, None);
    play(&mut program);
    let ns = program.exit();
    (folder, ns)
}

/// Plays 50 turns as they are and with their fix. The one finding must have the fix's saving.
fn finds(remedy: Remedy, site: u32, words: &str, turn: impl Fn(&mut Program, bool)) -> Report {
    let [(slow, slow_ns), (fast, fast_ns)] = [false, true]
        .map(|is_fixed| played(|program| (0..50).for_each(|_| turn(program, is_fixed))));
    let (report, saved) = (analysed(&slow), slow_ns - fast_ns);
    let [finding] = &report.findings[..] else { panic!("{:#?}", report.findings) };
    assert_eq!((finding.remedy, line(&finding.location)), (remedy, site), "{}", finding.sentence);
    assert!(finding.sentence.contains(words), "{}", finding.sentence);
    assert!(finding.saving_ns.abs_diff(saved) < saved / 12, "{}, not {saved}", finding.sentence);
    let fixed = analysed(&fast);
    assert!(fixed.findings.iter().all(|it| it.remedy != remedy), "{:#?}", fixed.findings);
    report
}

#[test]
fn a_wait_that_brings_nothing_back() {
    let words = "GPU 0 is idle 33% of the run after the host waits with nothing copied back in cudaDeviceSynchronize";
    finds(Remedy::RemoveSync, 12, words, |program, is_fixed| {
        program.now += MS;
        program.kernel(0, "step", 11, 2 * MS);
        (!is_fixed).then(|| program.synchronize(12));
    });
}

#[test]
fn a_round_trip_for_a_result() {
    finds(
        Remedy::RemoveSync,
        12,
        "waits for a result in cudaMemcpy at app.cu:12",
        |program, is_fixed| {
            program.now += MS;
            program.kernel(0, "step", 11, 2 * MS);
            program.copy(0, TO_HOST, 12, US, !is_fixed);
            (!is_fixed).then(|| program.synchronize(13));
        },
    );
}

#[test]
fn kernels_that_are_shorter_than_their_launches() {
    let words = "cannot keep up with kernels that take 3.00 µs on average, before cudaLaunchKernel at app.cu:11";
    finds(Remedy::BatchLaunches, 11, words, |program, is_fixed| {
        for _ in 0..if is_fixed { 1 } else { 100 } {
            program.now += 15 * US;
            program.kernel(0, "tiny", 11, if is_fixed { 300 * US } else { 3 * US });
        }
    });
}

#[test]
fn transfers_that_kernels_wait_for() {
    let words = "spends 33% of the run in transfers with no kernel running in copy to device from cudaMemcpy at app.cu:10";
    let report = finds(Remedy::OverlapTransfers, 10, words, |program, is_fixed| {
        program.copy(is_fixed.into(), TO_DEVICE, 10, MS, false);
        program.kernel(0, "step", 11, 2 * MS);
    });
    let [row] = &report.transfers[..] else { panic!() };
    assert_eq!((row.count, row.bytes, row.bytes_per_second), (50, 500 * MS, Some(1e10)));
}

#[test]
fn a_host_that_works_between_kernels() {
    let (folder, _) = played(|program| {
        for _ in 0..50 {
            program.call("load batch", Role::RANGE, 10, 5 * MS, &[]);
            program.kernel(0, "step", 11, 2 * MS);
        }
    });
    let report = analysed(&folder);
    let [finding] = &report.findings[..] else { panic!("{:#?}", report.findings) };
    let words = "idle 58% of the run while the host works before cudaLaunchKernel at app.cu:11, mostly in load batch";
    assert!(finding.sentence.contains(words), "{}", finding.sentence);
    // The two overlap already, so only a faster host saves anything.
    assert_eq!(
        (finding.remedy, ms(finding.saving_ns), ms(finding.worst_ns)),
        (Remedy::SpeedUpHost, 147, 3)
    );
    let path = report.critical_path.unwrap();
    let shares: Vec<_> =
        path.functions.iter().map(|row| (&*row.name, ms(row.ns))).take(2).collect();
    assert_eq!(shares, [("load batch", 250), ("step", 2)]);
}

#[test]
fn a_busy_device_is_the_critical_path_through_its_queues() {
    let (folder, run_ns) = played(|program| {
        program.kernel(1, "_Z5scaleIfEvPT_", 10, MS);
        for _ in 0..20 {
            program.order(1);
            program.kernel(1, "_Z5scaleIfEvPT_", 10, MS);
            program.kernel(0, "aside", 12, US);
            program.order(0);
            program.kernel(0, "solve", 11, 4 * MS);
        }
    });
    let report = analysed(&folder);
    assert!(report.findings.is_empty() && report.verdict.unwrap().contains("GPU 0 is busy 100%"));
    let path = report.critical_path.unwrap();
    let shares: Vec<_> =
        path.functions.iter().map(|row| (&*row.name, ms(row.ns))).take(2).collect();
    assert_eq!(
        (path.length_ns, &shares[..]),
        (run_ns, &[("solve", 80), ("void scale<float>(float*)", 21)][..])
    );
    let kernel = &report.kernels[0];
    assert_eq!((kernel.launches, kernel.total_ns, line(&kernel.location)), (20, 80 * MS, 11));
    assert_eq!((kernel.grid, kernel.block), (Some([40, 2, 1]), Some([16, 8, 1])));
    assert_eq!((kernel.registers, kernel.shared_bytes), (Some(32), Some(4096)));
}

#[test]
fn collectives_wait_for_the_rank_with_longer_kernels() {
    let folder = TempDir::new().unwrap();
    for (rank, ns) in [(0, 2 * MS), (1, 6 * MS)] {
        let mut program = Program::new(folder.path(), rank, Some(2));
        for turn in 1..=10 {
            program.kernel(0, "step", 11, ns);
            let end = LAUNCH_NS + LATENCY_NS + turn * 7 * MS;
            let kernel = ("ncclAllReduce", Role::DEVICE_COMMUNICATION);
            program.work(0, kernel, &[0, 0, 0, 0, 0, 0, 1], |_| end);
            program.launch("cudaLaunchKernel", 12, LAUNCH_NS);
        }
        program.exit();
    }
    let report = analysed(&folder);
    let [wait] = &report.waits[..] else { panic!("{:#?}", report.waits) };
    assert_eq!(
        (wait.kind, wait.who.rank, wait.cause_rank),
        (WaitKind::Collective, Some(0), Some(1))
    );
    assert_eq!((ms(wait.wait_ns), wait.who.queue.unwrap().queue), (40, 0));
    let [finding] = &report.findings[..] else { panic!("{:#?}", report.findings) };
    assert!(finding.sentence.contains("67% of that is waiting for rank 1"), "{}", finding.sentence);
    let first = &report.critical_path.unwrap().threads[0];
    assert!(first.who.rank == Some(1) && ms(first.ns) >= 69 && report.efficiency.is_none());
}

#[test]
fn failed_calls_and_objects_that_stay() {
    let (folder, _) = played(|program| {
        let mut call =
            |name, role, line, arguments: &[u64]| program.call(name, role, line, US, arguments);
        for (object, line) in [(1, 10), (2, 11), (3, 11)] {
            call("clCreateBuffer", Role::CREATE, line, &[0, object, 64]);
        }
        call("clCreateBuffer", Role::CREATE, 12, &[-61_i64 as u64, 0, 0]);
        call("clRetainMemObject", Role::RETAIN, 13, &[0, 2]);
        [1, 2]
            .into_iter()
            .for_each(|object| call("clReleaseMemObject", Role::RELEASE, 14, &[0, object]));
        call("clEnqueueMarker", Role::LAUNCH, 15, &[0, 1, 9]);
    });
    let report = analysed(&folder);
    let [failed] = &report.failed_calls[..] else { panic!() };
    assert_eq!(
        (line(&failed.location), failed.code, failed.error.as_deref()),
        (12, -61, Some("CL_INVALID_BUFFER_SIZE"))
    );
    let leaks: Vec<_> =
        report.leaked_objects.iter().map(|it| (line(&it.location), it.objects, it.bytes)).collect();
    assert_eq!(leaks, [(11, 2, 128), (15, 1, 0)]);
}

#[test]
fn kernels_get_the_joules_of_their_time_and_share_them_when_together() {
    let (folder, run_ns) = played(|program| {
        program.kernel(0, "cool", 10, 100 * MS);
        program.synchronize(11);
        program.kernel(0, "hot", 12, 100 * MS);
        program.kernel(1, "beside", 13, 100 * MS);
    });
    let mut pack =
        PackWriter::create_growing(&folder.path().join("g-1-0000000000000001.monitor")).unwrap();
    let (track, series) =
        (Track { id: TrackId(1), kind: TrackKind::Other, name: b"".into() }, SeriesId(1));
    let definitions = [
        Definition::Process(ProcessInfo::default()),
        Definition::Track(track),
        Definition::Series(Series { id: series, name: "card0 power".into(), unit: "W".into() }),
        Definition::Meter(Meter { series, bus: BUS.into() }),
    ];
    definitions.iter().for_each(|definition| pack.define(definition).unwrap());
    let mut readings = TrackWriter::new(TrackId(1), 0);
    for (time, value) in [(0, 100.0), (100 * MS, 300.0), (run_ns, f64::NAN)] {
        readings.point(time, Point::Counter { series, value });
    }
    readings.flush(&mut pack).unwrap();
    pack.finish().unwrap();
    let kernels = analysed(&folder).kernels;
    let joules = ["cool", "hot", "beside"]
        .map(|name| kernels.iter().find(|it| it.name == name).unwrap().joules);
    assert_eq!(joules.map(|it| it.unwrap().round()), [10.0, 15.0, 15.0]);
}

#[test]
fn in_any_window_a_devices_times_are_those_that_a_count_by_microseconds_gives() {
    for seed in 0..20 {
        let (dice, mut all) = (&mut Rng::with_seed(seed), Vec::new());
        let (folder, run_ns) = played(|program| {
            for _ in 0..300 {
                let (queue, ns, kind) = (dice.u32(..3), US * dice.u64(1..200), dice.usize(..3));
                let role = [Role::KERNEL, Role::DEVICE_COMMUNICATION, Role::TRANSFER][kind];
                let start =
                    program.work(queue, (["a", "b", TO_HOST][kind], role), &[], |start| start + ns);
                all.push((kind, start..start + ns));
                program.launch("cudaLaunchKernel", 10, LAUNCH_NS);
                program.now += US * dice.u64(..3) * dice.u64(..20).pow(2) / 2 / US * US;
                (dice.u8(..10) == 0).then(|| program.synchronize(11));
            }
        });
        let from = dice.u64(..run_ns / US / 2) * US;
        for window in [0..run_ns, from..from + run_ns / US / 2 * US] {
            let report =
                filtered(&folder, &Filter { window: Some(window.clone()), ..Filter::default() });
            let mut counted = [0; 3];
            for time in window.step_by(US as usize) {
                let kinds = all.iter().filter(|(_, during)| during.contains(&time)).map(|it| it.0);
                kinds.min().into_iter().for_each(|kind| counted[kind] += US);
            }
            let device = &report.devices[0];
            let alone =
                [DeviceLoss::Communication, DeviceLoss::Transfer].map(|it| device.lost_ns[&it]);
            assert_eq!([device.kernel_ns, alone[0], alone[1]], counted, "seed {seed}");
            assert_eq!(
                device.kernel_ns + device.lost_ns.values().sum::<u64>(),
                device.span_ns,
                "seed {seed}"
            );
        }
    }
}
