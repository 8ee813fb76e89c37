//! The editor's breakpoints, which it always gives as whole groups.

use std::collections::BTreeMap;

use hetscope_dbgapi::WatchKind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::Request;
use super::{Adapter, arguments};
use crate::code::Spot;
use crate::error::{Result, usage};
use crate::session::Kind;

/// Of any kind.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Wanted {
    line: Option<u32>,
    name: Option<String>,
    instruction_reference: Option<String>,
    offset: i64,
    data_id: Option<String>,
    access_type: Option<String>,
    condition: Option<String>,
    hit_condition: Option<String>,
}

#[derive(Deserialize)]
struct Group {
    #[serde(default)]
    breakpoints: Vec<Wanted>,
}

/// By the request and the source's path. One that is given again keeps its number and its count of hits.
pub type Groups = BTreeMap<(String, String), Vec<(Wanted, u32)>>;

pub fn address(reference: &str) -> Result<u64> {
    u64::from_str_radix(reference.trim_start_matches("0x"), 16)
        .or_else(|_| usage(format!("`{reference}` is no address")))
}

impl Adapter<'_> {
    pub(super) fn describe_point(&mut self, number: u32) -> Option<Value> {
        let (first_line, point) = (self.first_line, self.session().ok()?.points.all.get(&number)?);
        let mut body = json!({"id": number, "verified": true});
        match (&point.kind, point.expected().first()) {
            (Kind::Break(..), None) => {
                body = json!({"id": number, "verified": false, "reason": "pending", "message": "No GPU code for this place is loaded. The host's code is not debugged here."})
            }
            (_, location) => location
                .and_then(|it| it.place.as_ref())
                .into_iter()
                .for_each(|it| body["line"] = (it.line - 1 + first_line).into()),
        }
        Some(body)
    }

    fn add_point(&mut self, wanted: &Wanted, path: &str) -> Result<u32> {
        let count = wanted
            .hit_condition
            .as_deref()
            .map(|it| it.trim().trim_start_matches(">=").trim())
            .filter(|it| !it.is_empty());
        let count = count
            .map_or(Ok(1), |it| it.parse::<u64>())
            .or_else(|_| usage("a hit count is a number of waves, such as 5"))?;
        let (first_line, session, condition) =
            (self.first_line, self.session()?, wanted.condition.as_deref());
        let number = match wanted {
            Wanted { line: Some(line), .. } => session.add_breakpoint(
                Spot::Line(path.into(), line.saturating_add(1 - first_line)),
                condition,
            ),
            Wanted { name: Some(name), .. } => {
                session.add_breakpoint(Spot::parse(name, None)?, condition)
            }
            Wanted { instruction_reference: Some(at), offset, .. } => session.add_breakpoint(
                Spot::Address(address(at)?.wrapping_add_signed(*offset)),
                condition,
            ),
            Wanted { data_id: Some(text), access_type, .. } => {
                let kinds = [("read", WatchKind::Reads), ("readWrite", WatchKind::All)];
                session.add_watchpoint(
                    text,
                    kinds
                        .into_iter()
                        .find(|it| Some(it.0) == access_type.as_deref())
                        .map_or(WatchKind::Writes, |it| it.1),
                    condition,
                )
            }
            _ => usage("a breakpoint needs a place"),
        }?;
        session.points.get(number)?.to_ignore = count.saturating_sub(1);
        Ok(number)
    }

    pub(super) fn set_breakpoints(&mut self, request: &Request) -> Result<Value> {
        let (Group { breakpoints }, path) =
            (arguments(request)?, request.arguments["source"]["path"].as_str().unwrap_or_default());
        let key = (request.command.clone(), path.to_owned());
        let (mut old, session) = (self.points.remove(&key).unwrap_or_default(), self.session()?);
        old.extract_if(.., |it| !breakpoints.contains(&it.0))
            .for_each(|it| _ = session.points.all.remove(&it.1));
        old.retain(|it| session.points.all.contains_key(&it.1));
        session.apply_points()?;
        let (mut new, mut answers) = (Vec::new(), Vec::new());
        for wanted in breakpoints {
            match old
                .iter()
                .find(|it| it.0 == wanted)
                .map_or_else(|| self.add_point(&wanted, path), |it| Ok(it.1))
            {
                Ok(number) => {
                    answers.extend(self.describe_point(number));
                    new.push((wanted, number));
                }
                Err(error) => answers.push(
                    json!({"verified": false, "reason": "failed", "message": error.to_string()}),
                ),
            }
        }
        self.points.insert(key, new);
        Ok(json!({"breakpoints": answers}))
    }
}
