//! `hetscope view` on real recordings: who may ask, and what it gives.

#[path = "../../crates/viewer/tests/served/http.rs"]
mod http;

use std::fs;
use std::net::TcpListener;

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use self::http::{Client, poll};
use crate::harness::{Mpi, Running, Sandbox, wait_until};

const HOST: &str = "Host: 127.0.0.1";

/// `view` is the command, which may begin with variables.
fn serve_with(sandbox: &Sandbox, view: &str) -> (Running, Client) {
    let _ = fs::remove_file(sandbox.path("url"));
    let running = sandbox.start(&format!("exec env {view} --port 0 t > url 2> told"));
    let first_line =
        || Some(Client::of(fs::read_to_string(sandbox.path("url")).ok()?.split_once('\n')?.0));
    (running, poll("the address", first_line))
}

fn serve(sandbox: &Sandbox) -> (Running, Client) {
    serve_with(sandbox, "hetscope view --no-open")
}

/// The trace `t` of a program whose source is the sandbox's `own.c`.
fn recorded() -> Sandbox {
    let sandbox = Sandbox::new();
    let source = "#include <semaphore.h>\nint main(void) {\n    sem_t one;\n    \
                  sem_init(&one, 0, 0);\n    sem_post(&one);\n    sem_wait(&one);\n}\n";
    fs::write(sandbox.path("own.c"), source).unwrap();
    sandbox.ok("cc -g -pthread -o own own.c");
    sandbox.record("pthread", "./own");
    sandbox
}

#[test]
fn the_report_is_that_of_the_command() {
    let sandbox = Sandbox::with_mpi(Mpi::Mpich, "mpi_ring.c");
    let (_, report) = sandbox.record("mpi", &format!("{} ./mpi_ring", Mpi::Mpich.run(3)));
    let (_running, client) = serve(&sandbox);
    assert_eq!(client.json("report"), report.0);
    let by_query = client.send(&format!("/api/report?token={}", client.token), &[HOST]);
    assert_eq!(serde_json::from_str::<Value>(&by_query.body).unwrap(), report.0);
}

#[test]
fn only_the_token_at_this_machines_name_gets_in() {
    let sandbox = recorded();
    let ((_first, other), (_second, client)) = (serve(&sandbox), serve(&sandbox));
    let token = &client.token;
    assert!(token.len() >= 32 && *token != other.token);
    client.settle();

    for path in ["/", "/api/report", "/api/page/layout", "/api/page/status"] {
        let status = |query: &str, headers: &[&str]| {
            let reply = client.send(&format!("{path}{query}"), headers);
            assert!(reply.status == 200 || !reply.body.contains("sem_post"));
            assert!(reply.head.contains("cache-control: no-store"), "{reply:?}");
            reply.status
        };
        for wrong in ["", &other.token, &token[..31], &format!("{token}0")] {
            assert_eq!(status(&format!("?token={wrong}"), &[HOST]), 403);
            assert_eq!(status("", &[HOST, &format!("Authorization: Bearer {wrong}")]), 403);
        }
        assert_eq!(status("", &[HOST]), 403);

        // These are only headers: every request goes to the server's own port.
        let query = format!("?token={token}");
        for host in ["example.test", "127.0.0.1.example.test", "localhost:1@example.test", ""] {
            assert_eq!(status(&query, &[&format!("Host: {host}")]), 403, "{host}");
        }
        assert_eq!(status(&query, &[]), 403);
        for host in ["127.0.0.1:9", "LocalHost", "localhost:8000", "[::1]:8000"] {
            assert_eq!(status(&query, &[&format!("Host: {host}")]), 200, "{host}");
        }
    }
}

#[test]
fn only_named_source_files_are_served() {
    let sandbox = recorded();
    fs::write(sandbox.path("private.c"), "private").unwrap();
    let (_running, client) = serve(&sandbox);
    let profile = client.json("page/profile");
    let file = profile["sites"][0]["file"].as_str().unwrap();
    let route = |file: &str| {
        format!("page/source?file={}", String::from_iter(file.bytes().map(|b| format!("%{b:02x}"))))
    };
    assert_eq!(client.json(&route(file))["parts"][0][1][4], "    sem_post(&one);");
    let beside = file.replace("own.c", "private.c");
    for other in [&beside, "private.c", &format!("{file}/../private.c"), &format!("{file}\0"), ""] {
        assert_eq!(client.ask(&route(other)).status, 404, "{other}");
    }

    for (change, problem) in [("rm own.c", "No such file"), ("mkfifo own.c", "no regular file")] {
        sandbox.ok(change);
        let source = client.json(&route(file));
        assert!(source["problem"].as_str().unwrap().contains(problem), "{source}");
    }
}

#[test]
fn errors_say_what_is_wrong() {
    let (sandbox, taken) = (recorded(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    for (arguments, texts) in [
        (format!("t --port {port}"), [&format!("cannot listen on port {port}"), "--port"]),
        ("missing --port 0".into(), ["missing", "No such file"]),
        ("t missing --html out.html".into(), ["missing", "No such file"]),
        ("t --html nowhere/out.html".into(), ["cannot write nowhere/out.html", "No such file"]),
    ] {
        let ran = sandbox.run(&format!("hetscope view --no-open {arguments}"));
        ran.says(2, &texts);
        assert_eq!(ran.stdout, "");
    }
    assert!(!sandbox.path("out.html").exists());
}

#[test]
fn a_running_or_killed_program_opens() {
    let sandbox = Sandbox::with("endless.c");
    let recorder = sandbox.start("exec hetscope record -o t -- ./endless hangs");
    let program = recorder.announced();
    wait_until("both threads wait", || sandbox.report("t").unfinished().len() == 2);
    let shows_the_hang = |client: &Client| {
        client.settle();
        let end = client.json("page/layout")["duration_ns"].as_u64().unwrap();
        for track in 0..2 {
            let call = client.json(&format!("page/call?track={track}&time={end}"));
            assert_eq!(call["outcome"], "unfinished", "{call}");
        }
        let tile = client.json(&format!("page/tile?to={end}&width=500&tracks=0,1"));
        let tracks = tile["tracks"].as_array().unwrap().iter();
        let slices = tracks.flat_map(|track| track["slices"].as_array().unwrap().chunks(6));
        let calls: u64 = slices.map(|slice| slice[5].as_u64().unwrap()).sum();
        assert_eq!(client.json("report")["calls"], calls);
    };
    let (_viewer, early) = serve(&sandbox);
    shows_the_hang(&early);
    assert_eq!(early.json("page/answers")["state"], "running");

    // The recorder packs the trace, and deletes the files that the first viewer reads.
    kill_process(program, Signal::KILL).unwrap();
    recorder.finish();
    shows_the_hang(&early);
    let (_viewer, late) = serve(&sandbox);
    shows_the_hang(&late);
    assert_eq!(late.json("page/answers")["signal"], 9);
}

/// Its `xdg-open` adds a line with the address to the file `opened`.
const DESKTOP: &str = "DISPLAY=:0 PATH=\"$PWD/bin:$PATH\" hetscope view";

fn with_browser() -> Sandbox {
    let sandbox = recorded();
    sandbox.ok("mkdir bin; printf '#!/bin/sh\\necho \"$1\" >> opened\\n' > bin/xdg-open");
    sandbox.ok("chmod +x bin/xdg-open; touch opened");
    sandbox
}

#[test]
fn a_browser_gets_a_ticket_that_is_good_once() {
    let sandbox = with_browser();
    let read = |name| fs::read_to_string(sandbox.path(name)).unwrap();
    // These stay up to the end, so that a browser of theirs would have had its time.
    let _unopened = serve_with(&sandbox, &format!("{DESKTOP} --no-open"));
    let (_remote, client) = serve_with(&sandbox, &format!("SSH_CONNECTION=yes {DESKTOP}"));
    client.settle();
    assert!(read("told").contains(&format!("ssh -NL {0}:127.0.0.1:{0} ", client.port)));

    let (_running, client) = serve_with(&sandbox, DESKTOP);
    let opened = poll("the browser", || Some(read("opened")).filter(|text| text.ends_with('\n')));
    let ticket = opened.trim().strip_prefix(&format!("http://127.0.0.1:{}", client.port)).unwrap();
    assert!(!ticket.contains(&client.token));
    assert_eq!(client.send("/open/wrong", &[HOST]).status, 403);
    assert_eq!(client.send(ticket, &["Host: example.test"]).status, 403);
    let first = client.send(ticket, &[HOST]);
    assert!(first.head.contains(&format!("location: /?token={}", client.token)), "{first:?}");
    assert_eq!([first.status, client.send(ticket, &[HOST]).status], [303, 403]);
    assert_eq!(read("opened").lines().count(), 1);
}

#[test]
fn one_file_holds_the_trace_and_its_source() {
    let sandbox = recorded();
    let ran = sandbox.ok("hetscope view --html out.html");
    ran.says(0, &["wrote out.html", "with every call and the source"]);
    assert!(fs::read_to_string(sandbox.path("out.html")).unwrap().contains("sem_post(&one);"));
}

#[test]
fn version_1_opens() {
    let sandbox = Sandbox::new();
    sandbox.ok("cp -r \"$SRC/../formats/v1.trace\" t; hetscope view t --html out.html");
    let html = fs::read_to_string(sandbox.path("out.html")).unwrap();
    assert!(html.contains("solver.c:10") && html.contains("12.5"));
}
