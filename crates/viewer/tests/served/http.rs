//! Just enough HTTP to ask a viewer on this machine, with any headers.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

/// Only a hang takes this long, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

pub struct Client {
    pub port: u16,
    pub token: String,
}

#[track_caller]
pub fn poll<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

impl Client {
    #[track_caller]
    pub fn of(url: &str) -> Client {
        let rest = url.strip_prefix("http://127.0.0.1:").unwrap();
        let (port, token) = rest.split_once("/?token=").unwrap();
        Client { port: port.parse().unwrap(), token: token.into() }
    }

    /// Sends no headers but these.
    pub fn send(&self, target: &str, headers: &[&str]) -> Reply {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
        let request = format!("GET {target} HTTP/1.1\r\n{headers}Connection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    /// `route` is what follows `/api/`.
    pub fn ask_once(&self, route: &str) -> Reply {
        let bearer = format!("Authorization: Bearer {}", self.token);
        self.send(&format!("/api/{route}"), &["Host: 127.0.0.1", &bearer])
    }

    /// Asks until the work is done.
    #[track_caller]
    pub fn ask(&self, route: &str) -> Reply {
        poll(route, || Some(self.ask_once(route)).filter(|reply| reply.status != 202))
    }

    #[track_caller]
    pub fn json(&self, route: &str) -> Value {
        let reply = self.ask(route);
        assert_eq!(reply.status, 200, "{route}: {}\n{}", reply.head, reply.body);
        serde_json::from_str(&reply.body).unwrap()
    }

    /// Waits until every trace is indexed and analysed.
    pub fn settle(&self) {
        let is_done = |status: &Value| status["progress"].is_null();
        poll("the analysis", || {
            self.json("page/status").as_array().unwrap().iter().all(is_done).then_some(())
        })
    }
}
