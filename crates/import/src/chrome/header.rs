//! What PyTorch writes around the events, before or after them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::scan::whole;
use crate::model::{MAX_TIME, label};

pub const MAX_RANKS: u32 = 1 << 20;

#[derive(Default)]
pub struct Header {
    pub is_pytorch: bool,
    /// With the job's size, where that is stated.
    pub rank: Option<(u32, u32)>,
    /// The ranks of process groups, by their names.
    pub groups: BTreeMap<String, Vec<i32>>,
    pub group_count: Option<u32>,
    pub devices: BTreeMap<u32, String>,
    pub epoch: Option<i64>,
    pub host: String,
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Header {
    pub fn wants(key: &[u8]) -> bool {
        matches!(
            key,
            b"distributedInfo" | b"deviceProperties" | b"baseTimeNanoseconds" | b"host_name"
        )
    }

    pub fn add(&mut self, key: &[u8], value: &[u8]) {
        let json = || serde_json::from_slice(value).unwrap_or(Value::Null);
        match key {
            b"distributedInfo" => self.add_job(&json()),
            b"deviceProperties" => {
                let name =
                    |it: &Value| Some((number(&it["id"])?, label(it["name"].as_str()?.as_bytes())));
                self.devices = items(&json()).iter().filter_map(name).take(1 << 10).collect();
            }
            b"baseTimeNanoseconds" => {
                self.epoch = whole(value).filter(|&ns| ns <= MAX_TIME as u64).map(|ns| ns as i64);
            }
            _ => return self.host = label(value),
        }
        self.is_pytorch = true;
    }

    fn add_job(&mut self, job: &Value) {
        let size = number(&job["world_size"]).filter(|&size| size <= MAX_RANKS).unwrap_or(0);
        let rank = number(&job["rank"]).filter(|&rank| rank < MAX_RANKS);
        self.rank = rank.map(|rank| (rank, size));
        self.group_count = number(&job["pg_count"]);
        for group in items(&job["pg_config"]) {
            let ranks = items(&group["ranks"]).iter().map(|it| Some(number(it)? as i32));
            let ranks = match number(&group["pg_size"]) == Some(size) {
                // The list is left out for a group of all. An empty one says so here, too.
                true => Some(Vec::new()),
                false => ranks.collect::<Option<Vec<_>>>().filter(|ranks| !ranks.is_empty()),
            };
            self.groups.extend(group["pg_name"].as_str().map(String::from).zip(ranks));
        }
    }
}
