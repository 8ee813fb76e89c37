//! Messages, the critical path and clocks, on a model MPI job.

use hetscope_analysis::Filter;
use hetscope_trace::read::Trace;
use serde_json::{json, to_value};
use tempfile::TempDir;

use crate::model::{CALL_NS, Host, Job, LATENCY_NS, MS};
use crate::viewer::{Viewer, list, number, query, start};

/// `MPI_Init` is over.
const BEGUN: u64 = LATENCY_NS + CALL_NS;
/// A rank works, and then its message goes to the next one.
const TURN_NS: u64 = MS + LATENCY_NS + CALL_NS;

/// Ranks pass a token back and forth along a line. Returns who has it in each turn, too.
fn relay(hosts: &[Host], turns: usize) -> (TempDir, Vec<usize>) {
    let folder = TempDir::new().unwrap();
    let mut job = Job::on_hosts(folder.path(), hosts);
    let round = (0..hosts.len()).chain((1..hosts.len() - 1).rev());
    let holders: Vec<_> = round.cycle().take(turns + 1).collect();
    for &[from, to] in holders.array_windows() {
        job.work(from, MS);
        job.send(from, to, 0, 5);
        job.receive(to, from, 0, 6);
    }
    job.finish();
    (folder, holders)
}

#[test]
fn arrows_lead_from_each_send_to_its_receive() {
    let (folder, holders) = relay(&[Host::default(); 3], 6000);
    let viewer = Viewer::of(folder.path());
    let message = |turn: usize| {
        let received = BEGUN + (turn as u64 + 1) * TURN_NS;
        let sent = received - LATENCY_NS - CALL_NS;
        json!({"from": holders[turn], "to": holders[turn + 1], "sent": sent, "received": received})
    };
    for turns in [0..3, 1000..2400, 5990..6000] {
        let window = BEGUN + turns.start as u64 * TURN_NS + 1..BEGUN + turns.end as u64 * TURN_NS;
        let mut found = list(&viewer.tile(&window, 1000, "tracks=0,1,2")["messages"]).to_vec();
        found.sort_by_key(|message| number(&message["sent"]));
        assert_eq!(found, Vec::from_iter(turns.clone().map(message)));
        let own = turns.filter(|&turn| holders[turn..turn + 2].contains(&2));
        assert_eq!(list(&viewer.tile(&window, 1000, "tracks=2")["messages"]).len(), own.count());
    }
    assert!(viewer.tile(&viewer.whole(), 1000, "tracks=0,1,2")["messages"].is_null());
}

#[test]
fn the_critical_path_follows_the_token() {
    let (folder, holders) = relay(&[Host::default(); 3], 6000);
    let viewer = Viewer::of(folder.path());
    let middle = |turn: usize| BEGUN + turn as u64 * TURN_NS + MS / 2;
    let tile = viewer.tile(&(middle(3000)..middle(3050)), 1000, "tracks=0");
    for (turn, &holder) in holders.iter().enumerate().take(3051).skip(3000) {
        let at = |s: &&serde_json::Value| {
            (number(&s["start"])..number(&s["end"])).contains(&middle(turn))
        };
        let tracks = list(&tile["path"]).iter().filter(at).map(|s| number(&s["track"]));
        assert_eq!(Vec::from_iter(tracks), [holder as u64]);
    }

    let tile = viewer.tile(&viewer.whole(), 100, "tracks=0");
    let path =
        Vec::from_iter(list(&tile["path"]).iter().map(|s| [&s["start"], &s["end"]].map(number)));
    assert!(path.len() <= 200 && path.is_sorted_by(|a, b| a[1] <= b[0]), "{path:?}");
    assert!(path.iter().map(|[start, end]| end - start).sum::<u64>() > 5900 * MS);
}

#[test]
fn hosts_with_skewed_clocks_are_shown_aligned() {
    let skewed = Host { number: 1, offset_ns: 3_600_000_000_000, drift_ppm: 80.0 };
    let (folder, _) = relay(&[Host::default(), skewed], 1000);
    let viewer = Viewer::of(folder.path());
    // Alignment cannot be finer than a message's time on its way.
    let is_near = |a: u64, b: u64| a.abs_diff(b) < 10_000;
    assert!(is_near(viewer.whole().end, 1000 * TURN_NS + 2 * BEGUN), "{}", viewer.layout);
    assert!(is_near(number(&viewer.layout["tracks"][1]["start_ns"]), 0));

    // Rank 1 waits through turn 900, and sends at the end of the next.
    let at = |turn: u64| BEGUN + turn * TURN_NS;
    let window = at(900) + MS / 2..at(902) + MS / 2;
    let tile = viewer.tile(&window, 16_000, "tracks=0,1");
    let slices = viewer.slices(1, &window, 16_000);
    let [waiting, sending, ..] = &slices[..] else { panic!("{slices:?}") };
    assert!(waiting.name == "MPI_Recv" && is_near(waiting.end, at(901)), "{slices:?}");
    assert!(sending.name == "MPI_Send" && is_near(sending.end, at(902)), "{slices:?}");
    let [there, back] = list(&tile["messages"]) else { panic!("{tile}") };
    assert!(number(&there["received"]).abs_diff(waiting.end) <= 10, "{there} {waiting:?}");
    assert!(number(&back["sent"]).abs_diff(sending.start) <= 10, "{back} {sending:?}");

    let pairs = &viewer.page(&format!("matrix?{}", query(&window)))["counts"];
    assert_eq!(pairs, &json!([0, 1, 1, 0]));
    let filter = Filter { window: Some(window.clone()), ..Filter::default() };
    let report = hetscope_analysis::analyse(&mut Trace::open(folder.path()).unwrap(), &filter, &());
    // Both go through text, which rounds fractions alike.
    let text = to_value(report).unwrap().to_string();
    let expected: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(viewer.client.json(&format!("report?{}", query(&window))), expected);
}

#[test]
fn two_traces_are_compared() {
    let [(short, _), (long, _)] = [10, 30].map(|turns| relay(&[Host::default(); 2], turns));
    let client = start(&[short.path(), long.path()]);
    let calls = |trace| number(&client.json(&format!("page/answers?trace={trace}"))["calls"]);
    assert_eq!([0, 1].map(calls), [24, 64]);
    assert!(list(&client.json("page/diff")["functions"]).iter().any(|f| f["name"] == "MPI_Recv"));
    assert_eq!(client.ask("page/answers?trace=2").status, 404);
}
