//! Chrome's Trace Event format.

use std::fmt;
use std::io::{self, Write};

use hetscope_analysis::Meter;
use hetscope_analysis::ledger::Sent;
use hetscope_analysis::sites::SiteIndex;
use hetscope_tables::Tables;
use hetscope_trace::definition::{Series, SeriesId};
use serde_json::json;

use crate::stream::Entered;
use crate::timeline::{self, Arrow, Format, MESSAGE, Track};

struct Microseconds(u64);

impl fmt::Display for Microseconds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

struct Chrome<'a> {
    tables: &'a Tables,
    out: &'a mut dyn Write,
    /// By site: its fields, up to its first argument.
    sites: Vec<String>,
    /// The starts of the calls that are under way.
    open: Vec<u64>,
    has_events: bool,
}

impl Chrome<'_> {
    /// Leaves the event's object open.
    fn begin(&mut self, phase: char, Track { pid, tid }: Track, time: u64) -> io::Result<()> {
        let comma = if std::mem::replace(&mut self.has_events, true) { "," } else { "" };
        write!(
            self.out,
            "{comma}\n{{\"ph\":\"{phase}\",\"pid\":{pid},\"tid\":{tid},\"ts\":{}",
            Microseconds(time)
        )
    }

    fn slice(
        &mut self,
        track: Track,
        start: u64,
        end: u64,
        arrow: Option<Arrow>,
    ) -> io::Result<()> {
        self.begin('X', track, start)?;
        if let Some(Arrow { id, is_head }) = arrow {
            write!(
                self.out,
                r#","bind_id":"{id:#x}","flow_{}":true"#,
                if is_head { "in" } else { "out" }
            )?;
        }
        write!(self.out, r#","dur":{},"#, Microseconds(end - start))
    }

    fn name(&mut self, track: Track, of: &str, name: &str) -> io::Result<()> {
        self.begin('M', track, 0)?;
        write!(self.out, r#","name":"{of}_name","args":{}}}"#, json!({"name": name}))
    }
}

impl Format for Chrome<'_> {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()> {
        self.name(Track { pid, tid: pid }, "process", name)
    }

    fn track(&mut self, track: Track, name: &str, _: bool) -> io::Result<()> {
        self.name(track, "thread", name)
    }

    fn enter(&mut self, _: Track, time: u64, _: SiteIndex) -> io::Result<()> {
        self.open.push(time);
        Ok(())
    }

    fn leave(
        &mut self,
        track: Track,
        time: u64,
        site: SiteIndex,
        call: &Entered,
        arrow: Option<Arrow>,
    ) -> io::Result<()> {
        let start = self.open.pop().unwrap_or(time);
        self.slice(track, start, time, arrow)?;
        self.out.write_all(self.sites[site.0 as usize].as_bytes())?;
        for argument in call.named(&self.tables.arguments, site) {
            self.out.write_all(b",")?;
            serde_json::to_writer(&mut self.out, argument.0)?;
            self.out.write_all(b":")?;
            serde_json::to_writer(&mut self.out, &argument.1)?;
        }
        self.out.write_all(b"}}")
    }

    fn mark(&mut self, track: Track, time: u64, name: &str) -> io::Result<()> {
        self.begin('i', track, time)?;
        write!(self.out, r#","s":"t","name":{}}}"#, json!(name))
    }

    fn counter(
        &mut self,
        pid: u32,
        time: u64,
        (_, series): (SeriesId, &Series),
        value: f64,
    ) -> io::Result<()> {
        self.begin('C', Track { pid, tid: pid }, time)?;
        let key = if series.unit.is_empty() { "value" } else { &series.unit };
        write!(self.out, r#","name":{},"args":{}}}"#, json!(series.name), json!({key: value}))
    }

    fn message(
        &mut self,
        track: Track,
        time: u64,
        Sent { tag, bytes, .. }: &Sent,
        arrow: Arrow,
    ) -> io::Result<()> {
        self.slice(track, time, time, Some(arrow))?;
        write!(
            self.out,
            r#""name":"{}","cat":"{MESSAGE}","args":{{"tag":{tag},"bytes":{bytes}}}}}"#,
            arrow.name()
        )
    }
}

/// Returns sentences on what is left out.
pub fn write(tables: &Tables, out: &mut dyn Write, meter: &dyn Meter) -> io::Result<Vec<String>> {
    let sites = tables.sites.all().iter().map(|it| {
        let [name, module, site] =
            [&it.short_name(), &it.module, it.location.site.as_deref().unwrap_or_default()]
                .map(|text| json!(text));
        format!(r#""name":{name},"cat":{module},"args":{{"site":{site}"#)
    });
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut chrome =
        Chrome { tables, out, sites: sites.collect(), open: Vec::new(), has_events: false };
    let warnings = timeline::write(tables, &mut chrome, meter)?;
    chrome.out.write_all(b"\n]}\n").map(|()| warnings)
}
