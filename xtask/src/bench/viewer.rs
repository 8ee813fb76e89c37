//! The viewer's server on 100 million events, asked as the page asks it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, ensure};
use serde_json::Value;

use super::calls::mutex_loop;
use super::lab::Lab;
use super::table::Row;
use super::tool::Tool;

const CALLS: u64 = 100_000_000;
/// A screen: its pixels across, with the margins that the page adds, its tracks and the heat map's rows.
const WIDTH: u64 = 2300;
const TRACKS: usize = 32;
const HEAT_ROWS: u32 = 256;
/// The view is halved this many times, in two steps each, and moved at every step.
const ZOOMS: u32 = 24;

struct Server {
    child: Child,
    address: String,
    token: String,
}

impl Server {
    fn start(lab: &Lab) -> anyhow::Result<Server> {
        let mut command = lab.command("hetscope view big --no-open --port 0")?;
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut url = String::new();
        BufReader::new(child.stdout.take().context("no output")?).read_line(&mut url)?;
        let parts = url.trim().trim_start_matches("http://").split_once("/?token=");
        let (address, token) = parts.context("the viewer printed no address")?;
        Ok(Server { address: address.into(), token: token.into(), child })
    }

    fn get(&self, route: &str) -> anyhow::Result<String> {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address)?, String::new());
        let Server { address, token, .. } = self;
        let head = format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nConnection: close");
        stream.write_all(format!("GET /api/page/{route} HTTP/1.1\r\n{head}\r\n\r\n").as_bytes())?;
        stream.read_to_string(&mut reply)?;
        let (head, body) = reply.split_once("\r\n\r\n").context("no reply")?;
        ensure!(head.starts_with("HTTP/1.1 200"), "{route} gave {reply}");
        Ok(body.into())
    }

    /// The tracks and the heat map, at once. Gives the bytes, unless a part is still missing.
    fn screen(&self, tracks: usize, from: u64, to: u64) -> anyhow::Result<Option<usize>> {
        let shown =
            Vec::from_iter((0..tracks.min(TRACKS)).map(|track| track.to_string())).join(",");
        let tile = format!("tile?from={from}&to={to}&width={WIDTH}&tracks={shown}");
        let heat = format!("heat?from={from}&to={to}&width=590&rows={HEAT_ROWS}");
        let (tile, heat) = thread::scope(|scope| {
            let heat = (tracks > 16).then(|| scope.spawn(|| self.get(&heat)));
            (self.get(&tile), heat.and_then(|heat| heat.join().ok()).transpose())
        });
        let all = tile? + &heat?.unwrap_or_default();
        Ok((!all.contains("\"is_partial\":true")).then_some(all.len()))
    }

    fn peak_mib(&self) -> anyhow::Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
        Ok(kib.context("no peak")?.parse::<f64>()? / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Starts a server, and gives the seconds until the whole run is drawn, its tracks and its length.
fn open(lab: &Lab) -> anyhow::Result<(Server, f64, usize, u64)> {
    let begun = Instant::now();
    let server = Server::start(lab)?;
    let layout: Value = serde_json::from_str(&server.get("layout")?)?;
    let tracks = layout["tracks"].as_array().context("no tracks")?.len();
    let length = layout["duration_ns"].as_u64().context("no length")?;
    while server.screen(tracks, 0, length)?.is_none() {
        thread::sleep(Duration::from_millis(200));
    }
    Ok((server, begun.elapsed().as_secs_f64(), tracks, length))
}

fn measure(lab: &Lab, name: &str) -> anyhow::Result<Vec<Row>> {
    let mut cold = f64::MAX;
    for _ in 0..lab.rounds {
        let _ = fs::remove_file(lab.path("big/view.cache"));
        cold = cold.min(open(lab)?.1);
    }
    let (server, _, tracks, length) = open(lab)?;
    while !server.get("status")?.contains("\"progress\":null") {
        thread::sleep(Duration::from_millis(200));
    }
    let (mut times, mut largest) = (vec![f64::MAX; 2 * ZOOMS as usize], 0);
    for _ in 0..lab.rounds {
        for (step, best) in (0_u32..).zip(&mut times) {
            let span = (length as f64 / 2_f64.powf(f64::from(step) / 2.0)) as u64;
            let (from, begun) =
                ((length - span) / 97 * (u64::from(step) * 37 % 97), Instant::now());
            let bytes = server.screen(tracks, from, from + span)?.context("a part is missing")?;
            (*best, largest) = (best.min(begun.elapsed().as_secs_f64() * 1e3), bytes.max(largest));
        }
    }
    times.sort_by(f64::total_cmp);
    let peak = server.peak_mib()?;
    drop(server);
    let again =
        (0..lab.rounds).try_fold(f64::MAX, |best, _| open(lab).map(|run| run.1.min(best)))?;
    lab.discard("big")?;
    Ok(vec![
        Row::alone(&format!("`view` on {name}: the whole timeline, first time"), "s", cold)
            .at_most(3.0),
        Row::alone("The same, afterwards", "s", again).at_most(0.5),
        Row::alone("Its median zoom", "ms", times[times.len() / 2]),
        Row::alone("Its slowest zoom", "ms", times[times.len() - 1]).at_most(50.0),
        Row::alone("Its largest answer to the page", "kB", largest as f64 / 1e3),
        Row::alone("Its peak memory, with the analysis", "MiB", peak).at_most(1024.0),
    ])
}

pub fn timeline(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    lab.compile("cc", "mutex_loop")?;
    lab.record(Tool::Ours, &mutex_loop(CALLS), "big")?;
    let mut rows = measure(lab, "100 million mutex calls")?;
    super::analysis::generate(lab, "big", 1024, CALLS)?;
    rows.extend(measure(lab, "100 million calls of 1,024 ranks")?);
    Ok(rows)
}
