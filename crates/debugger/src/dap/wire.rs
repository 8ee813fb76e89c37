//! The protocol's messages: JSON after a header with its length.

use std::io::{self, BufRead, Read, Write};
use std::sync::Mutex;

use serde::Deserialize;
use serde_json::{Value, json};

const MOST_HEADER_BYTES: u64 = 4096;
const MOST_BODY_BYTES: u64 = 16 << 20;

#[derive(Debug, Deserialize, PartialEq)]
pub struct Request {
    pub seq: i64,
    #[serde(default)]
    pub command: String,
    #[serde(default)]
    pub arguments: Value,
}

fn invalid(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("the input is not of the Debug Adapter Protocol: {what}"),
    )
}

/// Nothing, at the input's end.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Request>> {
    let (mut header, mut length) = (input.by_ref().take(MOST_HEADER_BYTES), None);
    loop {
        let mut line = String::new();
        match (header.read_line(&mut line).map_err(invalid)?, line.trim().split_once(':')) {
            (0, _) if length.is_none() && header.limit() > 0 => return Ok(None),
            (0, _) => return Err(invalid("a header does not end")),
            (_, Some((name, value))) if name.eq_ignore_ascii_case("content-length") => {
                length = Some(value.trim().parse::<u64>().map_err(invalid)?)
            }
            (_, Some(_)) => {}
            (_, None) if !line.trim().is_empty() => {
                return Err(invalid("a message has no `Content-Length`"));
            }
            (_, None) if length.is_some() => break,
            (_, None) => {}
        }
    }
    let mut body = vec![
        0;
        length
            .filter(|&it| it <= MOST_BODY_BYTES)
            .ok_or_else(|| invalid("a message has over 16 MiB"))? as usize
    ];
    input.read_exact(&mut body).map_err(invalid)?;
    serde_json::from_slice(&body).map(Some).map_err(invalid)
}

fn framed(message: &Value) -> String {
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

/// From any thread. If the editor has gone, so has its input, which ends the adapter.
fn send(mut message: Value) {
    static LAST: Mutex<u64> = Mutex::new(0);
    if let Ok(mut last) = LAST.lock() {
        *last += 1;
        message["seq"] = (*last).into();
        let mut out = io::stdout().lock();
        _ = out.write_all(framed(&message).as_bytes()).and_then(|()| out.flush());
    }
}

pub fn event(name: &str, body: Value) {
    send(json!({"type": "event", "event": name, "body": body}));
}

pub fn output(category: &str, text: &str) {
    event("output", json!({"category": category, "output": text}));
}

pub fn respond(request: &Request, result: Result<Value, String>) {
    let mut message = json!({"type": "response", "request_seq": request.seq, "command": request.command, "success": result.is_ok()});
    match result {
        Ok(body) => message["body"] = body,
        Err(text) => message["message"] = text.into(),
    }
    send(message);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_framed_is_read_back_and_damage_never_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        for seq in 0..3000 {
            let command = String::from_iter((0..random.usize(..20)).map(|_| random.char(..)));
            let mut bytes =
                framed(&json!({"seq": seq, "command": command, "arguments": [command]}))
                    .repeat(2)
                    .into_bytes();
            let (mut input, wanted) =
                (&bytes[..], Some(Request { seq, arguments: json!([command]), command }));
            assert!(
                read(&mut input).unwrap() == wanted
                    && read(&mut input).unwrap() == wanted
                    && read(&mut input).unwrap().is_none()
            );
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            _ = read(&mut &bytes[..random.usize(at..bytes.len())]);
        }
    }

    #[test]
    fn other_headers_are_passed_over_and_nonsense_is_refused() {
        assert_eq!(
            read(&mut &b"content-length:9\nContent-Type: x\n\n{\"seq\":4}"[..])
                .unwrap()
                .unwrap()
                .seq,
            4
        );
        for bad in [
            &b"run\n"[..],
            b"Content-Length: 99999999999\r\n\r\n",
            b"Content-Length: -1\r\n\r\n",
            b"Content-Length: 5\r\n\r\n{}",
            &[b'\n'; 5000],
        ] {
            assert!(
                read(&mut &bad[..])
                    .unwrap_err()
                    .to_string()
                    .starts_with("the input is not of the Debug Adapter Protocol")
            );
        }
    }
}
